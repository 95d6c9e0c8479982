package daemon

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config"
	"github.com/napctl/napctl/internal/config/accepted"
	"github.com/napctl/napctl/internal/control/ledger"
	"github.com/napctl/napctl/internal/state"
)

// reloadGrace is how long a reload waits for the steps under way. The next round carries on those that are left.
const reloadGrace = 5 * time.Second

// change asks Run for a new generation.
type change struct {
	// edit changes the overlays. Without it the configuration is loaded again.
	edit func(*generation) error
	done chan error
	// outdated is the generation whose nodes or needs were found to be out of date, or nil if somebody asked for the
	// reload. Nothing is done if that generation has been replaced already.
	outdated *generation
}

func (d *Daemon) ask(ctx context.Context, c change) error {
	c.done = make(chan error, 1)
	select {
	case d.changes <- c:
		return <-c.done
	case <-d.stopped:
		return ErrStopping
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Reload loads the accepted configuration and its secrets again, and accepts nothing. After an error the daemon goes on with what it had.
func (d *Daemon) Reload(ctx context.Context) error { return d.ask(ctx, change{}) }

// CatchUp waits for the daemon to load the accepted configuration, if an apply has just changed that. It reports whether
// the daemon now has a newer site than the one that a call failed on, so that the call is worth another try.
func (d *Daemon) CatchUp(ctx context.Context, failedOn *config.Site) bool {
	if g := d.findOutdated(ctx); g != nil {
		_ = d.ask(ctx, change{outdated: g}) // A failure is on the board.
	}
	return d.generation().forCallers.Workspace.Config != failedOn
}

// findOutdated returns the current generation if it is known not to have the accepted configuration.
func (d *Daemon) findOutdated(ctx context.Context) *generation {
	d.mu.RLock()
	defer d.mu.RUnlock()
	stored, err := d.current.forCallers.Workspace.ReadLedger(ctx)
	if err != nil || stored.Configuration == d.current.basis.Configuration {
		return nil
	}
	return d.current
}

// SetOverlay returns once the overlay is stored and in force.
func (d *Daemon) SetOverlay(ctx context.Context, caller Caller, overlay state.Overlay) (stored state.Overlay, err error) {
	err = d.ask(ctx, change{edit: func(g *generation) (err error) {
		stored, err = ledger.SetOverlay(ctx, g.forCallers.As(caller.User, caller.Command, caller.Admin).Workspace, g.base, overlay)
		return err
	}})
	return stored, err
}

// RemoveOverlay undoes SetOverlay.
func (d *Daemon) RemoveOverlay(ctx context.Context, caller Caller, node, kind string) error {
	return d.ask(ctx, change{edit: func(g *generation) error {
		return ledger.RemoveOverlay(ctx, g.forCallers.As(caller.User, caller.Command, caller.Admin).Workspace, node, kind)
	}})
}

func (d *Daemon) applyChange(ctx context.Context, c change) error {
	if c.edit != nil {
		return d.overlay(ctx, c.edit)
	}
	if c.outdated != nil && c.outdated != d.current {
		return nil
	}
	source := d.current.source
	ledger, err := d.current.forCallers.Workspace.ReadLedger(ctx)
	// Until a configuration is accepted, the files are read only when somebody asks.
	if err == nil && (c.outdated == nil || ledger.Configuration != source.Ledger.Configuration) {
		source, err = source.Reload(ctx)
	}
	return d.reload(ctx, source, err)
}

// refresh reads the secrets again, and the files where the site follows them. It keeps the secrets that it has
// while the files lack some of them, as they do in the middle of an edit.
func (d *Daemon) refresh(ctx context.Context) {
	old := d.current.source
	if !old.IsAccepted {
		return
	}
	next, err := old.Reload(ctx)
	if err != nil {
		return // The next observation reports it.
	}
	was, is := old.Site.Secrets, next.Site.Secrets
	isRotated := len(is.Lost) <= len(was.Lost) && (len(is.Lost) < len(was.Lost) ||
		!slices.EqualFunc(was.Texts, is.Texts, func(a, b fleet.Secret) bool { return a.Reveal() == b.Reveal() }))
	if isRotated || next.Ledger.Configuration != old.Ledger.Configuration {
		_ = d.reload(ctx, next, nil) // It is on the board.
	}
}

// reload goes on with a source, unless loading that has failed.
func (d *Daemon) reload(ctx context.Context, source *accepted.Source, err error) error {
	var next *generation
	if err == nil {
		next, err = d.discover(ctx, source)
	}
	if err == nil {
		err = d.replace(ctx, next)
	}
	d.Board.postReload(err)
	if err != nil {
		d.Log.Error("the configuration was not reloaded", "error", err)
	} else {
		d.Log.Info("reloaded", "nodes", len(d.current.base.Fleet.Nodes))
	}
	return err
}

func (d *Daemon) overlay(ctx context.Context, edit func(*generation) error) error {
	old := d.current
	if err := edit(old); err != nil {
		return err
	}
	ledger, err := old.forCallers.Workspace.ReadLedger(ctx)
	var next *generation
	if err == nil {
		next, err = d.newGeneration(ctx, old.source, old.base, ledger.Overlays)
	}
	if err == nil {
		err = d.replace(ctx, next)
	}
	if err != nil {
		return fmt.Errorf("the change is stored, but is not in force, and nothing is switched until it is: %w", err)
	}
	return nil
}

// replace ends the round under way first, since its plan may stop what the new needs keep on.
func (d *Daemon) replace(ctx context.Context, next *generation) error {
	old := d.current
	old.stopLoops(time.After(reloadGrace))
	d.mu.Lock()
	defer d.mu.Unlock()
	old.stopManagers()
	var lost error
	err := next.makeManagers(ctx)
	if err != nil {
		next, old, lost = old, next, old.makeManagers(ctx)
	}
	d.fail(&d.Board.health.managers, lost)
	if err := old.close(); err != nil {
		d.Log.Warn("cannot close a site", "error", err)
	}
	d.current = next
	next.startManagers(ctx)
	next.startLoops(ctx)
	return err
}
