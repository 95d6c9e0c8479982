package control

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config"
	"github.com/napctl/napctl/internal/config/accepted"
	"github.com/napctl/napctl/internal/control/internal/crew"
	"github.com/napctl/napctl/internal/control/internal/fence"
	"github.com/napctl/napctl/internal/control/internal/panel"
	"github.com/napctl/napctl/internal/ha/cluster"
	"github.com/napctl/napctl/internal/sources/queue"
	"github.com/napctl/napctl/internal/state"
	"github.com/napctl/napctl/providers"
)

// Site is a configuration together with its state and its devices.
type Site struct {
	*config.Site
	Options
	// State is where store is, and home which one it is.
	State accepted.Location
	store *state.Store
	home  state.Home
	clock *clock
	// panel is the devices as this machine reaches them. Work on a node goes through crew, which may leave it to another member.
	panel  *panel.Panel
	crew   *crew.Crew
	sender *fence.Sender
	digest func() string

	schedulers  []*queue.Scheduler
	schedulerOf map[fleet.NodeID]*queue.Scheduler
	// powerSavers are the Slurm queues that call napctl. They are read only to see that a node is idle.
	powerSavers  []*queue.Scheduler
	powerSaverOf map[fleet.NodeID]*queue.Scheduler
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
	// Crew, if set, has the work on each node's devices done by the member that has the node.
	Crew *cluster.Member
	// Now is the clock. The open site's stands still across a jump of the clock, unless IsApply is set.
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

// Open opens the site's state. It touches no device.
func Open(ctx context.Context, site *config.Site, options Options) (*Site, error) {
	if options.Warn == nil {
		options.Warn = func(string) {}
	}
	s := &Site{Site: site, Options: options, digest: sync.OnceValue(func() string { return site.Digest().Whole }), clock: newClock(options.Now)}
	if err := s.openStore(ctx); err != nil {
		return nil, err
	}
	if !options.IsApply {
		s.Now = s.clock.believed
	}
	store := s.store
	s.panel = panel.New(site.Fleet, options.Kinds, providers.Env{Dir: options.Dir, Notes: store})
	if s.State.Etcd != nil {
		s.sender = fence.NewSender(fence.Options{
			Site: site, Store: store, Dir: s.State.LocalDir(), By: s.claimant(), Now: s.Now, Describe: describeClaim,
		})
	}
	s.crew = &crew.Crew{Fleet: site.Fleet, Panel: s.panel, Member: options.Crew, Sender: s.sender, Config: s.digest, Definition: s.definitionOf}
	s.schedulers, s.schedulerOf = schedulersOf(site, options.Dir, false)
	s.powerSavers, s.powerSaverOf = schedulersOf(site, options.Dir, true)
	return s, nil
}

func (s *Site) openStore(ctx context.Context) (err error) {
	if s.Source != nil {
		s.State = s.Source.State
		s.clock.follow(s.Source.Ledger)
		s.store, err = s.Source.Open(ctx, s.Warn)
	} else {
		s.State = accepted.LocationOf(s.Site, s.Dir)
		s.store, err = s.State.Open(ctx, 0)
	}
	if err != nil {
		return err
	}
	if s.home, err = s.store.Home(ctx); err != nil {
		return errors.Join(err, s.store.Close())
	}
	return nil
}

// ReadLedger is cheap while nothing has changed. The caller must not alter what it gets.
func (s *Site) ReadLedger(ctx context.Context) (*state.Ledger, error) {
	ledger, err := s.store.Ledger(ctx)
	if err == nil {
		s.clock.follow(ledger)
	}
	return ledger, err
}

// CloseDevices ends every device session. A later call opens new ones.
func (s *Site) CloseDevices() error { return s.panel.Close() }

// Close ends every device session, and closes the state.
func (s *Site) Close() error {
	return errors.Join(s.sender.Close(), s.panel.Close(), s.store.Close())
}
