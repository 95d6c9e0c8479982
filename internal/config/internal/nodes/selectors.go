package nodes

import (
	"slices"
	"strings"
	"sync"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config/internal/decode"
	"github.com/napctl/napctl/internal/config/internal/diag"
	"github.com/napctl/napctl/internal/util/nodeset"
)

// offerSelectors lets host lists have tag:NAME and rack:NAME. It decodes the racks of the declared nodes, since a need may name
// a rack of nodes that come later. A selector stands for no discovered node: a need of those must be marked unknown when their
// listing fails, which markUnknownNeeds does by finding the calls of tagged().
func (s *groupSet) offerSelectors() {
	inv := s.inventory
	inv.selectors = sync.OnceValue(func() map[string][]fleet.NodeID { return nodeset.Selectors(inv.Nodes) })
	for _, g := range s.groups {
		if g.discovery != nil {
			inv.undecided = append(inv.undecided, nodeset.TagPrefix)
			if g.Attribute("rack") != nil {
				inv.undecided = append(inv.undecided, nodeset.RackPrefix)
			}
			continue
		}
		rack := decode.Label.Field(g.Body, "rack")
		for i := range g.members {
			inv.Nodes[g.members[i].id].Rack = rack.Value(&g.members[i].Each)
		}
	}
}

// findSelected returns the nodes of a selector. If it returns none, it has reported why to at.
func (inv *Inventory) findSelected(selector string, at *decode.Evaluation) []fleet.NodeID {
	if slices.ContainsFunc(inv.undecided, func(prefix string) bool { return strings.HasPrefix(selector, prefix) }) {
		at.AddAbout(selector, func(pos diag.Pos) diag.Diagnostic {
			return diag.Errorf(pos, "Invalid host list", "%.60q cannot follow the instances that a discover block finds. Use tagged() in its place.", selector)
		})
		return nil
	}
	ids := inv.selectors()[selector]
	if len(ids) == 0 && inv.Incomplete {
		at.Failed = true
	} else if len(ids) == 0 {
		at.AddAbout(selector, func(pos diag.Pos) diag.Diagnostic {
			return diag.Errorf(pos, "Unknown tag or rack", "In this host list, %s", nodeset.DescribeEmpty(selector, inv.selectors()))
		})
	}
	return ids
}
