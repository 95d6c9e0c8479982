package ledger

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/control/observe"
	"github.com/napctl/napctl/internal/control/workspace"
	"github.com/napctl/napctl/internal/state"
	"github.com/napctl/napctl/internal/util/collect"
	"github.com/napctl/napctl/internal/util/nodeset"
	"github.com/napctl/napctl/internal/util/phrase"
)

// Hold keeps napctl from switching the nodes of some host lists, for a term or with none until Unhold. With absent they are taken
// as off, and are not read; running then has those that were on when last read, which are unlikely to be away.
func Hold(
	ctx context.Context, w *workspace.Workspace, lists []string, absent bool, reason string, term time.Duration,
) (held state.Hold, running []string, err error) {
	names, err := namesToHold(ctx, w, lists)
	if err != nil {
		return held, nil, NamesError{Err: err}
	}
	o, err := observe.LastReadings(ctx, w)
	if err != nil {
		return held, nil, err
	}
	ids := w.Config.ResolveAll(names)
	running = w.Config.Fleet.Names(collect.Filter(ids, func(id fleet.NodeID) bool { return absent && o.Nodes[id].Power == fleet.On && !o.Nodes[id].Assumed }))
	held = newHold(w, names, absent, reason, term)
	return held, running, w.Store.Amend(ctx, func(ledger *state.Ledger) ([]state.Change, error) {
		changes := expireHolds(w, ledger)
		if err := checkShortensNone(w, ledger, &held); err != nil {
			return nil, err
		}
		changes = append(changes, putHold(w, ledger, held)...)
		for _, id := range ids {
			changes = append(changes, state.Change{Node: o.RecordNames[id], Edit: func(r *state.Record) {
				r.RanWhileHeld = !absent && (r.RanWhileHeld || r.LastSeen == fleet.On)
			}})
		}
		return changes, nil
	})
}

// checkShortensNone refuses a hold that would end before one that it replaces. An hour's hold of a rack would otherwise end
// the hold of a node in it that is under repair.
func checkShortensNone(w *workspace.Workspace, ledger *state.Ledger, hold *state.Hold) error {
	isNamed := storedNames(w, hold.Nodes)
	for _, earlier := range ledger.Holds {
		if both := collect.Filter(earlier.Nodes, func(name string) bool { return isNamed[name] }); len(both) > 0 && earlier.Outlasts(hold) {
			return fmt.Errorf("%s is already %s, which lasts longer. Nothing was held. To shorten that hold, unhold first",
				fleet.FoldHosts(w.Config.PresentNames(both)), earlier.Describe())
		}
	}
	return nil
}

// namesToHold also finds the nodes that are only in the files, so that one can be held before it is applied.
// If the files only rename a node, it is held under the name that it has now.
func namesToHold(ctx context.Context, w *workspace.Workspace, lists []string) ([]string, error) {
	ids, err := observe.Find(ctx, w, lists...)
	if !nodeset.IsMissing(err) || w.Source == nil {
		return w.Config.Fleet.Names(ids), err
	}
	files, unread := w.Source.CurrentFiles()
	if unread != nil {
		return nil, err
	}
	oldNames := map[fleet.NodeID]string{}
	for old, id := range files.Moves {
		if _, found := w.Config.Fleet.Lookup(old); found {
			oldNames[id] = old
		}
	}
	items, _ := w.ExpandLists(lists...) // Find has expanded them.
	var names []string
	for _, item := range items {
		if _, found := w.Config.Fleet.Lookup(item); found {
			names = append(names, item)
			continue
		}
		ids, err := nodeset.Find(files.Fleet, item)
		if err != nil {
			return nil, nodeset.Missing(w.Config.Fleet, []string{item})
		}
		for _, id := range ids {
			names = append(names, cmp.Or(oldNames[id], files.Fleet.Nodes[id].Name))
		}
	}
	slices.SortFunc(names, fleet.CompareNames)
	return slices.Compact(names), nil
}

// AddHold holds some nodes, in the place of any hold that they had, and returns the journal's entries. With a term of
// zero, the hold lasts until Unhold.
func AddHold(w *workspace.Workspace, ledger *state.Ledger, names []string, absent bool, reason string, term time.Duration) []state.Change {
	return putHold(w, ledger, newHold(w, names, absent, reason, term))
}

func newHold(w *workspace.Workspace, names []string, absent bool, reason string, term time.Duration) state.Hold {
	hold := state.Hold{Nodes: names, Absent: absent, By: w.User, Reason: reason, Since: w.Now()}
	if term > 0 {
		// If a clock that is in doubt proves right, a hold dated by the last run would end at once.
		hold.Until = w.Clock.Wall().Add(term)
	}
	return hold
}

func putHold(w *workspace.Workspace, ledger *state.Ledger, hold state.Hold) []state.Change {
	if len(hold.Nodes) == 0 {
		return nil
	}
	dropFromHolds(ledger, storedNames(w, hold.Nodes))
	ledger.Holds = append(ledger.Holds, hold)
	terms := strings.TrimSpace(phrase.If(hold.Absent, "absent") + phrase.If(!hold.Until.IsZero(), " until "+hold.Until.Format(time.RFC3339)))
	if terms == "" {
		return w.Entries(hold.Nodes, state.ActionHold, hold.Reason)
	}
	return w.Entries(hold.Nodes, state.ActionHold, phrase.WithReason(terms, hold.Reason))
}

// expireHolds clears away the holds that have ended.
func expireHolds(w *workspace.Workspace, ledger *state.Ledger) (changes []state.Change) {
	now := w.Now()
	ledger.Holds = slices.DeleteFunc(ledger.Holds, func(hold state.Hold) bool {
		if hold.HasEnded(now) {
			detail := fmt.Sprintf("the hold by %s ended at %s", hold.By, hold.Until.Format(time.RFC3339))
			changes = append(changes, noteEndOfHold(w, hold.Nodes, state.ActionExpire, detail)...)
		}
		return hold.HasEnded(now)
	})
	return changes
}

func noteEndOfHold(w *workspace.Workspace, names []string, action state.Action, detail string) []state.Change {
	changes := w.Entries(names, action, detail)
	for i := range changes {
		changes[i].Edit = func(r *state.Record) { r.RanWhileHeld = false }
	}
	return changes
}

// Unhold ends the holds of the nodes of some host lists, and returns those that had one.
func Unhold(ctx context.Context, w *workspace.Workspace, lists []string) ([]string, error) {
	names, err := namesToHold(ctx, w, lists)
	if err != nil {
		return nil, NamesError{Err: err}
	}
	return UnholdNames(ctx, w, names)
}

// UnholdNames is Unhold for names that need no checking.
func UnholdNames(ctx context.Context, w *workspace.Workspace, names []string) (freed []string, err error) {
	err = w.Store.Amend(ctx, func(ledger *state.Ledger) ([]state.Change, error) {
		changes := expireHolds(w, ledger)
		freed = w.Config.PresentNames(dropFromHolds(ledger, storedNames(w, names)))
		return append(changes, noteEndOfHold(w, freed, state.ActionUnhold, "")...), nil
	})
	return freed, err
}

// storedNames returns the names that the ledger may have the nodes under.
func storedNames(w *workspace.Workspace, present []string) map[string]bool {
	names := collect.Set(present)
	for old, id := range w.Config.Moves {
		names[old] = names[w.Config.Fleet.Nodes[id].Name]
	}
	return names
}

func dropFromHolds(ledger *state.Ledger, names map[string]bool) (dropped []string) {
	for i := range ledger.Holds {
		hold := &ledger.Holds[i]
		dropped = append(dropped, collect.Filter(hold.Nodes, func(name string) bool { return names[name] })...)
		hold.Nodes = collect.Filter(hold.Nodes, func(name string) bool { return !names[name] })
	}
	ledger.Holds = slices.DeleteFunc(ledger.Holds, func(hold state.Hold) bool { return len(hold.Nodes) == 0 })
	return dropped
}

// Pause stops all unattended switching for a term, or with none until Unpause.
func Pause(ctx context.Context, w *workspace.Workspace, term time.Duration, reason string) (pause *state.Pause, err error) {
	var until time.Time
	if term > 0 {
		until = w.Clock.Wall().Add(term)
	}
	err = w.Store.Amend(ctx, func(ledger *state.Ledger) ([]state.Change, error) {
		// A short pause would otherwise cut short that of an --all-off, and cron would start everything.
		if earlier := ledger.Pause; earlier != nil && term > 0 && (earlier.Until.IsZero() || earlier.Until.After(until)) {
			return nil, fmt.Errorf("unattended switching is already %s. To shorten that, unpause first", earlier.Describe())
		}
		change := AddPause(w, ledger, reason, until)
		pause = ledger.Pause
		return []state.Change{change}, nil
	})
	return pause, err
}

// AddPause pauses the site, and returns the journal's entry. A zero until means until it is unpaused.
func AddPause(w *workspace.Workspace, ledger *state.Ledger, reason string, until time.Time) state.Change {
	ledger.Pause = &state.Pause{By: w.User, Reason: reason, Since: w.Now(), Until: until}
	if until.IsZero() {
		return w.Entry("", state.ActionPause, reason)
	}
	return w.Entry("", state.ActionPause, phrase.WithReason("until "+until.Format(time.RFC3339), reason))
}

// Unpause ends the pause, and reports whether there was one. It also returns the freeze that still holds, if any does.
func Unpause(ctx context.Context, w *workspace.Workspace) (wasPaused bool, frozen string, err error) {
	err = w.Store.Amend(ctx, func(ledger *state.Ledger) ([]state.Change, error) {
		changes := Expire(w, ledger)
		wasPaused = ledger.Pause != nil
		if wasPaused {
			ledger.Pause, changes = nil, append(changes, w.Entry("", state.ActionUnpause, ""))
		}
		frozen = w.PauseReason(ledger)
		return changes, nil
	})
	return wasPaused, frozen, err
}
