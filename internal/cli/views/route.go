package views

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/napctl/napctl/internal/state"
	"github.com/napctl/napctl/internal/util/collect"
)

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

// NewRouteDocument returns nil for no route.
func NewRouteDocument(route *state.Route) *RouteDocument {
	if route == nil {
		return nil
	}
	document := &RouteDocument{Hops: []hopJSON{}, Changes: collect.OrEmpty(route.Changes), Refusals: route.Refusals}
	for _, hop := range route.Hops {
		document.Hops = append(document.Hops, hopJSON(hop))
	}
	return document
}

func (p *page) route(subject string, route *state.Route) {
	hops := make([]string, len(route.Hops))
	for i, hop := range route.Hops {
		hops[i] = fmt.Sprintf("%s %s (%s)", hop.Level, cmp.Or(hop.Name, "for no kind"), fixed(hop.Index, 2))
	}
	p.line("%s was routed by suitability:\n  %s", subject, printable(strings.Join(hops, " -> ")))
	if route.Refusals > 0 {
		p.line("  %s could not serve it", count(route.Refusals, "earlier candidate"))
	}
	for _, change := range route.Changes {
		p.line("  %s", printable(change))
	}
}
