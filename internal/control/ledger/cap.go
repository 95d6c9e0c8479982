package ledger

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config"
	"github.com/napctl/napctl/internal/control/observe"
	"github.com/napctl/napctl/internal/control/workspace"
	"github.com/napctl/napctl/internal/state"
	"github.com/napctl/napctl/internal/util/collect"
	"github.com/napctl/napctl/internal/util/fault"
	"github.com/napctl/napctl/internal/util/nodeset"
	"github.com/napctl/napctl/internal/util/phrase"
)

// CapRequest asks for a cap.
type CapRequest struct {
	Watts fleet.Milliwatts
	// Lists are host lists. With none, the cap is on the whole site.
	Lists []string
	// From is zero for now, and Until for a cap that only Uncap ends.
	From, Until time.Time
	Reason      string
}

// ErrInvalidCap marks the refusal of a cap that could never be met or never apply.
var ErrInvalidCap = errors.New("invalid cap")

const mostCaps = 1000

// NewCap checks a request, and returns its cap, which has no ID yet.
func NewCap(ctx context.Context, w *workspace.Workspace, request CapRequest) (state.Cap, error) {
	now := w.Clock.Wall().Truncate(time.Second)
	c, ids := state.Cap{Watts: request.Watts, By: w.User, Reason: request.Reason, From: cmp.Or(request.From, now), Until: request.Until}, w.Config.OwnNodes
	if len(request.Lists) > 0 {
		var err error
		if ids, err = observe.Find(ctx, w, request.Lists...); err != nil {
			return c, NamesError{Err: err}
		}
		c.Nodes = nodeset.Fold(w.Config.Fleet, ids)
	}
	var objection string
	switch {
	case c.Watts < 0 || c.Watts.Watts() > config.MaxCapWatts:
		objection = fmt.Sprintf("A cap is from 0 W to %s", fleet.FromWatts(config.MaxCapWatts).Describe())
	case c.HasEnded(now):
		objection = "The cap would have ended on " + c.Until.Local().Format(time.DateTime)
	case c.HasEnded(c.From):
		objection = "The cap would end before it begins"
	case len(ids) == 0:
		objection = "The site has only cloud instances and VMs, which a cap on the whole site leaves out"
	default:
		objection = w.Config.ObjectionToCap(ids, c.Watts)
	}
	if objection != "" {
		return c, fault.Mark(errors.New("no cap was set. "+objection), ErrInvalidCap)
	}
	return c, nil
}

// PutCap adds a cap from NewCap to a ledger. It takes the place of one with the same nodes and the same window, so that
// the same command with other watts changes that cap. Two windows that have begun are the same if they have the same end
// or the same length. It replaces the ledger's list, and does not change it.
func PutCap(ledger *state.Ledger, c state.Cap, now time.Time) state.Cap {
	ledger.Caps = slices.Clone(ledger.Caps)
	for i, earlier := range ledger.Caps {
		haveBegun, endTogether := !earlier.From.After(now) && !c.From.After(now), earlier.Until.Equal(c.Until)
		// The client that works out the end may read the clock a moment before this process does.
		areAsLong := !c.Until.IsZero() && (earlier.Until.Sub(earlier.From)-c.Until.Sub(c.From)).Abs() < time.Minute
		if earlier.Nodes == c.Nodes && (haveBegun && (endTogether || areAsLong) || endTogether && earlier.From.Equal(c.From)) {
			c.ID, c.Reason = earlier.ID, cmp.Or(c.Reason, earlier.Reason)
			if haveBegun {
				// A report then has a row for each limit.
				c.From = now.Truncate(time.Second)
			}
			ledger.Caps[i] = c
			return c
		}
	}
	ledger.LastCap++
	c.ID = ledger.LastCap
	ledger.Caps = append(ledger.Caps, c)
	return c
}

// SetCap records a cap from NewCap.
func SetCap(ctx context.Context, w *workspace.Workspace, c state.Cap) (set state.Cap, err error) {
	err = w.Store.Amend(ctx, func(ledger *state.Ledger) ([]state.Change, error) {
		if !ledger.Applied {
			return nil, workspace.ErrNeverApplied
		}
		changes := Expire(w, ledger)
		set = PutCap(ledger, c, w.Clock.Wall())
		if len(ledger.Caps) > mostCaps {
			return nil, fmt.Errorf("no cap was set, since the site has %d already. Declare lasting ones as cap blocks", mostCaps)
		}
		ledger.Turn++
		return append(changes, w.Entry("", state.ActionCap, phrase.WithReason(set.Describe(), set.Reason))), nil
	})
	return set, err
}

// UncapRequest says what is to end. Exactly one of its fields is set.
type UncapRequest struct {
	IDs []int `json:"ids,omitempty"`
	// All is every cap that people have set. Only is too, provided that there is no more than one.
	All  bool `json:"all,omitzero"`
	Only bool `json:"only,omitzero"`
	// Lowered ends no cap, but takes back what meters have lowered the caps by.
	Lowered bool `json:"lowered,omitzero"`
}

// IsValid reports whether exactly one field is set.
func (r UncapRequest) IsValid() bool {
	return len(collect.Filter([]bool{len(r.IDs) > 0, r.All, r.Only, r.Lowered}, func(isSet bool) bool { return isSet })) == 1
}

// Uncapped is what has ended. Restored names the caps that are no longer lowered.
type Uncapped struct {
	Caps     []state.Cap
	Restored []string
}

// Uncap ends some of the caps that people have set, or the lowering of all caps.
func Uncap(ctx context.Context, w *workspace.Workspace, request UncapRequest) (ended Uncapped, err error) {
	ids := request.IDs
	err = w.Store.Amend(ctx, func(ledger *state.Ledger) ([]state.Change, error) {
		changes := Expire(w, ledger)
		present := cmp.Or(strings.Join(collect.Map(ledger.Caps, state.Cap.Describe), "; "), "none")
		if request.Only && len(ledger.Caps) > 1 {
			return nil, fmt.Errorf("several caps are set, so give the number of one, or --all: %s", present)
		}
		for _, id := range ids {
			if !slices.ContainsFunc(ledger.Caps, func(c state.Cap) bool { return c.ID == id }) {
				return nil, NotFoundError(fmt.Sprintf("cap %d has ended, or was never set, so no cap was ended. The caps that are set: %s", id, present))
			}
		}
		ends := func(c state.Cap) bool { return request.All || request.Only || slices.Contains(ids, c.ID) }
		ended = Uncapped{Caps: collect.Filter(ledger.Caps, ends)}
		ledger.Caps = slices.DeleteFunc(ledger.Caps, ends)
		for _, c := range ended.Caps {
			ledger.Turn++
			changes = append(changes, w.Entry("", state.ActionUncap, c.Describe()))
		}
		if request.Lowered {
			ended.Restored, ledger.Overdraws = slices.SortedFunc(maps.Keys(ledger.Overdraws), fleet.CompareNames), nil
		}
		for _, name := range ended.Restored {
			ledger.Turn++
			changes = append(changes, w.Entry("", state.ActionUncap, fmt.Sprintf("cap %q is no longer lowered", name)))
		}
		return changes, nil
	})
	return ended, err
}

// expireCaps clears away the caps that have ended.
func expireCaps(w *workspace.Workspace, ledger *state.Ledger) (changes []state.Change) {
	ledger.Caps = slices.DeleteFunc(ledger.Caps, func(c state.Cap) bool {
		if c.HasEnded(w.Now()) {
			changes = append(changes, w.Entry("", state.ActionExpire, c.Describe()))
		}
		return c.HasEnded(w.Now())
	})
	return changes
}
