// Package decode turns a configuration's blocks into a fleet, its demands and
// its limits. It carries on after an error so as to find the others, and keeps
// quiet about whatever merely follows from one.
package decode

import (
	"maps"
	"slices"
	"strings"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config/internal/diag"
	"github.com/napctl/napctl/internal/config/internal/eval"
	"github.com/napctl/napctl/internal/config/internal/funcs"
	"github.com/napctl/napctl/internal/config/internal/inputs"
	"github.com/napctl/napctl/internal/config/internal/syntax"
	"github.com/napctl/napctl/internal/control/pacing"
	"github.com/napctl/napctl/internal/devicelist"
	"github.com/napctl/napctl/internal/managers/policy"
	"github.com/napctl/napctl/internal/placement"
	"github.com/napctl/napctl/internal/simulate/scenario"
	"github.com/napctl/napctl/internal/steering"
	"github.com/napctl/napctl/internal/util/textfile"
)

// Input is config.Input, and the names of the files in Dir.
type Input struct {
	Dir                            string
	Files, Vars, VarFiles, Environ []string
	Kinds                          []fleet.ProviderKind
	WithoutSecrets                 bool
	Simulation                     bool
	// Listings is nil until the discover blocks have been asked.
	Listings map[string]devicelist.Listing
	// Texts has the files that an earlier load has read, so that they are not read again. Load adds the others.
	Texts map[string][]byte
	// Accepted, if set, is loaded in the place of the files and the variables, which then serve only its secrets.
	Accepted *inputs.Set
}

// Result is of use only if every one of its Problems is a warning.
//
// Package config declares some of these types again, so that its callers can
// name them and read of their fields. It converts them, which stops compiling
// if the two declarations part.
type Result struct {
	Fleet       *fleet.Fleet
	Demands     []fleet.Demand
	Limits      []pacing.Limit
	Settings    Settings
	Thermal     *fleet.Thermal
	Placement   *placement.Settings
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

	// Trace is nil for an accepted configuration.
	Trace   *inputs.Trace
	Secrets Secrets
}

type loader struct {
	report diag.Report
	host   funcs.Host
	scope  *eval.Scope
	// constants holds what attributes came to that do not use each.
	constants map[constantKey]any
	providers map[string]*provider
	// datesTypes has the type of dates and except for each zone, by its name.
	datesTypes map[string]*valueType[[]fleet.DateRange]
	// sensitive has the names of those variables.
	sensitive []string

	withoutSecrets bool
	// fresh is set where the secrets are not in what is loaded.
	fresh *secretReader
	trace inputs.Trace
	// compiled has the last expression that was compiled for each text of a for_each or of a need.
	compiled map[string]*eval.Expr
	forEach  []*syntax.Attribute
	// lost has why some secrets could not be read.
	lost map[string]bool

	groups      []*group
	discoveries []Discovery
	// isListed says that the discover blocks have been asked, and unlistedTags has the tags of those that failed.
	isListed     bool
	unlistedTags []string
	// unrated has the nodes that can be switched, and that have neither watts nor a cost.
	unrated map[fleet.NodeID]bool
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

// newLoader is ready to be given variables and locals. With afresh it reads the secret inputs of an accepted configuration.
func newLoader(in Input, afresh bool) *loader {
	l := &loader{
		host:      funcs.Host{Dir: in.Dir, Env: map[string]string{}, Texts: in.Texts, Accepted: in.Accepted, Afresh: afresh},
		constants: map[constantKey]any{}, compiled: map[string]*eval.Expr{}, lost: map[string]bool{}, unrated: map[fleet.NodeID]bool{},
		datesTypes: map[string]*valueType[[]fleet.DateRange]{}, withoutSecrets: in.WithoutSecrets,
		trace: inputs.Trace{
			Set:      inputs.Set{Sources: map[string]string{}, Variables: map[string]inputs.Input{}},
			SecretAt: map[diag.Pos]bool{}, Values: map[string]bool{},
		},
	}
	for _, item := range in.Environ {
		if name, value, ok := strings.Cut(item, "="); ok {
			l.host.Env[name] = value
		}
	}
	l.scope = eval.NewScope(&l.report, &l.host)
	l.scope.WithoutSecrets = in.WithoutSecrets || in.Accepted != nil
	l.needs = newNeedBuilder(&l.roster)
	l.types = newNodeTypes(&l.needs)
	return l
}

// begin reads the blocks, and goes as far as being able to evaluate them.
func begin(in Input) (*loader, map[string][]*syntax.Block) {
	l := newLoader(in, false)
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
	if in.Accepted != nil && !in.WithoutSecrets {
		l.fresh = newSecretReader(l, blocks, in)
	}
	return l, blocks
}

// Load reads and checks the configuration.
func Load(in Input) Result {
	l, blocks := begin(in)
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
	if in.Simulation {
		result.Simulation = l.decodeSimulation(blocks["simulation"], result.Management, len(result.VMs))
	}
	l.warnOfUnratedChoices(result.Queues)
	result.Fleet = l.buildFleet()
	result.Problems = l.report.Problems()
	if in.Accepted == nil {
		result.Trace = l.finishTrace()
	}
	result.Secrets = l.secrets()
	if len(result.Problems) == 0 && len(l.groups) > 0 && len(l.nodes)+len(l.discoveries) == 0 {
		problem := diag.Errorf(l.groups[0].block.Pos, "No nodes", "Every for_each is empty. Check that the inventory has rows.")
		problem.Warning = true
		result.Problems = []diag.Problem{problem}
	}
	return result
}

// readBlocks returns the top-level blocks by type, with nodes blocks under "node" and vms blocks under "vm".
func (l *loader) readBlocks(in Input) map[string][]*syntax.Block {
	body, problems := syntax.Parse(l.readSources(in)...)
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

func (l *loader) readSources(in Input) (files []syntax.File) {
	if in.Accepted != nil {
		for _, name := range slices.Sorted(maps.Keys(in.Accepted.Sources)) {
			files = append(files, syntax.File{Name: name, Text: []byte(in.Accepted.Sources[name])})
			l.host.BytesRead += len(in.Accepted.Sources[name])
		}
		return files
	}
	for _, name := range in.Files {
		if slices.ContainsFunc(in.VarFiles, func(path string) bool { return textfile.Same(l.host.Path(path), l.host.Path(name)) }) {
			continue
		}
		if file, ok := l.readFile(name); ok {
			files, l.trace.Sources[name] = append(files, file), string(file.Text)
		} else {
			l.scope.Incomplete = true
		}
	}
	return files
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
