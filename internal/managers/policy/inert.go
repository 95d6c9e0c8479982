package policy

import (
	"cmp"
	"slices"

	"github.com/napctl/napctl/fleet"
)

// Facts is what the rest of a configuration offers to the managers of one class.
type Facts struct {
	// These are true if they hold for any node that the class's objects may have.
	HasNodes, IsInSlot, IsInQueue, TellsIdle, HasLevels bool

	HasTemperatures, HasPrice, HasCarbon bool
	// IsSimulated says that there is a simulation block, in which queues, loads and schedulers exist.
	IsSimulated bool
}

// NodesOf returns the nodes that the built-in sensors of a class's objects may describe. It is false if they may be any.
func (m *Model) NodesOf(c *Class) (ids []fleet.NodeID, areKnown bool) {
	for _, o := range m.Objects {
		if o.Class != c.Name {
			continue
		}
		if len(o.Nodes) == 0 {
			return nil, false
		}
		ids = append(ids, o.Nodes...)
	}
	return ids, len(ids) > 0 && !m.mayBeGivenNodes(c)
}

// WhyInert says why a policy can never do anything for the managers of a class. It returns "" if it may.
func (m *Model) WhyInert(p *Policy, c *Class, facts Facts) string {
	check := inertCheck{m, c, facts}
	hasMessage := slices.ContainsFunc(p.On, func(event string) bool {
		return !slices.Contains([]string{OnTimer, OnStart, OnDemand, OnSensorFailed, OnActuatorFailed}, event)
	})
	if why := cmp.Or(check.unreadable(p.When, hasMessage), check.unreadable(p.Do, hasMessage), check.unreadable(p.Else, hasMessage)); why != "" {
		return why
	}
	why := check.futile(p.Do)
	if p.When != nil && p.When.Op == Constant && p.When.Value.Number == 0 {
		why = "its when is always false"
	}
	if p.Else != nil && check.futile(p.Else) == "" {
		return ""
	}
	return why
}

type inertCheck struct {
	model *Model
	class *Class
	Facts
}

// unreadable says why a value that has no fallback can never be read.
func (c inertCheck) unreadable(e *Expr, hasMessage bool) (why string) {
	switch {
	case e == nil || e.Op == Call && e.Name == Try:
		return ""
	case e.Op == MessageRef && !hasMessage:
		return "message." + e.Name + " has no value, since no message comes with its events"
	case e.Op == SensorRef && c.lacks(e.Name) != "":
		return "sensor." + e.Name + " needs " + c.lacks(e.Name)
	}
	for _, arg := range e.Args {
		why = cmp.Or(why, c.unreadable(arg, hasMessage))
	}
	return why
}

// lacks says what a sensor needs and does not have.
func (c inertCheck) lacks(sensor string) string {
	own := c.class.Sensor(sensor)
	switch {
	case own != nil && !own.HasSource() && own.LateAfter == 0 && !c.IsSimulated:
		return "a source, such as exec"
	case (own != nil && own.LateAfter > 0 || slices.Contains([]string{"queue_length", "longest_wait", "mean_wait"}, sensor)) && !c.IsInQueue && !c.IsSimulated:
		return "a queue block that has the object's nodes, and no power_save"
	case slices.Contains([]string{"inlet_celsius", "supply_celsius", OverRedLine}, sensor) && !c.HasTemperatures:
		return "a thermal block without a plain pue"
	case sensor == "inlet_celsius" && !c.IsInSlot:
		return "the object's nodes to have a rack, or to be in the slots of the thermal block"
	case sensor == "price" && !c.HasPrice:
		return "price_per_kwh or price_series in the settings"
	case sensor == "carbon" && !c.HasCarbon:
		return "a figure or a series for CO2 in the settings"
	default:
		return ""
	}
}

// NoIdleNode is why sleep and keep_spares stop no node.
const NoIdleNode = "no node of its object has an idle check or is in a queue, so none counts as idle"

// futile says why an action can never have an effect.
func (c inertCheck) futile(action *Expr) string {
	lacksActuator := func(name string) bool { return c.class.Actuators[name] == nil }
	switch action.Name {
	case "in_order":
		return c.futile(action.Args[0])
	case "?":
		return c.allFutile(action.Args[1:])
	case List, "first_of":
		return c.allFutile(action.Args)
	case "send":
		return c.unheard(action.Args[1].Value.Text)
	case "broadcast", "set_timer":
		return c.unheard(action.Args[0].Value.Text)
	case "raise_frequency", "lower_frequency":
		if lacksActuator(FrequencyActuator) || !c.HasLevels {
			return action.Name + " needs nodes with two or more level blocks, and an actuator named frequency"
		}
	case "set_scheduler", "set_allocator":
		if actuator := action.Name[len("set_"):]; lacksActuator(actuator) && !c.IsSimulated {
			return action.Name + " needs an actuator named " + actuator
		}
	case "wake", "sleep", "keep_spares", "keep_awake":
		if !c.HasNodes {
			return action.Name + " needs an mo block with nodes"
		} else if action.Name == "sleep" && !c.TellsIdle && !c.IsSimulated {
			return NoIdleNode
		}
	}
	return ""
}

func (c inertCheck) allFutile(actions []*Expr) string {
	why := "its list of actions is empty"
	for _, action := range actions {
		why = c.futile(action)
		if why == "" {
			break
		}
	}
	return why
}

func (c inertCheck) unheard(event string) string {
	for _, p := range c.model.Policies {
		if slices.Contains(p.On, event) {
			return ""
		}
	}
	return `no policy has the event "` + event + `" in its on`
}

// MayHaveNodes is false for a class whose declared objects all have no nodes, and can be given none.
func (m *Model) MayHaveNodes(c *Class) bool {
	isDeclared := slices.ContainsFunc(m.Objects, func(o Object) bool { return o.Class == c.Name })
	return !isDeclared || m.mayBeGivenNodes(c) || slices.ContainsFunc(m.Objects, func(o Object) bool { return o.Class == c.Name && len(o.Nodes) > 0 })
}
