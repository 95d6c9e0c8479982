package config

import (
	"cmp"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config/internal/decode"
	"github.com/napctl/napctl/internal/config/internal/inputs"
	"github.com/napctl/napctl/internal/managers/policy"
	"github.com/napctl/napctl/internal/simulate/scenario"
	"github.com/napctl/napctl/internal/steering"
)

// Site is a configuration with no errors. Its nodes and its lists of blocks
// are sorted by fleet.CompareNames, so the order of files and blocks
// never shows.
type Site struct {
	Fleet    *fleet.Fleet
	Demands  []fleet.Demand
	Limits   []fleet.Limit
	Settings Settings
	Cluster  Cluster
	// Etcd is nil for a site whose state is in Settings.StateDir.
	Etcd *Etcd
	// Thermal is nil without a thermal block.
	Thermal *fleet.Thermal
	// Placement is nil for a site with no host of VMs.
	Placement *fleet.Placement
	VMs       []fleet.VM
	Freezes   []Freeze
	// Moves holds, for each name that a node once had, the node that it is now.
	Moves     map[string]fleet.NodeID
	Notifiers []Notifier
	Queues    []Queue
	// Discoveries have no nodes in Fleet until WithDiscovered.
	Discoveries []Discovery
	// Management, Simulation and Steering are nil where the configuration has no such blocks.
	Management *policy.Model
	Simulation *scenario.Scenario
	Steering   *steering.Settings
	Warnings   Diagnostics
	// WithoutSecrets says that every secret is left out, so that the site's
	// devices, checks and notifiers must not be used.
	WithoutSecrets bool

	Secrets Secrets
	// Listings is what WithDiscovered was given.
	Listings map[string]fleet.Listing

	// input has all that was read, so that a later load means the same. declared is the site that WithDiscovered began with.
	input    *decode.Source
	trace    *inputs.Trace
	declared *Site
	// loaded is the site that WithFleet began with.
	loaded *Site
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
