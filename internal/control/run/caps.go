package run

import (
	"sync"
	"time"

	"github.com/napctl/napctl/internal/control/propose"
	"github.com/napctl/napctl/internal/sources/caps"
	"github.com/napctl/napctl/internal/state"
	"github.com/napctl/napctl/planner"
)

// capWatch finds how the caps have changed since a run last planned. It is safe for concurrent use.
type capWatch struct {
	mu       sync.Mutex
	gatherer *propose.Gatherer
	planned  []planner.Cap
	// The answer for one ledger stands until the next look is due, since thousands of commands may ask for it at once.
	ledger          *state.Ledger
	looked          time.Time
	tighter, looser *planner.Cap
}

func (w *capWatch) plannedFor(limits []planner.Cap) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.planned, w.ledger = limits, nil
}

func (w *capWatch) changes(request propose.Request, ledger *state.Ledger, now time.Time) (tighter, looser *planner.Cap) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if ledger != w.ledger || now.Sub(w.looked).Abs() >= watchEvery {
		var present planner.Input
		request.SetCaps(&present, w.gatherer, ledger, now)
		w.ledger, w.looked = ledger, now
		w.tighter, w.looser = caps.Compare(w.planned, present.Caps)
	}
	return w.tighter, w.looser
}

// objectionTo calls off a start that a new cap may have no room for, and a stop for a cap that has been raised.
func (w *capWatch) objectionTo(step planner.Step, request propose.Request, ledger *state.Ledger, now time.Time) string {
	switch tighter, looser := w.changes(request, ledger, now); {
	case step.Action == planner.Start && tighter != nil:
		return caps.Subject(tighter.Name) + " has come into force"
	case step.Reason.Cause == planner.Shed && looser != nil:
		return caps.Subject(looser.Name) + " has been raised or lifted"
	default:
		return ""
	}
}
