package supervisor

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config"
	"github.com/napctl/napctl/internal/control/observe"
	"github.com/napctl/napctl/internal/energy"
	"github.com/napctl/napctl/internal/managers/engine"
	"github.com/napctl/napctl/internal/managers/policy"
	"github.com/napctl/napctl/internal/sources"
	"github.com/napctl/napctl/internal/sources/queue"
	"github.com/napctl/napctl/internal/util/collect"
	"github.com/napctl/napctl/internal/util/nodeset"
	"github.com/napctl/napctl/planner"
)

// staleAfter is the age from which the readings of the devices are not acted on.
const staleAfter = 15 * time.Minute

// liveWorld implements engine.World for a real site, from the last observation.
type liveWorld struct {
	config *config.Site
	now    func() time.Time

	nodes    []engine.NodeState
	statuses []planner.Status
	// memberless lists the nodes that no member could read.
	memberless []fleet.NodeID
	observed   time.Time
	waiting    map[string][]time.Time
	// jobQuotas has the nodes that waiting jobs ask for.
	jobQuotas []sources.Quota
	rates     energy.Rates
	samples   map[sampleKey]engine.Sample
	// heat is nil once it is out of date.
	heat     *planner.Heat
	commands []engine.Command
}

type sampleKey struct{ object, sensor string }

func (w *liveWorld) observe(o *observe.Observation) {
	w.nodes, w.heat, w.memberless = make([]engine.NodeState, len(o.Nodes)), nil, nil
	w.statuses = o.Statuses
	for i, node := range o.Nodes {
		// A real node's load is not measured, so it is 1 if the node is busy and otherwise 0.
		busy := node.Power == fleet.On && o.Statuses[i].Busy || o.MayBeWorking(fleet.NodeID(i))
		w.nodes[i] = engine.NodeState{Power: node.Power, Ready: node.Ready, Busy: busy, Held: node.Hold != nil, Load: policy.Truth(busy).Number}
		if node.LacksMember {
			w.memberless = append(w.memberless, fleet.NodeID(i))
		}
	}
	w.jobQuotas = queue.WaitingJobs(w.config, o.Ledger)
	if o.Ledger.Observed.After(w.observed) {
		w.observed = o.Ledger.Observed
	}
	if o.Waiting != nil {
		w.waiting, w.observed = o.Waiting, o.At
	}
}

func (w *liveWorld) Nodes() ([]engine.NodeState, error) {
	if w.now().Sub(w.observed) > staleAfter {
		return nil, fmt.Errorf("the devices have not been read for %s", staleAfter)
	}
	return w.nodes, nil
}

func (w *liveWorld) Sample(object string, sensor *policy.Sensor) engine.Sample {
	sample, found := w.samples[sampleKey{object, sensor.Name}]
	if !found {
		sample.Err = errors.New("it has not been read yet")
	}
	return sample
}

func (w *liveWorld) Do(command engine.Command) {
	w.heat = nil
	if command.Command != nil {
		w.commands = append(w.commands, command)
	}
}

func (w *liveWorld) Gauge(_, name string, ids []fleet.NodeID, levels []int) (float64, error) {
	if name == "price" || name == "carbon" {
		return engine.RateGauge(name, w.rates, w.now())
	}
	if _, err := w.Nodes(); err != nil {
		return 0, err
	}
	switch name {
	case "queue_length", "longest_wait", "mean_wait":
		return w.queueGauge(name, ids)
	case "nodes_demanded":
		return w.demanded(ids), nil
	case "watts":
		var total fleet.Milliwatts
		for _, id := range ids {
			total += w.draw(id, levels)
		}
		return total.Watts(), nil
	default:
		return engine.HeatGauge(name, w.estimate(levels), ids)
	}
}

// demanded counts the busy nodes among ids, and the nodes among ids that waiting jobs ask for.
func (w *liveWorld) demanded(ids []fleet.NodeID) float64 {
	total := len(collect.Filter(ids, func(id fleet.NodeID) bool { return w.nodes[id].Busy }))
	for _, quota := range w.jobQuotas {
		total += min(quota.Count, len(collect.Filter(quota.Pool, func(id fleet.NodeID) bool { return nodeset.Has(ids, id) })))
	}
	return float64(min(total, len(ids)))
}

// draw counts a node that cannot be read as `napctl estimate` does: as it was last seen, and with no load.
func (w *liveWorld) draw(id fleet.NodeID, levels []int) fleet.Milliwatts {
	switch node := &w.config.Fleet.Nodes[id]; {
	case w.statuses[id].DrawsAs() != fleet.On:
		return node.StandbyWatts
	case w.nodes[id].Power != fleet.On:
		return node.DrawAt(levels[id], 0)
	default:
		return node.DrawAt(levels[id], w.nodes[id].Load)
	}
}

func (w *liveWorld) estimate(levels []int) *planner.Heat {
	if w.heat == nil {
		draws := make([]fleet.Milliwatts, len(w.nodes))
		for id := range draws {
			draws[id] = w.draw(fleet.NodeID(id), levels)
		}
		w.heat = new(planner.EstimateHeat(w.config.Fleet, w.config.Thermal, draws))
	}
	return w.heat
}

// queueGauge measures the waiting jobs of the queues that have any of the nodes.
func (w *liveWorld) queueGauge(name string, ids []fleet.NodeID) (float64, error) {
	var jobs, queues, longest, total float64
	for _, q := range w.config.Queues {
		if q.PowerSave || len(ids) < len(w.nodes) && !slices.ContainsFunc(ids, func(id fleet.NodeID) bool { return nodeset.Has(q.Nodes, id) }) {
			continue
		}
		waiting, wasRead := w.waiting[q.Name]
		queues++
		if !wasRead {
			return 0, fmt.Errorf("queue %q has not been read", q.Name)
		}
		for _, since := range waiting {
			if since.IsZero() && name != "queue_length" {
				return 0, fmt.Errorf("queue %q does not say since when a job has waited", q.Name)
			}
			wait := max(w.now().Sub(since).Seconds(), 0)
			jobs, longest, total = jobs+1, max(longest, wait), total+wait
		}
	}
	if queues == 0 {
		return 0, errors.New("no queue block has its nodes")
	}
	return map[string]float64{"queue_length": jobs, "longest_wait": longest, "mean_wait": total / max(jobs, 1)}[name], nil
}
