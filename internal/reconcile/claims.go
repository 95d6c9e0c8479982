package reconcile

import (
	"fmt"
	"slices"
	"time"

	"github.com/napctl/napctl/config"
	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/reconcile/internal/fence"
	"github.com/napctl/napctl/state"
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

// unseenLease returns a lease of the node that the plan did not reckon with: one that is newer, or that had run out and is back.
func (p *Proposal) unseenLease(now *claims, id fleet.NodeID) *state.Lease {
	for _, lease := range now.leases[id] {
		wasSeen := slices.ContainsFunc(p.Observation.claims.leases[id], func(seen *state.Lease) bool { return seen.ID == lease.ID })
		if lease.ID > p.LastLease || !wasSeen {
			return lease
		}
	}
	return nil
}

// DescribeHold says who holds a node, and why.
func DescribeHold(hold *state.Hold) string {
	verb := "held"
	if hold.Absent {
		verb = "held as absent"
	}
	return withReason(fmt.Sprintf("%s by %s since %s", verb, hold.By, FormatTime(hold.Since)), hold.Reason)
}

// DescribeLease says who has leased a node, and until when.
func DescribeLease(lease *state.Lease) string {
	verb := "leased"
	if lease.Shared {
		verb = "shared"
	}
	return withReason(fmt.Sprintf("%s by %s until %s", verb, lease.Owner, FormatTime(lease.Until)), lease.Reason)
}

func withReason(text, reason string) string {
	if reason == "" {
		return text
	}
	return text + " (" + reason + ")"
}
