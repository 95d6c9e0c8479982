package control

import (
	"context"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/control/executor"
	"github.com/napctl/napctl/internal/control/internal/nodestate"
	"github.com/napctl/napctl/internal/control/observe"
	"github.com/napctl/napctl/internal/control/propose"
	"github.com/napctl/napctl/internal/control/workspace"
	"github.com/napctl/napctl/internal/state"
	"github.com/napctl/napctl/planner"
)

func onVirtualClock(t *testing.T, nodes []fleet.Node, demand *fleet.Need, test func(*testing.T, *world)) {
	synctest.Test(t, func(t *testing.T) { test(t, newWorld(t, nodes, demand)) })
}

func TestBackOffDoublesIsCappedAndEndsByItself(t *testing.T) {
	onVirtualClock(t, []fleet.Node{{Name: "a"}}, allOf(0), func(_ *testing.T, w *world) {
		w.failsToStart["a"] = true
		w.expectApply("on a")
		for _, minutes := range []int{1, 2, 4, 8, 16, 32, 60, 60} {
			time.Sleep(time.Duration(minutes)*time.Minute - time.Second)
			w.expectApply()
			time.Sleep(time.Second)
			w.expectApply("on a")
		}
	})
}

func TestARefusedLoginBacksReadsOffUntilTheSettingsChange(t *testing.T) {
	onVirtualClock(t, []fleet.Node{{Name: "a"}}, allOf(0), func(t *testing.T, w *world) {
		w.refusing["a"] = true
		w.expectApply()
		if note := w.observe().Nodes[0].Note; w.reads["a"] != 1 || !strings.Contains(note, "login refused") {
			t.Errorf("%d reads, and the note %q", w.reads["a"], note)
		}
		w.refusing["a"] = false
		w.site.Fleet.Nodes[0].Devices[0].Settings = fleet.Settings{"password": {Secret: fleet.NewSecret("mended")}}
		w.expectApply("on a")
	})
}

func TestANodeWithoutPowerIsNotProbedAndNamesItsSupply(t *testing.T) {
	nodes := []fleet.Node{{Name: "chassis"}, {Name: "blade", PoweredBy: allOf(0)}, {Name: "guest", PoweredBy: allOf(1)}}
	onVirtualClock(t, nodes, nil, func(t *testing.T, w *world) {
		got := w.observe().Nodes[1:]
		want := []observe.Node{{Power: fleet.Off, Note: "no power from chassis"}, {Power: fleet.Off, Note: "no power from blade"}}
		if !reflect.DeepEqual(got, want) || len(w.reads) != 1 {
			t.Errorf("got %+v after the reads %v", got, w.reads)
		}
	})
}

func TestANodeBehindAStoppedSwitchIsAssumedOnAndReadBeforeItsStop(t *testing.T) {
	nodes := []fleet.Node{{Name: "mgmt", Watts: 1}, {Name: "a", Watts: 1, OnNeeds: allOf(0), OffNeeds: allOf(0)}}
	onVirtualClock(t, nodes, allOf(1), func(t *testing.T, w *world) {
		w.expectApply("on mgmt", "on a", "shutdown mgmt")
		if node := w.observe().Nodes[1]; node.Power != fleet.On || !node.Assumed {
			t.Errorf("a is %+v", node)
		}
		w.expectApply()
		w.site.Demands = nil
		w.expectApply("on mgmt", "shutdown a", "shutdown mgmt")
	})
}

func TestAMachineFoundRunningByItsStartIsNotAdopted(t *testing.T) {
	nodes := []fleet.Node{{Name: "mgmt", Watts: 1}, {Name: "a", Watts: 1, OnNeeds: allOf(0), OffNeeds: allOf(0)}}
	onVirtualClock(t, nodes, allOf(1), func(_ *testing.T, w *world) {
		w.on["a"] = true
		w.expectApply("on mgmt", "shutdown mgmt")
		w.site.Demands = nil
		w.expectApply()
	})
}

func TestAHelperFoundRunningStaysOnForANodeThatWasNeverSeen(t *testing.T) {
	nodes := []fleet.Node{
		{Name: "mgmt", Watts: 1}, {Name: "helper", Watts: 1, OnNeeds: allOf(0)},
		{Name: "wanted", OnNeeds: allOf(1)}, {Name: "unseen", RunNeeds: allOf(1), OnNeeds: allOf(0)},
	}
	onVirtualClock(t, nodes, allOf(2), func(_ *testing.T, w *world) {
		w.on["helper"], w.on["unseen"], w.dead["unseen"] = true, true, true
		w.adoptAll()
		if sent, _ := w.apply(); slices.Contains(sent, "shutdown helper") || !w.on["wanted"] {
			t.Errorf("sent %q", sent)
		}
	})
}

func TestASupplyWhoseLoadCannotBeReadStaysOnAndIsBackedOff(t *testing.T) {
	nodes := []fleet.Node{
		{Name: "helper", Watts: 1}, {Name: "chassis", Watts: 1, OffNeeds: allOf(0)},
		{Name: "mgmt", Watts: 1}, {Name: "blade", PoweredBy: allOf(1), OnNeeds: allOf(2)},
	}
	onVirtualClock(t, nodes, nil, func(_ *testing.T, w *world) {
		w.on["chassis"] = true
		w.adoptAll()
		w.open(func(site *workspace.Workspace) {
			seenOff := state.Change{Node: "blade", Edit: func(r *state.Record) { r.LastSeen = fleet.Off }}
			w.must(site.Store.Commit(w.t.Context(), seenOff))
		})
		w.expectApply("on helper")
		w.expectApply()
	})
}

func TestApprovedStepsAreRefusedOnceANodeThatTheyCountOnHasGone(t *testing.T) {
	onVirtualClock(t, []fleet.Node{{Name: "a"}, {Name: "b"}}, allOf(0, 1), func(t *testing.T, w *world) {
		w.on["a"] = true
		proposal, err := propose.MakeWithDetails(w.site, w.observe(), propose.Request{})
		w.must(err)
		w.on["a"] = false
		if _, err := proposal.Refresh(w.site, w.observe()); err == nil || !strings.Contains(err.Error(), "counts on a") {
			t.Errorf("got %v", err)
		}
	})
}

func TestANodeSwitchedOnByHandAfterAFailedStartGetsItsWholeTimeout(t *testing.T) {
	nodes := []fleet.Node{{Name: "a", Ready: []fleet.Check{{Kind: fleet.CheckExec, Command: []string{"./no-such-check"}}}}}
	onVirtualClock(t, nodes, allOf(0), func(_ *testing.T, w *world) {
		w.failsToStart["a"] = true
		w.expectApply("on a")
		w.on["a"], w.site.Demands = true, nil
		w.expectApply()
	})
}

func TestAdoptionDoesNotFollowANameToAnotherDevice(t *testing.T) {
	onVirtualClock(t, []fleet.Node{{Name: "a"}}, nil, func(_ *testing.T, w *world) {
		w.on["a"] = true
		w.adoptAll()
		w.site.Fleet.Nodes[0].Devices[0].Identity = "another BMC"
		w.expectApply()
		w.adoptAll()
		w.expectApply("shutdown a")
	})
}

func TestAFailedStopLeavesTheNodeUnknownForItsBackOff(t *testing.T) {
	nodes := []fleet.Node{{Name: "switch"}, {Name: "a", RunNeeds: allOf(0)}}
	onVirtualClock(t, nodes, nil, func(t *testing.T, w *world) {
		w.on["switch"], w.on["a"], w.failsToStop["a"] = true, true, true
		w.adoptAll()
		if result := w.expectApply("shutdown a"); result.IsComplete() || !slices.Equal(result.LeftOn, []fleet.NodeID{0}) {
			t.Errorf("the result is %+v", result)
		}
		if o := w.observe(); o.Statuses[1].Power != fleet.Unknown || o.Nodes[1].Power != fleet.On || !o.Nodes[1].Degraded {
			t.Errorf("a is %+v, %+v", o.Statuses[1], o.Nodes[1])
		}
		w.on["a"] = false
		w.expectApply("shutdown switch")
	})
}

func TestPlanningAgainStopsNothingThatWasNotApproved(t *testing.T) {
	nodes := []fleet.Node{
		{Name: "raid", Watts: 1}, {Name: "cheap", Watts: 1, RunNeeds: allOf(0)},
		{Name: "waker", Watts: 1}, {Name: "dear", Watts: 9, OnNeeds: allOf(2)},
	}
	onVirtualClock(t, nodes, fleet.AnyOf(fleet.Of(1, 3)...), func(t *testing.T, w *world) {
		w.failsToStart["cheap"] = true
		result := w.expectApply("on raid", "on cheap", "on waker", "on dear", "shutdown waker")
		if !slices.Equal(result.LeftOn, []fleet.NodeID{0}) {
			t.Errorf("left on: %v", result.LeftOn)
		}
	})
}

func TestAnUnreadyNodeIsUnknownThenGivenUpOn(t *testing.T) {
	nodes := []fleet.Node{{Name: "a", Ready: []fleet.Check{{Kind: fleet.CheckExec, Command: []string{"false"}}}}}
	onVirtualClock(t, nodes, nil, func(t *testing.T, w *world) {
		w.on["a"] = true
		w.adoptAll()
		w.expectApply()
		time.Sleep(nodes[0].Timeout)
		w.expectApply("shutdown a")
		if status := w.observe().Statuses[0]; !status.BackedOff {
			t.Errorf("a is %+v", status)
		}
	})
}

// crashDuringStop leaves the journal as a run killed just after its entry would.
func (w *world) crashDuringStop(id fleet.NodeID) {
	w.open(func(site *workspace.Workspace) {
		begun := executor.Report{Step: planner.Step{Action: planner.Stop, Node: id}, Outcome: executor.Begun}
		w.must(site.Store.Commit(w.t.Context(), state.Change{Node: w.site.Fleet.Nodes[id].Name, Edit: nodestate.EditFor(site, begun, true, time.Now())}))
	})
}

func TestAnInterruptedStop(t *testing.T) {
	site := func() []fleet.Node {
		return []fleet.Node{{Name: "switch", Watts: 1}, {Name: "a", Watts: 1, RunNeeds: allOf(0)}}
	}
	crashed := func(w *world) {
		w.on["switch"], w.on["a"] = true, true
		w.adoptAll()
		w.crashDuringStop(1)
	}
	t.Run("is finished first", func(t *testing.T) {
		onVirtualClock(t, site(), nil, func(_ *testing.T, w *world) {
			crashed(w)
			w.expectApply("shutdown a", "shutdown switch")
		})
	})
	t.Run("has failed if the node is wanted again", func(t *testing.T) {
		onVirtualClock(t, site(), allOf(1), func(t *testing.T, w *world) {
			crashed(w)
			if w.expectApply().IsComplete() {
				t.Error("a node that may be shutting down was counted")
			}
			time.Sleep(nodestate.BackoffAfter(0))
			if !w.expectApply().IsComplete() {
				t.Error("the node does not count after its back-off")
			}
		})
	})
}

func TestEachStepIsJournalledBeforeAndAfter(t *testing.T) {
	onVirtualClock(t, []fleet.Node{{Name: "a"}, {Name: "b", RunNeeds: allOf(0)}}, allOf(1), func(t *testing.T, w *world) {
		w.failsToStart["b"] = true
		w.apply()
		w.open(func(site *workspace.Workspace) {
			entries, err := site.Store.Journal(t.Context(), state.JournalQuery{})
			w.must(err)
			for i := range entries {
				entries[i].Time = time.Time{}
			}
			want := []state.Entry{
				{Node: "a", Action: "seen", Event: state.Done, Detail: "first reading", Power: fleet.Off},
				{Node: "b", Action: "seen", Event: state.Done, Detail: "first reading", Power: fleet.Off},
				{Action: "apply", Event: state.Done, Detail: "2 on, 0 off"},
				{Node: "a", Action: "on", Event: state.Begun, Detail: "b needs it to run", Power: fleet.On},
				{Node: "a", Action: "on", Event: state.Done, Detail: "b needs it to run", Power: fleet.On},
				{Node: "b", Action: "on", Event: state.Begun, Detail: "demand d", Power: fleet.On},
				{Node: "b", Action: "on", Event: state.Failed, Detail: "timed out: still off after 2s", Power: fleet.Off},
			}
			if !slices.Equal(entries, want) {
				t.Errorf("got %+v", entries)
			}
		})
	})
}

func TestACancelledApplySendsNoMore(t *testing.T) {
	onVirtualClock(t, []fleet.Node{{Name: "a"}, {Name: "b", RunNeeds: allOf(0)}}, allOf(1), func(t *testing.T, w *world) {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		sent, result := w.applyWith(ctx, func(report executor.Report) {
			if report.Outcome == executor.Done {
				cancel()
			}
		})
		if !slices.Equal(sent, []string{"on a"}) || !result.Interrupted || len(result.NotDone) != 1 {
			t.Errorf("sent %q, with the result %+v", sent, result)
		}
		w.expectApply("on b")
	})
}
