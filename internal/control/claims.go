package control

import (
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config"
	"github.com/napctl/napctl/internal/control/internal/fence"
	"github.com/napctl/napctl/internal/state"
)

// claims is a ledger's holds, running leases and fences, by node.
type claims struct {
	*state.Ledger
	holds  map[fleet.NodeID]*state.Hold
	leases map[fleet.NodeID][]*state.Lease
	fences map[fleet.NodeID][]*state.Claim
}

func newClaims(site *config.Site, ledger *state.Ledger, at time.Time) *claims {
	c := &claims{Ledger: ledger, holds: map[fleet.NodeID]*state.Hold{}, leases: map[fleet.NodeID][]*state.Lease{}}
	for i := range ledger.Holds {
		for _, id := range resolveAll(site, ledger.Holds[i].Nodes) {
			c.holds[id] = &ledger.Holds[i]
		}
	}
	for i := range ledger.Leases {
		if lease := &ledger.Leases[i]; at.Before(lease.Until) {
			for _, id := range resolveAll(site, lease.Nodes) {
				c.leases[id] = append(c.leases[id], lease)
			}
		}
	}
	c.fences = map[fleet.NodeID][]*state.Claim{}
	for _, claim := range fence.InForce(site, ledger, at) {
		for _, id := range resolveAll(site, claim.Nodes) {
			c.fences[id] = append(c.fences[id], &claim)
		}
	}
	return c
}

func (c *claims) isAbsent(id fleet.NodeID) bool { return c.holds[id] != nil && c.holds[id].Absent }
