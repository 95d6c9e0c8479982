package eval

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/napctl/napctl/internal/config/internal/diag"
	"github.com/napctl/napctl/internal/config/internal/funcs"
)

func (c *compiler) call(e *hclsyntax.FunctionCallExpr) (hclsyntax.Expression, int) {
	isConstant := len(e.Args) == 0
	if !isConstant {
		template, isTemplate := e.Args[0].(*hclsyntax.TemplateExpr)
		isConstant = isTemplate && template.IsStringLiteral()
	}
	level, guarded := invariant, c.guarded
	for i := range e.Args {
		c.guarded = guarded || e.Name == "can" || e.Name == "try" && i < len(e.Args)-1
		level = min(level, c.rewriteAll(&e.Args[i]))
	}
	c.guarded = guarded
	switch e.Name {
	case "try", "can":
		if e.ExpandFinal || len(e.Args) == 0 || e.Name == "can" && len(e.Args) > 1 {
			c.errorf(e.NameRange, "Invalid call of "+e.Name, "Write try(first, fallback) or can(expression).")
		}
		return &tryNode{e}, level
	case "sensitive":
		c.tainted, c.marksSensitive = true, true
	case "tagged":
		if c.options.Constant {
			c.errorf(e.NameRange, "Reference not allowed here", "A variable's value cannot use tagged(). Compute it in a local.")
		} else {
			c.uses = append(c.uses, use{c.scope.tags, diag.At(e.NameRange)})
		}
	}
	function, known := c.scope.functions[e.Name]
	if !known {
		name := fmt.Sprintf("named %q", e.Name)
		if c.options.Secret {
			name = "of this name"
		}
		names := append(slices.Collect(maps.Keys(c.scope.functions)), "try", "can")
		c.errorf(e.NameRange, "Unknown function", "There is no function %s. %s", name,
			diag.Hint(e.Name, slices.Values(names), "The configuration reference lists them all."))
	}
	return &callNode{FunctionCallExpr: e, function: function, budget: &c.scope.budget, owner: c.Expr, guarded: guarded, isConstant: isConstant}, level
}

// tryNode is try() or can(), which evaluate their own arguments.
type tryNode struct{ *hclsyntax.FunctionCallExpr }

func (n *tryNode) Value(ctx *hcl.EvalContext) (v cty.Value, diags hcl.Diagnostics) {
	for _, arg := range n.Args {
		v, diags = arg.Value(ctx)
		if !diags.HasErrors() {
			break
		}
	}
	if n.Name == "can" && (diags.HasErrors() || v.IsKnown()) {
		return cty.BoolVal(!diags.HasErrors()), nil
	}
	return v, diags
}

type callNode struct {
	*hclsyntax.FunctionCallExpr
	function funcs.Func
	budget   *budget
	owner    *Expr
	guarded  bool
	// isConstant says that the first argument, if there is one, is written out, and so holds no sensitive value.
	isConstant bool
	// positions indexes the list that search looks through.
	positions map[string]int
}

func (n *callNode) Value(ctx *hcl.EvalContext) (cty.Value, hcl.Diagnostics) {
	args := make([]cty.Value, len(n.Args))
	for i, arg := range n.Args {
		var diags hcl.Diagnostics
		args[i], diags = arg.Value(ctx)
		if diags.HasErrors() || !args[i].IsKnown() {
			return cty.DynamicVal, diags
		}
	}
	if result, found := n.search(args); found {
		return result, nil
	}
	n.noteRead(args)
	result, err := n.apply(args)
	if err != nil {
		return n.fail(err)
	}
	if need := funcs.NeedIn(result); need != nil && need.Pos == (diag.Pos{}) {
		need.Pos = diag.At(n.NameRange)
	}
	return result, nil
}

func (n *callNode) fail(err error) (cty.Value, hcl.Diagnostics) {
	_, unreadable := errors.AsType[funcs.UnreadableError](err)
	v, diags := failWith(n.NameRange, "Invalid call of "+n.Name, func(tainted, secret bool) string {
		// The name of a file or of an environment variable is not itself the secret.
		onlyNames := n.Name == "file" || n.Name == "env" || n.Name == "withheld"
		if !onlyNames && (secret || tainted) || tainted && !n.isConstant {
			return withheld
		}
		return sentence(err.Error())
	})
	lacking := errors.As(err, new(funcs.LostInputError))
	if (unreadable || lacking) && n.owner.scope.WithoutSecrets {
		n.owner.unread.add(n.owner.describe(diags[0]))
		if !n.guarded || lacking {
			return cty.DynamicVal, nil
		}
	}
	return v, diags
}

func sentence(clause string) string {
	if !strings.HasSuffix(clause, ".") && !strings.HasSuffix(clause, "?") {
		clause += "."
	}
	return strings.ToUpper(clause[:1]) + clause[1:]
}

func (n *callNode) apply(args []cty.Value) (cty.Value, error) {
	f := n.function
	args, err := n.expandFinal(args)
	if err != nil {
		return cty.NilVal, err
	}
	if len(args) < f.Required || len(args) > len(f.Params) && !f.Variadic {
		return cty.NilVal, fmt.Errorf("it takes %s, not %d", arity(f), len(args))
	}
	// A function that only rearranges values keeps the known ones beside a missing secret.
	takesUnknown := n.owner.MayBeUnknown() && f.Raw && f.Cost == nil
	marked := false
	for i := range args {
		if !f.Shallow {
			held := n.budget.measure(args[i])
			if held.unknown && !takesUnknown {
				return cty.DynamicVal, nil
			}
			marked = marked || held.marked
		}
		param := f.Params[min(i, len(f.Params)-1)]
		if f.Reads != nil && param == cty.DynamicPseudoType && n.budget.environment.HasCells() {
			args[i] = n.budget.readCells(args[i], f.Reads(args, i))
		}
		if args[i], err = funcs.Convert(n.budget.readCells(args[i], param), param); err != nil {
			return cty.NilVal, fmt.Errorf("argument %d: %w", i+1, err)
		}
		if args[i].IsNull() && (!f.Raw || f.Cost != nil && param != cty.DynamicPseudoType) {
			return cty.NilVal, fmt.Errorf("argument %d is null: give it a value", i+1)
		}
	}
	plain := args
	if marked {
		plain = make([]cty.Value, len(args))
		for i, arg := range args {
			plain[i], _ = arg.UnmarkDeep()
		}
	}
	if f.Cost != nil {
		n.budget.spend(f.Cost(plain))
	}
	if !f.Raw {
		args = plain
	}
	result, err := f.Call(args)
	if err != nil {
		return cty.NilVal, err
	}
	if marked && !f.Raw {
		result = result.Mark(funcs.Sensitive)
	}
	if !f.Shallow && !f.CostIsAll && n.budget.measure(result).unknown && !takesUnknown {
		return cty.DynamicVal, nil
	}
	return result, funcs.CheckNumber(result)
}

// expandFinal spreads a last argument that is followed by "...".
func (n *callNode) expandFinal(args []cty.Value) ([]cty.Value, error) {
	if !n.ExpandFinal {
		return args, nil
	}
	list, marks := args[len(args)-1].Unmark()
	if list.IsNull() || !funcs.IsSequence(list.Type()) {
		return nil, errors.New(`only a list can be followed by "..."`)
	}
	args = args[:len(args)-1]
	for _, item := range list.Elements() {
		args = append(args, item.WithMarks(marks))
	}
	return args, nil
}

func arity(f funcs.Func) string {
	count := fmt.Sprint(f.Required)
	switch {
	case f.Variadic:
		count += " or more"
	case f.Required < len(f.Params):
		count += fmt.Sprint(" to ", len(f.Params))
	case f.Required == 1:
		return "1 argument"
	}
	return count + " arguments"
}

// search answers contains() and index() for a string in a constant list from a map. Scanning the list for each node
// would be quadratic.
func (n *callNode) search(args []cty.Value) (cty.Value, bool) {
	if n.Name != "contains" && n.Name != "index" || len(args) != 2 || n.ExpandFinal {
		return cty.NilVal, false
	}
	list, wanted := args[0], args[1]
	if _, fixed := n.Args[0].(*onceNode); !fixed || wanted.IsMarked() || wanted.IsNull() || wanted.Type() != cty.String {
		return cty.NilVal, false
	}
	if n.positions == nil {
		if list.IsNull() || !funcs.IsSequence(list.Type()) || n.budget.measure(list) != (valueFlags{}) {
			return cty.NilVal, false
		}
		n.positions = map[string]int{}
		for i, item := range slices.Backward(list.AsValueSlice()) {
			if item.Type() == cty.String && !item.IsNull() {
				n.positions[item.AsString()] = i
			}
		}
	}
	position, found := n.positions[wanted.AsString()]
	if n.Name == "contains" {
		return cty.BoolVal(found), true
	}
	return cty.NumberIntVal(int64(position)), found
}
