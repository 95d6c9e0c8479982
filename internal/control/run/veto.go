package run

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config"
	"github.com/napctl/napctl/internal/control/executor"
	"github.com/napctl/napctl/internal/control/internal/devices"
	"github.com/napctl/napctl/internal/control/internal/nodestate"
	"github.com/napctl/napctl/internal/control/ledger"
	"github.com/napctl/napctl/internal/control/observe"
	"github.com/napctl/napctl/internal/control/propose"
	"github.com/napctl/napctl/internal/control/workspace"
	"github.com/napctl/napctl/internal/sources/manager"
	"github.com/napctl/napctl/internal/sources/schedule"
	"github.com/napctl/napctl/internal/sources/signal"
	"github.com/napctl/napctl/internal/util/batch"
	"github.com/napctl/napctl/internal/util/collect"
	"github.com/napctl/napctl/internal/util/fault"
	"github.com/napctl/napctl/internal/util/nodeset"
	"github.com/napctl/napctl/internal/util/wait"
	"github.com/napctl/napctl/planner"
)

// veto is the last look in the ledger before a command goes to a device. The step is in the journal by now, so anybody who changes the
// ledger after this look can see the step.
func (c commandContext) veto(ctx context.Context, command executor.Command) error {
	index, err := c.driver.readIndex(ctx)
	if err == nil {
		err = c.workspace.CheckEmergency(index.Ledger, c.approved.Observation.Ledger, c.driver.lock.emergency)
	}
	if err != nil {
		return fmt.Errorf("%w: %w", executor.ErrVetoed, err)
	}
	if objection := c.objectionToSend(index, command); objection != "" {
		return fmt.Errorf("%w: %s", executor.ErrVetoed, objection)
	}
	return nil
}

func (c commandContext) objectionToSend(index *workspace.LedgerIndex, command executor.Command) string {
	if c.approved.Request.IsEmergency() {
		return ""
	}
	if reason := c.objectionToGoingOn(index.Ledger); reason != "" {
		return reason
	}
	if !ledger.SameOverlays(c.workspace.Config, index.Ledger, c.approved.Observation.Ledger) {
		return ledger.OverlaysChanged
	}
	if command.Kind == executor.Move {
		return c.objectionToMove(index, command.Report.Step)
	}
	if c.approved.Observation.OnlyStarts && command.Operation != fleet.PowerOn {
		return observe.ReasonOnlyStarts
	}
	if reason := c.workspace.ReasonNotToStop(index.Ledger); reason != "" && c.approved.Request.IsUnattended() && command.Operation != fleet.PowerOn {
		return reason
	}
	if reason := c.objectionOfCaps(command.Report.Step, index.Ledger); reason != "" {
		return reason
	}
	if hold := index.HoldOf[command.Node]; hold != nil && !c.approved.Request.OverridesHold(command.Node) {
		return "it is " + hold.Describe()
	}
	if index.Turn != c.approved.Observation.Ledger.Turn && command.Operation != fleet.PowerOn && c.approved.Request.IsWholeSite() {
		if name := manager.AskingForMore(c.workspace.Config, index.Ledger, c.approved.Observation.Ledger, command.Node); name != "" {
			return "manager " + name + " now wants more of its nodes"
		}
	}
	if lease := c.approved.UnseenLease(index, command.Node); lease != nil && command.Operation != fleet.PowerOn {
		return "it is now " + lease.Describe()
	}
	if command.Operation != fleet.PowerOn {
		return c.driver.newDemand.reasonToKeep(c.approved, index, c.workspace.Clock.Wall(), command.Node)
	}
	return ""
}

// ErrNotIdle marks the cause of a stop that an idle check has called off.
var ErrNotIdle = errors.New("not idle")

// objectionToStop looks for what may have changed since the plan was made.
func (c commandContext) objectionToStop(ctx context.Context, id fleet.NodeID) error {
	node := &c.fleet.Nodes[id]
	if err := c.checkNoGuests(ctx, id); err != nil {
		return err
	}
	if len(node.Idle) > 0 && (!c.driver.named[id] || c.approved.Request.WhenIdle) {
		if err := c.dispatcher.CheckIdle(ctx, id); err != nil {
			return fault.Mark(err, ErrNotIdle)
		}
	}
	record, err := c.workspace.Store.Record(ctx, node.Name)
	if err != nil {
		return err
	}
	if known := c.approved.Observation.Records[id].Machines; known != "" {
		if replaced := nodestate.DescribeReplacement(devices.Machines(known), c.dispatcher.Identify(ctx, id, c.lockout(id))); replaced != "" {
			return errors.New(replaced)
		}
	}
	nodestate.AdoptByDiscovery(c.workspace.Config, node, &record)
	if !c.driver.named[id] && !nodestate.IsAdopted(record, node) && !c.approved.Request.StopsUnadopted(c.approved.Observation, id) {
		return errors.New("it is not adopted")
	}
	return nil
}

// runningDependents returns those of the nodes that have come on, and an error if there are any. One that cannot be read is as the plan took it.
func (c commandContext) runningDependents(ctx context.Context, ids []fleet.NodeID) (map[fleet.NodeID]fleet.Power, error) {
	if len(ids) == 0 {
		return nil, nil
	}
	isOn, err := c.driver.dependents.Do(ctx, dependentsOf{c, ids})
	running, powers := collect.Filter(ids, func(id fleet.NodeID) bool { return isOn[id] }), map[fleet.NodeID]fleet.Power{}
	for _, id := range running {
		powers[id] = fleet.On
	}
	if len(running) > 0 {
		return powers, fmt.Errorf("%s has come on, and needs it", nodeset.Fold(c.fleet, running))
	}
	return nil, err
}

type dependentsOf struct {
	commandContext
	ids []fleet.NodeID
}

// readDependents reads each node once for all the stops that begin together.
func readDependents(ctx context.Context, stops []dependentsOf) []batch.Result[map[fleet.NodeID]bool] {
	asked := map[fleet.NodeID]bool{}
	for _, stop := range stops {
		for _, id := range stop.ids {
			asked[id] = true
		}
	}
	ids, d := slices.Collect(maps.Keys(asked)), stops[0].commandContext
	powers := make([]fleet.Power, len(ids))
	wait.All(len(ids), devices.MaxProbes, func(i int) { powers[i] = d.powerNow(ctx, ids[i]) })
	for i, id := range ids {
		asked[id] = powers[i] == fleet.On
	}
	return slices.Repeat([]batch.Result[map[fleet.NodeID]bool]{{Value: asked}}, len(stops))
}

// stillPowered returns those of the nodes that do not read as off, and an error if there are any.
func (c commandContext) stillPowered(ctx context.Context, ids []fleet.NodeID) (map[fleet.NodeID]fleet.Power, error) {
	powers := make([]fleet.Power, len(ids))
	observe.InParallel(len(ids), func(i int) {
		powers[i] = c.powerNow(ctx, ids[i])
	})
	notOff := map[fleet.NodeID]fleet.Power{}
	var names []string
	for i, power := range powers {
		if power == fleet.On || power == fleet.Unknown && !c.approved.Request.IsEmergency() {
			notOff[ids[i]], names = power, append(names, c.fleet.Nodes[ids[i]].Name)
		}
	}
	if len(names) == 0 {
		return nil, nil
	}
	return notOff, fmt.Errorf("it powers %s, which did not read as off", fleet.FoldHosts(names))
}

func (c commandContext) powerNow(ctx context.Context, id fleet.NodeID) fleet.Power {
	if c.driver.latest.Load().IsAbsent(id) {
		return fleet.Off
	}
	reading, err := c.dispatcher.Read(ctx, id, c.lockout(id))
	if err != nil {
		return c.approved.Observation.Records[id].Mark.Power
	}
	return executor.PowerOf(reading)
}

func (c commandContext) objectionToMove(index *workspace.LedgerIndex, step planner.Step) string {
	if hold := index.HoldOf[step.Node]; hold != nil && step.Source() != step.Node {
		return c.fleet.Nodes[step.Node].Name + " is " + hold.Describe()
	}
	for _, lease := range index.LeasesOf[step.Node] {
		if !lease.Shared && step.Source() != step.Node {
			return c.fleet.Nodes[step.Node].Name + " is now " + lease.Describe()
		}
	}
	if submission := index.Submission(step.VM); step.Action == planner.StartVM && !c.workspace.Config.DeclaresVM(step.VM) && (submission == nil || submission.Removed) {
		return "it has been removed"
	}
	return ""
}

// checkNoGuests is the last look at a host before its stop.
func (c commandContext) checkNoGuests(ctx context.Context, id fleet.NodeID) error {
	if c.workspace.Config.Placement == nil || !slices.Contains(c.workspace.Config.Placement.Hosts, id) || c.driver.named[id] && c.approved.AbandonsGuests(id) {
		return nil
	}
	guests, err := c.dispatcher.List(ctx, id)
	switch names := activeGuests(guests, nil); {
	case err != nil && c.approved.Input.Nodes[id].Phase == planner.Stopping:
		return nil // An earlier run found it empty, and began the shutdown.
	case err != nil:
		return fmt.Errorf("its guests cannot be listed: %w", err)
	case names != "":
		return errors.New("it runs " + names)
	default:
		return nil
	}
}

// newDemand finds the windows that have opened, and the leases that have come, since a run last planned. It is safe for concurrent use.
type newDemand struct {
	mu        sync.Mutex
	site      *config.Site
	schedules *schedule.Source
	// planned names the demands that the present plan has reckoned with, and named has the nodes that each of the others may call for.
	planned map[string]bool
	named   map[string]map[fleet.NodeID]bool
}

func (n *newDemand) plannedFor(demands ...[]fleet.Demand) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.planned, n.named = map[string]bool{}, map[string]map[fleet.NodeID]bool{}
	for _, demand := range slices.Concat(demands...) {
		n.planned[demand.Name] = true
	}
}

// opened returns the demand blocks whose windows have opened. Only a plan for the demand as it is goes by windows.
func (n *newDemand) opened(p *propose.Proposal, now time.Time) (demands []fleet.Demand) {
	if p.Request.Mode != propose.MeetDemand {
		return nil
	}
	for i, demand := range n.site.Demands {
		effect := signal.EffectOf(n.site, p.Observation.Ledger, demand.Name, p.Observation.At)
		if len(demand.During) > 0 && !n.planned[demand.Name] && n.schedules.OpensWithin(i, p.Observation.Ledger, now, 0) && effect.Count > 0 && !effect.OnlyKeeps {
			demands = append(demands, demand)
		}
	}
	return demands
}

func (n *newDemand) hasOpened(p *propose.Proposal, now time.Time) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	return len(n.opened(p, now)) > 0
}

// reasonToKeep says which new demand may call for a node, itself or through needs, if one does.
func (n *newDemand) reasonToKeep(p *propose.Proposal, c *workspace.LedgerIndex, now time.Time, id fleet.NodeID) string {
	n.mu.Lock()
	defer n.mu.Unlock()
	demands := n.opened(p, now)
	for _, lease := range c.Leases {
		if name := lease.Name(); !n.planned[name] && now.Before(lease.Until) {
			if n.named[name] == nil {
				n.named[name] = nodeset.WithNeeds(n.site.Fleet, nodeset.NeedAll(n.site.ResolveAll(lease.Nodes)))
			}
			demands = append(demands, fleet.Demand{Name: name})
		}
	}
	for _, demand := range demands {
		if n.named[demand.Name] == nil {
			n.named[demand.Name] = nodeset.WithNeeds(n.site.Fleet, demand.Needs)
		}
		if n.named[demand.Name][id] {
			return fmt.Sprintf("demand %q has begun to apply, and may need it", demand.Name)
		}
	}
	return ""
}
