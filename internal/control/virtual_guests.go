package control

import (
	"slices"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config"
	"github.com/napctl/napctl/internal/control/internal/panel"
	"github.com/napctl/napctl/providers"
)

// standInForHypervisors lets any of its hosts start a VM, since no real one can be asked which definitions it has.
// With no VM declared, the hosts are nodes like any other.
func standInForHypervisors(site *config.Site) {
	site.VMs = slices.Clone(site.VMs)
	if len(site.VMs) == 0 {
		site.Placement = nil
	}
	for i := range site.VMs {
		site.VMs[i].HasDefinition = true
	}
}

// List hands the next Reconsider a hypervisor's answer. Only a round with listings looks for steps of VMs:
// those between carry on the steps that the Executor has, as a run does between two observations.
func (v *Virtual) List(host fleet.NodeID, guests []providers.Guest, err error) {
	if v.listings == nil {
		v.listings = make([]*panel.Listing, len(v.probes))
	}
	v.listings[host] = &panel.Listing{Guests: guests, Err: err}
}
