package queue

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config"
	"github.com/napctl/napctl/internal/control/workspace"
	"github.com/napctl/napctl/internal/sources"
	"github.com/napctl/napctl/internal/state"
	"github.com/napctl/napctl/internal/util/collect"
	"github.com/napctl/napctl/internal/util/nodeset"
	"github.com/napctl/napctl/planner"
)

// rig is a site whose scheduler's commands print files. Its nodes are off and adopted until a test says otherwise.
type rig struct {
	*source
	t   *testing.T
	dir string
	sources.Judged
	ledger *state.Ledger
}

// standIn prints the file that is named after its last argument, or else after itself.
const standIn = `#!/bin/sh
for last; do :; done
[ ! -f "$last.txt" ] || exec cat "$last.txt"
exec cat "${0##*/}.txt"
`

func newRig(t *testing.T, kind, hcl string) *rig {
	t.Helper()
	r := &rig{t: t, dir: t.TempDir(), ledger: &state.Ledger{}}
	r.write("main.hcl", strings.ReplaceAll(hcl, "POWER", `power "plug" {}`))
	for _, program := range []string{"scontrol", "squeue", "pbsnodes", "qstat"} {
		r.write(program, standIn)
	}
	r.write("config.txt", "SelectType = select/cons_tres\nSelectTypeParameters = CR_CORE\n")
	r.write("reservations.txt", "No reservations in the system\n")
	r.write("squeue.txt", `{"jobs": []}`)
	plug := fleet.ProviderKind{Name: "plug", Describe: func(fleet.Settings) (fleet.DeviceInfo, error) {
		return fleet.DeviceInfo{Operations: []fleet.Operation{fleet.PowerOn, fleet.Shutdown}}, nil
	}}
	site, err := config.Load(config.Input{Dir: r.dir, Kinds: []fleet.ProviderKind{plug}})
	if err != nil {
		t.Fatal(err)
	}
	q := site.Queues[0]
	q.Kind, q.Path = kind, r.dir
	r.source, r.At = newSource(site, q, r.dir), time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	r.Records = make([]state.Record, len(site.Fleet.Nodes))
	r.Statuses = slices.Repeat([]planner.Status{{Power: fleet.Off, Adopted: true}}, len(site.Fleet.Nodes))
	return r
}

func (r *rig) write(name, text string) {
	if err := os.WriteFile(filepath.Join(r.dir, name), []byte(text), 0o700); err != nil {
		r.t.Fatal(err)
	}
}

// listNodes takes a host list and then its fields of JSON, as often as needed. A node's last value for a field counts.
func (r *rig) listNodes(lists ...string) {
	var names []string
	fields := map[string]string{}
	for pair := range slices.Chunk(lists, 2) {
		hosts, err := nodeset.Expand(pair[:1])
		if err != nil {
			r.t.Fatal(err)
		}
		for _, name := range hosts {
			if fields[name] == "" {
				names, fields[name] = append(names, name), fmt.Sprintf(`"name": %q, "partitions": "cpu", "cpus": 8, `, name)+drained
			}
			fields[name] += ", " + pair[1]
		}
	}
	r.write("nodes.txt", `{"nodes": [{`+strings.Join(collect.Map(names, func(name string) string { return fields[name] }), "}, {")+`}]}`)
}

// These are fields of a node.
const (
	drained = `"state": "idle+drain", "reason": "napctl: power saving"`
	idle    = `"state": "idle", "reason": ""`
)

// listJobs takes the fields of each job, which waits for resources in the partition cpu unless they say otherwise.
func (r *rig) listJobs(jobs ...string) {
	for i := range jobs {
		jobs[i] = fmt.Sprintf(`{"job_id": %d, "job_state": "PENDING", "state_reason": "Resources", "partition": "cpu", %s}`, i+1, jobs[i])
	}
	r.write("squeue.txt", `{"jobs": [`+strings.Join(jobs, ",")+`]}`)
}

func (r *rig) judged() sources.Judged {
	r.Ledger = workspace.NewLedgerIndex(r.site, r.ledger, r.At)
	return r.Judged
}

// demand polls, and describes what is then asked for, as in "2 of a[2-4]; job 1: no nodes have...".
func (r *rig) demand() string {
	r.t.Helper()
	reading := sources.Set{r.source}.Poll(r.t.Context(), sources.PollInput{Ledger: r.ledger, Records: r.Records})
	if len(reading.Problems) > 0 {
		r.t.Fatal(reading.Problems)
	}
	reading.Apply(r.ledger)
	reading.Finish(r.judged())
	var parts []string
	for _, d := range r.ledger.Queues[r.Queue.Name] {
		switch {
		case d.Obstacle != "":
			parts = append(parts, d.Name+": "+d.Obstacle)
		case d.Until.IsZero():
			parts = append(parts, fmt.Sprint(d.Count, " of ", d.Nodes))
		default:
			parts = append(parts, fmt.Sprintf("%s from %s to %s", d.Nodes, d.From.Format(time.TimeOnly), d.Until.Format(time.TimeOnly)))
		}
	}
	return strings.Join(parts, "; ")
}

// want takes the whole demand, or its beginning with "..." after it.
func (r *rig) want(what, want string) {
	r.t.Helper()
	got := r.demand()
	if beginning, isCut := strings.CutSuffix(want, "..."); got != want && (!isCut || !strings.HasPrefix(got, beginning)) {
		r.t.Errorf("%s: got %q, want %q", what, got, want)
	}
}

// setOn has just some nodes running.
func (r *rig) setOn(list string) {
	on := r.site.ResolveList(list)
	for id := range r.Statuses {
		r.Statuses[id].Power = map[bool]fleet.Power{true: fleet.On, false: fleet.Off}[nodeset.Has(on, fleet.NodeID(id))]
	}
}
