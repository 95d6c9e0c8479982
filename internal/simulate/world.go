package simulate

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/managers/engine"
	"github.com/napctl/napctl/internal/managers/policy"
)

// object is a system or an application, as its manager sees and steers it.
type object interface {
	follow(engine.NodeRequest)
	// choose changes its scheduler or its allocator.
	choose(actuator, choice string)
	// backlog is what waits for it.
	backlog() backlog
	// demanded counts the nodes that are busy, and those that waiting work asks for.
	demanded() int
	// tally looks back as far as a manager's period.
	tally(period time.Duration) tally
}

type backlog struct{ count, totalWait, longestWait float64 }

func (b *backlog) add(count float64, wait time.Duration) {
	b.count, b.totalWait, b.longestWait = b.count+count, b.totalWait+count*wait.Seconds(), max(b.longestWait, wait.Seconds())
}

func (b backlog) plus(other backlog) backlog {
	return backlog{b.count + other.count, b.totalWait + other.totalWait, max(b.longestWait, other.longestWait)}
}

// tally is what the measures are made from.
type tally struct{ violations, requestRate, answered, responseSeconds float64 }

func (t tally) plus(other tally) tally {
	return tally{t.violations + other.violations, t.requestRate + other.requestRate, t.answered + other.answered, t.responseSeconds + other.responseSeconds}
}

// world is the run as the managers' World.
type world struct{ *run }

func (r *run) startManagers() {
	model := cmp.Or(r.Site.Management, &policy.Model{})
	r.engine = engine.New(engine.Config{Model: model, Fleet: r.fleet, World: world{r}, Decided: func(d engine.Decision) {
		if d.Fault {
			r.warn("Manager %s: %s.", d.Manager, d.Text)
		}
		if r.Decided != nil {
			r.Decided(d)
		}
	}}, nil, r.clock())
}

func (r *run) followManagers() {
	claims, hasChanged := r.engine.NodeRequests()
	if !hasChanged {
		return
	}
	r.planOutdated = r.planOutdated || !slices.EqualFunc(claims, r.nodeRequests, func(a, b engine.NodeRequest) bool {
		return a.Wants == b.Wants && a.Blocked == b.Blocked && slices.Equal(a.Pool, b.Pool)
	})
	r.nodeRequests = claims
	for _, claim := range claims {
		if o := r.objects[claim.Name]; o != nil {
			o.follow(claim)
		}
	}
}

func (w world) Nodes() ([]engine.NodeState, error) { return w.nodeStates, nil }

// scope is the object's own work. One that has none, such as a room, looks at all of it.
func (w world) scope(name string) []object {
	if o := w.objects[name]; o != nil {
		return []object{o}
	}
	all := make([]object, len(w.systems))
	for i, s := range w.systems {
		all[i] = s
	}
	return all
}

func (w world) Gauge(object, name string, ids []fleet.NodeID, _ []int) (value float64, err error) {
	if ids == nil {
		ids = w.meter.all
	}
	switch name {
	case "price", "carbon":
		return engine.RateGauge(name, w.rates, w.clock())
	case "inlet_celsius", "supply_celsius", "over_red_line":
		return engine.HeatGauge(name, w.meter.estimate(w.run), ids)
	case "watts":
		for _, id := range ids {
			value += w.meter.draws[id].Watts()
		}
		return value, nil
	case "nodes_demanded":
		for _, o := range w.scope(object) {
			value += float64(o.demanded())
		}
		return min(value, float64(len(ids))), nil
	}
	var b backlog
	for _, o := range w.scope(object) {
		b = b.plus(o.backlog())
	}
	return map[string]float64{"queue_length": b.count, "longest_wait": b.longestWait, "mean_wait": b.totalWait / max(b.count, 1)}[name], nil
}

func (w world) Sample(object string, sensor *policy.Sensor) engine.Sample {
	sample, period := engine.Sample{At: w.clock()}, time.Minute
	if o := w.Site.Management.Object(object); o != nil {
		period = w.Site.Management.Classes[o.Class].Manager.Period
	}
	var t tally
	for _, o := range w.scope(object) {
		t = t.plus(o.tally(period))
	}
	switch cmp.Or(sensor.Simulated, sensor.Name) {
	case "sla_violations":
		sample.Value = t.violations
	case "request_rate":
		sample.Value = t.requestRate
	case "response_seconds":
		sample.Value = t.responseSeconds / max(t.answered, 1e-9)
		if t.answered == 0 {
			sample.Err = errors.New("no request was answered in the last epoch")
		}
	case "load":
		sample.Value = w.load(object)
	default:
		sample.Err = fmt.Errorf("a simulation cannot read it; set its simulated to one of %v", policy.Measures)
	}
	return sample
}

// load is the mean of the object's nodes that are ready.
func (w world) load(object string) float64 {
	ids := w.meter.all
	if i := slices.IndexFunc(w.nodeRequests, func(c engine.NodeRequest) bool { return c.Name == object }); i >= 0 && len(w.nodeRequests[i].Has) > 0 {
		ids = w.nodeRequests[i].Has
	}
	var sum, ready float64
	for _, id := range ids {
		sum, ready = sum+w.machines[id].totalLoad(), ready+policy.Truth(w.nodeStates[id].Ready).Number
	}
	return sum / max(ready, 1)
}

// Do runs no program. Blocking is seen in the claims.
func (w world) Do(command engine.Command) {
	switch command.Actuator {
	case policy.FrequencyActuator:
		w.machines[command.Node].level, w.systemsOutdated = command.Level, true
		w.machineChanged(command.Node)
	case policy.SchedulerActuator, policy.AllocatorActuator:
		if o := w.objects[command.Manager]; o != nil && command.Choice != "" {
			o.choose(command.Actuator, command.Choice)
			w.systemsOutdated = true
		}
	}
}
