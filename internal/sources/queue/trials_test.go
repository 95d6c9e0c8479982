package queue

import (
	"fmt"
	"testing"
	"time"
)

// runInVain switches on some nodes, which the scheduler then leaves idle.
func (r *rig) runInVain(list string) {
	r.setOn(list)
	if list == "" {
		r.listNodes(unlikeListing...)
	} else {
		r.listNodes(append(unlikeListing, list, idle)...)
	}
}

func TestEachKindOfNodeIsTriedForAJobThatGoesOnWaiting(t *testing.T) {
	const patience = 90 * time.Second // Slurm's sched_interval and bf_interval.
	r := newRig(t, "slurm", unlikeNodes)
	r.listJobs(fmt.Sprintf(`"partition": "cpu,gpu", "eligible_time": %d`, r.At.Unix()))
	r.runInVain("")
	r.want("at first", "1 of a[1-5]")

	// The time counts from when the node is there for the scheduler, however long it took to boot.
	r.At = r.At.Add(time.Hour)
	r.runInVain("a1")
	r.want("once it is on", "1 of a1")
	r.At = r.At.Add(patience - time.Second)
	r.want("while the scheduler may still start the job", "1 of a1")
	r.At = r.At.Add(time.Second)
	r.want("after that", "1 of a4; 1 of g1; 1 of t1")

	r.runInVain("a4,g1,t1")
	r.want("once those are on", "3 of a4,g1,t1")
	r.At = r.At.Add(patience)
	const unmet = "job 1: its scheduler did not start it while a[1,4],g1,t1 sat idle, and no other kind of node suits it (Resources)..."
	r.want("when every kind has failed", unmet)

	r.runInVain("")
	r.At = r.At.Add(firstRest*patience - time.Second)
	r.want("during the rest", unmet)
	r.At = r.At.Add(time.Second)
	r.want("in the second round, which has two sets of each kind", "1 of a4; 1 of g1; 1 of t1; 2 of a[2-3]")

	r.listJobs()
	r.want("when the job has gone", "")
	if r.ledger.Trials["slurm"].Jobs != nil {
		t.Errorf("the state still has %+v", r.ledger.Trials)
	}
}

func TestANodeThatHasRunOtherJobsMeanwhileHasNotFailed(t *testing.T) {
	r := newRig(t, "slurm", unlikeNodes)
	r.listJobs(`"cpus": 1`)
	r.runInVain("a1")
	r.want("at first", "1 of a1")
	r.At = r.At.Add(time.Hour)
	r.listNodes(append(unlikeListing, "a1", fmt.Sprintf(`%s, "last_busy": %d`, idle, r.At.Unix()-5))...)
	r.want("an hour later", "1 of a1")
}

func TestAJobThatWaitsItsTurnIsNotUnmet(t *testing.T) {
	r := newRig(t, "slurm", unlikeNodes)
	r.listJobs(`"features": "ib", "state_reason": "Priority"`)
	r.runInVain("a4")
	r.want("at first", "1 of a4")
	r.At = r.At.Add(time.Hour)
	r.want("once its only node has sat idle", "")
}
