// Package fence keeps a command that comes late from doing harm, where several machines share a state.
//
// Devices take no fencing token. So each run has an epoch, a command is claimed in it just before it is sent, and a
// claim from an earlier epoch is a fence: its command may still come, from a process that was paused in between.
package fence

import (
	"time"

	"github.com/napctl/napctl/internal/config"
	"github.com/napctl/napctl/internal/state"
)

// InForce returns the claims that are fences: those of earlier epochs whose commands may still come.
func InForce(site *config.Site, ledger *state.Ledger, at time.Time) (fences []state.Claim) {
	for _, c := range ledger.Claims {
		if c.Epoch < ledger.Epoch && at.Before(End(site, &c)) {
			fences = append(fences, c)
		}
	}
	return fences
}

func lateByNode(site *config.Site, claims []state.Claim, at time.Time) map[string][]*state.Claim {
	late := map[string][]*state.Claim{}
	for i := range claims {
		for _, node := range claims[i].Nodes {
			if at.Before(End(site, &claims[i])) {
				late[node] = append(late[node], &claims[i])
			}
		}
	}
	return late
}

// End is when a claim runs out. A step of a VM is one command, which lasts for as long as the step.
func End(site *config.Site, c *state.Claim) time.Time {
	end := c.Since.Add(site.Cluster.FenceAfter)
	if c.VM != "" && site.Placement != nil {
		return end.Add(site.Placement.Timeout)
	}
	return end
}
