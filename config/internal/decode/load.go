// Package decode turns a configuration's blocks into a fleet, its demands and
// its limits. It carries on after an error so as to find the others, and keeps
// quiet about whatever merely follows from one.
package decode

import (
	"slices"
	"strings"

	"github.com/napctl/napctl/config/internal/diag"
	"github.com/napctl/napctl/config/internal/eval"
	"github.com/napctl/napctl/config/internal/funcs"
	"github.com/napctl/napctl/config/internal/syntax"
	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/policy"
	"github.com/napctl/napctl/internal/scenario"
	"github.com/napctl/napctl/internal/steering"
	"github.com/napctl/napctl/internal/textfile"
)

// Input is config.Input, and the names of the files in Dir.
type Input struct {
	Dir                            string
	Files, Vars, VarFiles, Environ []string
	Kinds                          []fleet.ProviderKind
	WithoutSecrets                 bool
	Discovered                     map[string][]fleet.FoundDevice
}

// Result is of use only if every one of its Problems is a warning.
//
// Package config declares some of these types again, so that its callers can
// name them and read of their fields. It converts them, which stops compiling
// if the two declarations part.
type Result struct {
	Fleet       *fleet.Fleet
	Demands     []fleet.Demand
	Limits      []fleet.Limit
	Settings    Settings
	Thermal     *fleet.Thermal
	Placement   *fleet.Placement
	VMs         []fleet.VM
	Cluster     Cluster
	Etcd        *Etcd
	Steering    *steering.Settings
	Freezes     []Freeze
	Moves       map[string]fleet.NodeID
	Notifiers   []Notifier
	Queues      []Queue
	Discoveries []Discovery
	Management  *policy.Model
	Simulation  *scenario.Scenario
	Problems    []diag.Problem
}

type loader struct {
	report diag.Report
	host   funcs.Host
	scope  *eval.Scope
	// constants holds what attributes came to that do not use each.
	constants map[constantKey]any
	providers map[string]*provider
	// sensitive has the names of those variables.
	sensitive []string

	groups      []*group
	discoveries []Discovery
	// named counts the names that groups have been given.
	named int
	roster
	needs needBuilder
	types nodeTypes
	// identities holds the first node that was seen on each device.
	identities map[string]fleet.NodeID
}

var topLevel = schema{
	blocks: append([]string{
		"variable", "locals", "provider", "node", "nodes", "demand", "limit", "settings", "thermal", "freeze", "moved", "notify", "queue", "discover",
		"simulation", "vm", "vms", "placement", "cluster", "state", "steering",
	}, managementBlocks...),
}

// newLoader reads the blocks, and goes as far as being able to evaluate them.
func newLoader(in Input) (*loader, map[string][]*syntax.Block) {
	l := &loader{
		host:      funcs.Host{Dir: in.Dir, Env: map[string]string{}},
		constants: map[constantKey]any{},
	}
	for _, item := range in.Environ {
		if name, value, ok := strings.Cut(item, "="); ok {
			l.host.Env[name] = value
		}
	}
	l.scope = eval.NewScope(&l.report, &l.host)
	l.scope.WithoutSecrets = in.WithoutSecrets
	l.needs = newNeedBuilder(&l.roster)
	l.types = newNodeTypes(&l.needs)

	blocks := l.readBlocks(in)
	l.setVariables(blocks["variable"], in)
	for _, block := range blocks["locals"] {
		l.declareLocals(block)
	}
	for _, block := range blocks["node"] {
		l.declareGroup(block)
	}
	l.declareDiscoveries(blocks["discover"], in)
	l.scope.Resolve(l.collectTags)
	return l, blocks
}

// Load reads and checks the configuration.
func Load(in Input) Result {
	l, blocks := newLoader(in)
	l.declareProviders(in.Kinds, blocks["provider"])

	// Needs refer to the names and capacities of all nodes, so those come first.
	l.enrol()
	for _, g := range l.groups {
		l.decodeCapacity(g)
	}
	for _, g := range l.groups {
		l.decodeNodes(g)
	}
	result := Result{Demands: l.decodeDemands(blocks["demand"]), Limits: l.decodeLimits(blocks["limit"])}
	result.Thermal = l.decodeThermal(blocks["thermal"])
	result.Settings = l.decodeSettings(blocks["settings"])
	l.checkAimHasThermal(result.Settings, blocks)
	result.Placement, result.VMs = l.decodePlacement(blocks, result.Settings)
	result.Cluster = l.decodeCluster(blocks["cluster"])
	result.Etcd = l.decodeState(blocks["state"], in)
	result.Steering = l.decodeSteering(blocks["steering"])
	result.Freezes = l.decodeFreezes(blocks["freeze"])
	result.Moves = l.decodeMoves(blocks["moved"])
	result.Notifiers = l.decodeNotifiers(blocks["notify"])
	result.Queues = l.decodeQueues(blocks["queue"])
	result.Discoveries = slices.SortedFunc(slices.Values(l.discoveries), func(a, b Discovery) int { return fleet.CompareNames(a.Name, b.Name) })
	result.Management = l.decodeManagement(blocks)
	result.Simulation = l.decodeSimulation(blocks["simulation"], result.Management, len(result.VMs))
	result.Fleet = l.buildFleet()
	result.Problems = l.report.Problems()
	if len(result.Problems) == 0 && len(l.groups) > 0 && len(l.nodes)+len(l.discoveries) == 0 {
		problem := diag.Errorf(l.groups[0].block.Pos, "No nodes", "Every for_each is empty. Check that the inventory has rows.")
		problem.Warning = true
		result.Problems = []diag.Problem{problem}
	}
	return result
}

// readBlocks returns the top-level blocks by type, with nodes blocks under "node" and vms blocks under "vm".
func (l *loader) readBlocks(in Input) map[string][]*syntax.Block {
	var files []syntax.File
	for _, name := range in.Files {
		if slices.ContainsFunc(in.VarFiles, func(path string) bool { return textfile.Same(l.host.Path(path), l.host.Path(name)) }) {
			continue
		}
		if file, ok := l.readFile(name); ok {
			files = append(files, file)
		} else {
			l.scope.Incomplete = true
		}
	}
	body, problems := syntax.Parse(files...)
	if len(problems) > 0 {
		l.report.Add(problems...)
		l.scope.Incomplete = true
	}
	if len(body.Blocks)+len(body.Attributes) == 0 && !l.scope.Incomplete {
		l.report.Errorf(diag.Pos{}, "No configuration",
			"The directory %q has no *.hcl file with a block in it. Write one, as `napctl init` does, or name another directory with -C.", in.Dir)
		l.scope.Incomplete = true
	}
	for i, attribute := range body.Attributes {
		if i == 0 || body.Attributes[i-1].Pos.File != attribute.Pos.File {
			l.report.Errorf(attribute.Pos, "Attribute outside a block",
				"Only blocks stand at the top of a configuration file. If this file sets variables, pass it with --var-file, and give it a name that does not end in .hcl.")
		}
	}
	body.Attributes = nil
	byType := map[string][]*syntax.Block{}
	for _, block := range l.contents(body, topLevel, "A configuration").blocks {
		kind := block.Type
		if kind == "nodes" || kind == "vms" {
			kind = strings.TrimSuffix(kind, "s")
		}
		byType[kind] = append(byType[kind], block)
	}
	return byType
}

func (l *loader) readFile(name string) (syntax.File, bool) {
	text, err := l.host.Read(name)
	if err != nil {
		l.report.Errorf(diag.Pos{File: name}, "Cannot read the file", "Reading it failed: %v. Check its name, size and permissions.", err)
	}
	return syntax.File{Name: name, Text: text}, err == nil
}

func (l *loader) declareLocals(block *syntax.Block) {
	l.noLabel(block)
	for _, nested := range block.Blocks {
		l.report.Errorf(nested.Pos, "Unknown block", "A locals block holds only attributes. For a map, write %s = { ... }.", nested.Type)
		l.scope.Incomplete = true
	}
	for _, attribute := range block.Attributes {
		l.scope.DeclareLocal(attribute)
	}
}
