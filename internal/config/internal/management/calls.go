package management

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/napctl/napctl/internal/config/internal/decode"
	"github.com/napctl/napctl/internal/config/internal/diag"
	"github.com/napctl/napctl/internal/config/internal/syntax"
	"github.com/napctl/napctl/internal/managers/policy"
	"github.com/napctl/napctl/internal/util/collect"
	"github.com/napctl/napctl/internal/util/timetext"
)

func (t *translator) call(e *hclsyntax.FunctionCallExpr) *policy.Expr {
	switch e.Name {
	case policy.Try:
		return t.try(e)
	case policy.Predict:
		return t.predict(e)
	}
	s, known := policy.Functions[e.Name]
	least := len(s.Params)
	if s.Optional {
		least--
	}
	switch {
	case !known && !slices.Contains(t.roots, policy.MessageRef):
		return t.fail(e.NameRange, "Unknown function", "There is no run-time function %.60q. Use min, max, abs, ceil, floor, try, average or predict.", e.Name)
	case !known:
		return t.fail(e.NameRange, "Unknown actuator", "There is no actuator or run-time function %.60q. %s", e.Name,
			diag.Hint(e.Name, maps.Keys(policy.Functions), `For a command of your own, write run("NAME").`))
	case s.LooksUp && !slices.Contains(t.roots, policy.SensorRef) && (e.Name != policy.Average || !slices.Equal(t.roots, []policy.Op{policy.SignalRef})):
		return t.fail(e.NameRange, "Reference not allowed here", "%s cannot be used in this attribute.", e.Name)
	case e.ExpandFinal || len(e.Args) < least || len(e.Args) > len(s.Params) && !s.Variadic:
		return t.fail(e.Range(), "Wrong number of arguments", "%s takes %d: %s.", e.Name, len(s.Params), describeParams(s))
	}
	result := call(e.Name, s.Result)
	if (e.Name == "avoid" || e.Name == "unavoid") && len(e.Args) == 1 && !Varies(e.Args[0]) && t.nodesOf != nil {
		list, isValid := t.nodesOf(e.Args[0])
		t.failed = t.failed || !isValid
		return call(e.Name, s.Result, &policy.Expr{Op: policy.Constant, Type: policy.Text, Value: policy.Value{Text: list}})
	}
	for i, tree := range e.Args {
		arg := t.as(tree, s.Params[min(i, len(s.Params)-1)])
		result.Args = append(result.Args, arg)
		if slices.Contains(s.Fixed, i) && Varies(tree) {
			t.fail(tree.Range(), "Constant required", "This argument of %s is checked beforehand, so it cannot depend on anything at run time.", e.Name)
		}
	}
	if s.OneOf != nil && !slices.Contains(s.OneOf, result.Args[0].Value.Text) {
		t.fail(e.Args[0].Range(), "Invalid argument", "%s takes one of: %s.", e.Name, strings.Join(s.OneOf, ", "))
	}
	if last := len(result.Args) - 1; s.EndsInDuration {
		delay, err := timetext.ParseDuration(result.Args[last].Value.Text)
		result.Args[last].Value.Number = delay.Seconds()
		if err != nil || delay == 0 {
			t.fail(e.Args[last].Range(), "Invalid argument", `The last argument of %s is a duration of more than zero, such as "2m".`, e.Name)
		}
	}
	if (e.Name == policy.TimeOfDay || e.Name == policy.DayOfWeek) && len(e.Args) == 1 && !t.failed {
		_, status := decode.Zone.Get(t.bodyOf("timezone", e.Args[0]), "timezone")
		t.failed = status != decode.Set
	}
	return result
}

// bodyOf presents an argument as the one attribute of a block, so that a decode.Type can read it.
func (x Expressions) bodyOf(name string, argument hclsyntax.Expression) decode.Body {
	at := argument.Range()
	// Decoded constants are cached by their source, for which the argument's position stands in.
	attribute := &syntax.Attribute{Name: name, Expr: argument, Pos: diag.At(at), Source: fmt.Sprint(diag.At(at), at.Start.Byte)}
	return x.Check(&syntax.Block{Body: syntax.Body{Attributes: []*syntax.Attribute{attribute}}}, decode.Schema{Attributes: []string{name}}, "")
}

func (t *translator) try(e *hclsyntax.FunctionCallExpr) *policy.Expr {
	if len(e.Args) < 2 || e.ExpandFinal {
		return t.fail(e.Range(), "Wrong number of arguments", "try takes a value, and another for when that one cannot be read, as in try(sensor.inlet, 99).")
	}
	first := t.translate(e.Args[0])
	if first.Type == policy.Action {
		return t.fail(e.Args[0].Range(), "Wrong type", "try takes values, and this is an action. Put try around the sensor, as in try(sensor.inlet, 99).")
	}
	result := call(policy.Try, first.Type, first)
	for _, tree := range e.Args[1:] {
		result.Args = append(result.Args, t.as(tree, first.Type))
	}
	return result
}

func (t *translator) predict(e *hclsyntax.FunctionCallExpr) *policy.Expr {
	inputs, isMap := e.Args[len(e.Args)-1].(*hclsyntax.ObjectConsExpr)
	if len(e.Args) != 2 || !isMap || Varies(e.Args[0]) {
		return t.fail(e.Range(), "Invalid call of predict", `It takes a model file and its inputs, as in predict("cpu.json", { requests = signal.requests }).`)
	}
	path := t.as(e.Args[0], policy.Text).Value.Text
	names := collect.Map(inputs.Items, func(item hclsyntax.ObjectConsItem) string {
		if word := hcl.ExprAsKeyword(item.KeyExpr); word != "" {
			return word
		}
		return t.as(item.KeyExpr, policy.Text).Value.Text
	})
	model, order, err := t.Environment.Model(path, names)
	if err != nil {
		return t.fail(e.Range(), "Invalid call of predict", "%s.", strings.TrimSuffix(err.Error(), "."))
	}
	result := &policy.Expr{Op: policy.Call, Name: policy.Predict, Model: model}
	for _, position := range order {
		result.Args = append(result.Args, t.as(inputs.Items[position].ValueExpr, policy.Number))
	}
	return result
}

func describeParams(s policy.Signature) string {
	return strings.Join(collect.Map(s.Params, policy.Type.String), ", and ")
}
