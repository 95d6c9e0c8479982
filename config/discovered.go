package config

import (
	"cmp"
	"slices"

	"github.com/napctl/napctl/fleet"
)

// WithDiscovered loads the site again, with a node for each device that its
// Discoveries have found, by their names. A device that a node block declares, or
// that an earlier discovery found, is left out. The Digest stays the same, since
// a fleet that changes by itself is no change of the configuration.
func (s *Site) WithDiscovered(found map[string][]fleet.FoundDevice) (*Site, error) {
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
	fresh := map[string][]fleet.FoundDevice{}
	for _, discovery := range s.Discoveries {
		for _, device := range found[discovery.Name] {
			if !taken[device.ID] {
				taken[device.ID], fresh[discovery.Name] = true, append(fresh[discovery.Name], device)
			}
		}
		slices.SortFunc(fresh[discovery.Name], func(a, b fleet.FoundDevice) int { return fleet.CompareNames(a.ID, b.ID) })
	}
	site, err := load(*s.input, fresh)
	if err != nil {
		return nil, err
	}
	site.declared = declared
	return site, nil
}

// WithFleet returns the site with other needs: f must have the same nodes in
// the same order. The Digest stays that of the configuration.
func (s *Site) WithFleet(f *fleet.Fleet) *Site {
	site := *s
	site.Fleet, site.declared = f, cmp.Or(s.declared, s)
	return &site
}
