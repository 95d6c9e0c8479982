// Package simulation decodes the simulation block into a scenario.
package simulation

import (
	"slices"
	"time"

	"github.com/zclconf/go-cty/cty"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config/internal/decode"
	"github.com/napctl/napctl/internal/config/internal/diag"
	"github.com/napctl/napctl/internal/config/internal/nodes"
	"github.com/napctl/napctl/internal/config/internal/syntax"
	"github.com/napctl/napctl/internal/managers/policy"
	"github.com/napctl/napctl/internal/simulate/scenario"
	"github.com/napctl/napctl/internal/util/timetext"
)

var (
	simulationSchema = decode.Schema{Attributes: []string{"seed", "start", "length", "initial"}, Blocks: []string{"system", "utilisation", "failure", "sensor", "signal"}}
	systemAttributes = []string{"nodes", "scheduler", "allocator", "enabled"}
	seedType         = decode.Number(0, 1e9, "a number from 0 to 1000000000")
)

var instantType = decode.Checked(`be an instant from 1970 to 2200, such as "2027-01-04T00:00:00Z"`, func(v cty.Value, _ *decode.Evaluation) (time.Time, bool) {
	text, _ := decode.AsText(v)
	instant, err := timetext.ParseInstant(text, time.UTC)
	return instant, err == nil && 1970 <= instant.Year() && instant.Year() <= 2200
})

// scenarioDecoder builds a scenario.
type scenarioDecoder struct {
	*nodes.Loader
	scenario.Scenario
	model *policy.Model
	// places has the positions of the systems and the applications, which share a namespace with objects.
	places map[string]diag.Pos
	owners map[fleet.NodeID]string
	// workloads counts the workloads so far, so that each has its own seed.
	workloads uint64
}

// Decode returns nil if there is no block. model may be nil, and vms is the number of declared VMs.
func Decode(l *nodes.Loader, blocks []*syntax.Block, model *policy.Model, signals []string, vms int) *scenario.Scenario {
	if len(blocks) == 0 {
		return nil
	}
	body := l.Check(l.OnlyBlock(blocks), simulationSchema, "A simulation block")
	s := &scenarioDecoder{Loader: l, model: model, places: map[string]diag.Pos{}, owners: map[fleet.NodeID]string{}}
	s.Seed, s.Sensitive = uint64(seedType.Or(body, "seed", 1)), l.Secrets.SensitiveVariables()
	s.Start = instantType.Value(body, "start")
	s.Length = decode.PositiveDuration.Value(body, "length")
	s.StartsOff = decode.Choice("on", "off").Or(body, "initial", "on") == "off"
	for _, nested := range body.Blocks {
		switch nested.Type {
		case "system":
			s.decodeSystem(nested)
		case "failure":
			s.decodeFailure(nested)
		case "sensor":
			s.decodeFeed(nested, s.model.SensorNames())
		case "signal":
			s.decodeFeed(nested, signals)
		}
	}
	if utilisations := syntax.BlocksOf(body.Blocks, "utilisation"); len(utilisations) > 0 {
		s.Utilisation = s.decodeUtilisation(l.OnlyBlock(utilisations), vms)
	}
	return &s.Scenario
}

// decodeFeed takes a sensor or a signal block, whose name must be one of known.
func (s *scenarioDecoder) decodeFeed(block *syntax.Block, known []string) {
	schema := decode.Schema{Attributes: []string{"file", "column", "timezone"}}
	if block.Type == "sensor" {
		schema.Attributes = append(schema.Attributes, "object")
	}
	name, ok := s.Label(block, "NAME")
	body := s.Check(block, schema, "A simulated "+block.Type)
	feed := scenario.Feed{Fed: scenario.Fed{Name: name, Object: decode.Label.Value(body, "object"), IsSignal: block.Type == "signal"}}
	feed.File, _ = decode.Text.Required(body, "file")
	feed.Column, feed.Zone = decode.Text.Value(body, "column"), decode.Zone.Or(body, "timezone", time.UTC)
	switch {
	case !ok || s.Scope.Incomplete:
	case !slices.Contains(known, name):
		s.ReportUnknown(block.Pos, "The configuration", block.Type, name, known)
	case slices.ContainsFunc(s.Feeds, func(other scenario.Feed) bool { return other.Fed == feed.Fed }):
		s.Report.Errorf(block.Pos, "Duplicate "+block.Type, "Another block feeds this %s already. Remove one.", block.Type)
	case feed.Object != "" && s.model.Object(feed.Object) == nil && s.places[feed.Object] == diag.Pos{}:
		s.Report.Errorf(body.PosOf("object"), "Unknown object", "There is no mo %.60q, and no application of that name above. Correct the name.", feed.Object)
	}
	// A file that is "" counts as none, so that a variable can choose.
	if feed.File != "" {
		s.Feeds = append(s.Feeds, feed)
	}
}

func (s *scenarioDecoder) decodeFailure(block *syntax.Block) {
	kinds := []string{scenario.FailsToStart, scenario.FailsToBoot, scenario.FailsToStop, scenario.FailsToRead, scenario.FailsToMigrate}
	kind, ok := s.Label(block, "KIND")
	if ok && !slices.Contains(kinds, kind) {
		s.ReportUnknown(block.Pos, "The failure block", "kind", kind, kinds)
	}
	body := s.Check(block, decode.Schema{Attributes: []string{"nodes", "chance", "from", "until"}}, "A failure")
	f := scenario.Failure{Kind: kind, Chance: decode.Share.Or(body, "chance", 1)}
	f.Nodes, _ = s.NamesType.Required(body, "nodes")
	f.From = decode.Duration.Value(body, "from")
	f.Until = decode.PositiveDuration.Value(body, "until")
	if f.Until > 0 && f.Until <= f.From {
		s.Report.Errorf(block.Pos, "Invalid until", "until must be later than from. Both count from time 0.")
	}
	s.Failures = append(s.Failures, f)
}

func (s *scenarioDecoder) decodeSystem(block *syntax.Block) {
	kind, name, ok := s.KindAndName(block, []string{scenario.HPC, scenario.Enterprise, scenario.Interactive, scenario.Leases}, s.places)
	if !ok {
		return
	}
	if kind == scenario.Leases {
		s.decodeLeases(block, name)
		return
	}
	holds := decode.Schema{Attributes: systemAttributes, Blocks: []string{"application"}}
	schedulers := []string{policy.FirstCome, policy.ShortestFirst}
	if kind == scenario.HPC {
		holds = decode.Schema{Attributes: append(slices.Clone(systemAttributes), "cpus_per_node", "exclusive", "jobs_wake_nodes"), Blocks: []string{"jobs"}}
		schedulers = append(slices.Clone(policy.Schedulers), scenario.Recorded)
	}
	body := s.Check(block, holds, "An "+kind+" system")
	system := scenario.System{
		Kind: kind, Name: name,
		Scheduler:     decode.Choice(schedulers...).Or(body, "scheduler", policy.FirstCome),
		Allocator:     decode.Choice(policy.Allocators...).Or(body, "allocator", policy.FirstNode),
		CPUsPerNode:   decode.Count.Value(body, "cpus_per_node"),
		JobsWakeNodes: decode.Bool.Or(body, "jobs_wake_nodes", true),
		Exclusive:     decode.Bool.Value(body, "exclusive"),
	}
	allocator := body.Attribute("allocator")
	system.PrefersRecorded = allocator == nil && body.Attribute("scheduler") == nil
	if allocator != nil && system.Scheduler == scenario.Recorded {
		s.Report.Errorf(allocator.Pos, "Invalid allocator", "With the scheduler %q, the log says which nodes each job gets. Remove allocator.", scenario.Recorded)
	}
	if object := s.model.Object(name); object == nil || len(object.Nodes) == 0 {
		system.Nodes, _ = s.NamesType.Required(body, "nodes")
	} else {
		system.Nodes = object.Nodes
		if body.Attribute("nodes") != nil {
			s.Report.Errorf(body.Attribute("nodes").Pos, "Invalid nodes", "This system has the nodes of mo %q. Remove nodes.", name)
		}
	}
	if len(body.Blocks) == 0 && !body.Misspells(holds.Blocks[0]) || len(body.Blocks) > 1 && kind == scenario.HPC {
		s.Report.Errorf(block.Pos, "Invalid system", "An hpc system has one jobs block, and any other has application blocks. Correct this one.")
	}
	for _, nested := range body.Blocks {
		if kind == scenario.HPC {
			system.Jobs = s.decodeJobs(nested, len(system.Nodes))
		} else {
			system.Applications = append(system.Applications, s.decodeApplications(nested, &system)...)
		}
	}
	s.addSystem(body, system)
}

func (s *scenarioDecoder) decodeLeases(block *syntax.Block, name string) {
	body := s.Check(block, decode.Schema{Attributes: []string{"node_kind", "cpus_per_node", "enabled"}, Blocks: []string{"jobs"}}, "A leases system")
	system := scenario.System{Kind: scenario.Leases, Name: name, CPUsPerNode: decode.Count.Or(body, "cpus_per_node", 1)}
	kind, isSet := decode.Text.Required(body, "node_kind")
	for id := range s.Inventory.Nodes {
		if kind != "" && s.Inventory.Nodes[id].Kind == kind {
			system.NodeKind, system.Nodes = kind, append(system.Nodes, fleet.NodeID(id))
		}
	}
	if isSet && len(system.Nodes) == 0 && !s.Inventory.Incomplete {
		s.Report.Errorf(body.Attribute("node_kind").Pos, "Invalid node_kind", "No node has the kind %.60q. Set kind in a node block.", kind)
	}
	if len(body.Blocks) == 1 {
		system.Jobs = s.decodeJobs(body.Blocks[0], len(system.Nodes))
	} else if !body.Misspells("jobs") {
		s.Report.Errorf(block.Pos, "Invalid system", "A leases system has one jobs block. Correct this one.")
	}
	s.addSystem(body, system)
}

// addSystem adds a system, unless it is disabled.
func (s *scenarioDecoder) addSystem(body decode.Body, system scenario.System) {
	if !decode.Bool.Or(body, "enabled", true) {
		return
	}
	for _, id := range system.Nodes {
		if other, taken := s.owners[id]; taken {
			s.Report.NodeErrorf(body.Pos, s.Inventory.Nodes[id].Name, "Node in two systems", "It is also in system %q. Leave it out of one.", other)
		}
		s.owners[id] = system.Name
	}
	s.Systems = append(s.Systems, system)
}
