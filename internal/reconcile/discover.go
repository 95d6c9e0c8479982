package reconcile

import (
	"context"
	"fmt"
	"reflect"
	"time"

	"github.com/napctl/napctl/config"
	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/reconcile/internal/panel"
	"github.com/napctl/napctl/state"
)

const listingTimeout = 2 * time.Minute

// Discover returns the site with the nodes of its discover blocks. Where a listing
// fails, or without afresh, those are the ones last found.
func (s *Site) Discover(ctx context.Context, afresh bool) (*config.Site, error) {
	ledger, err := s.store.Ledger(ctx)
	if err != nil {
		return nil, err
	}
	if !afresh {
		return AsDiscovered(s.Site, ledger)
	}
	now, err := s.listAll(ctx, ledger)
	if err != nil {
		return nil, err
	}
	site, err := AsDiscovered(s.Site, now)
	if err != nil {
		return nil, err
	}
	return site, s.storeListings(ctx, ledger, now)
}

// Relist stores what the discover blocks find now. The site keeps its nodes.
func (s *Site) Relist(ctx context.Context) error {
	ledger, err := s.store.Ledger(ctx)
	if err != nil || len(s.Discoveries) == 0 {
		return err
	}
	now, err := s.listAll(ctx, ledger)
	if err != nil {
		return err
	}
	return s.storeListings(ctx, ledger, now)
}

// listAll returns a ledger that has only listings.
func (s *Site) listAll(ctx context.Context, ledger *state.Ledger) (*state.Ledger, error) {
	listings := make([]state.Listing, len(s.Discoveries))
	inParallel(len(listings), func(i int) {
		found, err := s.list(ctx, s.Discoveries[i])
		if listings[i].Found = found; err != nil {
			listings[i] = state.Listing{Found: ledger.Discovered[s.Discoveries[i].Name].Found, Failure: err.Error()}
		}
	})
	now := &state.Ledger{Discovered: map[string]state.Listing{}}
	for i, listing := range listings {
		now.Discovered[s.Discoveries[i].Name] = listing
	}
	return now, ctx.Err()
}

func (s *Site) storeListings(ctx context.Context, before, now *state.Ledger) error {
	if reflect.DeepEqual(now.Discovered, before.Discovered) {
		return nil
	}
	return s.store.Amend(ctx, func(ledger *state.Ledger) ([]state.Change, error) {
		ledger.Discovered = now.Discovered
		return nil, nil
	})
}

func (s *Site) list(ctx context.Context, discovery config.Discovery) ([]fleet.FoundDevice, error) {
	ctx, cancel := context.WithTimeout(ctx, listingTimeout)
	defer cancel()
	return s.panel.Discover(ctx, discovery.Device, discovery.MatchTags)
}

// AsDiscovered returns the site with the nodes that a ledger has for its discover blocks.
func AsDiscovered(site *config.Site, ledger *state.Ledger) (*config.Site, error) {
	found := map[string][]fleet.FoundDevice{}
	for name, listing := range ledger.Discovered {
		found[name] = listing.Found
	}
	return site.WithDiscovered(found)
}

// unlistedProbes takes the nodes of a listing that failed as unknown: they may no longer have the tags.
func (o *Observation) unlistedProbes(site *config.Site, probes map[fleet.NodeID]panel.Probe) {
	for _, discovery := range site.Discoveries {
		if failure := o.Ledger.Discovered[discovery.Name].Failure; failure != "" {
			o.Troubles = append(o.Troubles, Trouble{fmt.Sprintf("discover %q", discovery.Name), "its listing failed, so its nodes are unknown: " + failure})
		}
	}
	for i := range site.Fleet.Nodes {
		name := site.Fleet.Nodes[i].Discovery
		if _, isKnown := probes[fleet.NodeID(i)]; !isKnown && name != "" && o.Ledger.Discovered[name].Failure != "" {
			probes[fleet.NodeID(i)] = panel.Probe{Reading: panel.Reading{Unreadable: fmt.Errorf("the listing of discover %q failed", name)}}
		}
	}
}

func isAdoptedByDiscovery(site *config.Site, node *fleet.Node) bool {
	for _, discovery := range site.Discoveries {
		if discovery.Name == node.Discovery {
			return discovery.Adopt
		}
	}
	return false
}
