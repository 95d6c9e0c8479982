package management

import (
	"math"
	"slices"
	"time"

	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/napctl/napctl/internal/config/internal/decode"
	"github.com/napctl/napctl/internal/config/internal/diag"
	"github.com/napctl/napctl/internal/config/internal/syntax"
	"github.com/napctl/napctl/internal/managers/policy"
)

var classSchema = decode.Schema{Attributes: []string{"properties"}, Blocks: []string{"sensor", "event", "actuator"}}

const defaultActuatorTimeout = 30 * time.Second

var realType = decode.Number(-math.MaxFloat64, math.MaxFloat64, "a number between -1e308 and 1e308")

var propertiesType = decode.NewType(func(v cty.Value, at *decode.Evaluation) map[string]float64 {
	properties := map[string]float64{}
	v, ok := at.AsNumeric(v, cty.Map(cty.Number))
	if ok {
		for key, value := range v.Elements() {
			ok = ok && !value.IsNull() && hclsyntax.ValidIdentifier(key.AsString())
			if ok {
				properties[key.AsString()] = realType.Decode(value, at)
			}
		}
	}
	if !ok {
		at.Must("be a map of names to numbers, such as { spares = 2 }")
	}
	return properties
})

func (m *modelDecoder) decodeClass(block *syntax.Block, name string) {
	body := m.Check(block, classSchema, "An mo_class")
	class := &policy.Class{Name: name, Actuators: map[string]*policy.Command{}}
	class.Properties = propertiesType.Value(body, "properties")
	seen := map[string]map[string]diag.Pos{"sensor": {}, "event": {}, "actuator": {}}
	for _, nested := range body.Blocks {
		label, ok := m.UniqueLabel(nested, "NAME", seen[nested.Type])
		switch {
		case !ok:
		case nested.Type == "sensor":
			class.Sensors = append(class.Sensors, m.decodeSensor(nested, label, class))
		case nested.Type == "event":
			own := m.Check(nested, decode.Schema{Attributes: []string{"when", "for"}}, "An event")
			when := m.Attribute(own.Attribute("when"), policy.Bool, policy.SensorRef, policy.PropertyRef, policy.ObjectRef, policy.SignalRef)
			event := policy.Event{Name: label, When: when, For: HoldsFor(own)}
			class.Events = append(class.Events, event)
			m.checkLater(class, nested.Pos, when)
		default:
			roots := []policy.Op{policy.ObjectRef, policy.PropertyRef}
			if label == policy.FrequencyActuator {
				roots = append(roots, policy.NodeRef)
			}
			own := m.Check(nested, decode.Schema{Attributes: []string{"exec", "env", "timeout"}}, "An actuator")
			class.Actuators[label] = m.command(own, defaultActuatorTimeout, roots...)
			m.checkLater(class, own.PosOf("exec"), class.Actuators[label].Args...)
		}
	}
	m.Classes[name] = class
}

// checkLater has a class's expressions checked once the topology is known.
func (m *modelDecoder) checkLater(class *policy.Class, pos diag.Pos, exprs ...*policy.Expr) {
	for _, e := range exprs {
		m.classExprs = append(m.classExprs, classExpr{e, class, pos})
	}
}

// HoldsFor decodes the attribute `for` of a block that may have a `when`.
func HoldsFor(body decode.Body) time.Duration {
	if body.Attribute("for") != nil && body.Attribute("when") == nil && !body.Misspells("when") {
		body.Report.Errorf(body.PosOf("for"), "for without when", "for says how long the when must have held. Add a when, or remove for.")
	}
	return decode.PositiveDuration.Value(body, "for")
}

func (x Expressions) command(body decode.Body, timeout time.Duration, roots ...policy.Op) *policy.Command {
	command := &policy.Command{Timeout: decode.PositiveDuration.Or(body, "timeout", timeout)}
	command.Env = decode.SecretMap.Value(body, "env")
	attribute := body.Require("exec")
	if attribute == nil {
		return command
	}
	if list, isList := attribute.Expr.(*hclsyntax.TupleConsExpr); isList && Varies(list) {
		for _, item := range list.Exprs {
			command.Args = append(command.Args, x.expr(item, policy.Text, roots...))
		}
		return command
	}
	args, _ := decode.Command.Required(body, "exec")
	for _, arg := range args {
		command.Args = append(command.Args, &policy.Expr{Op: policy.Constant, Type: policy.Text, Value: policy.Value{Text: arg}})
	}
	return command
}

func (m *modelDecoder) decodeSensor(block *syntax.Block, name string, class *policy.Class) *policy.Sensor {
	if !hclsyntax.ValidIdentifier(name) || name == "from" || slices.Contains(policy.ReservedSensors, name) {
		m.Report.Errorf(block.Pos, "Invalid sensor", "Its name must be a plain word that no built-in sensor has. Rename it.")
	}
	var (
		sensor  = &policy.Sensor{}
		body    decode.Body
		measure = decode.Choice(policy.Measures...)
	)
	switch {
	case block.Attribute("late_after") != nil:
		body = m.Check(block, decode.Schema{Attributes: []string{"late_after", "simulated"}}, "A sensor with late_after")
		sensor.LateAfter, _ = decode.PositiveDuration.Required(body, "late_after")
	case len(block.Attributes) == 1 && block.Attributes[0].Name == "simulated":
		body = m.Check(block, decode.Schema{Attributes: []string{"simulated"}}, "A sensor")
		measure.Required(body, "simulated")
	default:
		sensor, body = m.source(block, []policy.Op{policy.ObjectRef, policy.PropertyRef}, []string{"max_age", "simulated"})
		if sensor == nil {
			return &policy.Sensor{Name: name}
		}
	}
	sensor.Name, sensor.Simulated, sensor.MaxAge = name, measure.Value(body, "simulated"), decode.PositiveDuration.Value(body, "max_age")
	m.checkLater(class, block.Pos, sensor.Query, sensor.SNMP, sensor.OID, sensor.ObjectURL, sensor.JSONPath, sensor.NUT)
	if sensor.Exec != nil {
		m.checkLater(class, body.PosOf("exec"), sensor.Exec.Args...)
	}
	return sensor
}
