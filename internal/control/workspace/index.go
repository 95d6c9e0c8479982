package workspace

import (
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config"
	"github.com/napctl/napctl/internal/control/internal/fence"
	"github.com/napctl/napctl/internal/state"
)

// LedgerIndex is a ledger's holds, leases and fences that are in force, by node.
type LedgerIndex struct {
	*state.Ledger
	HoldOf   map[fleet.NodeID]*state.Hold
	LeasesOf map[fleet.NodeID][]*state.Lease
	FencesOf map[fleet.NodeID][]*state.Claim
	// DrainingFor has the maintenance that each node is being drained for.
	DrainingFor map[fleet.NodeID]*state.Maintenance
}

// NewLedgerIndex indexes a ledger as it stands at an instant.
func NewLedgerIndex(site *config.Site, ledger *state.Ledger, at time.Time) *LedgerIndex {
	c := &LedgerIndex{Ledger: ledger, HoldOf: map[fleet.NodeID]*state.Hold{}, LeasesOf: map[fleet.NodeID][]*state.Lease{}}
	for i := range ledger.Holds {
		if hold := &ledger.Holds[i]; !hold.HasEnded(at) {
			for _, id := range site.ResolveAll(hold.Nodes) {
				c.HoldOf[id] = hold
			}
		}
	}
	for i := range ledger.Leases {
		if lease := &ledger.Leases[i]; at.Before(lease.Until) {
			for _, id := range site.ResolveAll(lease.Nodes) {
				c.LeasesOf[id] = append(c.LeasesOf[id], lease)
			}
		}
	}
	c.DrainingFor = map[fleet.NodeID]*state.Maintenance{}
	for i := range ledger.Maintenance {
		if m := &ledger.Maintenance[i]; at.Before(m.Until) {
			for _, id := range site.ResolveAll(m.Draining) {
				c.DrainingFor[id] = m
			}
		}
	}
	c.FencesOf = map[fleet.NodeID][]*state.Claim{}
	for _, claim := range fence.InForce(site, ledger, at) {
		for _, id := range site.ResolveAll(claim.Nodes) {
			c.FencesOf[id] = append(c.FencesOf[id], &claim)
		}
	}
	return c
}

// IsAbsent reports whether the node is held as absent.
func (c *LedgerIndex) IsAbsent(id fleet.NodeID) bool {
	return c.HoldOf[id] != nil && c.HoldOf[id].Absent
}
