package ledger

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config"
	"github.com/napctl/napctl/internal/control/observe"
	"github.com/napctl/napctl/internal/control/workspace"
	"github.com/napctl/napctl/internal/state"
	"github.com/napctl/napctl/internal/steering"
	"github.com/napctl/napctl/internal/util/nodeset"
	"github.com/napctl/napctl/internal/util/suggest"
	"github.com/napctl/napctl/planner"
)

// ErrNoKind is in the refusal of a kind that no node has.
var ErrNoKind = errors.New("no node has the kind")

func checkKind(f *fleet.Fleet, kind string) error {
	var kinds []string
	for i := range f.Nodes {
		if f.Nodes[i].Kind == kind {
			return nil
		} else if f.Nodes[i].Kind != "" {
			kinds = append(kinds, f.Nodes[i].Kind)
		}
	}
	if closest, found := suggest.Closest(kind, slices.Values(slices.Compact(kinds))); found {
		return fmt.Errorf("%w %.80q; did you mean %q?", ErrNoKind, kind, closest)
	}
	return fmt.Errorf("%w %.80q; a node block sets it with `kind`", ErrNoKind, kind)
}

// Hierarchy returns the cell of the steering tree, by the last readings and as a new lease would find it.
// It changes nothing, and returns nil for a site that has no steering block and no node with a kind.
func Hierarchy(ctx context.Context, w *workspace.Workspace) (*steering.Part, error) {
	if w.Config.Steering == nil && !slices.ContainsFunc(w.Config.Fleet.Nodes, func(n fleet.Node) bool { return n.Kind != "" }) {
		return nil, nil
	}
	snapshot, err := w.Store.Snapshot(ctx)
	if err != nil {
		return nil, err
	}
	o := observe.Recall(w.Config, snapshot, w.Now(), w.Retry)
	readings := readingsOf(w.Config, o, func(id fleet.NodeID) bool { return canPick(o.Index, id, LeaseRequest{}) })
	return new(restoreTree(w.Config, snapshot.Ledger.Steering).Report(readings)), nil
}

// steerLease finds the nodes of a request for a kind.
func steerLease(w *workspace.Workspace, snapshot state.Snapshot, c *workspace.LedgerIndex, request LeaseRequest) ([]fleet.NodeID, *state.Route, error) {
	readings := readingsOf(w.Config, observe.Recall(w.Config, snapshot, w.Now(), w.Retry), func(id fleet.NodeID) bool { return canPick(c, id, request) })
	grant, err := route(w.Config, snapshot.Ledger, steering.Request{Kind: request.Kind, Count: request.Count, Readings: readings})
	if err != nil {
		return nil, nil, fmt.Errorf("kind %s cannot serve the request: %w. Nothing was requested", request.Kind, err)
	}
	return grant.Nodes, storedRoute(grant), nil
}

// route routes a request through the steering tree, and stores the tree's new shape in the ledger.
func route(site *config.Site, ledger *state.Ledger, request steering.Request) (steering.Grant, error) {
	tree := restoreTree(site, ledger.Steering)
	grant, err := tree.Route(request)
	if err == nil {
		ledger.Steering = storedShape(site.Fleet, tree.Shape())
	}
	return grant, err
}

// readingsOf tells the steering tree of each node. An unhealthy node never counts as free, or its group could be chosen while others have
// healthy nodes.
func readingsOf(site *config.Site, o *observe.Observation, isFree func(fleet.NodeID) bool) []steering.Reading {
	var heat planner.Heat
	readings := make([]steering.Reading, len(o.Nodes))
	if site.Thermal != nil {
		heat = observe.EstimateAt(site, o, site.Thermal.PlanningLoad).Heat
	}
	for _, id := range nodeset.All(site.Fleet) {
		reading := &readings[id]
		reading.Free, reading.On, reading.Drawbacks = !o.IsUnhealthy(id) && isFree(id), o.Nodes[id].Power == fleet.On, drawbacks(o, id)
		reading.IsAvoided = o.Statuses[id].Avoided != ""
		reading.Inlet, reading.HasInlet = heat.InletOf(id)
	}
	return readings
}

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
			m.Nodes[label] = site.ResolveList(list)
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
