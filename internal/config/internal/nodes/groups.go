package nodes

import (
	"slices"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config/internal/decode"
	"github.com/napctl/napctl/internal/config/internal/diag"
	"github.com/napctl/napctl/internal/config/internal/eval"
	"github.com/napctl/napctl/internal/config/internal/syntax"
)

var (
	nodeSchema = decode.Schema{
		Attributes: []string{
			"always_on", "watts", "standby_watts", "cost_per_hour", "capacity", "tags",
			"run_needs", "on_needs", "off_needs", "powered_by", "wants",
			"start_takes", "stop_takes", "timeout", "force_after", "settle", "min_on", "min_off", "linger", "manual_grace",
			"peak_watts", "load_watts", "rack", "kind", "group", "site",
			"quarantine_after", "quarantine_power_cycle", "quarantine_leave_on",
		},
		Blocks: []string{"power", "ready", "idle", "before_stop", "after_start", "level", "hypervisor"},
	}
	inventorySchema = decode.Schema{
		Attributes: append([]string{"for_each"}, nodeSchema.Attributes...),
		Blocks:     nodeSchema.Blocks,
	}
)

// groupSet works out the names and tags of the nodes that some blocks declare, and fills the inventory with them.
type groupSet struct {
	*decode.Decoder
	inventory *Inventory
	groups    []*group
	// nameCount counts the names of all groups, to enforce fleet.MaxHosts.
	nameCount int
	// unlistedTags has the tags of the discover blocks whose listing has failed.
	unlistedTags []string
}

// group is a node, nodes or discover block.
type group struct {
	decode.Body
	members []member
	// named is Unset until members has been worked out.
	named decode.Status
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

func (s *groupSet) declareGroup(block *syntax.Block) {
	if block.Type == "node" && block.Attribute("for_each") != nil {
		s.Report.Errorf(block.Pos, "for_each in a node block", `A node block takes its names from its label. Write nodes "LABEL" to use for_each. %s`, diag.TerraformGuide)
		block.Type = "nodes"
	}
	schema := nodeSchema
	if block.Type == "nodes" {
		schema = inventorySchema
	}
	s.groups = append(s.groups, &group{Body: s.Check(block, schema, "A node")})
}

// resolveNames works out a group's members, and reports whether it could.
func (s *groupSet) resolveNames(g *group) bool {
	if g.named != decode.Unset {
		return g.named == decode.Set
	}
	g.named = decode.Invalid
	if s.nameCount > fleet.MaxHosts {
		return false
	}
	name := s.nameByLabel
	if g.Type == "nodes" || g.Type == "vms" {
		name = s.nameByForEach
	}
	members, ok := name(g)
	s.nameCount += len(members)
	if s.nameCount > fleet.MaxHosts {
		s.Report.Errorf(g.Pos, "Too many nodes", "With this block the fleet has more than a million nodes. Check the ranges of its host lists.")
		s.inventory.Incomplete = true
	} else if ok {
		g.members, g.named = members, decode.Set
	}
	return g.named == decode.Set
}

func (s *groupSet) nameByLabel(g *group) ([]member, bool) {
	label, ok := s.Label(g.Block, "NAME")
	if !ok {
		s.inventory.Incomplete = true
		return nil, false
	}
	hosts, err := fleet.ExpandHosts(label)
	if err != nil {
		s.Report.Add(decode.InvalidHostList(g.Pos, err))
		s.inventory.noteInvalidLabel(label)
		return nil, false
	}
	members := make([]member, len(hosts))
	for i, host := range hosts {
		members[i].Each = eval.Each{Host: host, Index: i}
	}
	return members, true
}

func (s *groupSet) nameByForEach(g *group) ([]member, bool) {
	s.Label(g.Block, "LABEL")
	items, ok := g.ForEach()
	if !ok {
		s.inventory.Incomplete = true
		return nil, false
	}
	members := make([]member, len(items))
	for i := range items {
		members[i].Each = items[i]
	}
	return members, true
}

// collectTags works out the names of only the groups that have tags, so that the others may use tagged() in for_each.
func (s *groupSet) collectTags() (map[string][]string, bool) {
	names := map[string][]string{}
	complete := true
	for _, g := range s.groups {
		if g.discovery != nil {
			complete = s.discoveryTags(g, names) && complete
			continue
		}
		if g.Attribute("tags") == nil {
			complete = complete && !g.Misspells("tags")
			continue
		}
		complete = s.resolveNames(g) && complete
		tags := decode.Tags.Field(g.Body, "tags")
		for i := range g.members {
			m := &g.members[i]
			var status decode.Status
			m.tags, status = tags.Get(&m.Each)
			complete = complete && status != decode.Invalid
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

// fillInventory gives every member its NodeID, and drops duplicates.
func (s *groupSet) fillInventory() {
	type entry struct {
		*member
		group *group
	}
	for _, g := range s.groups {
		s.resolveNames(g)
	}
	entries := make([]entry, 0, min(s.nameCount, fleet.MaxHosts))
	for _, g := range s.groups {
		for i := range g.members {
			entries = append(entries, entry{&g.members[i], g})
		}
	}
	slices.SortFunc(entries, func(a, b entry) int {
		if order := fleet.CompareNames(a.Name, b.Name); order != 0 {
			return order
		}
		return a.group.Pos.Compare(b.group.Pos)
	})
	inv := s.inventory
	inv.Incomplete = inv.Incomplete || s.Scope.Incomplete
	inv.Nodes = make([]fleet.Node, 0, len(entries))
	inv.IDs = make(map[string]fleet.NodeID, len(entries))
	const duplicate = -1
	for _, e := range entries {
		if earlier, taken := inv.IDs[e.Name]; taken && e.Discovered && inv.owners[earlier].discovery != nil {
			e.id = earlier
			inv.Nodes[earlier].Tags = slices.Compact(slices.Sorted(slices.Values(slices.Concat(inv.Nodes[earlier].Tags, e.tags))))
			continue
		} else if taken {
			e.id = duplicate
			s.Report.NodeErrorf(e.group.Pos, e.Name, "Duplicate node",
				"A node of this name is already declared at %s. Rename or remove one.", inv.owners[earlier].Pos)
			continue
		}
		e.id = fleet.NodeID(len(inv.Nodes))
		inv.IDs[e.Name] = e.id
		inv.Nodes = append(inv.Nodes, fleet.Node{Name: e.Name, Tags: e.tags})
		inv.owners = append(inv.owners, e.group)
	}
	for _, g := range s.groups {
		g.members = slices.DeleteFunc(g.members, func(m member) bool { return m.id == duplicate })
	}
}
