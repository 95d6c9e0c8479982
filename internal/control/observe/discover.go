package observe

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config"
	"github.com/napctl/napctl/internal/config/devicelist"
	"github.com/napctl/napctl/internal/control/internal/devices"
	"github.com/napctl/napctl/internal/problem"
	"github.com/napctl/napctl/internal/state"
	"github.com/napctl/napctl/internal/util/nodeset"
	"github.com/napctl/napctl/providers"
)

const listingTimeout = 2 * time.Minute

// Discover returns the site with the nodes of its discover blocks as they are now. Where a listing fails, those are the ones last found.
func (ob *Observer) Discover(ctx context.Context) (*config.Site, error) {
	listings, err := ob.Relist(ctx)
	if err != nil {
		return nil, err
	}
	return ob.workspace.Config.WithDiscovered(listings)
}

// Relist returns what the discover blocks find now, and stores it unless they are a draft's. The site keeps its nodes.
func (ob *Observer) Relist(ctx context.Context) (map[string]devicelist.Listing, error) {
	before, err := ob.workspace.Store.Ledger(ctx)
	if err != nil || len(ob.workspace.Config.Discoveries) == 0 {
		return nil, err
	}
	found := make([]devicelist.Listing, len(ob.workspace.Config.Discoveries))
	InParallel(len(found), func(i int) {
		var err error
		if found[i].Found, err = ob.ListDevices(ctx, ob.workspace.Config.Discoveries[i]); err != nil {
			found[i] = devicelist.Listing{Found: before.Discovered[ob.workspace.Config.Discoveries[i].Name].Found, Failure: err.Error()}
		}
	})
	listings := map[string]devicelist.Listing{}
	for i, listing := range found {
		listings[ob.workspace.Config.Discoveries[i].Name] = listing
	}
	if ctx.Err() != nil || reflect.DeepEqual(listings, before.Discovered) {
		return listings, ctx.Err()
	}
	return listings, ob.workspace.Store.Amend(ctx, func(ledger *state.Ledger) ([]state.Change, error) {
		if !ob.workspace.IsDraft(ledger) && !ob.workspace.IsSuperseded(ledger) {
			ledger.Discovered = listings
		}
		return nil, nil
	})
}

// ListDevices asks a discover block's provider for the instances that have its tags.
func (ob *Observer) ListDevices(ctx context.Context, discovery config.Discovery) ([]fleet.FoundDevice, error) {
	ctx, cancel := context.WithTimeout(ctx, listingTimeout)
	defer cancel()
	return ob.dispatcher.Devices.Discover(ctx, discovery.Device, discovery.MatchTags)
}

// unlistedProbes takes the nodes of a listing that failed as unknown: they may no longer have the tags.
func (o *Observation) unlistedProbes(site *config.Site, probes map[fleet.NodeID]devices.Probe) {
	for _, discovery := range site.Discoveries {
		if failure := site.Listings[discovery.Name].Failure; failure != "" {
			o.Problems = append(o.Problems, problem.New(problem.Source, fmt.Sprintf("discover %q", discovery.Name), "its listing failed, so its nodes are unknown: "+failure))
		}
	}
	for _, id := range nodeset.All(site.Fleet) {
		node := &site.Fleet.Nodes[id]
		if node.Doubts.Fault != "" {
			o.Problems = append(o.Problems, problem.New(problem.Identity, fmt.Sprintf("node %q", node.Name), "it is unknown: "+node.Doubts.Fault))
		}
		for _, name := range node.Discoveries {
			if _, isKnown := probes[id]; !isKnown && site.Listings[name].Failure != "" {
				probes[id] = devices.Probe{Reading: devices.Reading{Unreadable: fmt.Errorf("the listing of discover %q failed", name)}}
			}
		}
	}
}

// EmptyListings warns of the discover blocks that find nothing, since a demand for their tag then asks for nothing.
func EmptyListings(site *config.Site) (warnings []string) {
	for _, discovery := range site.Discoveries {
		if listing, isListed := site.Listings[discovery.Name]; isListed && len(listing.Found) == 0 && listing.Failure == "" {
			warnings = append(warnings, fmt.Sprintf("discover %q finds no instance. Check its region, and the letter case of its match_tags", discovery.Name))
		}
	}
	return warnings
}

// forgetEnded reads the instances that have left their listing while on. An instance that is now off or terminated needs nothing, and so
// is no longer counted as vanished.
func (ob *Observer) forgetEnded(ctx context.Context, o *Observation) (changes []state.Change) {
	hasEnded := make([]bool, len(o.Vanished))
	InParallel(len(o.Vanished), func(i int) {
		if device, found := ob.workspace.Config.DiscoveredDevice(o.Vanished[i].discovery, o.Vanished[i].Name); found {
			power, err := ob.dispatcher.Devices.ReadBlock(ctx, device)
			hasEnded[i] = power == providers.Off || errors.Is(err, providers.ErrGone) || errors.Is(err, providers.ErrNoTarget)
		}
	})
	var left []Vanished
	for i, v := range o.Vanished {
		if hasEnded[i] {
			changes = append(changes, state.Change{Node: v.Name, Edit: func(r *state.Record) { r.Declared, r.Needs, r.Discovery = false, "", "" }})
		} else {
			left = append(left, v)
		}
	}
	o.Vanished = left
	return changes
}
