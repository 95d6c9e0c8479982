package views

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/state"
	"github.com/napctl/napctl/internal/steering"
	"github.com/napctl/napctl/internal/util/collect"
)

// PartDocument is the JSON of a part of the steering tree, with all that is under it.
type PartDocument struct {
	Level    string          `json:"level"`
	Name     string          `json:"name"`
	Kind     string          `json:"kind"`
	Site     string          `json:"site"`
	Size     int             `json:"node_count"`
	Free     int             `json:"free_count"`
	Metrics  vectorJSON      `json:"metrics"`
	Weights  vectorJSON      `json:"weights"`
	Index    float64         `json:"index"`
	Nodes    string          `json:"nodes,omitzero"`
	Children []*PartDocument `json:"children,omitempty"`
}

type vectorJSON struct {
	FreeCapacity     float64 `json:"free_capacity"`
	EnergyEfficiency float64 `json:"energy_efficiency"`
	ThermalHeadroom  float64 `json:"thermal_headroom"`
	ManagementCost   float64 `json:"management_cost"`
}

// NewPartDocument returns nil if there is no part.
func NewPartDocument(f *fleet.Fleet, p *steering.Part) *PartDocument {
	if p == nil {
		return nil
	}
	return &PartDocument{
		Level: p.Level, Name: p.Name, Kind: p.Kind, Site: p.Site, Size: p.Size, Free: p.Free,
		Metrics: vectorJSON(p.Metrics), Weights: vectorJSON(p.Weights), Index: p.Index, Nodes: fleet.FoldHosts(f.Names(p.Nodes)),
		Children: collect.Map(p.Children, func(child steering.Part) *PartDocument { return NewPartDocument(f, &child) }),
	}
}

// RouteDocument is the JSON of the way that a request took through the steering tree.
type RouteDocument struct {
	Hops     []hopJSON `json:"hops"`
	Changes  []string  `json:"changes"`
	Refusals int       `json:"refusals"`
}

type hopJSON struct {
	Level string  `json:"level"`
	Name  string  `json:"name"`
	Index float64 `json:"index"`
}

// NewRouteDocument returns nil if there is no route.
func NewRouteDocument(route *state.Route) *RouteDocument {
	if route == nil {
		return nil
	}
	return &RouteDocument{collect.Map(route.Hops, func(hop state.Hop) hopJSON { return hopJSON(hop) }), collect.OrEmpty(route.Changes), route.Refusals}
}

func writeRoute(p *page, subject string, route *state.Route) {
	hops := collect.Map(route.Hops, func(hop state.Hop) string {
		return fmt.Sprintf("%s %s (%s)", hop.Level, cmp.Or(hop.Name, "for no kind"), fixed(hop.Index, 2))
	})
	p.line("%s was routed by suitability:\n  %s", subject, printable(strings.Join(hops, " -> ")))
	if route.Refusals > 0 {
		p.line("  %s could not serve it", count(route.Refusals, "earlier candidate"))
	}
	for _, change := range route.Changes {
		p.line("  %s", printable(change))
	}
}
