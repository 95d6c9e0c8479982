package control

import (
	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config"
	"github.com/napctl/napctl/internal/state"
	"github.com/napctl/napctl/internal/steering"
	"github.com/napctl/napctl/internal/util/nodeset"
)

// NewTree returns the steering tree of a site that has routed nothing yet.
func NewTree(site *config.Site) *steering.Tree { return restoreTree(site, nil) }

func restoreTree(site *config.Site, stored *state.Steering) *steering.Tree {
	in := steering.Input{Fleet: site.Fleet, Thermal: site.Thermal, GroupSize: site.Cluster.GroupSize, Settings: site.Steering}
	if stored == nil {
		return steering.New(in)
	}
	in.Shape = &steering.Shape{GroupSize: stored.GroupSize, SwitchSize: stored.SwitchSize}
	for _, weights := range stored.Weights {
		in.Shape.Weights = append(in.Shape.Weights, steering.Vector(weights))
	}
	for _, group := range stored.Groups {
		m := steering.Membership{Name: group.Name, Switch: group.Switch, Kind: group.Kind, Site: group.Site, Nodes: map[string][]fleet.NodeID{}}
		for label, list := range group.Nodes {
			m.Nodes[label] = resolveList(site, list)
		}
		in.Shape.Groups = append(in.Shape.Groups, m)
	}
	return steering.New(in)
}

func storedShape(f *fleet.Fleet, shape *steering.Shape) *state.Steering {
	stored := &state.Steering{GroupSize: shape.GroupSize, SwitchSize: shape.SwitchSize}
	for _, weights := range shape.Weights {
		stored.Weights = append(stored.Weights, state.SteeringWeights(weights))
	}
	for _, m := range shape.Groups {
		group := state.SteeredGroup{Name: m.Name, Switch: m.Switch, Kind: m.Kind, Site: m.Site, Nodes: map[string]string{}}
		for label, ids := range m.Nodes {
			group.Nodes[label] = nodeset.Fold(f, ids)
		}
		stored.Groups = append(stored.Groups, group)
	}
	return stored
}

func storedRoute(grant steering.Grant) *state.Route {
	stored := &state.Route{Changes: grant.Changes, Refusals: grant.Refusals}
	for _, hop := range grant.Hops {
		stored.Hops = append(stored.Hops, state.Hop(hop))
	}
	return stored
}
