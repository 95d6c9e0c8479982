package slurm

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
	"github.com/napctl/napctl/internal/sources/queue/pack"
	"github.com/napctl/napctl/internal/sources/queue/scheduler"
	"github.com/napctl/napctl/internal/util/collect"
)

func readNodes(text string) ([]scheduler.Node, error) {
	parse := decodeNodes
	if strings.HasPrefix(text, "NodeName=") {
		parse = scanNodes
	}
	records, err := parse(strings.NewReader(text))
	return collect.Map(records, func(n nodeRecord) scheduler.Node { return n.node(true) }), err
}

func readJobs(text string) ([]scheduler.Job, error) {
	list := newJobList(nil)
	err := decodeJobs(strings.NewReader(text), list.add)
	return list.finish(), err
}

func describeState(n scheduler.Node) string {
	return map[bool]string{false: "free", true: "busy"}[n.Busy != ""] + []string{"", "+ours", "+drained"}[n.Service] +
		[]string{"", "+due", "+suspending", "+asleep", "+waking"}[n.Sleep] + map[bool]string{true: "+stale"}[n.HasStaleMark]
}

// A node is "name state/CPUs/GPUs".
func TestEveryPublicSample(t *testing.T) {
	data := os.Getenv("NAPCTL_DATA")
	if data == "" {
		t.Skip("NAPCTL_DATA is not set")
	}
	for name, want := range map[string]string{
		"sinfo_out.json":                      "cs3 free/64/0; cs5 free+drained/64/0; cs[2,4] busy/64/0",
		"slurmrestd-25.11-node-down.json":     "cn3 free+drained/64/0",
		"slurmrestd-25.11-node-drain.json":    "cn2 free+drained/64/0",
		"slurmrestd-25.11-node-draining.json": "cn1 busy+drained/64/0",
		"slurmrestd-25.11-node-planned.json":  "gpu2 busy/32/4",
		"slurmrestd-25.11-nodes.json":         "cn[1-2] free+drained/64/0; cn[3-4] busy/64/0; gpu[1-4] free/32/4",
		"squeue_out.json":                     "26515966 on cs75; 58948420 on ",
	} {
		text, err := os.ReadFile(filepath.Join(data, "slurm", name))
		if err != nil {
			t.Fatal(err)
		}
		nodes, _ := readNodes(string(text))
		jobs, _ := readJobs(string(text))
		byKind := map[string][]string{}
		for _, n := range nodes {
			kind := fmt.Sprintf("%s/%d/%d", describeState(n), n.Size[scheduler.CPUs], n.Size[scheduler.GPUs])
			byKind[kind] = append(byKind[kind], strings.Split(n.Name, ".")[0])
		}
		got := collect.Map(jobs, func(job scheduler.Job) string { return job.IDs[0] + " on " + fleet.FoldHosts(job.Hosts) })
		for kind, names := range byKind {
			got = append(got, fleet.FoldHosts(names)+" "+kind)
		}
		if slices.Sort(got); strings.Join(got, "; ") != want {
			t.Errorf("%s: got %q", name, got)
		}
	}
}

func TestAnyJobMeansBusyAndSoDoesAStateThatIsNotKnown(t *testing.T) {
	for fields, want := range map[string]string{
		`"state": ["IDLE"]`:                              "free",
		`"state": ["IDLE"], "alloc_cpus": 1`:             "busy",
		`"state": "mixed"`:                               "busy",
		`"state": "idle", "state_flags": ["COMPLETING"]`: "busy",
		`"state": ["IDLE", "PLANNED"]`:                   "busy",
		`"state": ["IDLE", "DREAMING"]`:                  "busy",
		`"state": []`:                                    "busy",

		`"state": ["IDLE", "DRAIN", "PLANNED"], "reason": "no room [napctl]"`:         "free+ours",
		`"state": ["DOWN"], "reason": "Not responding"`:                               "free",
		`"state": ["DOWN"], "reason": "Node unexpectedly rebooted"`:                   "free+drained",
		`"state": ["DOWN", "DRAIN"], "reason": "napctl: power saving"`:                "free+ours",
		`"state": ["DOWN", "DRAIN"], "reason": "DIMM swap [napctl] : Not responding"`: "free+ours",
		`"state": ["IDLE", "DRAIN"], "reason": "napctl: power saving, bad DIMM"`:      "free+drained",
		`"state": ["IDLE", "DRAIN"], "reason": "DIMM swap [napctl] and a fan"`:        "free+drained",
		`"state": ["IDLE"], "reason": "napctl: power saving"`:                         "free+stale",
		`"state": ["DOWN"], "reason": "none : Not responding"`:                        "free",
		`"state": ["IDLE", "FAIL"], "reason": "napctl: power saving"`:                 "free+drained",

		`"state": ["IDLE", "POWER_DOWN"]`:                                      "free+due",
		`"state": ["IDLE", "POWERING_DOWN"]`:                                   "free+suspending",
		`"state": ["IDLE", "CLOUD", "POWERED_DOWN"]`:                           "free+asleep",
		`"state": ["MIXED", "POWERED_DOWN"]`:                                   "busy+waking",
		`"state": ["DOWN", "POWERED_DOWN"], "reason": "ResumeTimeout reached"`: "free+ours+asleep",

		"State=IDLE+POWER Reason=(null)":                         "free+asleep",
		"State=ALLOCATED#":                                       "busy+waking",
		"State=DOWN*+DRAIN Reason=new fan [napctl] [root@12345]": "free+ours",
	} {
		text := map[bool]string{true: `{"nodes": [{"name": "n", ` + fields + `}]}`, false: "NodeName=n " + fields}[fields[0] == '"']
		if nodes, err := readNodes(text); err != nil || describeState(nodes[0]) != want {
			t.Errorf("%s: got %+v, %v, want %s", fields, nodes, err, want)
		}
	}
}

func TestOutputThatIsNotUnderstoodIsNeverAnEmptyQueue(t *testing.T) {
	for _, text := range []string{``, `{}`, `{"nodes": []}`, `{"sinfo": [{}]}`, `{"nodes": [{"name": "n"`, `{"errors": [{"error": "no"}], "nodes": [{}]}`, `{"nodes": [1]}`} {
		if nodes, err := readNodes(text); err == nil {
			t.Errorf("%q gave %+v", text, nodes)
		}
	}
	for _, text := range []string{
		``, `{}`, `null`, `JOBID PARTITION`, `{"errors": [{"description": "no"}], "jobs": []}`, `{"jobs": [{"job_id": 1}`,
		`{"jobs": [{"job_state": "RUNNING", "nodes": "n[1-"}, {}]}`, `{"jobs": [{"cpus": "many"}, {}]}`,
		`{"jobs": [{"job_state": "PENDING", "array_task_string": "1-9%1", "excluded_nodes": "n["}]}`,
	} {
		if jobs, err := readJobs(text); err == nil {
			t.Errorf("%q gave %+v", text, jobs)
		}
	}
	if _, err := readJobs(`{"jobs": [{"job_id": 1}], "errors": [{"error": "Query empty", "source": "slurmdb_qos_get"}]}`); !lacksJSON(err) {
		t.Errorf("a list that Slurm 23.02 has broken off gave %v", err)
	}
	if jobs, err := readJobs(`{"jobs": [{"job_id": 1, "name": "` + "\xe9" + `"}]}`); len(jobs) != 1 || err != nil {
		t.Errorf("a name that is not UTF-8 gave %+v, %v", jobs, err)
	}
}

func TestAnErrorShowsNoSecret(t *testing.T) {
	_, err := New(scheduler.Programs{Queue: config.Queue{
		Timeout: time.Minute, Env: map[string]fleet.Secret{"TOKEN": fleet.NewSecret("hunter2")}, NodesCommand: []string{"false"},
		JobsCommand: []string{"sh", "-c", `echo '{"errors": [{"description": "bad '$TOKEN'"}]}'`},
	}}).Jobs(t.Context())
	if !strings.HasSuffix(fmt.Sprint(err), "bad (sensitive)") {
		t.Errorf("got %v", err)
	}
}

func TestOnlyNapctlsOwnReservationLeavesANodeFree(t *testing.T) {
	dir, now := t.TempDir(), time.Now().Unix()
	listed := collect.Map([]string{"n1", "n2", "n3"}, func(name string) string {
		return `{"name": "` + name + `", "state": ["IDLE", "MAINTENANCE", "RESERVED"]}`
	})
	script := fmt.Sprintf(`#!/bin/sh
case "$*" in
*reservations*)
	echo "ReservationName=napctl-cap-1 StartTime=%[1]d EndTime=%[2]d Nodes=n[1-2] Flags=MAINT"
	echo "ReservationName=repair StartTime=%[1]d EndTime=%[2]d Nodes=n[2-3] Flags=MAINT"
	echo "ReservationName=later StartTime=%[2]d EndTime=%[2]d Nodes=n1 Flags=MAINT" ;;
*) echo '{"nodes": [%[3]s]}' ;;
esac
`, now-10, now+3600, strings.Join(listed, ","))
	if err := os.WriteFile(filepath.Join(dir, "scontrol"), []byte(script), 0o700); err != nil {
		t.Fatal(err)
	}
	nodes, err := New(scheduler.Programs{Queue: config.Queue{Path: dir, Timeout: time.Minute}}).Nodes(t.Context())
	if got := collect.Map(nodes, describeState); !slices.Equal(got, []string{"free", "busy", "busy"}) {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestGenericResources(t *testing.T) {
	for text, want := range map[string]string{
		"gpu:v100:2(S:0-1),gpu:t4:1(IDX:0,2),mps:200": "map[gpu:3 gpu:t4:1 gpu:v100:2 mps:200]",
		"gres:gpu:v100":                "map[gpu:1 gpu:v100:1]",
		"gres/gpu=2,cpu=4":             "map[gpu:2]",
		"gpu:1g.5gb:7":                 "map[gpu:7 gpu:1g.5gb:7]",
		"bandwidth:2K":                 "map[bandwidth:2048]",
		"fpga:no_consume:1":            fmt.Sprintf("map[fpga:%d]", inexhaustible),
		"gpu:0,N/A,license/abaqus:4,:": "map[]",
	} {
		if got := fmt.Sprint(parseGres(text)); got != want {
			t.Errorf("%s: got %s, want %s", text, got, want)
		}
	}
}

// The ways are separated by " or ", and the quotas follow a way's constraint.
func TestTheConstraintGrammar(t *testing.T) {
	for text, want := range map[string]string{
		"a,b":                        "a&b",
		"a|b&c":                      "(a|b)&c",
		"a&b|c":                      "(a&b|c)",
		"a&(b|c)":                    "a&(b|c)",
		"[r1|r2]&ib":                 "r1&ib or r2&ib",
		"a*2":                        " 2 of a",
		"[(a&b)*4&c*1]":              " 4 of a&b 1 of c",
		"[(a|b)*2&c*1]&ib":           "ib 2 of (a|b) 1 of c",
		"a&":                         "",
		"(a]":                        "",
		strings.Repeat("(", 100_000): "",
	} {
		got := collect.Map(parseConstraint(text), func(w way) string {
			return w.constraint.String() + strings.Join(collect.Map(w.quotas, func(q scheduler.Quota) string { return fmt.Sprint(" ", q.Nodes, " of ", q.Constraint) }), "")
		})
		if strings.Join(got, " or ") != want {
			t.Errorf("%.40s: got %q, want %q", text, got, want)
		}
	}
}

func FuzzSlurm(f *testing.F) {
	f.Add(`{"nodes": [{"name": "n1", "state": ["IDLE"], "cpus": 8, "gres": "gpu:v100:2(S:0)", "partitions": "a,b", "features": "x"}, {"name": "n2", "state": "mixed", "alloc_cpus": 1}]}`,
		`{"jobs": [{"job_id": 1, "job_state": ["PENDING"], "node_count": {"set": true, "number": 1}, "cpus": 4, "array_task_string": "1-9:2%3", "excluded_nodes": "n[2-3]"},`+
			`{"job_id": 2, "job_state": "RUNNING", "nodes": "n2"}, {"job_state": "PENDING", "features": "[x*1&y*2]|z", "tres_per_job": "gres:gpu:3", "het_job_id": 3}]}`)
	f.Fuzz(func(t *testing.T, nodesText, jobsText string) {
		listed, err := readNodes(nodesText)
		if err != nil {
			return
		}
		var nodes []pack.Node
		for i := range listed {
			if listed[i].HasJobs && listed[i].Busy == "" {
				t.Fatalf("%+v has jobs, and could be stopped", listed[i])
			}
			nodes = append(nodes, pack.Node{Node: &listed[i], Use: pack.Off})
		}
		jobs, _ := readJobs(jobsText)
		var groups []pack.Group
		for _, job := range collect.Filter(jobs, func(job scheduler.Job) bool { return job.Request != nil }) {
			groups = append(groups, pack.Group{Request: job.Request, Copies: min(job.Copies, 1000)})
		}
		for _, pool := range pack.Pack(time.Time{}, nodes, groups).Pools {
			if pool.Count < 1 || pool.Count > len(pool.Nodes) {
				t.Fatalf("%+v is asked of %+v", pool, listed)
			}
		}
	})
}

func TestAnUnknownNodeIsFreeOnlyUnderNapctlsDrain(t *testing.T) {
	for _, c := range []struct {
		record nodeRecord
		isBusy bool
	}{
		{nodeRecord{State: "UNKNOWN,DRAIN,NOT_RESPONDING", Reason: "start failed [napctl]"}, false},
		{nodeRecord{State: "UNKNOWN,DRAIN", Reason: "start failed [napctl]", UsedCPUs: 1}, true},
		{nodeRecord{State: "UNKNOWN,DRAIN", Reason: "fan"}, true},
		{nodeRecord{State: "UNKNOWN", Reason: "napctl: power saving"}, true},
	} {
		if busy := c.record.node(false).Busy; (busy != "") != c.isBusy {
			t.Errorf("%s with the reason %q is busy with %q", c.record.State, c.record.Reason, busy)
		}
	}
}
