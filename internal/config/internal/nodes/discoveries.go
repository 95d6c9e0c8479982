package nodes

import (
	"maps"
	"slices"

	"github.com/zclconf/go-cty/cty"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config/internal/decode"
	"github.com/napctl/napctl/internal/config/internal/diag"
	"github.com/napctl/napctl/internal/config/internal/eval"
	"github.com/napctl/napctl/internal/config/internal/syntax"
)

// discovery is what a group has in the place of a label or a for_each.
type discovery struct {
	name string
	kind fleet.ProviderKind
	// hasFailed says that its nodes are those of an earlier listing.
	hasFailed bool
}

func (s *groupSet) declareDiscoveries(blocks []*syntax.Block) {
	in := s.Source
	kinds := map[string]fleet.ProviderKind{}
	for _, kind := range in.Kinds {
		if kind.DiscoveredBy != "" {
			kinds[kind.Name] = kind
		}
	}
	seen := map[string]diag.Pos{}
	var groups []*group
	for _, block := range blocks {
		label, name, ok := s.KindAndName(block, slices.Sorted(maps.Keys(kinds)), seen)
		if !ok {
			s.Scope.Incomplete = true
			continue
		}
		kind := kinds[label]
		schema := decode.Schema{Attributes: append([]string{"match_tags", "adopt"}, nodeSchema.Attributes...), Blocks: []string{"ready", "idle"}}
		schema.Attributes = append(schema.Attributes, listingAttributes(kind)...)
		g := &group{Body: s.Check(block, schema, "A discover block"), discovery: &discovery{name, kind, in.Listings[name].Failure != ""}, named: decode.Set}
		for i, found := range in.Listings[name].Found {
			g.members = append(g.members, member{Each: eachOf(found, i)})
		}
		groups, s.nameCount = append(groups, g), s.nameCount+len(g.members)
	}
	slices.SortFunc(groups, func(a, b *group) int { return fleet.CompareNames(a.discovery.name, b.discovery.name) })
	s.groups = append(s.groups, groups...)
}

// listingAttributes are those of the kind that a discover block takes.
func listingAttributes(kind fleet.ProviderKind) (names []string) {
	for _, attribute := range kind.Attributes {
		if attribute.Name != kind.DiscoveredBy && !slices.Contains(nodeSchema.Attributes, attribute.Name) {
			names = append(names, attribute.Name)
		}
	}
	return names
}

func eachOf(found fleet.FoundDevice, index int) eval.Each {
	tags := map[string]cty.Value{}
	for key, value := range found.Tags {
		tags[key] = cty.StringVal(value)
	}
	return eval.Each{Host: fleet.Host{Name: found.ID}, Index: index, Discovered: true, Value: cty.ObjectVal(map[string]cty.Value{
		"id": cty.StringVal(found.ID), "type": cty.StringVal(found.Type), "tags": cty.ObjectVal(tags),
	})}
}

// discoveryTags gives a block's nodes its name and its tags, and reports whether it could. The tags exist even while it finds nothing.
func (s *groupSet) discoveryTags(g *group, names map[string][]string) bool {
	tags := decode.Tags.Field(g.Body, "tags")
	known, state := tags.Get(nil)
	s.Host.OpenTags = s.Host.OpenTags || tags.Varies()
	for _, tag := range append([]string{g.discovery.name}, known...) {
		names[tag] = append([]string{}, names[tag]...)
		if g.discovery.hasFailed {
			s.unlistedTags = append(s.unlistedTags, tag)
		}
	}
	for i := range g.members {
		m := &g.members[i]
		m.isolate(g.Report, func() { m.tags = tags.Value(&m.Each) })
		m.tags = slices.Compact(slices.Sorted(slices.Values(append(slices.Clone(m.tags), g.discovery.name))))
		for _, tag := range m.tags {
			names[tag] = append(names[tag], m.Name)
		}
	}
	return !g.Misspells("tags") && (state != decode.Invalid || tags.Varies())
}

// declareDiscoveredPower returns the power block that the nodes of a discover block have without writing it.
func (d *deviceDecoder) declareDiscoveredPower(g *group) *powerBlock {
	p := d.providers[g.discovery.kind.Name]
	power := &powerBlock{provider: p, block: g.Block, own: make(settingFields, len(p.Attributes)), misspelt: g.HasUnknownNames(), discovered: true}
	for i, attribute := range p.Attributes {
		if slices.Contains(listingAttributes(g.discovery.kind), attribute.Name) {
			power.own[i] = settingTypes[attribute.Type].Constant(g.Body, attribute.Name)
		}
	}
	return power
}
