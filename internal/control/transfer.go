package control

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config/accepted"
	"github.com/napctl/napctl/internal/control/ledger"
	"github.com/napctl/napctl/internal/control/propose"
	"github.com/napctl/napctl/internal/control/workspace"
	"github.com/napctl/napctl/internal/state"
	"github.com/napctl/napctl/internal/util/collect"
	"github.com/napctl/napctl/internal/util/phrase"
)

// Import puts an export in the place of the state, and leaves the site paused. Unless replace is set, it refuses a state that is in use.
// It returns the holds, the leases and the pause that the export lacks, which the state or the one that the directory used until now has.
func (c *Controller) Import(ctx context.Context, export *state.Export, from string, replace bool) (dropped []string, err error) {
	lock, err := c.runner.Acquire(ctx, 0)
	if err != nil {
		return nil, err
	}
	defer lock.Release()
	if err := c.Workspace.Location.MayChange(); err != nil {
		return nil, err
	}
	if dropped, err = c.droppedBy(ctx, export); err != nil {
		return nil, err
	}
	stored := export.Ledger
	if stored.Home.Place == c.Workspace.Home.Place || stored.Home.IsSameStore(c.Workspace.Home) {
		stored.Home = c.Workspace.Home // It is this state's own, even if the database has been made anew.
	} else if stored.Home.File != 0 {
		stored.Home.File = 0 // No later database may pass for that one by chance.
	}
	changes := []state.Change{c.Workspace.Entry("", state.ActionImport, phrase.Join(from, strings.Join(dropped, "; ")))}
	stored.MovedTo = ""
	if stored.Pause == nil || !stored.Pause.Until.IsZero() {
		changes = append(changes, ledger.AddPause(c.Workspace, stored, "state import", time.Time{}))
	}
	if err := c.Workspace.Store.Import(ctx, export, state.ImportOptions{Replace: replace}); err != nil {
		return dropped, err
	}
	if c.Workspace.Source != nil {
		err = c.Workspace.Source.MoveHere(ctx, c.Workspace.Store, stored.Site, c.Workspace.Warn)
	}
	return dropped, errors.Join(err, c.Workspace.Store.Commit(ctx, changes...))
}

func (c *Controller) droppedBy(ctx context.Context, export *state.Export) ([]string, error) {
	stored, err := c.Workspace.Store.Ledger(ctx)
	if err != nil {
		return nil, err
	}
	if earlier, _ := previousLedger(ctx, c.Workspace); earlier != nil && earlier.Site == export.Ledger.Site {
		return slices.Compact(slices.Sorted(slices.Values(append(lacking(export.Ledger, earlier, c.Workspace.Now()), lacking(export.Ledger, stored, c.Workspace.Now())...)))), nil
	}
	return lacking(export.Ledger, stored, c.Workspace.Now()), nil
}

// previousLedger reads the state that the site has used until now, if that is another one and is still in use. It returns nil
// if that state cannot be read, since an apply or an import must be able to leave a damaged one. MoveHere warns of that.
func previousLedger(ctx context.Context, w *workspace.Workspace) (*state.Ledger, accepted.Location) {
	if w.Source == nil {
		return nil, accepted.Location{}
	}
	previous, location, _ := w.Source.Previous(ctx)
	if previous == nil {
		return nil, location
	}
	defer previous.Close()
	stored, err := previous.Ledger(ctx)
	if err != nil || stored.MovedTo != "" {
		return nil, location
	}
	return stored, location
}

// lacking describes the holds, the leases, the caps and the pause that the present ledger has, and the imported one lacks.
func lacking(imported, present *state.Ledger, now time.Time) (dropped []string) {
	importedHolds := map[string]*state.Hold{}
	for i, hold := range imported.Holds {
		for _, name := range hold.Nodes {
			importedHolds[name] = &imported.Holds[i]
		}
	}
	for _, hold := range present.Holds {
		isLacking := func(name string) bool { return importedHolds[name] == nil || hold.Outlasts(importedHolds[name]) }
		if names := collect.Filter(hold.Nodes, isLacking); len(names) > 0 && !hold.HasEnded(now) {
			dropped = append(dropped, fleet.FoldHosts(names)+" was "+hold.Describe())
		}
	}
	for _, lease := range present.Leases {
		if now.Before(lease.Until) && !slices.ContainsFunc(imported.Leases, func(l state.Lease) bool {
			return l.ID == lease.ID && l.Owner == lease.Owner && !l.Until.Before(lease.Until)
		}) {
			dropped = append(dropped, fmt.Sprintf("%s was %s, as lease %d", fleet.FoldHosts(lease.Nodes), lease.Describe(), lease.ID))
		}
	}
	for _, c := range present.Caps {
		if !c.HasEnded(now) && !slices.ContainsFunc(imported.Caps, func(other state.Cap) bool { return other.Describe() == c.Describe() }) {
			dropped = append(dropped, "there was "+c.Describe())
		}
	}
	if pause := present.Pause; pause != nil && (pause.Until.IsZero() || now.Before(pause.Until)) && (imported.Pause == nil || !imported.Pause.Since.Equal(pause.Since)) {
		dropped = append(dropped, "the site was "+pause.Describe())
	}
	return dropped
}

// leftBehind describes the holds, the leases and the pause that a request would lose by turning the directory to another state.
func (c *Controller) leftBehind(ctx context.Context, request propose.Request) (string, error) {
	w := c.Workspace
	if !request.AcceptsConfiguration() {
		return "", nil
	}
	earlier, location := previousLedger(ctx, w)
	if earlier == nil {
		return "", nil
	}
	stored, err := w.Store.Ledger(ctx)
	if err != nil {
		return "", err
	}
	dropped := lacking(stored, earlier, w.Now())
	if len(dropped) == 0 {
		return "", nil
	}
	return fmt.Sprintf("this apply leaves the state in %s for the one in %s, which lacks these: %s. To keep them, move the state with "+
		"`napctl state export` and `napctl state import`", location, w.Location, accepted.Summarise(dropped)), nil
}
