package config

import (
	"cmp"
	"maps"
	"slices"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/devicelist"
)

// WithDiscovered loads the site again from the same inputs, with a node for each device that its Discoveries
// have found, by their names. A device that a node block declares is left out. The Digest stays the same, since
// a fleet that changes by itself is no change of the configuration.
func (s *Site) WithDiscovered(listings map[string]devicelist.Listing) (*Site, error) {
	if len(s.Discoveries) == 0 {
		return s, nil
	}
	declared := cmp.Or(s.declared, s)
	taken := map[string]bool{}
	for i := range declared.Fleet.Nodes {
		node := &declared.Fleet.Nodes[i]
		taken[node.Name] = true
		for _, device := range node.Devices {
			for _, kind := range s.input.Kinds {
				if kind.Name == device.Kind && kind.DiscoveredBy != "" {
					taken[device.Settings.Get(kind.DiscoveredBy).Text] = true
				}
			}
		}
	}
	in := *s.input
	in.Listings = map[string]devicelist.Listing{}
	for _, discovery := range s.Discoveries {
		listing := listings[discovery.Name]
		listing.Found = slices.DeleteFunc(slices.Clone(listing.Found), func(device fleet.FoundDevice) bool { return taken[device.ID] })
		slices.SortFunc(listing.Found, func(a, b fleet.FoundDevice) int { return fleet.CompareNames(a.ID, b.ID) })
		listing.Found = slices.CompactFunc(listing.Found, func(a, b fleet.FoundDevice) bool { return a.ID == b.ID })
		in.Listings[discovery.Name] = listing
	}
	site, err := load(in)
	if err != nil {
		return nil, err
	}
	site.declared, site.Listings = declared, listings
	return site, nil
}

// WithFleet returns the site with other needs: f must have the same nodes in
// the same order. The Digest stays that of the configuration.
func (s *Site) WithFleet(f *fleet.Fleet) *Site {
	site := *s
	site.Fleet, site.declared, site.loaded = f, cmp.Or(s.declared, s), s.discovered()
	return &site
}

// discovered returns the site as it was before WithFleet.
func (s *Site) discovered() *Site { return cmp.Or(s.loaded, s) }

// DiscoveredDevice returns the device of an ID as a discover block would have it, whether or not the block finds it.
func (s *Site) DiscoveredDevice(discovery, id string) (device fleet.Device, found bool) {
	i := slices.IndexFunc(s.Discoveries, func(d Discovery) bool { return d.Name == discovery })
	if i < 0 {
		return device, false
	}
	device = s.Discoveries[i].Device
	device.Node, device.Settings = id, maps.Clone(device.Settings)
	for _, kind := range s.input.Kinds {
		if kind.Name == device.Kind {
			device.Settings[kind.DiscoveredBy] = &fleet.Setting{Text: id}
		}
	}
	return device, true
}
