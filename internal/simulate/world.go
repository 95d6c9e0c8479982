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
	"github.com/napctl/napctl/internal/state"
	"github.com/napctl/napctl/internal/util/nodeset"
	"github.com/napctl/napctl/internal/util/phrase"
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
	// tally returns the measurements of the last period of a manager.
	tally(period time.Duration) tally
}

type backlog struct{ count, totalWait, longestWait float64 }

func (b *backlog) add(count float64, wait time.Duration) {
	b.count, b.totalWait, b.longestWait = b.count+count, b.totalWait+count*wait.Seconds(), max(b.longestWait, wait.Seconds())
}

func (b backlog) plus(other backlog) backlog {
	return backlog{b.count + other.count, b.totalWait + other.totalWait, max(b.longestWait, other.longestWait)}
}

// tally has the sums from which the simulated sensors, policy.Measures, are calculated.
type tally struct{ violations, requestRate, answered, responseSeconds float64 }

func (t tally) plus(other tally) tally {
	return tally{t.violations + other.violations, t.requestRate + other.requestRate, t.answered + other.answered, t.responseSeconds + other.responseSeconds}
}

// world implements engine.World for a run.
type world struct{ run *run }

func (r *run) startManagers() {
	model := cmp.Or(r.config.Management, &policy.Model{})
	r.engine = engine.New(engine.Config{Model: model, Fleet: r.fleet, World: world{r}, Fed: r.feeds.sensor, Decided: func(d engine.Decision) {
		if d.Fault {
			r.warn("Manager %s: %s.", d.Manager, d.Text)
		}
		if r.input.Decided != nil {
			r.input.Decided(d)
		}
	}}, nil, r.clock())
}

func (r *run) followManagers() {
	requests, hasChanged := r.engine.NodeRequests()
	if !hasChanged {
		return
	}
	r.planOutdated = r.planOutdated || !slices.EqualFunc(requests, r.nodeRequests, func(a, b engine.NodeRequest) bool {
		return a.Wants == b.Wants && a.Blocked == b.Blocked && slices.Equal(a.Pool, b.Pool) && a.Cap == b.Cap && (a.Cap == nil || slices.Equal(a.Has, b.Has))
	})
	r.nodeRequests = requests
	r.markAvoided()
	r.passOnCaps()
	for _, request := range requests {
		if o := r.objects[request.Name]; o != nil {
			o.follow(request)
		}
	}
}

// passOnCaps tells the controller of the managers' caps.
func (r *run) passOnCaps() {
	var limits []state.Cap
	for i, request := range r.nodeRequests {
		object := r.config.Management.Object(request.Name)
		if request.Cap != nil && (len(request.Has) > 0 || object != nil && len(object.Nodes) == 0) {
			limits = append(limits, state.Cap{ID: i + 1, Watts: request.Cap.Watts, Nodes: nodeset.Fold(r.fleet, request.Has), From: request.Cap.Since})
		}
	}
	r.controller.SetManagersCaps(limits)
}

// markAvoided tells the controller of the nodes that the managers keep work off.
func (r *run) markAvoided() {
	avoided := make([]bool, len(r.machines))
	for _, request := range r.nodeRequests {
		ids := request.Avoids
		if request.Blocked {
			ids = slices.Concat(ids, request.Has)
		}
		for _, id := range ids {
			avoided[id] = true
		}
	}
	for _, id := range r.meter.all {
		if r.machines[id].isAvoided != avoided[id] {
			r.machines[id].isAvoided = avoided[id]
			r.machineChanged(id)
		}
	}
}

func (w world) Signal(name string) (float64, error) {
	return w.run.controller.Signal(w.run.clock(), name)
}

func (world) HasTold(_, _ string) bool { return true }

func (w world) Nodes() ([]engine.NodeState, error) { return w.run.nodeStates, nil }

// scope returns the work that an object's sensors measure. An object with no work of its own, such as a room, sees every
// system.
func (w world) scope(name string) (objects []object) {
	if o := w.run.objects[name]; o != nil {
		return []object{o}
	}
	for _, s := range w.run.systems {
		objects = append(objects, s)
	}
	return objects
}

func (w world) Gauge(object, name string, ids []fleet.NodeID, _ []int) (value float64, err error) {
	switch name {
	case "price", "carbon":
		return engine.RateGauge(name, w.run.rates, w.run.clock())
	case policy.OverRedLine:
		value, err = engine.HeatGauge(name, w.run.meter.estimate(), ids)
		if inlet, isFed := w.run.feeds.sensor(object, policy.MeasuredInlet); err == nil && isFed && inlet.Value > w.run.config.Thermal.RedLine {
			value = 1
		}
		return value, err
	case "inlet_celsius", policy.MeasuredInlet, "supply_celsius":
		return engine.HeatGauge(name, w.run.meter.estimate(), ids)
	case "watts", policy.MeasuredWatts:
		for _, id := range ids {
			value += w.run.meter.draws[id].Watts()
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

var errNotSimulated = fmt.Errorf("a simulation cannot read it; feed it from a file in the simulation block, or set its simulated to one of %v", policy.Measures)

func (w world) Sample(object string, sensor *policy.Sensor, _ []fleet.NodeID) engine.Sample {
	sample, period := engine.Sample{At: w.run.clock()}, time.Minute
	if o := w.run.config.Management.Object(object); o != nil {
		period = w.run.config.Management.Classes[o.Class].Manager.Period
	}
	var t tally
	for _, o := range w.scope(object) {
		t = t.plus(o.tally(period))
	}
	switch cmp.Or(sensor.Simulated, phrase.If(sensor.LateAfter > 0, "sla_violations"), sensor.Name) {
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
		sample.Err = errNotSimulated
	}
	return sample
}

// load is the mean of the object's nodes that are ready.
func (w world) load(object string) float64 {
	ids := w.run.meter.all
	if i := slices.IndexFunc(w.run.nodeRequests, func(c engine.NodeRequest) bool { return c.Name == object }); i >= 0 && len(w.run.nodeRequests[i].Has) > 0 {
		ids = w.run.nodeRequests[i].Has
	}
	var sum, ready float64
	for _, id := range ids {
		sum, ready = sum+w.run.machines[id].totalLoad(), ready+policy.Truth(w.run.nodeStates[id].Ready).Number
	}
	return sum / max(ready, 1)
}

// Do applies a manager's command to the simulation, and runs no program. A block takes effect through the manager's node
// request.
func (w world) Do(command engine.Command) (isUnderWay bool) {
	switch command.Actuator {
	case policy.FrequencyActuator:
		w.run.machines[command.Node].level, w.run.systemsOutdated = command.Level, true
		w.run.levelChanges++
		w.run.machineChanged(command.Node)
	case policy.SchedulerActuator, policy.AllocatorActuator:
		if o := w.run.objects[command.Manager]; o != nil && command.Choice != "" {
			o.choose(command.Actuator, command.Choice)
			w.run.systemsOutdated = true
		}
	}
	return false
}
