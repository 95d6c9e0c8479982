package queue

import (
	"fmt"
	"strings"
	"testing"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/problem"
	"github.com/napctl/napctl/internal/sources"
	"github.com/napctl/napctl/internal/util/phrase"
)

func TestANodeOutsideEveryBlockIsBusyWhileItMayGetJobs(t *testing.T) {
	r := newRig(t, "slurm", `
node "pilot,pilot.pdu,working,free,tested,suspended,released,files" {
  POWER
}
queue "slurm" { nodes = "pilot" }`)
	r.listNodes("pilot,free", idle, "working", `"state": "allocated", "reason": ""`, "tested", `"reason": "memtest"`,
		"suspended", `"state": "idle+powered_down", "reason": ""`, "released", drained)
	r.listJobs(`"job_state": "RUNNING", "nodes": "working", "user_name": "ann"`)
	want := func(busy map[string]string) {
		t.Helper()
		reading := sources.Set{r.source}.Poll(t.Context(), sources.PollInput{Ledger: r.ledger, Records: r.Records})
		reading.Apply(r.ledger)
		for i, node := range r.site.Fleet.Nodes {
			id := fleet.NodeID(i)
			got := phrase.OfError(reading.Busy[id]) + strings.Join(reading.Jobs[id], "")
			if (got == "") != (busy[node.Name] == "") || !strings.Contains(got, busy[node.Name]) {
				t.Errorf("%s is busy with %q, want %q", node.Name, got, busy[node.Name])
			}
		}
	}
	want(map[string]string{"working": "job 1 of ann", "free": "may give it jobs", "tested": "memtest"})

	r.write("squeue.txt", "Socket timed out")
	const unread = "cannot be read"
	for range 2 {
		want(map[string]string{"pilot": unread, "working": unread, "free": unread, "tested": unread, "suspended": unread, "released": unread})
	}
}

func TestADrainThatOutlivesItsQueueBlockIsAProblem(t *testing.T) {
	for powerSave, want := range map[bool]string{false: "n[2-3]", true: "n3"} {
		r := newRig(t, "slurm", fmt.Sprintf(`
node "n[1-6]" {
  POWER
}
queue "slurm" {
  nodes      = "n1"
  power_save = %t
}`, powerSave))
		problems := func() []problem.Problem {
			return sources.Set{r.source}.Poll(t.Context(), sources.PollInput{Ledger: r.ledger, Records: r.Records}).Problems
		}
		r.listNodes("n[1-2]", drained, "n3", `"reason": "DIMM swap [napctl]"`, "n4", `"reason": "memtest"`,
			"n5", `"state": "down+powered_down", "reason": "ResumeTimeout reached"`, "n6", idle)
		if got := problems(); len(got) != 1 || got[0].Kind != problem.Drain || !strings.Contains(got[0].Detail, "on "+want+",") {
			t.Errorf("with power_save = %t the problems are %v, want one for %s", powerSave, got, want)
		}
		r.listNodes("n1", drained, "n[2-6]", idle)
		if got := problems(); len(got) > 0 {
			t.Errorf("with power_save = %t the problems after the drains have ended are %v", powerSave, got)
		}
	}
}
