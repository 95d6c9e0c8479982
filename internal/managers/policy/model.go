// Package policy is the managers' part of a configuration: classes, objects,
// their topology, and policies with expressions that are evaluated at run time. Signals and meters
// are described by the same type as the managers' sensors, and a demand follows signals by the same expressions.
package policy

import (
	"regexp"
	"slices"
	"time"

	"github.com/napctl/napctl/fleet"
)

// Model is nil for a site with no managers. It is not changed once it is loaded.
type Model struct {
	Classes  map[string]*Class
	Managers map[string]*ManagerClass
	Policies map[string]*Policy
	// Profiles has each profile's policies, by descending priority and then in the order listed.
	Profiles map[string][]*Policy
	// Objects are in order of name.
	Objects []Object
	// Over and Peers hold pairs of manager classes. In Over, the first of a pair is privileged over the second.
	Over, Peers [][2]string
}

// Class is an mo_class.
type Class struct {
	Name       string
	Properties map[string]float64
	Sensors    []*Sensor
	Events     []Event
	Actuators  map[string]*Command
	// Manager is nil if its objects have none.
	Manager *ManagerClass `json:"-"`
}

// Command is a program whose arguments may name the object or a node.
type Command struct {
	Args    []*Expr
	Env     map[string]fleet.Secret `json:"-"`
	Timeout time.Duration
}

// Event is raised in each period in which When holds. With no When, only a message, a timer or the API raises it.
type Event struct {
	Name string
	When *Expr
	// For is how long When must have held.
	For time.Duration `json:",omitzero"`
}

// Object is an mo.
type Object struct {
	Name, Class, Parent string
	Nodes               []fleet.NodeID `json:"-"`
	Properties          map[string]float64
	// Priority, if set, takes the place of the ManagerClass's.
	Priority *int `json:",omitzero"`
}

// ManagerClass is an am_class.
type ManagerClass struct {
	Name    string
	Manages []string
	Profile string
	Period  time.Duration
	// MaxTries is how often a command is tried, and after how many periods without a reading the manager counts as lost.
	MaxTries int
	// Priority is that of its managers' demand under a cap.
	Priority int `json:",omitzero"`
}

// PriorityOf returns the priority of an object's demand. The class is for an object that has no mo block.
func (m *Model) PriorityOf(name, class string) int {
	if object := m.Object(name); object != nil && object.Priority != nil {
		return *object.Priority
	} else if object != nil {
		class = object.Class
	}
	if m == nil || m.Classes[class] == nil || m.Classes[class].Manager == nil {
		return 0
	}
	return m.Classes[class].Manager.Priority
}

// Policy is an event, a condition and an action. When and Else may be nil.
type Policy struct {
	Name           string
	On             []string
	Priority       int
	When, Do, Else *Expr
	// For is how long When must have held for Do to run. Neither Do nor Else runs until then.
	For time.Duration `json:",omitzero"`
}

// The events that every manager has.
const (
	OnTimer     = "timer"
	OnStart     = "start"
	OnArrival   = "arrival"
	OnDeparture = "departure"
	OnHeartbeat = "heartbeat"
	OnProfile   = "profile"
	OnDemand    = "demand"

	OnSensorFailed   = "sensor_failed"
	OnActuatorFailed = "actuator_failed"
)

// The words that stand for several managers as the target of an action.
const (
	Parent   = "parent"
	Children = "children"
	Peers    = "peers"
)

// The actuators that napctl runs by itself, if a class has them.
const (
	FrequencyActuator = "frequency"
	BlockActuator     = "block"
	UnblockActuator   = "unblock"
	SchedulerActuator = "scheduler"
	AllocatorActuator = "allocator"
)

var (
	builtInEvents = []string{OnTimer, OnStart, OnArrival, OnDeparture, OnHeartbeat, OnProfile, OnDemand, OnSensorFailed, OnActuatorFailed}
	// An object's name goes into commands and queries, so it is a plain word.
	objectName = regexp.MustCompile(`^\w[\w.-]{0,99}$`)
)

// IsObjectName reports whether an object may have the name.
func IsObjectName(name string) bool {
	return objectName.MatchString(name) && !slices.Contains([]string{Parent, Children, Peers}, name)
}

// Object returns a declared object, or nil.
func (m *Model) Object(name string) *Object {
	if m == nil {
		return nil
	}
	i, found := slices.BinarySearchFunc(m.Objects, name, func(o Object, name string) int { return fleet.CompareNames(o.Name, name) })
	if !found {
		return nil
	}
	return &m.Objects[i]
}

// IsOver reports whether one class of managers is privileged over another.
func (m *Model) IsOver(over, under string) bool {
	return slices.Contains(m.Over, [2]string{over, under})
}

// ArePeers reports whether two classes of managers talk as equals.
func (m *Model) ArePeers(a, b string) bool {
	return slices.Contains(m.Peers, [2]string{a, b}) || slices.Contains(m.Peers, [2]string{b, a})
}

// PropertyOf returns a property of one of the class's objects, as the configuration has it.
func (c *Class) PropertyOf(o *Object, name string) float64 {
	if value, isOwn := o.Properties[name]; isOwn {
		return value
	}
	return c.Properties[name]
}

// HasEvent reports whether anything can raise an event at the class's managers.
func (m *Model) HasEvent(c *Class, name string) bool { return slices.Contains(m.eventsOf(c), name) }

func (m *Model) eventsOf(c *Class) []string {
	names := slices.Clone(builtInEvents)
	for _, event := range c.Events {
		names = append(names, event.Name)
	}
	for _, p := range m.Policies {
		for call := range p.Calls() {
			if at, raises := map[string]int{"send": 1, "broadcast": 0, "set_timer": 0}[call.Name]; raises {
				names = append(names, call.Args[at].Value.Text)
			}
		}
	}
	return names
}
