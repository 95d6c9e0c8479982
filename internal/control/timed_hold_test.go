package control

import (
	"testing"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/control/ledger"
	"github.com/napctl/napctl/internal/control/workspace"
	"github.com/napctl/napctl/internal/state"
)

func (w *world) holdForAnHour(absent bool) {
	w.open(func(site *workspace.Workspace) {
		_, _, err := ledger.Hold(w.t.Context(), site, []string{"a"}, absent, "", time.Hour)
		w.must(err)
	})
}

func TestAHoldEndsAtItsDateAndIsJournalledOnce(t *testing.T) {
	for _, absent := range []bool{false, true} {
		onVirtualClock(t, []fleet.Node{{Name: "a"}}, allOf(0), func(t *testing.T, w *world) {
			w.holdForAnHour(absent)
			w.expectAfter(time.Hour, "on a")
			w.expectApply()
			w.open(func(site *workspace.Workspace) {
				entries, err := site.Store.Journal(t.Context(), state.JournalQuery{Actions: []state.Action{state.ActionExpire}})
				w.must(err)
				if len(entries) != 1 || entries[0].Node != "a" {
					t.Errorf("the journal has %+v", entries)
				}
			})
		})
	}
}

func TestWhatARebootingNodeNeedsIsKeptOnlyUntilItsHoldEnds(t *testing.T) {
	onVirtualClock(t, []fleet.Node{{Name: "switch"}, {Name: "a", RunNeeds: allOf(0)}}, nil, func(_ *testing.T, w *world) {
		w.on["switch"], w.on["a"] = true, true
		w.adoptAll()
		w.holdForAnHour(false)
		w.expectApply()
		w.on["a"] = false
		w.expectAfter(time.Hour, "shutdown switch")
	})
}

func TestTheEndOfAHoldTriggersOneRound(t *testing.T) {
	onVirtualClock(t, []fleet.Node{{Name: "a"}}, nil, func(t *testing.T, w *world) {
		w.holdForAnHour(false)
		w.open(func(site *workspace.Workspace) {
			triggers := NewTriggers(site)
			for i, want := range []bool{false, false, true, false} {
				trigger, err := triggers.Check(t.Context())
				w.must(err)
				if trigger.Starts != want || trigger.Stops != want {
					t.Errorf("after %d minutes: starts %t, stops %t", 30*i, trigger.Starts, trigger.Stops)
				}
				time.Sleep(30 * time.Minute)
			}
		})
	})
}

func TestAClockInDoubtEndsNoHold(t *testing.T) {
	onVirtualClock(t, []fleet.Node{{Name: "a"}}, allOf(0), func(t *testing.T, w *world) {
		w.expectApply("on a")
		w.holdForAnHour(false)
		time.Sleep(400 * 24 * time.Hour)
		if o := w.observe(); o.ClockJump == 0 || !o.Statuses[0].Held {
			t.Errorf("the clock jumped by %s, and the node is %+v", o.ClockJump, o.Statuses[0])
		}
	})
}

func TestAnImportReportsTheHoldsThatItCutsShort(t *testing.T) {
	now := time.Date(2027, 1, 1, 12, 0, 0, 0, time.UTC)
	never, past, soon, late := time.Time{}, now.Add(-time.Hour), now.Add(time.Hour), now.Add(2*time.Hour)
	until := func(end time.Time) *state.Ledger {
		return &state.Ledger{Holds: []state.Hold{{Nodes: []string{"a"}, Until: end}}}
	}
	for i, c := range []struct {
		imported, present *state.Ledger
		want              int
	}{
		{until(soon), until(never), 1}, {until(soon), until(late), 1}, {until(past), until(soon), 1}, {&state.Ledger{}, until(soon), 1},
		{until(never), until(soon), 0}, {until(soon), until(soon), 0}, {until(never), until(never), 0}, {&state.Ledger{}, until(past), 0},
	} {
		if dropped := lacking(c.imported, c.present, now); len(dropped) != c.want {
			t.Errorf("case %d drops %q", i, dropped)
		}
	}
}
