package decode

import (
	"slices"
	"time"

	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/napctl/napctl/internal/config/internal/diag"
	"github.com/napctl/napctl/internal/config/internal/syntax"
	"github.com/napctl/napctl/internal/managers/policy"
)

var (
	classSchema   = schema{attributes: []string{"properties"}, blocks: []string{"sensor", "event", "actuator"}}
	sensorSchemas = map[string]schema{
		"exec":       {attributes: []string{"exec", "env", "scale", "timeout", "max_age", "simulated"}},
		"prometheus": {attributes: []string{"prometheus", "query", "headers", "ca_file", "scale", "timeout", "max_age", "simulated"}},
		"snmp":       {attributes: []string{"snmp", "oid", "community", "scale", "timeout", "max_age", "simulated"}},
	}
	realType       = &valueType[float64]{decode: decodeReal}
	propertiesType = &valueType[map[string]float64]{decode: decodeProperties}
)

const (
	defaultSensorTimeout   = 10 * time.Second
	defaultActuatorTimeout = 30 * time.Second
)

func decodeReal(v cty.Value, at *site) float64 {
	number, isNumber := at.asNumber(v)
	if !isNumber {
		at.must("be a number between -1e308 and 1e308")
	}
	return number
}

func decodeProperties(v cty.Value, at *site) map[string]float64 {
	properties := map[string]float64{}
	v, ok := at.asNumeric(v, cty.Map(cty.Number))
	if ok {
		for key, value := range v.Elements() {
			ok = ok && !value.IsNull() && hclsyntax.ValidIdentifier(key.AsString())
			if ok {
				properties[key.AsString()] = decodeReal(value, at)
			}
		}
	}
	if !ok {
		at.must("be a map of names to numbers, such as { spares = 2 }")
	}
	return properties
}

func (m *modeller) decodeClass(block *syntax.Block, name string) {
	c := m.contents(block.Body, classSchema, "An mo_class")
	class := &policy.Class{Name: name, Actuators: map[string]*policy.Command{}}
	class.Properties, _ = constant(m.loader, c.attribute("properties"), propertiesType)
	seen := map[string]map[string]diag.Pos{"sensor": {}, "event": {}, "actuator": {}}
	for _, nested := range c.blocks {
		label, ok := m.uniqueLabel(nested, "NAME", seen[nested.Type])
		switch {
		case !ok:
		case nested.Type == "sensor":
			class.Sensors = append(class.Sensors, m.decodeSensor(nested, label, class))
		case nested.Type == "event":
			when := m.contents(nested.Body, schema{attributes: []string{"when"}}, "An event").attribute("when")
			event := policy.Event{Name: label, When: m.runTime(when, policy.Bool, policy.SensorRef, policy.PropertyRef, policy.ObjectRef)}
			class.Events, m.toFit = append(class.Events, event), append(m.toFit, fitting{event.When, class, nested.Pos})
		default:
			roots := []policy.Op{policy.ObjectRef, policy.PropertyRef}
			if label == policy.FrequencyActuator {
				roots = append(roots, policy.NodeRef)
			}
			own := m.contents(nested.Body, schema{attributes: []string{"exec", "env", "timeout"}}, "An actuator")
			class.Actuators[label] = m.decodeCommand(nested, own, class, defaultActuatorTimeout, roots...)
		}
	}
	m.Classes[name] = class
}

func (m *modeller) decodeCommand(block *syntax.Block, c contents, class *policy.Class, timeout time.Duration, roots ...policy.Op) *policy.Command {
	command := &policy.Command{Timeout: constantOr(m.loader, c.attribute("timeout"), deadlineType, timeout)}
	command.Env, _ = constant(m.loader, c.attribute("env"), secretMapType)
	attribute := m.required(block, c, "exec")
	if attribute == nil {
		return command
	}
	if list, isList := attribute.Expr.(*hclsyntax.TupleConsExpr); isList && varies(list) {
		for _, item := range list.Exprs {
			arg := m.runTimeExpr(item, policy.Text, roots...)
			command.Args, m.toFit = append(command.Args, arg), append(m.toFit, fitting{arg, class, attribute.Pos})
		}
		return command
	}
	args, _ := requiredValue(m.loader, block, c, "exec", commandType)
	for _, arg := range args {
		command.Args = append(command.Args, &policy.Expr{Op: policy.Constant, Type: policy.Text, Value: policy.Value{Text: arg}})
	}
	return command
}

func (m *modeller) decodeSensor(block *syntax.Block, name string, class *policy.Class) *policy.Sensor {
	sensor, l := &policy.Sensor{Name: name}, m.loader
	if !hclsyntax.ValidIdentifier(name) || name == "from" || slices.Contains(policy.BuiltInSensors, name) {
		l.report.Errorf(block.Pos, "Invalid sensor", "Its name must be a plain word that no built-in sensor has. Rename it.")
	}
	source := slices.IndexFunc(block.Attributes, func(a *syntax.Attribute) bool { return sensorSchemas[a.Name].attributes != nil })
	measure := choiceType(policy.Measures...)
	if source < 0 && len(block.Attributes) == 1 && block.Attributes[0].Name == "simulated" {
		sensor.Simulated, _ = requiredValue(l, block, l.contents(block.Body, schema{attributes: []string{"simulated"}}, "A sensor"), "simulated", measure)
		return sensor
	}
	if source < 0 {
		l.report.Errorf(block.Pos, "Missing source", "A sensor requires one of exec, prometheus and snmp. Set one.")
		return sensor
	}
	kind := block.Attributes[source].Name
	c := l.contents(block.Body, sensorSchemas[kind], "This "+kind+" sensor")
	text := func(name string) *policy.Expr {
		e := l.runTime(l.required(block, c, name), policy.Text, policy.ObjectRef, policy.PropertyRef)
		m.toFit = append(m.toFit, fitting{e, class, block.Pos})
		return e
	}
	switch kind {
	case "exec":
		sensor.Exec = m.decodeCommand(block, c, class, defaultSensorTimeout, policy.ObjectRef, policy.PropertyRef)
		sensor.Timeout = sensor.Exec.Timeout
	case "prometheus":
		sensor.Prometheus, _ = requiredValue(l, block, c, "prometheus", urlType)
		sensor.Headers, _ = constant(l, c.attribute("headers"), headersType)
		sensor.CAFile, _ = constant(l, c.attribute("ca_file"), textType)
		sensor.Query = text("query")
	default:
		sensor.SNMP, sensor.OID = text("snmp"), text("oid")
		sensor.Community, _ = constant(l, l.required(block, c, "community"), secretType)
	}
	if kind != "exec" {
		sensor.Timeout = constantOr(l, c.attribute("timeout"), deadlineType, defaultSensorTimeout)
	}
	sensor.Simulated, _ = constant(l, c.attribute("simulated"), measure)
	sensor.Scale = constantOr(l, c.attribute("scale"), realType, 1)
	sensor.MaxAge, _ = constant(l, c.attribute("max_age"), deadlineType)
	return sensor
}
