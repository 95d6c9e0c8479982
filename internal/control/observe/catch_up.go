package observe

import (
	"context"
	"errors"
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/control/executor"
	"github.com/napctl/napctl/internal/control/internal/nodestate"
	"github.com/napctl/napctl/internal/control/workspace"
	"github.com/napctl/napctl/internal/state"
	"github.com/napctl/napctl/planner"
)

// ErrStale says that the readings are too old for a round, or that something else has acted since they began.
var ErrStale = errors.New("the readings are out of date")

const (
	// ReasonOnlyStarts is why a round from ForStartsOnly stops nothing.
	ReasonOnlyStarts = "this round only starts nodes"
	// stopWithin is how soon after an observation has ended a round may rest stops on it.
	stopWithin = 30 * time.Second
)

// CatchUp returns a copy of an observation with all that has happened since it began. A node that had a step meanwhile may have been read
// before or after that step. Its record then counts in the place of its reading, and the node is not stopped.
func CatchUp(ctx context.Context, w *workspace.Workspace, seen *Observation) (*Observation, error) {
	snapshot, err := w.Store.Snapshot(ctx)
	if err != nil {
		return nil, err
	}
	// Later entries were written before the clock was set back.
	entries, err := w.Store.Journal(ctx, state.JournalQuery{Since: seen.At, Until: w.Now().Add(time.Minute)})
	if err != nil {
		return nil, err
	}
	o := Recall(w.Config, snapshot, w.Now(), w.Retry)
	noteDoubts(w, o)
	// Round(0) goes by the wall clock, which also runs while the machine is suspended.
	if o.At.Round(0).Sub(seen.At.Add(seen.Took)).Abs() > stopWithin || !reflect.DeepEqual(o.Ledger.Holds, seen.Ledger.Holds) {
		return nil, ErrStale
	}
	if len(o.Index.HoldOf) != len(seen.Index.HoldOf) {
		return nil, ErrStale // A hold has ended, and its node was not read if it was absent.
	}
	switched := map[string]bool{}
	for _, entry := range entries {
		switch entry.Action {
		case state.ActionOn, state.ActionOff, state.ActionCut, state.ActionDrain, state.ActionResume,
			state.ActionBeforeStop, state.ActionUndo, state.ActionAfterStart, state.ActionPowerCycle, state.ActionQuarantine, state.ActionUnquarantine:
			switched[entry.Node] = true
		case state.ActionSeen, state.ActionReplaced, state.ActionFallback, state.ActionRequest, state.ActionRelease, state.ActionExpire, state.ActionPause, state.ActionUnpause, state.ActionManage, state.ActionDecide, state.ActionActuate,
			state.ActionCap, state.ActionUncap, state.ActionReserve, state.ActionUnfence, state.ActionSubmit, state.ActionRemove, state.ActionStartVM, state.ActionStopVM, state.ActionMigrate, state.ActionSetQuota:
		default:
			return nil, ErrStale
		}
	}
	o.Problems, o.Took, o.Lockouts = seen.Problems, seen.Took, maps.Clone(seen.Lockouts)
	o.jobs, o.SharedDevices = seen.jobs, seen.SharedDevices
	addLockouts(w, o)
	for id := range o.Nodes {
		if switched[w.Config.Fleet.Nodes[id].Name] || !haveSameFacts(o.Records[id], seen.Records[id]) {
			o.leaveOn(fleet.NodeID(id), "it changed while the devices were read")
			continue
		}
		leases := o.Nodes[id].Leases
		o.Statuses[id], o.Nodes[id] = seen.Statuses[id], seen.Nodes[id]
		o.Nodes[id].Leases = leases
	}
	o.markFences()
	// The records have the listings, with every step since.
	o.judgeGuests(w.Config, nodestate.BackoffRule(w))
	return o, nil
}

// leaveOn keeps the plan from stopping a node that is known only from its record.
func (o *Observation) leaveOn(id fleet.NodeID, reason string) {
	status := &o.Statuses[id]
	status.Spared = reason
	if status.Phase == planner.Stopping || o.Nodes[id].neverRead {
		status.Power, status.Phase = fleet.Unknown, planner.Steady
	}
}

func haveSameFacts(a, b state.Record) bool {
	return a.LastSeen == b.LastSeen && a.Starting == b.Starting && a.Stopping == b.Stopping && a.Adopted == b.Adopted && a.Mark.Power == b.Mark.Power
}

// TakeStepsUnderWay gives the nodes and VMs that have a step under way the status that the executor has for them.
func (o *Observation) TakeStepsUnderWay(e *executor.Executor) {
	o.takeMoves(e)
	if e.UnderWay() == 0 {
		return
	}
	for i, status := range e.Statuses() {
		if id := fleet.NodeID(i); e.IsUnderWay(id) {
			status.Spared, status.KeptOff, status.Held = "", "", false
			if status.Phase == planner.Starting {
				status.Spared = "it has only just been started"
			}
			if hold := o.Index.HoldOf[id]; hold != nil {
				ApplyHold(&status, hold)
			}
			o.Statuses[id] = status
		}
	}
}

// takeMoves lets a new round carry on the VMs' steps. The executor knows best where those under way began.
func (o *Observation) takeMoves(e *executor.Executor) {
	o.MovesUnderWay = e.Moves()
	if len(o.MovesUnderWay) == 0 {
		return
	}
	o.Guests = slices.DeleteFunc(slices.Clone(o.Guests), func(g planner.Guest) bool {
		_, isMoving := e.MovingGuest(g.Name)
		return isMoving
	})
	for _, move := range o.MovesUnderWay {
		if g, isMoving := e.MovingGuest(move.VM); isMoving && move.Reason.Cause == planner.UnderWay {
			o.Guests = append(o.Guests, g)
		}
	}
}

// ForStartsOnly returns the last readings, if they are no older than maxAge, as the basis of a plan that stops nothing.
func ForStartsOnly(ctx context.Context, w *workspace.Workspace, maxAge time.Duration) (*Observation, error) {
	o, err := LastReadings(ctx, w)
	if err != nil {
		return nil, err
	}
	if age := o.At.Sub(o.Ledger.Observed); age < 0 || age > maxAge {
		return nil, ErrStale
	}
	addLockouts(w, o)
	// A VM that is started on an old listing may be running twice.
	o.Guests, o.OnlyStarts = nil, true
	for id := range o.Statuses {
		o.leaveOn(fleet.NodeID(id), ReasonOnlyStarts)
	}
	return o, nil
}
