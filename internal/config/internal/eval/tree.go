package eval

import (
	"fmt"
	"maps"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/napctl/napctl/internal/config/internal/diag"
	"github.com/napctl/napctl/internal/config/internal/funcs"
)

// Each node type in this file embeds the expression that it replaces, for its source range. Like HCL's own nodes, it
// returns an unknown value after an error or for an unknown operand.

// onceNode keeps the value of an expression that cannot change.
type onceNode struct {
	hclsyntax.Expression
	value cty.Value
	diags hcl.Diagnostics
}

func (n *onceNode) Value(ctx *hcl.EvalContext) (cty.Value, hcl.Diagnostics) {
	if n.value == cty.NilVal {
		n.value, n.diags = n.Expression.Value(ctx)
		// Only the first is shown, and a loop would copy them all on each turn.
		kept := min(len(n.diags), 1)
		n.diags = n.diags[:kept:kept]
	}
	return n.value, n.diags
}

// symbolNode is a variable or a local, which Expr.Ready has computed.
type symbolNode struct {
	hclsyntax.Expression
	symbol *symbol
}

func (n *symbolNode) Value(*hcl.EvalContext) (cty.Value, hcl.Diagnostics) { return n.symbol.value, nil }

// pathNode takes attributes and constant indexes of a value.
type pathNode struct {
	hclsyntax.Expression
	source hclsyntax.Expression
	steps  hcl.Traversal
}

func (n *pathNode) Value(ctx *hcl.EvalContext) (cty.Value, hcl.Diagnostics) {
	v, diags := n.source.Value(ctx)
	if diags.HasErrors() {
		return cty.DynamicVal, diags
	}
	return traverse(v, n.steps)
}

func traverse(v cty.Value, steps hcl.Traversal) (cty.Value, hcl.Diagnostics) {
	for _, step := range steps {
		if next, found := plainAttribute(v, step); found {
			v = next
			continue
		}
		next, diags := step.TraversalStep(v)
		if !diags.HasErrors() {
			v = next
			continue
		}
		name := stepName(step)
		if name == "" || v.IsNull() || !v.IsKnown() || !funcs.IsMapping(v.Type()) {
			return cty.DynamicVal, diags
		}
		return failWith(step.SourceRange(), "Unknown attribute", func(tainted, _ bool) string {
			advice := "Add it, or give a default with lookup() or try()."
			if !tainted {
				advice = diag.Hint(name, maps.Keys(v.AsValueMap()), advice)
			}
			return fmt.Sprintf("This value has no %.60q. %s", name, advice)
		})
	}
	return v, nil
}

// plainAttribute is a short cut for the commonest step: a column of a row.
func plainAttribute(v cty.Value, step hcl.Traverser) (cty.Value, bool) {
	attribute, isAttribute := step.(hcl.TraverseAttr)
	if !isAttribute || !v.Type().IsMapType() || v.IsMarked() || v.IsNull() {
		return v, false
	}
	if key := cty.StringVal(attribute.Name); v.HasIndex(key) == cty.True {
		return v.Index(key), true
	}
	return v, false
}

// templateNode joins parts that have been converted to strings.
type templateNode struct{ *hclsyntax.TemplateExpr }

func (n *templateNode) Value(ctx *hcl.EvalContext) (cty.Value, hcl.Diagnostics) {
	var text strings.Builder
	sensitive := false
	for _, part := range n.Parts {
		v, diags := part.Value(ctx)
		if diags.HasErrors() || !v.IsKnown() {
			return cty.DynamicVal, diags
		}
		if v.IsNull() {
			return fail(part.Range(), "Wrong type", "A string is required here, and this is null. Give it a value.")
		}
		sensitive = sensitive || v.IsMarked()
		v, _ = v.Unmark()
		text.WriteString(v.AsString())
	}
	if sensitive {
		return cty.StringVal(text.String()).Mark(funcs.Sensitive), nil
	}
	return cty.StringVal(text.String()), nil
}

// choiceNode is a conditional that evaluates only the branch that it takes. HCL's own conditional requires one type for
// both branches, which rules out a choice between a name, a list and a need.
type choiceNode struct{ *hclsyntax.ConditionalExpr }

func (n *choiceNode) Value(ctx *hcl.EvalContext) (cty.Value, hcl.Diagnostics) {
	condition, diags := n.Condition.Value(ctx)
	if diags.HasErrors() || !condition.IsKnown() {
		return cty.DynamicVal, diags
	}
	condition, marks := condition.Unmark()
	condition, err := funcs.Convert(condition, cty.Bool)
	if err != nil || condition.IsNull() {
		return fail(n.Condition.Range(), "Invalid condition", "A condition must be true or false. Compare the value with something.")
	}
	arm := n.FalseResult
	if condition.True() {
		arm = n.TrueResult
	}
	v, diags := arm.Value(ctx)
	return v.WithMarks(marks), diags
}

// operandNode charges for an operand or a part of a template, and converts it.
type operandNode struct {
	hclsyntax.Expression
	budget *budget
	want   cty.Type
}

func (n *operandNode) Value(ctx *hcl.EvalContext) (cty.Value, hcl.Diagnostics) {
	v, diags := n.Expression.Value(ctx)
	if diags.HasErrors() {
		return cty.DynamicVal, diags
	}
	n.budget.measure(v)
	converted, err := funcs.Convert(n.budget.readCells(v, n.want), n.want)
	if err != nil {
		return fail(n.Range(), "Wrong type", fmt.Sprintf("A %s is required here, and this %s cannot be read as one.", n.want.FriendlyName(), v.Type().FriendlyName()))
	}
	return converted, nil
}

// operators holds all but && and ||, which may stop early.
var operators = map[*hclsyntax.Operation]func(a, b cty.Value) cty.Value{
	hclsyntax.OpAdd: cty.Value.Add, hclsyntax.OpSubtract: cty.Value.Subtract, hclsyntax.OpMultiply: cty.Value.Multiply,
	hclsyntax.OpDivide: cty.Value.Divide, hclsyntax.OpModulo: cty.Value.Modulo,
	hclsyntax.OpEqual: cty.Value.Equals, hclsyntax.OpNotEqual: cty.Value.NotEqual,
	hclsyntax.OpLessThan: cty.Value.LessThan, hclsyntax.OpLessThanOrEqual: cty.Value.LessThanOrEqualTo,
	hclsyntax.OpGreaterThan: cty.Value.GreaterThan, hclsyntax.OpGreaterThanOrEqual: cty.Value.GreaterThanOrEqualTo,
}

// operatorNode applies a binary operator at a fraction of HCL's cost, and
// refuses a result that is out of range.
type operatorNode struct {
	*hclsyntax.BinaryOpExpr
	operate func(a, b cty.Value) cty.Value
}

func (n *operatorNode) Value(ctx *hcl.EvalContext) (cty.Value, hcl.Diagnostics) {
	a, diags := n.LHS.Value(ctx)
	if diags.HasErrors() {
		return cty.DynamicVal, diags
	}
	b, diags := n.RHS.Value(ctx)
	if diags.HasErrors() || !a.IsKnown() || !b.IsKnown() {
		return cty.DynamicVal, diags
	}
	if n.Op != hclsyntax.OpEqual && n.Op != hclsyntax.OpNotEqual && (a.IsNull() || b.IsNull()) {
		return fail(n.Range(), "Invalid arithmetic", "One side is null. Give it a number.")
	}
	if n.Op == hclsyntax.OpDivide || n.Op == hclsyntax.OpModulo {
		if divisor, _ := b.Unmark(); divisor.AsBigFloat().Sign() == 0 {
			return fail(n.Range(), "Invalid arithmetic", "This divides by zero. Check the divisor.")
		}
	}
	result := n.operate(a, b)
	if funcs.CheckNumber(result) != nil {
		return fail(n.Range(), "Invalid arithmetic", "The result is too large or too close to zero. Check the operands.")
	}
	return result, nil
}

// loopSourceNode charges for a loop before it runs.
type loopSourceNode struct {
	hclsyntax.Expression
	budget   *budget
	bodySize int
}

// workPerTurn is what HCL's own part of one turn of a loop costs.
const workPerTurn = 2

func (n *loopSourceNode) Value(ctx *hcl.EvalContext) (cty.Value, hcl.Diagnostics) {
	v, diags := n.Expression.Value(ctx)
	if plain, _ := v.Unmark(); plain.IsKnown() && !plain.IsNull() && plain.CanIterateElements() {
		n.budget.spend(float64(plain.LengthInt()) * float64(workPerTurn+n.bodySize))
	}
	return v, diags
}
