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
	"github.com/napctl/napctl/internal/notify"
	"github.com/napctl/napctl/internal/sources"
	"github.com/napctl/napctl/internal/sources/manager"
	"github.com/napctl/napctl/internal/sources/queue"
	"github.com/napctl/napctl/internal/sources/signal"
	"github.com/napctl/napctl/internal/state"
	"github.com/napctl/napctl/internal/util/collect"
	"github.com/napctl/napctl/internal/util/nodeset"
	"github.com/napctl/napctl/planner"
)

const (
	// staleAfter is the age from which the readings of the devices are not acted on.
	staleAfter = 15 * time.Minute
	// firstReadingWithin is how long after the managers' start a sensor that has not been read yet counts as failed.
	firstReadingWithin = 5 * time.Minute
)

// liveWorld implements engine.World for a real site, from the last observation.
type liveWorld struct {
	config    *config.Site
	now       func() time.Time
	began     time.Time
	dryRun    bool
	tellsIdle []bool

	ledger   *state.Ledger
	measured measuredRoom
	nodes    []engine.NodeState
	statuses []planner.Status
	// memberless lists the nodes that no member could read.
	memberless []fleet.NodeID
	observed   time.Time
	waiting    map[string][]sources.Backlog
	// jobQuotas has the nodes that waiting jobs ask for.
	jobQuotas []sources.Quota
	rates     energy.Rates
	samples   map[sampleKey]engine.Sample
	// heat is nil once it is out of date.
	heat     *planner.Heat
	commands []engine.Command
}

type sampleKey struct{ object, sensor string }

func newLiveWorld(site *config.Site, now func() time.Time, rates energy.Rates, dryRun bool) *liveWorld {
	return &liveWorld{
		config: site, now: now, began: now(), dryRun: dryRun, tellsIdle: site.TellsIdle(), ledger: &state.Ledger{}, rates: rates,
		samples: map[sampleKey]engine.Sample{},
	}
}

// errUnread is the error of a sensor that has no reading yet.
func (w *liveWorld) errUnread() error {
	if w.now().Sub(w.began) < firstReadingWithin {
		return policy.ErrPending
	}
	return errors.New("it has not been read")
}

func (w *liveWorld) observe(o *observe.Observation) {
	w.nodes, w.heat, w.memberless = make([]engine.NodeState, len(o.Nodes)), nil, nil
	w.statuses, w.ledger = o.Statuses, o.Ledger
	for i, node := range o.Nodes {
		// A real node's load is not measured, so it is 1 if the node is busy and otherwise 0.
		busy := node.Power == fleet.On && o.Statuses[i].Busy || o.MayBeWorking(fleet.NodeID(i))
		w.nodes[i] = engine.NodeState{Power: node.Power, Ready: node.Ready, Busy: busy, Held: node.Hold != nil, Load: policy.Truth(busy).Number}
		// A host stays on for its guests whatever a manager wants.
		w.nodes[i].CannotTellIdle = !w.tellsIdle[i] && w.config.Fleet.Nodes[i].Hypervisor == nil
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

func (w *liveWorld) Sample(object string, sensor *policy.Sensor, ids []fleet.NodeID) engine.Sample {
	sample, found := w.samples[sampleKey{object, sensor.Name}]
	if sensor.LateAfter > 0 {
		sample.At = w.now()
		_, sample.Err = w.Nodes()
		if sample.Err == nil {
			sample.Value, sample.Err = w.queueGauge("queue_length", ids, sensor.LateAfter)
		}
	} else if !found {
		sample.Err = w.errUnread()
	}
	return sample
}

func (w *liveWorld) Signal(name string) (float64, error) {
	if _, err := w.Nodes(); err != nil {
		return 0, err
	}
	if _, isRead := w.ledger.Signals[name]; !isRead {
		return 0, w.errUnread()
	}
	return signal.Value(w.config, w.ledger, name, w.now())
}

func (w *liveWorld) Do(command engine.Command) (isUnderWay bool) {
	w.heat = nil
	if command.Command == nil || w.dryRun {
		return false
	}
	w.commands = append(w.commands, command)
	return true
}

func (w *liveWorld) HasTold(object, alert string) bool {
	return w.dryRun || notify.AllKnow(w.config.Notifiers, w.ledger.Told, manager.Alert(object, alert, ""))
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
		return w.queueGauge(name, ids, 0)
	case "nodes_demanded":
		return w.demanded(ids), nil
	case policy.MeasuredWatts:
		return w.measuredWatts(ids)
	case policy.MeasuredInlet:
		return w.measuredInlet(ids)
	case policy.OverRedLine:
		return w.overRedLine(ids, levels)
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
		w.heat = new(planner.EstimateHeat(w.config.Fleet, signal.Thermal(w.config, w.ledger), draws))
	}
	return w.heat
}

// queueGauge measures the jobs that wait for a partition with any of the nodes. It leaves out those that have waited less than least.
func (w *liveWorld) queueGauge(name string, ids []fleet.NodeID, least time.Duration) (float64, error) {
	var jobs, queues, longest, total float64
	concerns := func(nodes []fleet.NodeID) bool {
		return len(ids) == len(w.nodes) || slices.ContainsFunc(ids, func(id fleet.NodeID) bool { return nodeset.Has(nodes, id) })
	}
	for _, q := range w.config.Queues {
		if q.PowerSave || !concerns(q.Nodes) {
			continue
		}
		backlogs, wasRead := w.waiting[q.Name]
		queues++
		if !wasRead {
			return 0, fmt.Errorf("queue %q has not been read", q.Name)
		}
		var waiting []time.Time
		for _, backlog := range backlogs {
			if concerns(backlog.Nodes) {
				waiting = append(waiting, backlog.Since...)
			}
		}
		for _, since := range waiting {
			if since.IsZero() && (name != "queue_length" || least > 0) {
				return 0, fmt.Errorf("queue %q does not say since when a job has waited", q.Name)
			}
			if wait := max(w.now().Sub(since).Seconds(), 0); wait >= least.Seconds() {
				jobs, longest, total = jobs+1, max(longest, wait), total+wait
			}
		}
	}
	if queues == 0 {
		return 0, errors.New("no queue block has its nodes")
	}
	return map[string]float64{"queue_length": jobs, "longest_wait": longest, "mean_wait": total / max(jobs, 1)}[name], nil
}
