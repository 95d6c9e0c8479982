// Package workspace has what every stage of the controller works on: a configuration with its open state, a clock
// that notices jumps, the journal, and the checks of whether this state may switch anything. It reaches no device.
package workspace

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/napctl/napctl/internal/config"
	"github.com/napctl/napctl/internal/config/accepted"
	"github.com/napctl/napctl/internal/ha/cluster"
	"github.com/napctl/napctl/internal/state"
	"github.com/napctl/napctl/internal/util/nodeset"
	"github.com/napctl/napctl/internal/util/phrase"
	"github.com/napctl/napctl/providers"
)

// Workspace is a configuration together with its open state, its clock, and the user who is at work on it.
type Workspace struct {
	Options
	Config *config.Site
	// Digest returns that of Config, which it works out only once.
	Digest func() string
	Store  *state.Store
	// Location is where the store is, and Home tells it from its copies.
	Location accepted.Location
	Home     state.Home
	Clock    *clock
}

// Options says where a site is and who is at work on it.
type Options struct {
	// Dir is the configuration's directory.
	Dir   string
	Kinds []providers.Kind
	// User and Command are what the journal is written under.
	User, Command string
	// Admin says that User may act on the leases of others.
	Admin bool
	// Retry ignores every back-off.
	Retry bool
	// Member, if set, has the work on each node's devices done by the member that has the node.
	Member *cluster.Member
	// Now is the clock. An open workspace's Now ignores a jump of that clock, unless IsApply is set.
	Now func() time.Time
	// IsApply says that a person vouches for the clock and for the files.
	IsApply bool
	// Source is where the site was loaded from. Without it, the site itself says where the state is, and no apply stores it.
	Source *accepted.Source
	// PendingAge is how old a comparison of the files with the accepted configuration may be.
	PendingAge time.Duration
	// MayLackSecrets is for a command that any user may run. What it cannot read for want of a secret is not stored,
	// since that would hide the readings of the runs that have the secret.
	MayLackSecrets bool
	// Warn, if set, is told of what went wrong and holds nothing up.
	Warn func(string)
}

// Open opens the site's state. The caller closes the Store.
func Open(ctx context.Context, site *config.Site, options Options) (*Workspace, error) {
	if options.Warn == nil {
		options.Warn = func(string) {}
	}
	w := &Workspace{Config: site, Options: options, Digest: sync.OnceValue(func() string { return site.Digest().Whole }), Clock: newClock(options.Now)}
	if err := w.openStore(ctx); err != nil {
		return nil, err
	}
	if !options.IsApply {
		w.Now = w.Clock.trusted
	}
	return w, nil
}

func (w *Workspace) openStore(ctx context.Context) (err error) {
	if w.Source != nil {
		w.Location = w.Source.State
		w.Clock.Follow(w.Source.Ledger)
		w.Store, err = w.Source.Open(ctx, w.Warn)
	} else {
		w.Location = accepted.LocationOf(w.Config, w.Dir)
		w.Store, err = w.Location.Open(ctx, 0)
	}
	if err != nil {
		return err
	}
	if w.Home, err = w.Store.Home(ctx); err != nil {
		return errors.Join(err, w.Store.Close())
	}
	return nil
}

// ReadLedger is cheap while nothing has changed. The caller must not alter what it gets.
func (w *Workspace) ReadLedger(ctx context.Context) (*state.Ledger, error) {
	ledger, err := w.Store.Ledger(ctx)
	if err == nil {
		w.Clock.Follow(ledger)
	}
	return ledger, err
}

// As returns the same workspace for one of a daemon's callers, who must not close it.
func (w *Workspace) As(user, command string, admin bool) *Workspace {
	other := *w
	other.User, other.Command, other.Admin = user, command, admin
	return &other
}

// IsInForce reports whether the site's configuration is the one that members must have.
func (w *Workspace) IsInForce(ledger *state.Ledger) bool { return ledger.Config == w.Digest() }

// Entry returns the journal entry for something that was done, to a node or with no node to the site.
func (w *Workspace) Entry(node string, action state.Action, detail string) state.Change {
	return state.Change{Node: node, Entry: &state.Entry{
		Time: w.Now(), User: w.User, Command: w.Command, Node: node, Action: action, Event: state.Done, Detail: detail,
	}}
}

// Entries is Entry for several nodes.
func (w *Workspace) Entries(nodes []string, action state.Action, detail string) []state.Change {
	changes, now := make([]state.Change, len(nodes)), w.Now()
	for i, node := range nodes {
		changes[i] = w.Entry(node, action, detail)
		changes[i].Entry.Time = now
	}
	return changes
}

// Journal makes a change that is no step, such as a drain, between a journal entry for its beginning and one for its end.
func (w *Workspace) Journal(ctx context.Context, node string, action state.Action, detail string, do func() error) error {
	begun := w.Entry(node, action, detail)
	begun.Entry.Event = state.Begun
	if err := w.Store.Commit(ctx, begun); err != nil {
		return err
	}
	err := do()
	ended := w.Entry(node, action, phrase.OfError(err))
	if err != nil {
		ended.Entry.Event = state.Failed
	}
	return errors.Join(err, w.Store.Commit(context.WithoutCancel(ctx), ended))
}

// ExpandLists returns the names in a user's host lists, with the nodes of each tag and rack. The names need not be nodes.
func (w *Workspace) ExpandLists(lists ...string) ([]string, error) {
	items, err := nodeset.Expand(lists)
	return nodeset.Resolver{Fleet: w.Config.Fleet, Moves: w.Config.Moves}.Select(items), err
}
