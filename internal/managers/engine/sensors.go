package engine

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/managers/policy"
)

// stalePeriods is how long a sample lasts, unless its sensor has a max_age.
const stalePeriods = 3

var nodeCounts = map[string]func(NodeState) bool{
	"nodes_on":   func(n NodeState) bool { return n.Power == fleet.On },
	"nodes_off":  func(n NodeState) bool { return n.Power == fleet.Off },
	"nodes_idle": func(n NodeState) bool { return n.Ready && !n.Busy && !n.CannotTellIdle },
	"nodes_busy": func(n NodeState) bool { return n.Busy },
}

func (m *manager) sense(name string) (float64, error) {
	if m.engine.Fed != nil {
		if sample, isFed := m.engine.Fed(m.Name, name); isFed {
			return sample.Value, sample.Err
		}
	}
	// An object that has never had a node, such as a room, looks at the whole site.
	ids := m.has
	if len(m.Nodes) == 0 && len(m.has) == 0 && m.Parent == "" {
		ids = m.engine.allNodes
	}
	if sensor := m.class.Sensor(name); sensor != nil {
		sample := m.engine.World.Sample(m.Name, sensor, ids)
		if most := cmp.Or(sensor.MaxAge, stalePeriods*m.class.Manager.Period); sample.Err == nil && m.engine.now.Sub(sample.At) > most {
			return 0, fmt.Errorf("its reading is older than %s", most)
		}
		return sample.Value, sample.Err
	}
	switch test := nodeCounts[name]; {
	case name == "blocked":
		return policy.Truth(m.blocked).Number, nil
	case name == "nodes_wanted":
		return float64(m.wanted()), nil
	case name == "nodes_own":
		return float64(len(m.pool())), nil
	case name == "frequency":
		return m.frequency(), nil
	case name == "nodes":
		return float64(len(ids)), nil
	case test != nil:
		nodes, err := m.engine.World.Nodes()
		if err != nil {
			return 0, err
		}
		return float64(count(ids, func(id fleet.NodeID) bool { return test(nodes[id]) })), nil
	case !slices.Contains(policy.BuiltInSensors, name):
		return 0, errors.New("there is no such sensor")
	default:
		return m.engine.World.Gauge(m.Name, name, ids, m.engine.levels)
	}
}

// frequency is the mean of its nodes' levels, each from 0 for the lowest to 1 for the highest.
func (m *manager) frequency() (mean float64) {
	for _, id := range m.has {
		if top := len(m.engine.Fleet.Nodes[id].Levels) - 1; top > 0 {
			mean += float64(m.engine.levels[id]) / float64(top)
		} else {
			mean++
		}
	}
	return mean / float64(max(len(m.has), 1))
}

// lookup gives the values that a policy names, while it handles an event.
func (m *manager) lookup(event message) policy.Lookup {
	return func(e *policy.Expr, args []policy.Value) (value policy.Value, err error) {
		switch {
		case e.Op == policy.SensorRef:
			if value.Number, err = m.sense(e.Name); err != nil {
				err = fmt.Errorf("sensor %s: %w", e.Name, err)
			}
		case e.Op == policy.SignalRef:
			if value.Number, err = m.engine.World.Signal(e.Name); err != nil {
				err = fmt.Errorf("signal %s: %w", e.Name, err)
			}
		case e.Op == policy.PropertyRef:
			value.Number = m.properties.value(e.Name)
		case e.Op == policy.ObjectRef:
			value.Text = map[string]string{"name": m.Name, "profile": m.profile(), "scheduler": m.scheduler, "allocator": m.allocator, "problem": m.health.problem}[e.Name]
		case e.Op == policy.MessageRef:
			return event.field(e.Name)
		case e.Name == policy.Forecast:
			value.Number, err = m.forecast(args[0].Duration())
		case e.Name == policy.Average:
			value.Number = m.memory.averages[e].Or(args[0].Number)
		case e.Name == policy.TimeOfDay, e.Name == policy.DayOfWeek:
			value.Number = m.engine.readClock(e.Name, args)
		case e.Name == "child":
			value.Number, err = m.senseChildren(args[0].Text, args[1].Text, e.Name)
		default:
			value.Number, err = m.senseChildren(policy.Children, args[0].Text, e.Name)
		}
		return value, err
	}
}

// readClock gives the time of day in hours, or the day of the week from 1 for Monday to 7.
func (e *Engine) readClock(function string, args []policy.Value) float64 {
	zone := ""
	if len(args) > 0 {
		zone = args[0].Text
	}
	if e.zones[zone] == nil {
		e.zones[zone], _ = time.LoadLocation(zone) // The configuration has checked the name.
	}
	now := e.now.In(cmp.Or(e.zones[zone], time.UTC))
	if function == policy.DayOfWeek {
		return float64((now.Weekday()+6)%7 + 1)
	}
	return float64(now.Hour()*3600+now.Minute()*60+now.Second()) / 3600
}

func (msg message) field(name string) (policy.Value, error) {
	sample, found := msg.payload[name]
	switch {
	case msg.from == nil:
		return policy.Value{}, fmt.Errorf("message.%s: no message came with the event", name)
	case name == "from":
		return policy.Value{Text: msg.from.Name}, nil
	case !found:
		return policy.Value{}, fmt.Errorf("message.%s: this kind of message has no readings", name)
	case sample.Err != nil:
		return policy.Value{}, fmt.Errorf("sensor %s of %s: %w", name, msg.from.Name, sample.Err)
	default:
		return policy.Value{Number: sample.Value}, nil
	}
}

// senseChildren leaves out the children that do not answer. It fails if none does, so that silence never reads as zero.
func (m *manager) senseChildren(target, sensor, function string) (float64, error) {
	var (
		values  []float64
		total   float64
		failure error
	)
	children := m.engine.byParent[m.Name]
	if target != policy.Children {
		children = []*manager{m.engine.managers[target]}
	}
	for _, child := range children {
		if child == nil || !m.isOver(child) || target == policy.Children && child.class.Sensor(sensor) == nil && !slices.Contains(policy.BuiltInSensors, sensor) {
			continue
		}
		value, err := child.sense(sensor)
		if err == nil {
			values, total = append(values, value), total+value
			continue
		}
		failure = fmt.Errorf("sensor %s of %s: %w", sensor, child.Name, err)
		if errors.Is(err, policy.ErrPending) && child.halted == "" {
			return 0, failure
		} else if child.class.Sensor(sensor) == nil {
			// A child reports its own sensors itself.
			m.health.noteSensorFault(fmt.Sprintf("the sensor %q of its child %s cannot be read: %v", sensor, child.Name, err))
		}
	}
	switch {
	case len(values) == 0 && failure != nil:
		return 0, failure
	case function == "children_sum":
		return total, nil
	case len(values) == 0:
		return 0, fmt.Errorf("%s: %s stands for no child with the sensor %s", function, target, sensor)
	case function == "children_min":
		return slices.Min(values), nil
	default:
		return slices.Max(values), nil
	}
}

// SensorReads returns the sensors that the caller has to read before a manager's cycle, bound to the manager's object.
// An error is for the sensor at the same position.
func (e *Engine) SensorReads(name string) (reads []*policy.Sensor, errs []error) {
	m := e.managers[name]
	for _, sensor := range m.class.Sensors {
		if sensor.LateAfter == 0 {
			bound, err := sensor.Bind(m.lookup(message{}))
			reads, errs = append(reads, cmp.Or(bound, sensor)), append(errs, err)
		}
	}
	return reads, errs
}
