// Package management decodes the blocks that describe autonomic managers into a policy.Model.
package management

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/zclconf/go-cty/cty"

	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config/internal/decode"
	"github.com/napctl/napctl/internal/config/internal/diag"
	"github.com/napctl/napctl/internal/config/internal/nodes"
	"github.com/napctl/napctl/internal/config/internal/syntax"
	"github.com/napctl/napctl/internal/managers/policy"
	"github.com/napctl/napctl/internal/util/collect"
)

// BlockTypes are in the order of decoding. Each refers only to blocks of the types before it.
var BlockTypes = []string{"mo_class", "policy", "profile", "am_class", "mo", "topology"}

var wordsType = decode.Checked("be a list of names", func(v cty.Value, _ *decode.Evaluation) ([]string, bool) {
	words, ok := decode.AsTexts(v)
	return words, ok && !slices.ContainsFunc(words, func(word string) bool { return !decode.IsPrintable(word) })
})

const (
	defaultPeriod   = time.Minute
	defaultMaxTries = 5
)

// modelDecoder builds the managers' model.
type modelDecoder struct {
	Expressions
	*policy.Model
	nodes *nodes.Loader
	// places has the position of each block, by type and then by name.
	places map[string]map[string]diag.Pos
	// classExprs holds the expressions of classes, which are checked once the topology is known.
	classExprs []classExpr
	// faulty holds the policies that have an error of their own.
	faulty map[*policy.Policy]bool
}

type classExpr struct {
	expr  *policy.Expr
	class *policy.Class
	pos   diag.Pos
}

// Decode returns nil if there are no blocks. factsOf says what the rest of the configuration offers to a class.
func Decode(x Expressions, loader *nodes.Loader, blocks []*syntax.Block, factsOf func(*policy.Model, *policy.Class) policy.Facts) *policy.Model {
	if len(blocks) == 0 {
		return nil
	}
	m := &modelDecoder{Expressions: x, nodes: loader, places: map[string]map[string]diag.Pos{}, faulty: map[*policy.Policy]bool{}, Model: &policy.Model{
		Classes: map[string]*policy.Class{}, Managers: map[string]*policy.ManagerClass{},
		Policies: map[string]*policy.Policy{}, Profiles: map[string][]*policy.Policy{},
	}}
	m.nodesOf = m.avoidedNodes(syntax.BlocksOf(blocks, "mo"))
	for i, decodeBlock := range []func(*syntax.Block, string){m.decodeClass, m.decodePolicy, m.decodeProfile, m.decodeManager, m.decodeObject} {
		kind := BlockTypes[i]
		m.places[kind] = map[string]diag.Pos{}
		for _, block := range syntax.BlocksOf(blocks, kind) {
			name, ok := m.UniqueLabel(block, "NAME", m.places[kind])
			if ok {
				decodeBlock(block, name)
			}
		}
	}
	slices.SortFunc(m.Objects, func(a, b policy.Object) int { return fleet.CompareNames(a.Name, b.Name) })
	for _, block := range syntax.BlocksOf(blocks, "topology") {
		m.decodeTopology(block)
	}
	m.checkObjects()
	if cycle := m.Cycle(); cycle != nil {
		m.Report.Errorf(syntax.BlocksOf(blocks, "topology")[0].Pos, "Cycle in the hierarchy", "Each am_class is over the next: %s. Remove one hierarchy block.", diag.Cycle(cycle))
	} else {
		m.checkPolicies()
	}
	// After an error, a policy may seem to lack what is only faulty.
	if diag.FirstError(m.Report.Diagnostics()) == nil {
		m.warnOfInertPolicies(factsOf)
	}
	return m.Model
}

// avoidedNodes returns the reader of what avoid is given. That gives the name of one of the objects as it is, and
// anything else as a host list.
func (m *modelDecoder) avoidedNodes(objects []*syntax.Block) func(hclsyntax.Expression) (string, bool) {
	nodesOrObject := decode.NewType(func(v cty.Value, at *decode.Evaluation) string {
		name, _ := decode.AsText(v)
		if name == policy.Children || slices.ContainsFunc(objects, func(o *syntax.Block) bool { return slices.Contains(o.Labels, name) }) {
			return name
		}
		return fleet.FoldHosts(collect.Map(m.nodes.NamesType.Decode(v, at), func(id fleet.NodeID) string { return m.nodes.Inventory.Nodes[id].Name }))
	})
	return func(argument hclsyntax.Expression) (string, bool) {
		return nodesOrObject.Required(m.bodyOf("nodes", argument), "nodes")
	}
}

// names reads a required attribute that names blocks of a type. It reports unknown names, and returns the others.
func (m *modelDecoder) names(body decode.Body, attribute, blockType string) []string {
	body.Require(attribute)
	names := wordsType.Value(body, attribute)
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		_, known := m.places[blockType][name]
		if !known && !m.Scope.Incomplete {
			m.Report.Errorf(body.PosOf(attribute), "Unknown "+blockType, "There is no %s %.60q. %s", blockType, name,
				diag.Hint(name, maps.Keys(m.places[blockType]), "Declare it, or correct the name."))
		}
		return !known
	})
}

// name is names for an attribute that takes exactly one name.
func (m *modelDecoder) name(body decode.Body, attribute, blockType string) string {
	before := m.Report.Len()
	names := m.names(body, attribute, blockType)
	if len(names) == 1 {
		return names[0]
	}
	if m.Report.Len() == before && body.Attribute(attribute) != nil {
		m.Report.Errorf(body.Attribute(attribute).Pos, "Invalid "+attribute, "%s must name one %s.", attribute, blockType)
	}
	return ""
}

func (m *modelDecoder) decodePolicy(block *syntax.Block, name string) {
	before := m.Report.Len()
	body := m.Check(block, decode.Schema{Attributes: []string{"on", "when", "for", "do", "else", "priority"}}, "A policy")
	p := &policy.Policy{
		Name: name, On: wordsType.Or(body, "on", []string{policy.OnTimer}),
		For:      HoldsFor(body),
		Priority: decode.Int.Or(body, "priority", 0),
		When:     m.Attribute(body.Attribute("when"), policy.Bool, policyRoots...),
		Do:       m.Attribute(body.Require("do"), policy.Action, policyRoots...),
		Else:     m.Attribute(body.Attribute("else"), policy.Action, policyRoots...),
	}
	if body.Attribute("else") != nil && body.Attribute("when") == nil && !body.Misspells("when") {
		m.Report.Errorf(body.Attribute("else").Pos, "else without when", "With no when, a policy always does its do. Add a when, or remove else.")
	}
	m.Policies[name], m.faulty[p] = p, m.Report.Len() > before
}

func (m *modelDecoder) decodeProfile(block *syntax.Block, name string) {
	body, policies := m.Check(block, decode.Schema{Attributes: []string{"policies"}}, "A profile"), []*policy.Policy{}
	for _, listed := range m.names(body, "policies", "policy") {
		if !slices.Contains(policies, m.Policies[listed]) {
			policies = append(policies, m.Policies[listed])
		}
	}
	slices.SortStableFunc(policies, func(a, b *policy.Policy) int { return cmp.Compare(b.Priority, a.Priority) })
	m.Profiles[name] = policies
}

func (m *modelDecoder) decodeManager(block *syntax.Block, name string) {
	body := m.Check(block, decode.Schema{Attributes: []string{"manages", "profile", "period", "max_tries", "priority"}}, "An am_class")
	manager := &policy.ManagerClass{
		Name: name, Manages: m.names(body, "manages", "mo_class"), Profile: m.name(body, "profile", "profile"),
		Period:   decode.PositiveDuration.Or(body, "period", defaultPeriod),
		MaxTries: decode.Count.Or(body, "max_tries", defaultMaxTries),
		Priority: decode.Priority.Value(body, "priority"),
	}
	for _, class := range manager.Manages {
		if other := m.Classes[class].Manager; other != nil && other != manager {
			m.Report.Errorf(block.Pos, "Two managers for one object", "am_class %s manages %s already. Leave it out of one.", other.Name, class)
		}
		m.Classes[class].Manager = manager
	}
	m.Managers[name] = manager
}

func (m *modelDecoder) decodeObject(block *syntax.Block, name string) {
	body := m.Check(block, decode.Schema{Attributes: []string{"class", "parent", "nodes", "properties", "priority"}}, "An mo")
	o := policy.Object{Name: name, Class: m.name(body, "class", "mo_class")}
	o.Parent = decode.Label.Value(body, "parent")
	o.Nodes = m.nodes.NamesType.Value(body, "nodes")
	o.Properties = propertiesType.Value(body, "properties")
	if priority, status := decode.Priority.Get(body, "priority"); status == decode.Set {
		o.Priority = &priority
	}
	if !policy.IsObjectName(name) {
		m.Report.Errorf(block.Pos, "Invalid name", `An object's name has up to 100 letters, digits, "_", "." and "-", and is not parent, children or peers. Rename it.`)
	}
	for _, property := range slices.Sorted(maps.Keys(o.Properties)) {
		if class := m.Classes[o.Class]; class != nil {
			if _, known := class.Properties[property]; !known {
				m.ReportUnknown(body.Attribute("properties").Pos, "mo_class "+o.Class, "property", property, slices.Sorted(maps.Keys(class.Properties)))
			}
		}
	}
	m.Objects = append(m.Objects, o)
}

func (m *modelDecoder) decodeTopology(block *syntax.Block) {
	m.NoLabel(block)
	for _, link := range m.Check(block, decode.Schema{Blocks: []string{"hierarchy", "peers"}}, "A topology").Blocks {
		m.NoLabel(link)
		if link.Type == "hierarchy" {
			body := m.Check(link, decode.Schema{Attributes: []string{"over", "under"}}, "A hierarchy")
			over := m.name(body, "over", "am_class")
			for _, under := range m.names(body, "under", "am_class") {
				m.Over = append(m.Over, [2]string{over, under})
			}
			continue
		}
		classes := m.names(m.Check(link, decode.Schema{Attributes: []string{"classes"}}, "A peers block"), "classes", "am_class")
		for i, first := range classes {
			for _, second := range classes[min(i+1, len(classes)-1):] {
				if i < len(classes)-1 || i == 0 {
					m.Peers = append(m.Peers, [2]string{first, second})
				}
			}
		}
	}
	for _, pairs := range [][][2]string{m.Over, m.Peers} {
		slices.SortFunc(pairs, func(a, b [2]string) int { return slices.Compare(a[:], b[:]) })
	}
}

func (m *modelDecoder) checkObjects() {
	for _, o := range m.Objects {
		pos, path := m.places["mo"][o.Name], []string{o.Name}
		if o.Parent != "" && m.Object(o.Parent) == nil && !m.Scope.Incomplete {
			m.Report.Errorf(pos, "Unknown mo", "Its parent, %.60q, is no mo. %s", o.Parent, diag.Hint(o.Parent, maps.Keys(m.places["mo"]), "Declare it, or correct the name."))
		}
		for above := m.Object(o.Parent); above != nil && !slices.Contains(path[1:], above.Name); above = m.Object(above.Parent) {
			if above.Name == o.Name {
				if slices.Min(path) == o.Name {
					m.Report.Errorf(pos, "Cycle of parents", "Each mo has the next as its parent: %s. Remove one parent.", diag.Cycle(path))
				}
				break
			}
			path = append(path, above.Name)
		}
	}
}

func (m *modelDecoder) checkPolicies() {
	for _, f := range m.classExprs {
		for e := range f.expr.All() {
			m.reportMisfit(f.pos, m.CheckExpr(e, f.class))
		}
	}
	used := map[*policy.Policy]bool{}
	for _, name := range slices.Sorted(maps.Keys(m.Managers)) {
		for _, profile := range m.ProfilesOf(m.Managers[name]) {
			for _, p := range m.Profiles[profile] {
				for _, class := range m.Managers[name].Manages {
					used[p] = true
					if !m.faulty[p] {
						m.reportMisfit(m.places["policy"][p.Name], strings.Join(m.CheckPolicy(p, m.Classes[class]), "; "))
					}
				}
			}
		}
	}
	// An administrator may give a manager any profile, so the other policies must at least fit some class.
	classes := slices.Sorted(maps.Keys(m.Classes))
	for _, name := range slices.Sorted(maps.Keys(m.Policies)) {
		p := m.Policies[name]
		if !used[p] && !m.faulty[p] && len(classes) > 0 && !slices.ContainsFunc(classes, func(class string) bool { return len(m.CheckPolicy(p, m.Classes[class])) == 0 }) {
			m.reportMisfit(m.places["policy"][name], "it fits no mo_class: "+m.CheckPolicy(p, m.Classes[classes[0]])[0])
		}
	}
	m.checkConflicts()
	m.checkBounds()
}

func (m *modelDecoder) reportMisfit(pos diag.Pos, clause string) {
	if clause != "" && !m.Scope.Incomplete {
		m.Report.Errorf(pos, "Cannot run", "This could not run: %s.", clause)
	}
}
