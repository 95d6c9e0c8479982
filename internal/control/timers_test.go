package control

import (
	"testing"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config/pacing"
)

// expectAfter checks that nothing is sent until a time has passed, and then just these commands.
func (w *world) expectAfter(wait time.Duration, want ...string) {
	w.t.Helper()
	w.expectApply()
	time.Sleep(wait - time.Second)
	w.expectApply()
	time.Sleep(time.Second)
	w.expectApply(want...)
}

func TestMinOnAndMinOffCountFromTheLastSwitch(t *testing.T) {
	onVirtualClock(t, []fleet.Node{{Name: "a", MinOn: time.Hour, MinOff: 2 * time.Hour}}, allOf(0), func(_ *testing.T, w *world) {
		w.expectApply("on a")
		w.site.Demands[0].Needs = nil
		w.expectAfter(time.Hour, "shutdown a")
		w.site.Demands[0].Needs = allOf(0)
		w.expectAfter(2*time.Hour, "on a")
	})
}

func TestLingerCountsFromTheLastUseAndKeepsTheNeedsOn(t *testing.T) {
	nodes := []fleet.Node{{Name: "switch", Linger: time.Minute}, {Name: "a", RunNeeds: allOf(0), Linger: time.Hour}}
	onVirtualClock(t, nodes, allOf(1), func(_ *testing.T, w *world) {
		w.expectApply("on switch", "on a")
		w.site.Demands[0].Needs = nil
		w.expectApply()
		time.Sleep(50 * time.Minute)
		w.site.Demands[0].Needs = allOf(1)
		w.expectApply()
		w.site.Demands[0].Needs = nil
		w.expectAfter(time.Hour, "shutdown a")
		w.expectAfter(time.Minute, "shutdown switch")
	})
}

func TestALeaseBetweenTwoRunsRenewsTheLinger(t *testing.T) {
	onVirtualClock(t, []fleet.Node{{Name: "a", Linger: time.Hour}}, allOf(0), func(_ *testing.T, w *world) {
		w.expectApply("on a")
		w.site.Demands = nil
		w.expectApply()
		w.lease(2*time.Hour, 0)
		time.Sleep(2 * time.Hour)
		w.expectAfter(time.Hour, "shutdown a")
	})
}

func TestANodeSwitchedOnByHandIsDriftAndGetsItsTimers(t *testing.T) {
	onVirtualClock(t, []fleet.Node{{Name: "a", MinOn: time.Hour}}, nil, func(t *testing.T, w *world) {
		w.adoptAll()
		w.expectApply()
		time.Sleep(24 * time.Hour)
		w.on["a"] = true
		if !w.observe().Nodes[0].Drift {
			t.Error("it is no drift")
		}
		w.expectAfter(time.Hour, "shutdown a")
	})
}

func TestALeaseEndsByItselfAndRepeatingItExtendsIt(t *testing.T) {
	onVirtualClock(t, []fleet.Node{{Name: "a"}}, nil, func(_ *testing.T, w *world) {
		w.expectApply()
		w.lease(time.Hour, 0)
		w.expectApply("on a")
		time.Sleep(30 * time.Minute)
		w.lease(time.Hour, 0)
		w.lease(time.Minute, 0)
		w.expectAfter(time.Hour, "shutdown a")
	})
}

// The virtual clock begins at midnight, UTC.
func TestAScheduledStartBeginsEarlyByItsChainAndItsLimit(t *testing.T) {
	nodes := []fleet.Node{{Name: "files", StartTakes: 10 * time.Minute}, {Name: "a", RunNeeds: allOf(0), StartTakes: 5 * time.Minute}}
	onVirtualClock(t, nodes, allOf(1), func(_ *testing.T, w *world) {
		w.site.Demands[0].During = fleet.Schedule{{From: 8 * time.Hour, To: 9 * time.Hour}}
		w.expectAfter(8*time.Hour-15*time.Minute, "on files", "on a")
		w.expectAfter(75*time.Minute, "shutdown a", "shutdown files")
	})
	nodes = []fleet.Node{{Name: "a", StartTakes: 5 * time.Minute}, {Name: "b", StartTakes: 5 * time.Minute}}
	onVirtualClock(t, nodes, allOf(0, 1), func(_ *testing.T, w *world) {
		w.site.Demands[0].During = fleet.Schedule{{From: 8 * time.Hour, To: 9 * time.Hour}}
		w.site.Limits = []pacing.Limit{{Nodes: []fleet.NodeID{0, 1}, MaxStarting: 1}}
		w.expectAfter(8*time.Hour-10*time.Minute, "on a", "on b")
	})
}

func TestANodeStaysOnIfItsMinOffWouldMissTheNextWindow(t *testing.T) {
	onVirtualClock(t, []fleet.Node{{Name: "a", MinOff: 2 * time.Hour}}, allOf(0), func(_ *testing.T, w *world) {
		w.site.Demands[0].During = fleet.Schedule{{To: time.Hour}, {From: 2 * time.Hour, To: 3 * time.Hour}}
		w.expectApply("on a")
		time.Sleep(time.Hour)
		w.expectAfter(2*time.Hour, "shutdown a")
	})
}
