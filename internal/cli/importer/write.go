package importer

import (
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclwrite"

	"github.com/napctl/napctl/internal/util/collect"
)

// shareable lists what may move to a provider block. Nothing that picks a device
// does, nor anything of exec's: blocks that the user adds later would inherit it.
var shareable = []struct {
	kind  string
	names []string
}{
	{"ipmi", []string{"username", "password", "cipher_suite", "privilege"}},
	{"redfish", []string{"username", "password"}},
	{"snmp", []string{"version", "community", "model"}},
	{"ec2", []string{"region", "profile"}},
}

// shareDefaults moves what all the power blocks of a kind agree on to its provider block.
func (s *site) shareDefaults() {
	for _, provider := range shareable {
		var all []*power
		for _, n := range s.nodes {
			all = append(all, collect.Filter(n.power, func(p *power) bool { return p.kind == provider.kind })...)
		}
		if len(all) < 2 {
			continue
		}
		shared := collect.Filter(all[0].attributes, func(a attribute) bool {
			isLacking := slices.ContainsFunc(all, func(p *power) bool { return !slices.ContainsFunc(p.attributes, a.equal) })
			return slices.Contains(provider.names, a.name) && !isLacking
		})
		for _, p := range all {
			p.attributes = slices.DeleteFunc(slices.Clone(p.attributes), func(a attribute) bool { return slices.ContainsFunc(shared, a.equal) })
		}
		if len(shared) > 0 {
			s.before = append(s.before, fmt.Sprintf("provider %q %s", provider.kind, braces(shared, nil)))
		}
	}
}

func (a attribute) equal(other attribute) bool {
	return a.name == other.name && a.value.equal(other.value)
}

// braces returns the body of a block.
func braces(attributes []attribute, blocks []*power) expr {
	lines := collect.Map(attributes, func(a attribute) expr { return expr{a.name + " = " + a.value.code, a.value.fills} })
	for _, p := range blocks {
		body := braces(p.attributes, nil)
		lines = append(lines, expr{fmt.Sprintf("power %q %s", p.kind, body.code), body.fills})
	}
	switch {
	case len(lines) == 0:
		return code("{}")
	case len(lines) == 1 && len(blocks) == 0:
		return joined("{ ", "", " }", lines)
	default:
		return joined("{\n", "\n", "\n}", lines)
	}
}

// write returns the configuration, and for each of its lines the place that it came from.
func (s *site) write(blocks []block) (hcl string, places []Place) {
	var out []byte
	put := func(from Place, paragraph string) {
		out = append(append(out, hclwrite.Format([]byte(paragraph))...), "\n\n"...)
		places = append(places, slices.Repeat([]Place{from}, strings.Count(paragraph, "\n")+2)...)
	}
	variables := collect.Map(s.variables, func(name string) string { return fmt.Sprintf("variable %q { sensitive = true }", name) })
	whole := Place{File: s.nodes[0].at.File}
	if len(variables) > 0 {
		put(whole, strings.Join(variables, "\n"))
	}
	for _, paragraph := range s.before {
		put(whole, paragraph)
	}
	for _, b := range blocks {
		put(s.nodes[b.first].at, "node "+literal(b.label).code+" "+b.body)
	}
	for _, paragraph := range s.after {
		put(whole, paragraph)
	}
	return string(out[:len(out)-1]), places
}
