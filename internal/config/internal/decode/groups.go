package decode

import (
	"errors"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config/internal/diag"
	"github.com/napctl/napctl/internal/config/internal/eval"
	"github.com/napctl/napctl/internal/config/internal/funcs"
	"github.com/napctl/napctl/internal/config/internal/syntax"
)

var (
	nodeSchema = schema{
		attributes: []string{
			"always_on", "watts", "standby_watts", "cost_per_hour", "capacity", "tags",
			"run_needs", "on_needs", "off_needs", "powered_by", "wants",
			"start_takes", "stop_takes", "timeout", "force_after", "settle", "min_on", "min_off", "linger", "manual_grace",
			"peak_watts", "load_watts", "rack", "kind", "group", "site",
		},
		blocks: []string{"power", "ready", "idle", "level", "hypervisor"},
	}
	inventorySchema = schema{
		attributes: append([]string{"for_each"}, nodeSchema.attributes...),
		blocks:     nodeSchema.blocks,
	}
	forEachType = &valueType[[]member]{decode: decodeForEach, partlySensitive: true}
)

// group is a node, nodes or discover block.
type group struct {
	block *syntax.Block
	contents
	members []member
	// named says whether members has been worked out, and with what result.
	named status
	// discovery is set for a discover block.
	discovery *discovery
}

// member is one node of a group.
type member struct {
	eval.Each
	id   fleet.NodeID
	tags []string
	// fault is the first error in a discovered node's attributes.
	fault string
}

func (l *loader) declareGroup(block *syntax.Block) {
	hasForEach := slices.ContainsFunc(block.Attributes, func(a *syntax.Attribute) bool { return a.Name == "for_each" })
	if block.Type == "node" && hasForEach {
		l.report.Errorf(block.Pos, "for_each in a node block", `A node block takes its names from its label. Write nodes "LABEL" to use for_each.`)
		block.Type = "nodes"
	}
	s := nodeSchema
	if block.Type == "nodes" {
		s = inventorySchema
	}
	l.groups = append(l.groups, &group{block: block, contents: l.contents(block.Body, s, "A node")})
}

// name works out a group's members, and reports whether it could.
func (l *loader) name(g *group) bool {
	if g.named != unset {
		return g.named == set
	}
	g.named = invalid
	if l.named > fleet.MaxHosts {
		return false
	}
	var members []member
	var ok bool
	if g.block.Type == "nodes" || g.block.Type == "vms" {
		members, ok = l.nameByForEach(g)
	} else {
		members, ok = l.nameByLabel(g)
	}
	l.named += len(members)
	if l.named > fleet.MaxHosts {
		l.report.Errorf(g.block.Pos, "Too many nodes", "With this block the fleet has more than a million nodes. Check the ranges of its host lists.")
		l.open = true
	} else if ok {
		g.members, g.named = members, set
	}
	return g.named == set
}

func (l *loader) nameByLabel(g *group) ([]member, bool) {
	label, ok := l.label(g.block, "NAME")
	if !ok {
		l.open = true
		return nil, false
	}
	hosts, err := fleet.ExpandHosts(label)
	if err != nil {
		l.report.Add(hostListProblem(g.block.Pos, err))
		l.doubt(label)
		return nil, false
	}
	members := make([]member, len(hosts))
	for i, host := range hosts {
		members[i].Each = eval.Each{Host: host, Index: i}
	}
	return members, true
}

func hostListProblem(pos diag.Pos, err error) diag.Diagnostic {
	text := err.Error()
	return diag.Errorf(pos, "Invalid host list", "%s%s.", strings.ToUpper(text[:1]), text[1:])
}

func (l *loader) nameByForEach(g *group) ([]member, bool) {
	l.label(g.block, "LABEL")
	attribute := l.required(g.block, g.contents, "for_each")
	members, state := constant(l, attribute, forEachType)
	if attribute != nil {
		// Members are changed later, so no other block may be handed these.
		delete(l.constants, constantKey{forEachType, attribute.Source})
		l.forEach = append(l.forEach, attribute)
		for i := range members {
			members[i].ForEach = attribute
		}
		if state == unset {
			l.report.Errorf(attribute.Pos, "Invalid for_each", "for_each must not be null. For no nodes, write [].")
		}
	}
	if state != set {
		l.open = true
		return nil, false
	}
	return members, true
}

func decodeForEach(v cty.Value, at *site) []member {
	var members []member
	switch {
	case v.IsMarked() || at.expr.Tainted() && !funcs.IsMapping(v.Type()) && v.ContainsMarked():
		at.refuseSensitive()
	case funcs.IsMapping(v.Type()):
		members = membersOfMap(v, at)
	case funcs.IsSequence(v.Type()):
		members = membersOfHostLists(v.AsValueSlice(), at)
	default:
		members = membersOfHostLists([]cty.Value{v}, at)
	}
	// Maps and sets have no order of their own.
	if funcs.IsMapping(v.Type()) || v.Type().IsSetType() {
		slices.SortFunc(members, func(a, b member) int { return fleet.CompareNames(a.Name, b.Name) })
	}
	for i := range members {
		members[i].Index, members[i].Tainted, members[i].Unread = i, at.expr.Tainted(), at.expr.Unread()
	}
	return members
}

func membersOfMap(v cty.Value, at *site) []member {
	members := make([]member, 0, v.LengthInt())
	for key, value := range v.Elements() {
		name := key.AsString()
		if strings.ContainsAny(name, "[],") || name != strings.TrimSpace(name) {
			at.must("have one node's name in each key, and %.60q has a bracket, a comma or a space. hosts() expands a host list", name)
			return nil
		}
		if name == "" {
			at.must("have one node's name in each key, and one key is empty. Look for a row with no name")
			return nil
		}
		if _, err := fleet.ExpandHosts(name); err != nil {
			at.must("have one node's name in each key, but %v", err)
			return nil
		}
		members = append(members, member{Each: eval.Each{Host: fleet.Host{Name: name}, Value: value}})
	}
	return members
}

func membersOfHostLists(lists []cty.Value, at *site) []member {
	var members []member
	for _, list := range lists {
		if list.IsNull() || list.Type() != cty.String {
			at.must("be a map, a list of names or a host list. Key a list of rows by name: { for row in ROWS : row.name => row }")
			return nil
		}
		hosts, err := fleet.ExpandHosts(list.AsString())
		if err == nil && len(members)+len(hosts) > fleet.MaxHosts {
			err = errors.New("the list stands for more than a million names: check its ranges")
		}
		if err != nil {
			at.addAbout(list.AsString(), func(pos diag.Pos) diag.Diagnostic { return hostListProblem(pos, err) })
			return nil
		}
		members = slices.Grow(members, len(hosts))
		for _, host := range hosts {
			members = append(members, member{Each: eval.Each{Host: host, Value: cty.StringVal(host.Name)}})
		}
	}
	return members
}

// collectTags names only the groups that have tags, which leaves the others
// free to take their names from tagged().
func (l *loader) collectTags() (map[string][]string, bool) {
	names := map[string][]string{}
	complete := true
	for _, g := range l.groups {
		attribute := g.attribute("tags")
		if g.discovery != nil {
			complete = l.discoveryTags(g, names) && complete
			continue
		}
		if attribute == nil {
			complete = complete && !g.meant("tags")
			continue
		}
		complete = l.name(g) && complete
		tags := nodeField(l, attribute, tagsType)
		for i := range g.members {
			m := &g.members[i]
			var state status
			m.tags, state = tags.get(&m.Each)
			complete = complete && state != invalid
			for _, tag := range m.tags {
				names[tag] = append(names[tag], m.Name)
			}
		}
	}
	for tag := range names {
		slices.SortFunc(names[tag], fleet.CompareNames)
		names[tag] = slices.Compact(names[tag]) // Several discover blocks may find one instance.
	}
	return names, complete
}

// enrol gives every member its place in the roster, and drops duplicates.
func (l *loader) enrol() {
	type entry struct {
		*member
		group *group
	}
	for _, g := range l.groups {
		l.name(g)
	}
	entries := make([]entry, 0, min(l.named, fleet.MaxHosts))
	for _, g := range l.groups {
		for i := range g.members {
			entries = append(entries, entry{&g.members[i], g})
		}
	}
	slices.SortFunc(entries, func(a, b entry) int {
		if order := fleet.CompareNames(a.Name, b.Name); order != 0 {
			return order
		}
		return a.group.block.Pos.Compare(b.group.block.Pos)
	})
	r := &l.roster
	r.open = r.open || l.scope.Incomplete
	r.nodes = make([]fleet.Node, 0, len(entries))
	r.ids = make(map[string]fleet.NodeID, len(entries))
	const duplicate = -1
	for _, e := range entries {
		if earlier, taken := r.ids[e.Name]; taken && e.Discovered && r.owners[earlier].discovery != nil {
			e.id = earlier
			r.nodes[earlier].Tags = slices.Compact(slices.Sorted(slices.Values(slices.Concat(r.nodes[earlier].Tags, e.tags))))
			continue
		} else if taken {
			e.id = duplicate
			l.report.AddFor(e.group.block.Pos, e.Name, diag.Errorf(e.group.block.Pos, "Duplicate node",
				"A node of this name is already declared at %s. Rename or remove one.", r.owners[earlier].block.Pos))
			continue
		}
		e.id = fleet.NodeID(len(r.nodes))
		r.ids[e.Name] = e.id
		r.nodes = append(r.nodes, fleet.Node{Name: e.Name, Tags: e.tags})
		r.owners = append(r.owners, e.group)
	}
	for _, g := range l.groups {
		g.members = slices.DeleteFunc(g.members, func(m member) bool { return m.id == duplicate })
	}
}
