// Package diagnose tries each power block, scheduler and discover block by itself, for `napctl probe` and
// `napctl validate --connect`. It changes no device.
package diagnose

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/control/check"
	"github.com/napctl/napctl/internal/control/internal/devices"
	"github.com/napctl/napctl/internal/control/internal/nodestate"
	"github.com/napctl/napctl/internal/control/observe"
	"github.com/napctl/napctl/internal/control/workspace"
	"github.com/napctl/napctl/internal/problem"
	"github.com/napctl/napctl/internal/sources"
	"github.com/napctl/napctl/internal/state"
	"github.com/napctl/napctl/internal/util/collect"
	"github.com/napctl/napctl/internal/util/nodeset"
	"github.com/napctl/napctl/internal/util/phrase"
	"github.com/napctl/napctl/internal/util/wait"
	"github.com/napctl/napctl/providers"
)

// Fault is the part of the way to a device that failed.
type Fault string

// The faults. A Connection that worked has none.
const (
	networkFault Fault = "network"
	loginFault   Fault = "login"
	// outletFault also stands for a system, a domain or an instance that is not there.
	outletFault Fault = "outlet"
	// answerFault is a device that answered, and was not understood.
	answerFault Fault = "answer"
	// twinFault is a device that another node has too, under another name.
	twinFault Fault = "twin"
	// Untried is no fault: the block cannot be read, or its node has no power.
	Untried Fault = "untried"
)

// Connection is the outcome of reading one power block, or one queue, discover, meter, signal or sensor block.
type Connection struct {
	// Name is a node's, or for another block such as `queue "slurm"`. Block is then empty.
	Name, Block string
	// Identity is that of the block's device.
	Identity string
	State    providers.State
	Fault    Fault
	Detail   string
	// The warnings about a node as a whole are with its first block.
	providers.Inspection
}

// HasFailed is false for a block that was not tried.
func (c Connection) HasFailed() bool { return c.Fault != "" && c.Fault != Untried }

// Checker tries what a site's configuration names.
type Checker struct {
	workspace *workspace.Workspace
	devices   *devices.Devices
	observer  *observe.Observer
	sources   sources.Set
}

// NewChecker tries nothing yet.
func NewChecker(w *workspace.Workspace, d *devices.Devices, observer *observe.Observer, set sources.Set) *Checker {
	return &Checker{w, d, observer, set}
}

// Connect reads each block of some nodes by itself, with no fallback. With no nodes it reads all, and the queue,
// discover, meter, signal and sensor blocks too. It ignores every back-off. What is only suspect goes to the workspace's Warn.
func (c *Checker) Connect(ctx context.Context, ids []fleet.NodeID) ([]Connection, error) {
	if len(ids) > 0 {
		return c.connectNodes(ctx, ids, false)
	}
	site := c.workspace.Config
	connections, err := c.connectNodes(ctx, nodeset.All(site.Fleet), false)
	if err != nil {
		return nil, err
	}
	for _, warning := range observe.EmptyListings(site) {
		c.workspace.Warn(warning)
	}
	for _, discovery := range site.Discoveries {
		_, err := c.observer.ListDevices(ctx, discovery)
		connections = append(connections, connectionOf(fmt.Sprintf("discover %q", discovery.Name), err))
	}
	connections = append(connections, c.connectSensors(ctx, connections)...)
	in := sources.PollInput{
		Workspace: c.workspace, Ledger: &state.Ledger{}, Records: make([]state.Record, len(site.Fleet.Nodes)),
		ReadsOff: func(fleet.NodeID) bool { return false },
	}
	for _, poller := range collect.Filter(sources.Of[sources.Poller](c.sources), func(p sources.Poller) bool { return p.Name() != "" }) {
		reading := sources.NewReading()
		err := poller.Poll(ctx, in, reading)
		if i := slices.IndexFunc(reading.Problems, func(p problem.Problem) bool { return p.Subject == poller.Name() }); i >= 0 {
			c.workspace.Warn(poller.Name() + ": " + reading.Problems[i].Detail)
		} else {
			connections = append(connections, connectionOf(poller.Name(), err))
		}
		unlisted := collect.Filter(poller.Nodes(), func(id fleet.NodeID) bool { return errors.Is(reading.Busy[id], sources.ErrNotListed) })
		if len(unlisted) > 0 {
			c.workspace.Warn(fmt.Sprintf("%s will count as busy while on, since %v", nodeset.Fold(site.Fleet, unlisted), reading.Busy[unlisted[0]]))
		}
	}
	last, err := observe.LastReadings(ctx, c.workspace)
	if err != nil {
		return nil, err
	}
	for _, scheduler := range sources.Of[sources.Scheduler](c.sources) {
		for _, warning := range scheduler.CheckSettings(ctx, last.Judged()) {
			c.workspace.Warn(warning)
		}
	}
	return connections, ctx.Err()
}

// Probe is Connect for some nodes, with their sensors too. It also tries those that are held as absent.
func (c *Checker) Probe(ctx context.Context, ids []fleet.NodeID) ([]Connection, error) {
	return c.connectNodes(ctx, ids, true)
}

// connector holds what has been found so far of the nodes that are being tried.
type connector struct {
	fleet   *fleet.Fleet
	devices *devices.Devices
	// last has the records and the holds.
	last     *observe.Observation
	isProbe  bool
	byNode   [][]Connection
	machines []devices.Machines
}

func (c *Checker) connectNodes(ctx context.Context, ids []fleet.NodeID, isProbe bool) ([]Connection, error) {
	w := c.workspace
	snapshot, err := w.Store.Snapshot(ctx)
	if err != nil {
		return nil, err
	}
	n := len(w.Config.Fleet.Nodes)
	tried := connector{w.Config.Fleet, c.devices, observe.NewObservation(w.Config, snapshot, w.Now()), isProbe, make([][]Connection, n), make([]devices.Machines, n)}
	wait.All(len(ids), devices.MaxProbes, func(i int) { tried.connectNode(ctx, ids[i]) })
	tried.excuseUnpowered()
	for id, err := range observe.FindSharedDevices(ctx, w.Config.Fleet) {
		if tried.byNode[id] != nil {
			tried.byNode[id][0].Fault, tried.byNode[id][0].Detail = twinFault, err.Error()
		}
	}
	for _, warning := range observe.EqualMachines(w.Config.Fleet, func(id fleet.NodeID) devices.Machines { return tried.machines[id] }) {
		w.Warn(warning)
	}
	return slices.Concat(tried.byNode...), ctx.Err()
}

func (c connector) connectNode(ctx context.Context, id fleet.NodeID) {
	node := &c.fleet.Nodes[id]
	if len(node.Devices) == 0 {
		if c.isProbe {
			c.byNode[id] = []Connection{{Name: node.Name, Block: "none", Fault: Untried, Detail: "it has no power block, so it counts as on"}}
		}
		return
	}
	blocks := make([]Connection, len(node.Devices))
	wait.All(len(blocks), len(blocks), func(block int) {
		blocks[block] = c.connectBlock(ctx, node.Devices[block], c.last.Index.IsAbsent(id) && !c.isProbe)
		blocks[block].Block, blocks[block].Identity = devices.BlockName(node, block), node.Devices[block].Identity
	})
	var failed devices.Blocks
	for block, found := range blocks {
		if found.Fault != "" {
			failed |= 1 << block
		}
	}
	c.byNode[id], c.machines[id] = blocks, c.devices.Identify(ctx, node, failed)
	for block, device := range node.Devices {
		blocks[block].Add("machine", c.machines[id].ByDevice()[devices.DeviceName(device)])
	}
	blocks[0].Warnings = append(blocks[0].Warnings, c.nodeWarnings(ctx, id, c.last.Records[id])...)
}

func (c connector) connectBlock(ctx context.Context, device fleet.Device, isAbsent bool) Connection {
	found := Connection{Name: device.Node, Fault: Untried, Detail: "it gives no status"}
	if isAbsent {
		found.Detail = "it is held as absent"
		return found
	}
	if !device.SendOnly {
		state, err := c.devices.ReadBlock(ctx, device)
		found = connectionOf(device.Node, err)
		found.State = state
	}
	if found.Fault == networkFault || found.Fault == loginFault {
		return found
	}
	// What a device says of itself helps most where its answer was not understood.
	var err error
	if found.Inspection, err = c.devices.Inspect(ctx, device); err != nil && !found.HasFailed() {
		found.Warnf("it could not be inspected, so a start or a stop may fail: %v", err)
	}
	if c.isProbe && found.Fault == "" {
		found.Facts = append(found.Facts, c.devices.DescribeSensors(ctx, device)...)
	}
	return found
}

// nodeWarnings looks at what a step depends on besides the power blocks.
func (c connector) nodeWarnings(ctx context.Context, id fleet.NodeID, record state.Record) (warnings []string) {
	node := &c.fleet.Nodes[id]
	if replaced := nodestate.DescribeReplacement(devices.Machines(record.Machines), c.machines[id]); replaced != "" && record.Adopted {
		warnings = append(warnings, "it will not be stopped until it is adopted again, since "+replaced)
	}
	if !slices.ContainsFunc(c.byNode[id], func(found Connection) bool { return found.State == providers.On }) {
		return warnings
	}
	inside := devices.ProbeOf(providers.On)
	c.devices.RunChecks(ctx, node, &inside)
	if inside.Unready != nil {
		warnings = append(warnings, fmt.Sprintf("it is on and not ready, so a start may time out: %v", inside.Unready))
	}
	if errors.Is(inside.Busy, check.ErrCannotRun) {
		warnings = append(warnings, fmt.Sprintf("it will not be stopped, since nothing tells whether it is idle: %v", inside.Busy))
	}
	if inside.Listing != nil && inside.Listing.Err != nil {
		warnings = append(warnings, fmt.Sprintf("it will not be stopped, since its guests cannot be listed: %v", inside.Listing.Err))
	}
	return warnings
}

// excuseUnpowered does not count a device's silence as a fault if its node's supply has just read as off. If the supply was not read now,
// and was last seen off, that is only added as a hint.
func (c connector) excuseUnpowered() {
	mayBeOn := func(source fleet.NodeID) bool {
		return !slices.ContainsFunc(c.byNode[source], func(c Connection) bool { return c.State == providers.Off }) ||
			slices.ContainsFunc(c.byNode[source], func(c Connection) bool { return c.State > providers.Off })
	}
	wasOn := func(source fleet.NodeID) bool {
		return c.byNode[source] != nil || c.last.Records[source].LastSeen != fleet.Off
	}
	for _, id := range c.fleet.RunOrder() {
		for i := range c.byNode[id] {
			switch found, supply := &c.byNode[id][i], c.fleet.Nodes[id].PoweredBy; {
			case found.Fault != networkFault:
			case !supply.Holds(mayBeOn):
				found.State, found.Fault, found.Detail = providers.Off, Untried, "it has no power"
			case !supply.Holds(wasOn):
				found.Detail += "; what powers it was last seen off"
			}
		}
	}
}

func connectionOf(name string, err error) Connection {
	c := Connection{Name: name, Detail: phrase.OfError(err)}
	switch {
	case err == nil:
	case errors.Is(err, providers.ErrRefused):
		c.Fault = loginFault
	case errors.Is(err, providers.ErrNoTarget), errors.Is(err, providers.ErrGone):
		c.Fault = outletFault
	case errors.Is(err, providers.ErrUnreachable):
		c.Fault = networkFault
	default:
		c.Fault = answerFault
	}
	return c
}
