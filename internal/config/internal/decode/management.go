package decode

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/zclconf/go-cty/cty"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config/internal/diag"
	"github.com/napctl/napctl/internal/config/internal/syntax"
	"github.com/napctl/napctl/internal/managers/policy"
)

var (
	managementBlocks = []string{"mo_class", "policy", "profile", "am_class", "mo", "topology"}
	wordsType        = &valueType[[]string]{decode: func(v cty.Value, at *site) []string {
		words, ok := asTexts(v)
		if !ok || slices.ContainsFunc(words, func(word string) bool { return !printable(word) }) {
			at.must("be a list of names")
		}
		return words
	}}
	priorityType = &valueType[int]{decode: decodeInt}
)

const (
	defaultPeriod   = time.Minute
	defaultMaxTries = 5
)

// modeller builds the managers' model.
type modeller struct {
	*loader
	*policy.Model
	// places is by a block's type and then by its name.
	places map[string]map[string]diag.Pos
	// toFit holds the expressions of classes, which are checked once the topology is known.
	toFit []fitting
	// faulty holds the policies that have an error of their own.
	faulty map[*policy.Policy]bool
}

type fitting struct {
	expr  *policy.Expr
	class *policy.Class
	pos   diag.Pos
}

func (l *loader) decodeManagement(blocks map[string][]*syntax.Block) *policy.Model {
	if !slices.ContainsFunc(managementBlocks, func(kind string) bool { return len(blocks[kind]) > 0 }) {
		return nil
	}
	m := &modeller{loader: l, places: map[string]map[string]diag.Pos{}, faulty: map[*policy.Policy]bool{}, Model: &policy.Model{
		Classes: map[string]*policy.Class{}, Managers: map[string]*policy.ManagerClass{},
		Policies: map[string]*policy.Policy{}, Profiles: map[string][]*policy.Policy{},
	}}
	// Each kind names only those before it.
	for i, decode := range []func(*syntax.Block, string){m.decodeClass, m.decodePolicy, m.decodeProfile, m.decodeManager, m.decodeObject} {
		kind := managementBlocks[i]
		m.places[kind] = map[string]diag.Pos{}
		for _, block := range blocks[kind] {
			if name, ok := l.uniqueLabel(block, "NAME", m.places[kind]); ok {
				decode(block, name)
			}
		}
	}
	slices.SortFunc(m.Objects, func(a, b policy.Object) int { return fleet.CompareNames(a.Name, b.Name) })
	for _, block := range blocks["topology"] {
		m.decodeTopology(block)
	}
	m.checkObjects()
	if cycle := m.Cycle(); cycle != nil {
		l.report.Errorf(blocks["topology"][0].Pos, "Cycle in the hierarchy", "Each am_class is over the next: %s. Remove one hierarchy block.", diag.Cycle(cycle))
	} else {
		m.checkPolicies()
	}
	return m.Model
}

// names returns those of an attribute's names that a block of some type has, and reports the others.
func (m *modeller) names(attribute *syntax.Attribute, blockType string) []string {
	names, _ := constant(m.loader, attribute, wordsType)
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		_, known := m.places[blockType][name]
		if !known && !m.scope.Incomplete {
			m.report.Errorf(attribute.Pos, "Unknown "+blockType, "There is no %s %.60q. %s", blockType, name,
				diag.Hint(name, maps.Keys(m.places[blockType]), "Declare it, or correct the name."))
		}
		return !known
	})
}

// name is names for an attribute that is required, and takes one.
func (m *modeller) name(block *syntax.Block, c contents, attribute, blockType string) string {
	before := m.report.Len()
	names := m.names(m.required(block, c, attribute), blockType)
	if len(names) == 1 {
		return names[0]
	}
	if m.report.Len() == before && c.attribute(attribute) != nil {
		m.report.Errorf(c.attribute(attribute).Pos, "Invalid "+attribute, "%s must name one %s.", attribute, blockType)
	}
	return ""
}

func (m *modeller) decodePolicy(block *syntax.Block, name string) {
	before := m.report.Len()
	c := m.contents(block.Body, schema{attributes: []string{"on", "when", "do", "else", "priority"}}, "A policy")
	p := &policy.Policy{
		Name: name, On: constantOr(m.loader, c.attribute("on"), wordsType, []string{policy.OnTimer}),
		Priority: constantOr(m.loader, c.attribute("priority"), priorityType, 0),
		When:     m.runTime(c.attribute("when"), policy.Bool, policyRoots...),
		Do:       m.runTime(m.required(block, c, "do"), policy.Action, policyRoots...),
		Else:     m.runTime(c.attribute("else"), policy.Action, policyRoots...),
	}
	if c.attribute("else") != nil && c.attribute("when") == nil && !c.meant("when") {
		m.report.Errorf(c.attribute("else").Pos, "else without when", "With no when, a policy always does its do. Add a when, or remove else.")
	}
	m.Policies[name], m.faulty[p] = p, m.report.Len() > before
}

func (m *modeller) decodeProfile(block *syntax.Block, name string) {
	c, policies := m.contents(block.Body, schema{attributes: []string{"policies"}}, "A profile"), []*policy.Policy{}
	for _, listed := range m.names(m.required(block, c, "policies"), "policy") {
		if !slices.Contains(policies, m.Policies[listed]) {
			policies = append(policies, m.Policies[listed])
		}
	}
	slices.SortStableFunc(policies, func(a, b *policy.Policy) int { return cmp.Compare(b.Priority, a.Priority) })
	m.Profiles[name] = policies
}

func (m *modeller) decodeManager(block *syntax.Block, name string) {
	c := m.contents(block.Body, schema{attributes: []string{"manages", "profile", "period", "max_tries"}}, "An am_class")
	manager := &policy.ManagerClass{
		Name: name, Manages: m.names(m.required(block, c, "manages"), "mo_class"), Profile: m.name(block, c, "profile", "profile"),
		Period:   constantOr(m.loader, c.attribute("period"), deadlineType, defaultPeriod),
		MaxTries: constantOr(m.loader, c.attribute("max_tries"), countType, defaultMaxTries),
	}
	for _, class := range manager.Manages {
		if other := m.Classes[class].Manager; other != nil && other != manager {
			m.report.Errorf(block.Pos, "Two managers for one object", "am_class %s manages %s already. Leave it out of one.", other.Name, class)
		}
		m.Classes[class].Manager = manager
	}
	m.Managers[name] = manager
}

func (m *modeller) decodeObject(block *syntax.Block, name string) {
	c := m.contents(block.Body, schema{attributes: []string{"class", "parent", "nodes", "properties"}}, "An mo")
	o := policy.Object{Name: name, Class: m.name(block, c, "class", "mo_class")}
	o.Parent, _ = constant(m.loader, c.attribute("parent"), labelType)
	o.Nodes, _ = constant(m.loader, c.attribute("nodes"), m.types.names)
	o.Properties, _ = constant(m.loader, c.attribute("properties"), propertiesType)
	if !policy.IsObjectName(name) {
		m.report.Errorf(block.Pos, "Invalid name", `An object's name has up to 100 letters, digits, "_", "." and "-", and is not parent, children or peers. Rename it.`)
	}
	for _, property := range slices.Sorted(maps.Keys(o.Properties)) {
		if class := m.Classes[o.Class]; class != nil {
			if _, known := class.Properties[property]; !known {
				m.reportUnknown(c.attribute("properties").Pos, "mo_class "+o.Class, "property", property, slices.Sorted(maps.Keys(class.Properties)))
			}
		}
	}
	m.Objects = append(m.Objects, o)
}

func (m *modeller) decodeTopology(block *syntax.Block) {
	m.noLabel(block)
	for _, link := range m.contents(block.Body, schema{blocks: []string{"hierarchy", "peers"}}, "A topology").blocks {
		m.noLabel(link)
		if link.Type == "hierarchy" {
			c := m.contents(link.Body, schema{attributes: []string{"over", "under"}}, "A hierarchy")
			over := m.name(link, c, "over", "am_class")
			for _, under := range m.names(m.required(link, c, "under"), "am_class") {
				m.Over = append(m.Over, [2]string{over, under})
			}
			continue
		}
		classes := m.names(m.required(link, m.contents(link.Body, schema{attributes: []string{"classes"}}, "A peers block"), "classes"), "am_class")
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
