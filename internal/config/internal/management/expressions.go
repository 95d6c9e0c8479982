package management

import (
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config/internal/decode"
	"github.com/napctl/napctl/internal/config/internal/diag"
	"github.com/napctl/napctl/internal/config/internal/eval"
	"github.com/napctl/napctl/internal/config/internal/syntax"
	"github.com/napctl/napctl/internal/managers/policy"
)

// Expressions decodes the attributes that are evaluated at run time.
type Expressions struct {
	*decode.Decoder
	// Signals has the names of the signal blocks.
	Signals []string
	// nodesOf, if set, reads a constant argument of avoid and unavoid.
	nodesOf func(hclsyntax.Expression) (string, bool)
}

// translator turns an expression that is evaluated at run time into a policy.Expr.
type translator struct {
	Expressions
	// roots are the names that the expression may refer to, apart from var and local.
	roots  []policy.Op
	failed bool
}

var (
	policyRoots = []policy.Op{policy.SensorRef, policy.PropertyRef, policy.MessageRef, policy.ObjectRef, policy.SignalRef}
	allRoots    = append(slices.Clone(policyRoots), policy.NodeRef, policy.VMRef)
	// fixedFields has the fields of the roots whose fields are built in.
	fixedFields = map[policy.Op]map[string]policy.Type{
		policy.ObjectRef: {"name": policy.Text, "profile": policy.Text, "scheduler": policy.Text, "allocator": policy.Text, "problem": policy.Text},
		policy.NodeRef:   {"name": policy.Text, "level": policy.Number, "speed": policy.Number},
		policy.VMRef:     {"quota": policy.Number, fleet.Cores: policy.Number, fleet.MemoryGB: policy.Number, fleet.NetworkMbit: policy.Number},
	}
	signs = map[*hclsyntax.Operation]string{
		hclsyntax.OpLogicalOr: "||", hclsyntax.OpLogicalAnd: "&&", hclsyntax.OpLogicalNot: "!", hclsyntax.OpNegate: "negate",
		hclsyntax.OpEqual: "==", hclsyntax.OpNotEqual: "!=", hclsyntax.OpGreaterThan: ">", hclsyntax.OpGreaterThanOrEqual: ">=",
		hclsyntax.OpLessThan: "<", hclsyntax.OpLessThanOrEqual: "<=", hclsyntax.OpAdd: "+", hclsyntax.OpSubtract: "-",
		hclsyntax.OpMultiply: "*", hclsyntax.OpDivide: "/", hclsyntax.OpModulo: "%",
	}
)

// Attribute decodes an expression that may refer to roots. It returns nil for an attribute that is absent or faulty.
func (x Expressions) Attribute(attribute *syntax.Attribute, want policy.Type, roots ...policy.Op) *policy.Expr {
	if attribute == nil {
		return nil
	}
	return x.expr(attribute.Expr, want, roots...)
}

func (x Expressions) expr(tree hclsyntax.Expression, want policy.Type, roots ...policy.Op) *policy.Expr {
	t := &translator{Expressions: x, roots: roots}
	e := t.as(tree, want)
	if !t.failed {
		return e
	}
	return nil
}

func (t *translator) fail(at hcl.Range, summary, detail string, args ...any) *policy.Expr {
	if !t.failed {
		t.Report.Errorf(diag.At(at), summary, detail, args...)
	}
	t.failed = true
	return &policy.Expr{Op: policy.Constant}
}

func (t *translator) as(tree hclsyntax.Expression, want policy.Type) *policy.Expr {
	e := t.translate(tree)
	switch {
	case e.Type == want, want == policy.Amount && (e.Type == policy.Number || e.Value.Text == "all"):
		if want == policy.Amount && e.Value.Number < 0 {
			return t.fail(tree.Range(), "Invalid amount", "An amount must not be negative.")
		}
		return e
	case want == policy.Text && e.Type == policy.Number:
		return call("template", policy.Text, e)
	default:
		return t.fail(tree.Range(), "Wrong type", "This must be %s, and is %s.", want, e.Type)
	}
}

func call(name string, result policy.Type, args ...*policy.Expr) *policy.Expr {
	return &policy.Expr{Op: policy.Call, Name: name, Type: result, Args: args}
}

// Varies reports whether an expression can be evaluated only at run time. A call of an unknown function is left to
// package eval, which suggests a name.
func Varies(tree hclsyntax.Expression) (found bool) {
	_ = hclsyntax.VisitAll(tree, func(node hclsyntax.Node) hcl.Diagnostics {
		switch e := node.(type) {
		case *hclsyntax.ScopeTraversalExpr:
			found = found || slices.Contains(allRoots, policy.Op(e.Traversal.RootName()))
		case *hclsyntax.FunctionCallExpr:
			signature, known := policy.Functions[e.Name]
			found = found || known && (signature.Result == policy.Action || signature.LooksUp)
		}
		return nil
	})
	return found
}

func (t *translator) translate(tree hclsyntax.Expression) *policy.Expr {
	if list, isList := tree.(*hclsyntax.TupleConsExpr); isList {
		actions := call(policy.List, policy.Action)
		for _, item := range list.Exprs {
			actions.Args = append(actions.Args, t.as(item, policy.Action))
		}
		return actions
	}
	if e, isCall := tree.(*hclsyntax.FunctionCallExpr); isCall && !t.Scope.HasFunction(e.Name) {
		return t.call(e)
	}
	if !Varies(tree) {
		return t.constant(tree)
	}
	switch e := tree.(type) {
	case *hclsyntax.ParenthesesExpr:
		return t.translate(e.Expression)
	case *hclsyntax.TemplateWrapExpr:
		return t.as(e.Wrapped, policy.Text)
	case *hclsyntax.TemplateExpr:
		template := call("template", policy.Text)
		for _, part := range e.Parts {
			template.Args = append(template.Args, t.as(part, policy.Text))
		}
		return template
	case *hclsyntax.ScopeTraversalExpr:
		return t.reference(e)
	case *hclsyntax.FunctionCallExpr:
		return t.call(e)
	case *hclsyntax.UnaryOpExpr:
		return call(signs[e.Op], typeOf(e.Op.Type), t.as(e.Val, typeOf(e.Op.Type)))
	case *hclsyntax.BinaryOpExpr:
		left := t.translate(e.LHS)
		operand := typeOf(e.Op.Impl.Params()[0].Type)
		if (e.Op == hclsyntax.OpEqual || e.Op == hclsyntax.OpNotEqual) && left.Type != policy.Action {
			operand = left.Type
		}
		right := t.translate(e.RHS)
		if left.Type != operand || right.Type != operand {
			return t.fail(e.Range(), "Wrong type", "Each side of %s must be %s.", signs[e.Op], operand)
		}
		return call(signs[e.Op], typeOf(e.Op.Type), left, right)
	case *hclsyntax.ConditionalExpr:
		condition, first := t.as(e.Condition, policy.Bool), t.translate(e.TrueResult)
		return call("?", first.Type, condition, first, t.as(e.FalseResult, first.Type))
	}
	return t.fail(tree.Range(), "Invalid expression", "What is evaluated at run time has operators, conditionals, templates and calls, and no loops, maps or indexes.")
}

func typeOf(t cty.Type) policy.Type {
	if t == cty.Bool {
		return policy.Bool
	}
	return policy.Number
}

func (t *translator) constant(tree hclsyntax.Expression) *policy.Expr {
	at, e := tree.Range(), &policy.Expr{Op: policy.Constant}
	compiled := t.Scope.Compile(tree, eval.Options{})
	if !compiled.Ready() {
		t.failed = true
		return e
	}
	value, diagnostic := compiled.Value(nil)
	switch {
	case diagnostic != nil || value == cty.NilVal:
		t.failed = true
		if diagnostic != nil {
			t.Report.Add(*diagnostic)
		}
	case value.ContainsMarked() || !value.IsWhollyKnown():
		t.fail(at, "Sensitive value", "This is shown in decisions or passed as an argument, so it must not be sensitive. Put a secret in env or headers.")
	case value.IsNull() || !value.Type().IsPrimitiveType():
		t.fail(at, "Wrong type", "This must be a number, a string, true or false.")
	case value.Type() == cty.String:
		e.Type, e.Value.Text = policy.Text, value.AsString()
	case value.Type() == cty.Bool:
		e.Type, e.Value = policy.Bool, policy.Truth(value.True())
	default:
		e.Value.Number, _ = value.AsBigFloat().Float64()
		if math.IsInf(e.Value.Number, 0) {
			return t.fail(at, "Number out of range", "This number is too large to be used at run time. Lower it.")
		}
	}
	return e
}

func (t *translator) reference(e *hclsyntax.ScopeTraversalExpr) *policy.Expr {
	root := policy.Op(e.Traversal.RootName())
	field, hasField := e.Traversal[len(e.Traversal)-1].(hcl.TraverseAttr)
	switch fields := fixedFields[root]; {
	case !slices.Contains(t.roots, root):
		return t.fail(e.Range(), "Reference not allowed here", "%s cannot be used in this attribute.", root)
	case !hasField || len(e.Traversal) != 2:
		return t.fail(e.Range(), "Invalid reference", "Write %s.NAME.", root)
	case fields != nil:
		if _, known := fields[field.Name]; !known {
			return t.fail(e.Range(), "Unknown attribute", "%s has only %s.", root, strings.Join(slices.Sorted(maps.Keys(fields)), ", "))
		}
		return &policy.Expr{Op: root, Name: field.Name, Type: fields[field.Name]}
	case root == policy.SignalRef && !slices.Contains(t.Signals, field.Name) && !t.Scope.Incomplete:
		return t.fail(e.Range(), "Unknown signal", "There is no signal %.60q. %s", field.Name, diag.Hint(field.Name, slices.Values(t.Signals), "Declare it in a signal block."))
	case root == policy.MessageRef && field.Name == "from":
		return &policy.Expr{Op: root, Name: field.Name, Type: policy.Text}
	default:
		return &policy.Expr{Op: root, Name: field.Name}
	}
}
