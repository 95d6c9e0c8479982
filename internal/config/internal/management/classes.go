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

var (
	classSchema   = decode.Schema{Attributes: []string{"properties"}, Blocks: []string{"sensor", "event", "actuator"}}
	sensorSchemas = map[string]decode.Schema{
		"exec":       {Attributes: []string{"exec", "env", "scale", "timeout", "max_age", "simulated"}},
		"prometheus": {Attributes: []string{"prometheus", "query", "headers", "ca_file", "scale", "timeout", "max_age", "simulated"}},
		"snmp":       {Attributes: []string{"snmp", "oid", "community", "scale", "timeout", "max_age", "simulated"}},
	}
)

const (
	defaultSensorTimeout   = 10 * time.Second
	defaultActuatorTimeout = 30 * time.Second
)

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
			when := m.Check(nested, decode.Schema{Attributes: []string{"when"}}, "An event").Attribute("when")
			event := policy.Event{Name: label, When: m.runtimeAttribute(when, policy.Bool, policy.SensorRef, policy.PropertyRef, policy.ObjectRef)}
			class.Events, m.classExprs = append(class.Events, event), append(m.classExprs, classExpr{event.When, class, nested.Pos})
		default:
			roots := []policy.Op{policy.ObjectRef, policy.PropertyRef}
			if label == policy.FrequencyActuator {
				roots = append(roots, policy.NodeRef)
			}
			own := m.Check(nested, decode.Schema{Attributes: []string{"exec", "env", "timeout"}}, "An actuator")
			class.Actuators[label] = m.decodeCommand(own, class, defaultActuatorTimeout, roots...)
		}
	}
	m.Classes[name] = class
}

func (m *modelDecoder) decodeCommand(body decode.Body, class *policy.Class, timeout time.Duration, roots ...policy.Op) *policy.Command {
	command := &policy.Command{Timeout: decode.PositiveDuration.Or(body, "timeout", timeout)}
	command.Env = decode.SecretMap.Value(body, "env")
	attribute := body.Require("exec")
	if attribute == nil {
		return command
	}
	if list, isList := attribute.Expr.(*hclsyntax.TupleConsExpr); isList && varies(list) {
		for _, item := range list.Exprs {
			arg := m.runtimeExpr(item, policy.Text, roots...)
			command.Args, m.classExprs = append(command.Args, arg), append(m.classExprs, classExpr{arg, class, attribute.Pos})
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
	sensor := &policy.Sensor{Name: name}
	if !hclsyntax.ValidIdentifier(name) || name == "from" || slices.Contains(policy.BuiltInSensors, name) {
		m.Report.Errorf(block.Pos, "Invalid sensor", "Its name must be a plain word that no built-in sensor has. Rename it.")
	}
	source := slices.IndexFunc(block.Attributes, func(a *syntax.Attribute) bool { return sensorSchemas[a.Name].Attributes != nil })
	measure := decode.Choice(policy.Measures...)
	if source < 0 && len(block.Attributes) == 1 && block.Attributes[0].Name == "simulated" {
		sensor.Simulated, _ = measure.Required(m.Check(block, decode.Schema{Attributes: []string{"simulated"}}, "A sensor"), "simulated")
		return sensor
	}
	if source < 0 {
		m.Report.Errorf(block.Pos, "Missing source", "A sensor requires one of exec, prometheus and snmp. Set one.")
		return sensor
	}
	kind := block.Attributes[source].Name
	body := m.Check(block, sensorSchemas[kind], "This "+kind+" sensor")
	text := func(name string) *policy.Expr {
		e := m.runtimeAttribute(body.Require(name), policy.Text, policy.ObjectRef, policy.PropertyRef)
		m.classExprs = append(m.classExprs, classExpr{e, class, block.Pos})
		return e
	}
	switch kind {
	case "exec":
		sensor.Exec = m.decodeCommand(body, class, defaultSensorTimeout, policy.ObjectRef, policy.PropertyRef)
		sensor.Timeout = sensor.Exec.Timeout
	case "prometheus":
		sensor.Prometheus, _ = decode.URL.Required(body, "prometheus")
		sensor.Headers = decode.Headers.Value(body, "headers")
		sensor.CAFile = decode.Text.Value(body, "ca_file")
		sensor.Query = text("query")
	default:
		sensor.SNMP, sensor.OID = text("snmp"), text("oid")
		body.Require("community")
		sensor.Community = decode.Secret.Value(body, "community")
	}
	if kind != "exec" {
		sensor.Timeout = decode.PositiveDuration.Or(body, "timeout", defaultSensorTimeout)
	}
	sensor.Simulated = measure.Value(body, "simulated")
	sensor.Scale = realType.Or(body, "scale", 1)
	sensor.MaxAge = decode.PositiveDuration.Value(body, "max_age")
	return sensor
}
