package reconcile

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/napctl/napctl/config"
	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/cluster"
	"github.com/napctl/napctl/internal/queue"
	"github.com/napctl/napctl/internal/reconcile/internal/crew"
	"github.com/napctl/napctl/internal/reconcile/internal/fence"
	"github.com/napctl/napctl/internal/reconcile/internal/panel"
	"github.com/napctl/napctl/providers"
	"github.com/napctl/napctl/state"
)

// Site is a configuration together with its state and its devices.
type Site struct {
	*config.Site
	Options
	store *state.Store
	// panel is the devices as this machine reaches them. Work on a node goes through crew, which may leave it to another member.
	panel  *panel.Panel
	crew   *crew.Crew
	sender *fence.Sender
	digest func() string

	schedulers  []*queue.Scheduler
	schedulerOf map[fleet.NodeID]*queue.Scheduler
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
	// Now is the clock.
	Now func() time.Time
}

// Open opens the site's state. It touches no device.
func Open(ctx context.Context, site *config.Site, options Options) (*Site, error) {
	store, err := openStore(ctx, site, options.Dir)
	if err != nil {
		return nil, err
	}
	s := &Site{
		Site: site, Options: options, store: store, digest: sync.OnceValue(func() string { return site.Digest().Whole }),
		panel: panel.New(site.Fleet, options.Kinds, providers.Env{Dir: options.Dir, Notes: store}),
	}
	if site.Etcd != nil {
		s.sender = fence.NewSender(fence.Options{
			Site: site, Store: store, Dir: StateDir(site, options.Dir), By: s.claimant(), Now: options.Now, Describe: describeClaim,
		})
	}
	s.crew = &crew.Crew{Fleet: site.Fleet, Panel: s.panel, Member: options.Crew, Sender: s.sender, Config: s.digest, Definition: s.definitionOf}
	s.schedulers, s.schedulerOf = schedulersOf(site, options.Dir)
	return s, nil
}

// CloseDevices ends every device session. A later call opens new ones.
func (s *Site) CloseDevices() error { return s.panel.Close() }

// Close ends every device session, and closes the state.
func (s *Site) Close() error {
	return errors.Join(s.sender.Close(), s.panel.Close(), s.store.Close())
}
