package config

import (
	"cmp"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config/devicelist"
	"github.com/napctl/napctl/internal/config/internal/decode"
	"github.com/napctl/napctl/internal/config/internal/inputs"
	"github.com/napctl/napctl/internal/config/pacing"
	"github.com/napctl/napctl/internal/config/placement"
	"github.com/napctl/napctl/internal/managers/policy"
	"github.com/napctl/napctl/internal/simulate/scenario"
	"github.com/napctl/napctl/internal/steering"
)

// Site is a configuration with no errors. Its nodes and its lists of blocks are sorted by fleet.CompareNames, so the
// order of files and blocks never matters.
type Site struct {
	Fleet    *fleet.Fleet
	Demands  []fleet.Demand
	Limits   []pacing.Limit
	Settings Settings
	Cluster  Cluster
	// Etcd is nil for a site whose state is in Settings.StateDir.
	Etcd *Etcd
	// Thermal is nil without a thermal block.
	Thermal *fleet.Thermal
	// Placement is nil for a site with no host of VMs.
	Placement *placement.Settings
	VMs       []fleet.VM
	Freezes   []Freeze
	// Moves maps each former name of a node to that node.
	Moves     map[string]fleet.NodeID
	Notifiers []Notifier
	Queues    []Queue
	// Discoveries are the discover blocks. Fleet lacks their nodes until WithDiscovered is called.
	Discoveries []Discovery
	// Management, Simulation and Steering are nil where the configuration has no such blocks.
	Management *policy.Model
	Simulation *scenario.Scenario
	Steering   *steering.Settings
	Warnings   Diagnostics
	// WithoutSecrets says that every secret is left out, so the devices, checks and notifiers must not be used.
	WithoutSecrets bool

	Secrets Secrets
	// Listings is what WithDiscovered was given.
	Listings map[string]devicelist.Listing

	// input has everything that was read, so that a later load gives the same result.
	input *decode.Source
	trace *inputs.Trace
	// declared is the site on which WithDiscovered was first called.
	declared *Site
	// loaded is the site on which WithFleet was first called.
	loaded *Site
}

// WithFleet returns a copy of the site with other needs, and the same Digest. f must have the same nodes in order.
func (s *Site) WithFleet(f *fleet.Fleet) *Site {
	site := *s
	site.Fleet, site.declared, site.loaded = f, cmp.Or(s.declared, s), s.withoutOverlays()
	return &site
}

// withoutOverlays returns the site as it was before WithFleet.
func (s *Site) withoutOverlays() *Site { return cmp.Or(s.loaded, s) }
