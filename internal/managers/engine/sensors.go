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
	"nodes_idle": func(n NodeState) bool { return n.Ready && !n.Busy },
	"nodes_busy": func(n NodeState) bool { return n.Busy },
}

func (m *manager) sense(name string) (float64, error) {
	if sensor := m.class.Sensor(name); sensor != nil {
		sample := m.engine.World.Sample(m.Name, sensor)
		if most := cmp.Or(sensor.MaxAge, stalePeriods*m.class.Manager.Period); sample.Err == nil && m.engine.now.Sub(sample.At) > most {
			return 0, fmt.Errorf("its reading is older than %s", most)
		}
		return sample.Value, sample.Err
	}
	// An object that has never had a node, such as a room, looks at the whole site.
	ids := m.has
	if len(m.Nodes) == 0 && len(m.has) == 0 && m.Parent == "" {
		ids = m.engine.allNodes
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

func (m *manager) property(name string) float64 {
	for _, properties := range []map[string]float64{m.set, m.Properties, m.class.Properties} {
		if value, found := properties[name]; found {
			return value
		}
	}
	return 0
}

// lookup gives the values that a policy names, while it handles an event.
func (m *manager) lookup(event message) policy.Lookup {
	return func(e *policy.Expr, args []policy.Value) (value policy.Value, err error) {
		switch {
		case e.Op == policy.SensorRef:
			if value.Number, err = m.sense(e.Name); err != nil {
				err = fmt.Errorf("sensor %s: %w", e.Name, err)
			}
		case e.Op == policy.PropertyRef:
			value.Number = m.property(e.Name)
		case e.Op == policy.ObjectRef:
			value.Text = map[string]string{"name": m.Name, "profile": m.profile(), "scheduler": m.scheduler, "allocator": m.allocator}[e.Name]
		case e.Op == policy.MessageRef:
			return event.field(e.Name)
		case e.Name == policy.Forecast:
			value.Number, err = m.forecast(time.Duration(args[0].Number * float64(time.Second)))
		case e.Name == "child":
			value.Number, err = m.senseChildren(args[0].Text, args[1].Text, e.Name)
		default:
			value.Number, err = m.senseChildren(policy.Children, args[0].Text, e.Name)
		}
		return value, err
	}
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

// senseChildren treats a child that has stopped answering as an error, and never as a zero.
func (m *manager) senseChildren(target, sensor, function string) (float64, error) {
	var values []float64
	total := 0.0
	children := m.engine.byParent[m.Name]
	if target != policy.Children {
		children = []*manager{m.engine.managers[target]}
	}
	for _, child := range children {
		if child == nil || !m.isOver(child) || target == policy.Children && child.class.Sensor(sensor) == nil && !slices.Contains(policy.BuiltInSensors, sensor) {
			continue
		}
		value, err := child.sense(sensor)
		if err != nil {
			return 0, fmt.Errorf("sensor %s of %s: %w", sensor, child.Name, err)
		}
		values, total = append(values, value), total+value
	}
	switch {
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

// SensorRead is the reading of one sensor, which the Engine's caller carries out.
type SensorRead struct {
	*policy.Sensor
	// Texts has the sensor's arguments, its query, or its address and OID, evaluated for one object. Err says why it cannot
	// be read.
	Texts []string
	Err   error
}

// SensorReads returns the sensors that have to be read before a manager's cycle.
func (e *Engine) SensorReads(name string) []SensorRead {
	m := e.managers[name]
	reads := make([]SensorRead, len(m.class.Sensors))
	for i, sensor := range m.class.Sensors {
		exprs := []*policy.Expr{sensor.Query}
		if sensor.Exec != nil {
			exprs = sensor.Exec.Args
		} else if sensor.SNMP != nil {
			exprs = []*policy.Expr{sensor.SNMP, sensor.OID}
		}
		reads[i].Sensor = sensor
		if exprs[0] == nil {
			reads[i].Err = errors.New("it is only simulated")
			continue
		}
		reads[i].Texts, reads[i].Err = texts(exprs, m.lookup(message{}))
	}
	return reads
}
