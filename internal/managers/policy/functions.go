package policy

import "strings"

// Signature is what a function takes and gives.
type Signature struct {
	Params []Type
	Result Type
	// Optional says that the last parameter may be left out, and Variadic that it may be repeated.
	Optional, Variadic bool
	// Fixed lists the parameters that must be constants, so that they can be checked beforehand.
	Fixed []int
	// OneOf, if set, is what the first argument may be.
	OneOf []string
	// EndsInDuration says that the last argument is a constant duration, whose Number is in seconds.
	EndsInDuration bool
	// LooksUp says that the result comes from the manager, whatever the arguments.
	LooksUp bool
}

func actuator(params ...Type) Signature { return Signature{Params: params, Result: Action} }

func choice(words ...string) Signature {
	return Signature{Params: []Type{Text}, Result: Action, Fixed: []int{0}, OneOf: words}
}

func (s Signature) fixed(params ...int) Signature {
	s.Fixed = params
	return s
}

var (
	frequencyChange = choice("all", "busy", "saturated", "idle")
	ofActions       = Signature{Params: []Type{Action}, Result: Action, Variadic: true}
	ofOwnOrChild    = Signature{Params: []Type{Text}, Result: Action, Optional: true}
	ofZone          = Signature{Params: []Type{Text}, Optional: true, Fixed: []int{0}, LooksUp: true}
	overChildren    = Signature{Params: []Type{Text}, Fixed: []int{0}, LooksUp: true}
)

// Functions are those that a policy may call.
var Functions = map[string]Signature{
	"abs": {Params: []Type{Number}}, "ceil": {Params: []Type{Number}}, "floor": {Params: []Type{Number}},
	"min": {Params: []Type{Number}, Variadic: true}, "max": {Params: []Type{Number}, Variadic: true},
	"child":   {Params: []Type{Text, Text}, Fixed: []int{1}, LooksUp: true},
	Forecast:  {Params: []Type{Text}, Fixed: []int{0}, EndsInDuration: true, LooksUp: true},
	Average:   {Params: []Type{Number, Text}, Fixed: []int{1}, EndsInDuration: true, LooksUp: true},
	TimeOfDay: ofZone, DayOfWeek: ofZone,
	"children_sum": overChildren, "children_min": overChildren, "children_max": overChildren,

	"in_order": ofActions, "first_of": ofActions,
	"wake": actuator(Amount), "sleep": actuator(Amount), "keep_spares": actuator(Number), "keep_awake": actuator(Number),
	"raise_frequency": frequencyChange, "lower_frequency": frequencyChange,
	"allocate": actuator(Text, Amount), "release": actuator(Text, Amount), "lend": actuator(Text, Amount),
	"block": ofOwnOrChild, "unblock": ofOwnOrChild, "avoid": ofOwnOrChild, "unavoid": ofOwnOrChild, "notify": actuator(Text),
	"cap": actuator(Number), "uncap": actuator(),
	"send": actuator(Text, Text).fixed(1), "broadcast": actuator(Text).fixed(0), "request_heartbeat": actuator(Text),
	"set_profile":   actuator(Text, Text).fixed(1),
	"set_timer":     {Params: []Type{Text, Text}, Result: Action, Fixed: []int{0, 1}, EndsInDuration: true},
	"set_scheduler": choice(Schedulers...), "set_allocator": choice(Allocators...),
	"set_property": actuator(Text, Number).fixed(0), "run": actuator(Text).fixed(0),
}

// The functions that other packages know by name. Try and Predict are not in Functions, since their arguments have no fixed types.
const (
	// Forecast says how many nodes are worth keeping on.
	Forecast  = "forecast"
	Average   = "average"
	TimeOfDay = "time_of_day"
	DayOfWeek = "day_of_week"
	Try       = "try"
	Predict   = "predict"
)

// ReadsChildren reports whether an expression is a call that reads a child's sensor, which its last argument names.
func (e *Expr) ReadsChildren() bool { return e.Op == Call && strings.HasPrefix(e.Name, "child") }

// The schedulers and the allocators of a system.
const (
	FirstCome     = "fcfs"
	ShortestFirst = "shortest_first"
	EASYBackfill  = "easy"

	FirstNode          = "first"
	CoolestNode        = "coolest"
	LeastRecirculation = "least_recirculation"
)

// What set_scheduler and set_allocator take.
var (
	Schedulers = []string{FirstCome, ShortestFirst, EASYBackfill}
	Allocators = []string{FirstNode, CoolestNode, LeastRecirculation}
)

// List is the name of the Call that stands for a list of actions. It runs each, whether or not the others had an effect.
const List = "list"

// Effect is the direction in which an action moves something. Two effects that differ only in Direction undo each other.
type Effect struct{ What, Target, Direction string }

var effects = map[string]Effect{
	"wake": {What: "nodes", Direction: "up"}, "sleep": {What: "nodes", Direction: "down"},
	"keep_spares": {What: "nodes", Direction: "spares"}, "keep_awake": {What: "nodes", Direction: "count"},
	"raise_frequency": {What: "frequency", Direction: "up"}, "lower_frequency": {What: "frequency", Direction: "down"},
	"block": {What: "blocking", Direction: "up"}, "unblock": {What: "blocking", Direction: "down"},
	"avoid": {What: "avoidance", Direction: "up"}, "unavoid": {What: "avoidance", Direction: "down"},
	"cap": {What: "cap", Direction: "down"}, "uncap": {What: "cap", Direction: "up"},
	"allocate": {What: "allocation", Direction: "up"}, "release": {What: "allocation", Direction: "down"},
	"set_profile": {What: "profile"}, "set_scheduler": {What: "scheduler"}, "set_allocator": {What: "allocator"},
}

// EffectOf returns the effect of an action with its arguments, if it has one.
func EffectOf(name string, args []Value) (Effect, bool) {
	effect, has := effects[name]
	if effect.What != "nodes" && len(args) > 0 {
		effect.Target = args[0].Text
	}
	switch name {
	case "set_profile":
		effect.Direction = args[1].Text
	case "set_scheduler", "set_allocator":
		effect.Target, effect.Direction = "", args[0].Text
	}
	return effect, has
}

// Opposes reports whether one effect can undo the other.
func (p Effect) Opposes(other Effect) bool {
	isApart := p.Target != other.Target
	if p.What == "frequency" {
		isApart = isApart && p.Target != "all" && other.Target != "all" && (p.Target == "idle" || other.Target == "idle")
	} else if p.Target == Children || other.Target == Children {
		isApart = p.Target == "" || other.Target == ""
	}
	return p.What == other.What && p.Direction != other.Direction && !isApart
}
