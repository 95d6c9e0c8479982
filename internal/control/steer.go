package control

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config"
	"github.com/napctl/napctl/internal/state"
	"github.com/napctl/napctl/internal/steering"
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
func (s *Site) Hierarchy(ctx context.Context) (*steering.Part, error) {
	if s.Steering == nil && !slices.ContainsFunc(s.Fleet.Nodes, func(n fleet.Node) bool { return n.Kind != "" }) {
		return nil, nil
	}
	snapshot, err := s.store.Snapshot(ctx)
	if err != nil {
		return nil, err
	}
	o := Recall(s.Site, snapshot, s.Now(), s.Retry)
	readings := readingsOf(s.Site, o, func(id fleet.NodeID) bool { return o.claims.canPick(id, LeaseRequest{}) })
	return new(restoreTree(s.Site, snapshot.Ledger.Steering).Report(readings)), nil
}

// steerLease finds the nodes of a request for a kind.
func (s *Site) steerLease(snapshot state.Snapshot, c *claims, request LeaseRequest) ([]fleet.NodeID, *state.Route, error) {
	readings := readingsOf(s.Site, Recall(s.Site, snapshot, s.Now(), s.Retry), func(id fleet.NodeID) bool { return c.canPick(id, request) })
	grant, err := route(s.Site, snapshot.Ledger, steering.Request{Kind: request.Kind, Count: request.Count, Readings: readings})
	if err != nil {
		return nil, nil, fmt.Errorf("kind %s cannot serve the request: %w. Nothing was requested", request.Kind, err)
	}
	return grant.Nodes, storedRoute(grant), nil
}

// route stores in the ledger what the tree has become.
func route(site *config.Site, ledger *state.Ledger, request steering.Request) (steering.Grant, error) {
	tree := restoreTree(site, ledger.Steering)
	grant, err := tree.Route(request)
	if err == nil {
		ledger.Steering = storedShape(site.Fleet, tree.Shape())
	}
	return grant, err
}

// readingsOf takes no node in doubt as free: its group would be chosen for it, while others have sound ones.
func readingsOf(site *config.Site, o *Observation, isFree func(fleet.NodeID) bool) []steering.Reading {
	var heat planner.Heat
	readings := make([]steering.Reading, len(o.Nodes))
	if site.Thermal != nil {
		heat = EstimateAt(site, o, site.Thermal.PlanningLoad).Heat
	}
	for _, id := range AllNodes(site.Fleet) {
		reading := &readings[id]
		reading.Free, reading.On, reading.Drawbacks = !o.isUnsound(id) && isFree(id), o.Nodes[id].Power == fleet.On, o.drawbacks(id)
		reading.Inlet, reading.HasInlet = heat.InletOf(id)
	}
	return readings
}

// RoutedLease returns the newest running lease of a node that has a route, if there is one.
func (o *Observation) RoutedLease(id fleet.NodeID) *state.Lease {
	for _, lease := range slices.Backward(o.claims.leases[id]) {
		if lease.Route != nil {
			return lease
		}
	}
	return nil
}
