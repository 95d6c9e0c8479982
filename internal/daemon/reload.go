package daemon

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"reflect"
	"time"

	"github.com/napctl/napctl/config"
	"github.com/napctl/napctl/internal/reconcile"
	"github.com/napctl/napctl/state"
)

// reloadGrace is how long a reload waits for the steps under way. The next round carries on those that are left.
const reloadGrace = 5 * time.Second

// change asks Run for a new generation.
type change struct {
	// edit changes the overlays. Without it the configuration is loaded again.
	edit func(*generation) error
	done chan error
	// isUnasked says that the daemon found its nodes or their needs out of date.
	isUnasked bool
}

func (d *Daemon) ask(ctx context.Context, edit func(*generation) error) error {
	c := change{edit: edit, done: make(chan error, 1)}
	select {
	case d.changes <- c:
		return <-c.done
	case <-d.stopped:
		return ErrStopping
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Reload loads the configuration again. After an error the old one is still in force.
func (d *Daemon) Reload(ctx context.Context) error { return d.ask(ctx, nil) }

// SetOverlay returns once the overlay is stored and in force.
func (d *Daemon) SetOverlay(ctx context.Context, caller Caller, overlay state.Overlay) (stored state.Overlay, err error) {
	err = d.ask(ctx, func(g *generation) (err error) {
		stored, err = g.shared.As(caller.User, caller.Command, caller.Admin).SetOverlay(ctx, g.base, overlay)
		return err
	})
	return stored, err
}

// RemoveOverlay undoes SetOverlay.
func (d *Daemon) RemoveOverlay(ctx context.Context, caller Caller, node, kind string) error {
	return d.ask(ctx, func(g *generation) error {
		return g.shared.As(caller.User, caller.Command, caller.Admin).RemoveOverlay(ctx, node, kind)
	})
}

func (d *Daemon) carryOut(ctx context.Context, c change) error {
	if c.edit != nil {
		return d.overlay(ctx, c.edit)
	}
	load := d.Load
	if c.isUnasked && d.crew != nil {
		// A draft that lies on one machine's disk must not come into force by itself.
		load = func() (*config.Site, error) { return d.current.declared, nil }
	}
	err := d.reload(ctx, load)
	if d.postReload(err); err != nil {
		d.Log.Error("the configuration was not reloaded, and the old one stays in force", "error", err)
	} else {
		d.Log.Info("reloaded", "nodes", len(d.current.base.Fleet.Nodes))
	}
	return err
}

func (d *Daemon) reload(ctx context.Context, load func() (*config.Site, error)) error {
	declared, err := load()
	if err != nil {
		return err
	}
	if dir, err := filepath.Abs(reconcile.StateDir(declared, ".")); err != nil || dir != d.StateDir {
		return errors.Join(err, errors.New("state_dir has changed, which takes a restart"))
	}
	if !reflect.DeepEqual(declared.Etcd, d.etcd) {
		return errors.New("the state block has changed, which takes a restart")
	}
	next, err := d.discover(ctx, declared)
	if err != nil {
		return err
	}
	previous, led := d.current.shared, d.crew != nil && d.crew.Leads()
	if err := d.replace(ctx, next); err != nil || !led {
		return err
	}
	return next.shared.PutInForce(ctx, previous)
}

// overlay reads no file, so that edits which nobody has asked to have loaded stay out.
func (d *Daemon) overlay(ctx context.Context, edit func(*generation) error) error {
	old := d.current
	if err := edit(old); err != nil {
		return err
	}
	ledger, err := old.shared.ReadLedger(ctx)
	var next *generation
	if err == nil {
		next, err = d.newGeneration(ctx, old.base, &state.Ledger{Overlays: ledger.Overlays, Discovered: old.basis.Discovered})
	}
	if err == nil {
		next.declared = old.declared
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
	d.fail(&d.health.managers, lost)
	if err := old.close(); err != nil {
		d.Log.Warn("cannot close a site", "error", err)
	}
	d.current = next
	next.startManagers(ctx)
	next.startLoops(ctx)
	return err
}
