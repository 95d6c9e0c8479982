package views

import (
	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/control/propose"
)

// Unquarantined is the change that `napctl unquarantine` makes.
var Unquarantined = NodeChange{some: "Ended the quarantine of %s. `napctl plan` shows what would now be switched.", none: "No changes: none of these nodes is quarantined."}

// quarantineOf returns why a node is quarantined, or "". A plan that has no state knows of no quarantine.
func quarantineOf(p *propose.Proposal, id fleet.NodeID) string {
	if p.Observation.Records == nil {
		return ""
	}
	return p.Observation.Records[id].Quarantine
}

func quarantinedNodes(p *propose.Proposal) (nodes []nodeReasonJSON) {
	for i := range p.Input.Fleet.Nodes {
		if reason := quarantineOf(p, fleet.NodeID(i)); reason != "" {
			nodes = append(nodes, nodeReasonJSON{p.Input.Fleet.Nodes[i].Name, reason})
		}
	}
	return nodes
}
