package run

import (
	"sync"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/control/propose"
	"github.com/napctl/napctl/internal/sources/caps"
	"github.com/napctl/napctl/internal/state"
	"github.com/napctl/napctl/planner"
)

// capWatch works out the caps that bind now. It is safe for concurrent use.
type capWatch struct {
	mu       sync.Mutex
	gatherer *propose.Gatherer
	// The answer for one ledger stands until the next look is due, since thousands of commands may ask for it at once.
	ledger *state.Ledger
	looked time.Time
	caps   []planner.Cap
}

func (w *capWatch) present(request propose.Request, ledger *state.Ledger, now time.Time) []planner.Cap {
	w.mu.Lock()
	defer w.mu.Unlock()
	if ledger != w.ledger || now.Sub(w.looked).Abs() >= watchEvery {
		var in planner.Input
		request.SetCaps(&in, w.gatherer, ledger, now)
		w.ledger, w.looked, w.caps = ledger, now, in.Caps
	}
	return w.caps
}

// forget has the next look worked out anew, since it must not be older than the plan that it is compared with.
func (w *capWatch) forget() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.ledger = nil
}

// plannedCaps has the caps that a run's steps were planned under.
type plannedCaps struct {
	latest []planner.Cap
	// ofEarlierSteps is by node. A later plan takes a step that is under way as given, although its command may not have been
	// sent yet, as during a stagger.
	ofEarlierSteps map[fleet.NodeID][]planner.Cap
}

// replace notes the caps of a new plan, which is made from some statuses.
func (p *plannedCaps) replace(limits []planner.Cap, statuses []planner.Status) {
	earlier := map[fleet.NodeID][]planner.Cap{}
	for id, status := range statuses {
		if status.Phase == planner.Starting || status.Phase == planner.Stopping {
			earlier[fleet.NodeID(id)] = p.of(fleet.NodeID(id))
		}
	}
	p.latest, p.ofEarlierSteps = limits, earlier
}

func (p *plannedCaps) of(id fleet.NodeID) []planner.Cap {
	if limits, isEarlier := p.ofEarlierSteps[id]; isEarlier {
		return limits
	}
	return p.latest
}

// objectionOfCaps calls off a start that a new cap may have no room for, and a stop for a cap that has been raised.
func (c commandContext) objectionOfCaps(step planner.Step, ledger *state.Ledger) string {
	switch tighter, looser := caps.Compare(c.caps, c.driver.caps.present(c.approved.Request, ledger, c.workspace.Clock.Wall())); {
	case step.Action == planner.Start && tighter != nil:
		return caps.Subject(tighter.Name) + " has come into force"
	case step.Reason.Cause == planner.Shed && looser != nil:
		return caps.Subject(looser.Name) + " has been raised or lifted"
	default:
		return ""
	}
}
