package policy

import (
	"slices"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/util/phrase"
)

// Sensor says where a number comes from. It describes a sensor, a signal or a meter block. It has one of Exec, Query,
// IsHTTP, SNMP, NUT and LateAfter, unless it is only Simulated.
type Sensor struct {
	Name string
	Exec *Command
	// URL is a Prometheus server's, where Query gives one number, or else what IsHTTP gets.
	URL     fleet.Secret            `json:"-"`
	Headers map[string]fleet.Secret `json:"-"`
	CAFile  string
	Query   *Expr
	// SNMP is an address. Login has the attributes of the snmp provider's login, and LoginTexts those that are no secret.
	SNMP, OID  *Expr
	Login      fleet.Settings    `json:"-"`
	LoginTexts map[string]string `json:",omitempty"`

	// PlainURL repeats a URL that is no secret, and so is part of the digest.
	PlainURL string `json:",omitzero"`
	// ObjectURL takes the place of URL if it names the object. With no JSONPath, the whole answer is the number.
	IsHTTP              bool  `json:",omitzero"`
	ObjectURL, JSONPath *Expr `json:",omitzero"`
	// NUT is a UPS and its server. With Contains, the reading is whether the Variable has that word.
	NUT                *Expr  `json:",omitzero"`
	Variable, Contains string `json:",omitzero"`
	// LateAfter makes the reading the number of jobs that have waited longer than this for the object's nodes.
	LateAfter time.Duration `json:",omitzero"`

	// Simulated names which of Measures the sensor reads in a simulation, if that differs from Name.
	Simulated string `json:",omitzero"`

	Scale   float64
	Timeout time.Duration
	// MaxAge is zero for the default.
	MaxAge time.Duration
}

// Bind returns a copy of the sensor in which every text is a constant.
func (s *Sensor) Bind(lookup Lookup) (*Sensor, error) {
	bound := *s
	texts := []**Expr{&bound.Query, &bound.SNMP, &bound.OID, &bound.ObjectURL, &bound.JSONPath, &bound.NUT}
	if s.Exec != nil {
		bound.Exec = &Command{Args: slices.Clone(s.Exec.Args), Env: s.Exec.Env}
		for i := range bound.Exec.Args {
			texts = append(texts, &bound.Exec.Args[i])
		}
	}
	for _, text := range texts {
		if *text == nil {
			continue
		}
		value, err := (*text).Eval(lookup)
		if err != nil {
			return nil, err
		}
		*text = &Expr{Op: Constant, Type: Text, Value: value}
	}
	return &bound, nil
}

// The built-in sensors that a device or a meter gives.
const (
	MeasuredWatts = "measured_watts"
	MeasuredInlet = "measured_inlet_celsius"
	OverRedLine   = "over_red_line"
)

var (
	// BuiltInSensors are those that every object has.
	BuiltInSensors = append(slices.Clone(ReservedSensors), MeasuredWatts, MeasuredInlet)
	// ReservedSensors are the built-in sensors that a class cannot replace with one of its own.
	ReservedSensors = []string{
		"nodes", "nodes_on", "nodes_off", "nodes_idle", "nodes_busy", "nodes_demanded", "nodes_own", "nodes_wanted", "blocked", "frequency",
		"queue_length", "longest_wait", "mean_wait", "watts", "inlet_celsius", "supply_celsius", OverRedLine, "price", "carbon",
	}
	// Measures are what a simulation can give a class's own sensor.
	Measures = []string{"sla_violations", "response_seconds", "request_rate", "load"}
)

// Sensor returns the class's own sensor of that name, or nil.
func (c *Class) Sensor(name string) *Sensor {
	if i := slices.IndexFunc(c.Sensors, func(s *Sensor) bool { return s.Name == name }); i >= 0 {
		return c.Sensors[i]
	}
	return nil
}

func (c *Class) sensorNames() []string {
	names := slices.Clone(BuiltInSensors)
	for _, sensor := range c.Sensors {
		names = append(names, sensor.Name)
	}
	return names
}

// HasSource reports whether the sensor reads something outside napctl.
func (s *Sensor) HasSource() bool { return s.Timeout > 0 }

// Declared looks up an object's name and properties as the configuration has them.
func (m *Model) Declared(o Object) Lookup {
	return func(e *Expr, _ []Value) (Value, error) {
		switch class := m.Classes[o.Class]; {
		case e.Op == PropertyRef:
			return Value{Number: class.PropertyOf(&o, e.Name)}, nil
		case e.Name == "profile" && class.Manager != nil:
			return Value{Text: class.Manager.Profile}, nil
		}
		return Value{Text: phrase.If(e.Name == "name", o.Name)}, nil
	}
}
