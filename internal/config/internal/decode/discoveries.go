package decode

import (
	"maps"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config/internal/diag"
	"github.com/napctl/napctl/internal/config/internal/eval"
	"github.com/napctl/napctl/internal/config/internal/syntax"
)

// Discovery is config.Discovery.
type Discovery struct {
	Name      string
	Device    fleet.Device
	MatchTags map[string]string
	Adopt     bool
	Template  string
}

// discovery is what a group has in the place of a label or a for_each.
type discovery struct {
	name string
	kind fleet.ProviderKind
	// hasFailed says that its nodes are those of an earlier listing.
	hasFailed bool
}

var matchTagsType = &valueType[map[string]string]{decode: decodeMatchTags}

func decodeMatchTags(v cty.Value, at *site) map[string]string {
	tags := map[string]string{}
	if v, isMap := as(v, cty.Map(cty.String)); isMap {
		for key, value := range v.Elements() {
			if text, _ := asText(value); key.AsString() != "" && !value.IsNull() {
				tags[key.AsString()] = text
			}
		}
		if len(tags) > 0 && len(tags) == v.LengthInt() {
			return tags
		}
	}
	at.must(`have one or more tags with their values, such as { Environment = "dev" }`)
	return nil
}

func (l *loader) declareDiscoveries(blocks []*syntax.Block, in Input) {
	kinds := map[string]fleet.ProviderKind{}
	for _, kind := range in.Kinds {
		if kind.DiscoveredBy != "" {
			kinds[kind.Name] = kind
		}
	}
	seen := map[string]diag.Pos{}
	var groups []*group
	for _, block := range blocks {
		l.needs.dynamic = true
		label, name, ok := l.kindAndName(block, slices.Sorted(maps.Keys(kinds)), seen)
		if !ok {
			l.scope.Incomplete = true
			continue
		}
		kind := kinds[label]
		s := schema{attributes: append([]string{"match_tags", "adopt"}, nodeSchema.attributes...), blocks: []string{"ready", "idle"}}
		s.attributes = append(s.attributes, listingAttributes(kind)...)
		g := &group{block: block, contents: l.contents(block.Body, s, "A discover block"), discovery: &discovery{name, kind, in.Listings[name].Failure != ""}, named: set}
		for i, found := range in.Listings[name].Found {
			g.members = append(g.members, member{Each: eachOf(found, i)})
		}
		groups, l.named = append(groups, g), l.named+len(g.members)
	}
	slices.SortFunc(groups, func(a, b *group) int { return fleet.CompareNames(a.discovery.name, b.discovery.name) })
	l.groups, l.isListed = append(l.groups, groups...), in.Listings != nil
}

// listingAttributes are those of the kind that a discover block takes.
func listingAttributes(kind fleet.ProviderKind) (names []string) {
	for _, attribute := range kind.Attributes {
		if attribute.Name != kind.DiscoveredBy && !slices.Contains(nodeSchema.attributes, attribute.Name) {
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
func (l *loader) discoveryTags(g *group, names map[string][]string) bool {
	tags := nodeField(l, g.attribute("tags"), tagsType)
	known, state := tags.get(nil)
	l.host.OpenTags = l.host.OpenTags || tags.varies()
	for _, tag := range append([]string{g.discovery.name}, known...) {
		names[tag] = append([]string{}, names[tag]...)
		if g.discovery.hasFailed {
			l.unlistedTags = append(l.unlistedTags, tag)
		}
	}
	for i := range g.members {
		m := &g.members[i]
		l.isolate(m, func() { m.tags = tags.value(&m.Each) })
		m.tags = slices.Compact(slices.Sorted(slices.Values(append(slices.Clone(m.tags), g.discovery.name))))
		for _, tag := range m.tags {
			names[tag] = append(names[tag], m.Name)
		}
	}
	return !g.meant("tags") && (state != invalid || tags.varies())
}

// declareDiscoveredPower returns the power block that the nodes of a discover block have without writing it.
func (l *loader) declareDiscoveredPower(g *group) *powerBlock {
	d, p := g.discovery, l.providers[g.discovery.kind.Name]
	power := &powerBlock{provider: p, block: g.block, own: make(settingFields, len(p.Attributes)), misspelt: len(g.intended) > 0, discovered: true}
	for i, attribute := range p.Attributes {
		if slices.Contains(listingAttributes(d.kind), attribute.Name) {
			power.own[i] = newField(l, g.attribute(attribute.Name), settingTypes[attribute.Type], eval.Options{})
		}
	}
	example := eachOf(fleet.FoundDevice{ID: d.kind.ExampleID}, 0)
	found := Discovery{Name: d.name, Template: sourceOf(g.block)}
	found.Device, _ = l.decodeDevice(power, &example)
	var state status
	attribute := l.required(g.block, g.contents, "match_tags")
	found.MatchTags, state = constant(l, attribute, matchTagsType)
	if attribute != nil && state == unset {
		l.report.Errorf(attribute.Pos, "Invalid match_tags", "match_tags must not be null, which would match every instance. Give it a value.")
	}
	found.Adopt, _ = constant(l, g.attribute("adopt"), boolType)
	l.discoveries = append(l.discoveries, found)
	return power
}

// sourceOf is the text of the expressions that make a node, less their spaces and the secret ones.
func sourceOf(block *syntax.Block) string {
	var parts []string
	for _, a := range block.Attributes {
		if block.Type == "discover" && slices.Contains(nodeSchema.attributes, a.Name) || block.Type != "discover" && !slices.Contains([]string{"env", "stdin", "url"}, a.Name) {
			parts = append(parts, a.Name+"="+strings.Join(strings.Fields(a.Source), ""))
		}
	}
	for _, nested := range block.Blocks {
		parts = append(parts, nested.Type+" "+strings.Join(nested.Labels, " ")+"{"+sourceOf(nested)+"}")
	}
	slices.Sort(parts)
	return strings.Join(parts, "\n")
}
