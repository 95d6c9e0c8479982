package decode

import (
	"slices"
	"time"

	"github.com/zclconf/go-cty/cty"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config/internal/diag"
	"github.com/napctl/napctl/internal/config/internal/syntax"
	"github.com/napctl/napctl/internal/managers/policy"
	"github.com/napctl/napctl/internal/simulate/scenario"
	"github.com/napctl/napctl/internal/util/timetext"
)

var (
	simulationSchema = schema{attributes: []string{"seed", "start", "length", "initial"}, blocks: []string{"system", "utilisation", "failure"}}
	systemAttributes = []string{"nodes", "scheduler", "allocator", "enabled"}
	instantType      = &valueType[time.Time]{decode: decodeInstant}
	seedType         = numberType(0, 1e9, "a number from 0 to 1000000000")
	shareType        = numberType(0, 1, "a share from 0 to 1")
)

func decodeInstant(v cty.Value, at *site) time.Time {
	text, _ := asText(v)
	instant, err := timetext.ParseInstant(text, time.UTC)
	if err != nil || instant.Year() < 1970 || instant.Year() > 2200 {
		at.must(`be an instant from 1970 to 2200, such as "2027-01-04T00:00:00Z"`)
	}
	return instant
}

// stager builds a scenario.
type stager struct {
	*loader
	scenario.Scenario
	model *policy.Model
	// places has the systems and the applications, which share their names with objects.
	places map[string]diag.Pos
	owners map[fleet.NodeID]string
	// workloads counts those so far, so that each has a seed of its own.
	workloads uint64
}

func (l *loader) decodeSimulation(blocks []*syntax.Block, model *policy.Model, vms int) *scenario.Scenario {
	if len(blocks) == 0 {
		return nil
	}
	block := l.onlyBlock(blocks)
	c := l.contents(block.Body, simulationSchema, "A simulation block")
	s := &stager{loader: l, model: model, places: map[string]diag.Pos{}, owners: map[fleet.NodeID]string{}}
	s.Seed, s.Sensitive = uint64(constantOr(l, c.attribute("seed"), seedType, 1)), l.sensitive
	s.Start, _ = constant(l, c.attribute("start"), instantType)
	s.Length, _ = constant(l, c.attribute("length"), deadlineType)
	s.StartsOff = constantOr(l, c.attribute("initial"), choiceType("on", "off"), "on") == "off"
	var utilisations []*syntax.Block
	for _, nested := range c.blocks {
		switch nested.Type {
		case "system":
			s.decodeSystem(nested)
		case "utilisation":
			utilisations = append(utilisations, nested)
		default:
			s.decodeFailure(nested)
		}
	}
	if len(utilisations) > 0 {
		s.Utilisation = s.decodeUtilisation(l.onlyBlock(utilisations), vms)
	}
	return &s.Scenario
}

func (s *stager) decodeFailure(block *syntax.Block) {
	kinds := []string{scenario.FailsToStart, scenario.FailsToBoot, scenario.FailsToStop, scenario.FailsToRead, scenario.FailsToMigrate}
	kind, ok := s.label(block, "KIND")
	if ok && !slices.Contains(kinds, kind) {
		s.reportUnknown(block.Pos, "The failure block", "kind", kind, kinds)
	}
	c := s.contents(block.Body, schema{attributes: []string{"nodes", "chance", "from", "until"}}, "A failure")
	f := scenario.Failure{Kind: kind, Chance: constantOr(s.loader, c.attribute("chance"), shareType, 1)}
	f.Nodes, _ = requiredNodes(s.loader, block, c, "nodes", s.types.names)
	f.From, _ = constant(s.loader, c.attribute("from"), durationType)
	f.Until, _ = constant(s.loader, c.attribute("until"), deadlineType)
	if f.Until > 0 && f.Until <= f.From {
		s.report.Errorf(block.Pos, "Invalid until", "until must be later than from. Both count from time 0.")
	}
	s.Failures = append(s.Failures, f)
}

func (s *stager) decodeSystem(block *syntax.Block) {
	kind, name, ok := s.kindAndName(block, []string{scenario.HPC, scenario.Enterprise, scenario.Interactive, scenario.Leases}, s.places)
	if !ok {
		return
	}
	if kind == scenario.Leases {
		s.decodeLeases(block, name)
		return
	}
	holds := schema{attributes: systemAttributes, blocks: []string{"application"}}
	schedulers := []string{policy.FirstCome, policy.ShortestFirst}
	if kind == scenario.HPC {
		holds = schema{attributes: append(slices.Clone(systemAttributes), "cpus_per_node", "jobs_wake_nodes"), blocks: []string{"jobs"}}
		schedulers = policy.Schedulers
	}
	l, c := s.loader, s.contents(block.Body, holds, "An "+kind+" system")
	system := scenario.System{
		Kind: kind, Name: name,
		Scheduler:     constantOr(l, c.attribute("scheduler"), choiceType(schedulers...), policy.FirstCome),
		Allocator:     constantOr(l, c.attribute("allocator"), choiceType(policy.Allocators...), policy.FirstNode),
		CPUsPerNode:   constantOr(l, c.attribute("cpus_per_node"), countType, 1),
		JobsWakeNodes: constantOr(l, c.attribute("jobs_wake_nodes"), boolType, true),
	}
	if object := s.model.Object(name); object == nil || len(object.Nodes) == 0 {
		system.Nodes, _ = requiredNodes(l, block, c, "nodes", s.types.names)
	} else if system.Nodes = object.Nodes; c.attribute("nodes") != nil {
		s.report.Errorf(c.attribute("nodes").Pos, "Invalid nodes", "This system has the nodes of mo %q. Remove nodes.", name)
	}
	if len(c.blocks) == 0 && !c.meant(holds.blocks[0]) || len(c.blocks) > 1 && kind == scenario.HPC {
		s.report.Errorf(block.Pos, "Invalid system", "An hpc system has one jobs block, and any other has application blocks. Correct this one.")
	}
	for _, nested := range c.blocks {
		if kind == scenario.HPC {
			system.Jobs = s.decodeJobs(nested, len(system.Nodes))
		} else {
			system.Applications = append(system.Applications, s.decodeApplications(nested, &system)...)
		}
	}
	s.enter(block, c, system)
}

func (s *stager) decodeLeases(block *syntax.Block, name string) {
	l, c := s.loader, s.contents(block.Body, schema{attributes: []string{"node_kind", "cpus_per_node", "enabled"}, blocks: []string{"jobs"}}, "A leases system")
	system := scenario.System{Kind: scenario.Leases, Name: name, CPUsPerNode: constantOr(l, c.attribute("cpus_per_node"), countType, 1)}
	kind, isSet := requiredValue(l, block, c, "node_kind", textType)
	for id := range s.nodes {
		if kind != "" && s.nodes[id].Kind == kind {
			system.NodeKind, system.Nodes = kind, append(system.Nodes, fleet.NodeID(id))
		}
	}
	if isSet && len(system.Nodes) == 0 && !l.open {
		s.report.Errorf(c.attribute("node_kind").Pos, "Invalid node_kind", "No node has the kind %.60q. Set kind in a node block.", kind)
	}
	if len(c.blocks) == 1 {
		system.Jobs = s.decodeJobs(c.blocks[0], len(system.Nodes))
	} else if !c.meant("jobs") {
		s.report.Errorf(block.Pos, "Invalid system", "A leases system has one jobs block. Correct this one.")
	}
	s.enter(block, c, system)
}

// enter adds a system, unless it is disabled.
func (s *stager) enter(block *syntax.Block, c contents, system scenario.System) {
	if !constantOr(s.loader, c.attribute("enabled"), boolType, true) {
		return
	}
	for _, id := range system.Nodes {
		if other, taken := s.owners[id]; taken {
			s.report.AddFor(block.Pos, s.nodes[id].Name, diag.Errorf(block.Pos, "Node in two systems", "It is also in system %q. Leave it out of one.", other))
		}
		s.owners[id] = system.Name
	}
	s.Systems = append(s.Systems, system)
}
