package eval

import (
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/napctl/napctl/internal/config/internal/diag"
	"github.com/napctl/napctl/internal/config/internal/funcs"
	"github.com/napctl/napctl/internal/config/internal/inputs"
)

// An expression's level says what it varies with: levelEach for the node, or one plus the index in compiler.loops of
// the outermost loop whose variable it uses. An invariant expression varies with neither.
const (
	levelEach = 0
	invariant = math.MaxInt
)

// loop is a for expression or a splat.
type loop struct {
	key, value string
	item       *hclsyntax.AnonSymbolExpr
}

type compiler struct {
	*Expr
	loops []loop
	// size counts the nodes rewritten so far.
	size int
	// guarded says that try() or can() will catch an error here.
	guarded bool
}

// Compile checks an expression's names, and reports the wrong ones. It changes the tree, which must not be used again.
func (s *Scope) Compile(tree hclsyntax.Expression, options Options) *Expr {
	c := compiler{Expr: &Expr{scope: s, options: options, root: tree}}
	c.rewriteAll(&c.root)
	if !options.Constant && !options.isLocal {
		s.attributes = append(s.attributes, c.Expr)
	}
	return c.Expr
}

func (c *compiler) errorf(at hcl.Range, summary, detail string, args ...any) {
	c.broken = true
	c.scope.report.Errorf(diag.At(at), summary, detail, args...)
}

// rewriteAll replaces expressions in place, and returns their lowest level.
func (c *compiler) rewriteAll(exprs ...*hclsyntax.Expression) int {
	lowest := invariant
	for _, expr := range exprs {
		if *expr == nil {
			continue
		}
		c.size++
		rewritten, level := c.rewrite(*expr)
		if _, isLiteral := rewritten.(*hclsyntax.LiteralValueExpr); level == invariant && !isLiteral {
			rewritten = &onceNode{Expression: rewritten}
		}
		*expr, lowest = rewritten, min(lowest, level)
	}
	return lowest
}

func (c *compiler) rewriteSlice(exprs []hclsyntax.Expression) int {
	lowest := invariant
	for i := range exprs {
		lowest = min(lowest, c.rewriteAll(&exprs[i]))
	}
	return lowest
}

func (c *compiler) rewrite(expr hclsyntax.Expression) (hclsyntax.Expression, int) {
	m := &c.scope.budget
	switch e := expr.(type) {
	case *hclsyntax.LiteralValueExpr:
		if funcs.CheckNumber(e.Val) != nil {
			c.errorf(e.Range(), "Number out of range", "This number is too large or too close to zero. Put text in double quotes.")
		}
		return e, invariant
	case *hclsyntax.ScopeTraversalExpr:
		return c.reference(e)
	case *hclsyntax.FunctionCallExpr:
		return c.call(e)
	case *hclsyntax.TemplateExpr:
		if e.IsStringLiteral() {
			text := e.Parts[0].(*hclsyntax.LiteralValueExpr)
			text.SrcRange = e.SrcRange
			if text.Val.Type() == cty.String {
				c.literals = append(c.literals, literal{text.Val.AsString(), diag.At(e.SrcRange)})
				return text, invariant
			}
		}
		level := c.rewriteSlice(e.Parts)
		for i, part := range e.Parts {
			e.Parts[i] = &operandNode{part, m, cty.String}
		}
		return &templateNode{e}, level
	case *hclsyntax.BinaryOpExpr:
		level := c.rewriteAll(&e.LHS, &e.RHS)
		want := e.Op.Impl.Params()[0].Type
		e.LHS, e.RHS = &operandNode{e.LHS, m, want}, &operandNode{e.RHS, m, want}
		if operate, direct := operators[e.Op]; direct {
			return &operatorNode{e, operate}, level
		}
		return e, level
	case *hclsyntax.UnaryOpExpr:
		level := c.rewriteAll(&e.Val)
		e.Val = &operandNode{e.Val, m, e.Op.Type}
		return e, level
	case *hclsyntax.ConditionalExpr:
		return &choiceNode{e}, c.rewriteAll(&e.Condition, &e.TrueResult, &e.FalseResult)
	case *hclsyntax.ForExpr:
		return e, c.rewriteLoop(loop{key: e.KeyVar, value: e.ValVar}, &e.CollExpr, &e.KeyExpr, &e.ValExpr, &e.CondExpr)
	case *hclsyntax.SplatExpr:
		return e, c.rewriteLoop(loop{item: e.Item}, &e.Source, &e.Each)
	case *hclsyntax.AnonSymbolExpr:
		return e, 1 + slices.IndexFunc(c.loops, func(l loop) bool { return l.item == e })
	case *hclsyntax.ObjectConsExpr:
		return e, c.rewriteObject(e)
	case *hclsyntax.TupleConsExpr:
		return e, c.rewriteSlice(e.Exprs)
	case *hclsyntax.IndexExpr:
		return e, c.rewriteAll(&e.Collection, &e.Key)
	case *hclsyntax.RelativeTraversalExpr:
		level := c.rewriteAll(&e.Source)
		return &pathNode{e, e.Source, e.Traversal}, level
	case *hclsyntax.ParenthesesExpr:
		return e, c.rewriteAll(&e.Expression)
	case *hclsyntax.TemplateWrapExpr:
		return e, c.rewriteAll(&e.Wrapped)
	case *hclsyntax.TemplateJoinExpr:
		return e, c.rewriteAll(&e.Tuple)
	}
	c.errorf(expr.Range(), "Invalid expression", "napctl does not know this kind of expression. Write it another way.")
	return expr, invariant
}

func (c *compiler) rewriteLoop(l loop, source *hclsyntax.Expression, body ...*hclsyntax.Expression) int {
	level := c.rewriteAll(source)
	before := c.size
	c.loops = append(c.loops, l)
	bodyLevel := c.rewriteAll(body...)
	c.loops = c.loops[:len(c.loops)-1]
	*source = &loopSourceNode{*source, &c.scope.budget, c.size - before}
	if bodyLevel > len(c.loops) {
		return level // The body varies only with this loop.
	}
	return min(level, bodyLevel)
}

func (c *compiler) rewriteObject(e *hclsyntax.ObjectConsExpr) int {
	level := invariant
	seen := map[string]bool{}
	for i := range e.Items {
		item := &e.Items[i]
		if key, isKey := item.KeyExpr.(*hclsyntax.ObjectConsKeyExpr); isKey {
			item.KeyExpr = key.Wrapped
			if word := hcl.ExprAsKeyword(key.Wrapped); word != "" && !key.ForceNonLiteral {
				item.KeyExpr = &hclsyntax.LiteralValueExpr{Val: cty.StringVal(word), SrcRange: key.Range()}
			}
		}
		level = min(level, c.rewriteAll(&item.KeyExpr, &item.ValueExpr))
		// HCL lets the last one win, which in an inventory would hide a node.
		if key, isLiteral := item.KeyExpr.(*hclsyntax.LiteralValueExpr); isLiteral && key.Val.Type() == cty.String {
			if seen[key.Val.AsString()] {
				c.errorf(key.Range(), "Duplicate key", "This map already has this key. Rename or remove one.")
			}
			seen[key.Val.AsString()] = true
		}
	}
	return level
}

func (c *compiler) reference(e *hclsyntax.ScopeTraversalExpr) (hclsyntax.Expression, int) {
	root := e.Traversal.RootName()
	roots := []string{"var", "local", "each", "true", "false", "null"}
	for i, l := range slices.Backward(c.loops) {
		if root == l.key || root == l.value {
			variable := &hclsyntax.ScopeTraversalExpr{Traversal: e.Traversal[:1], SrcRange: e.SrcRange}
			return &pathNode{e, variable, e.Traversal[1:]}, i + 1
		}
		roots = append(roots, l.key, l.value)
	}
	name := ""
	if len(e.Traversal) > 1 {
		name = stepName(e.Traversal[1])
	}
	switch {
	case name != "" && diag.TerraformReferences[root] != "":
		c.errorf(e.Range(), "Unknown name", "There is no %s to refer to. %s %s", root, diag.TerraformReferences[root], diag.TerraformGuide)
	case name != "" && root == "signal":
		c.errorf(e.Range(), "Reference not allowed here", "A signal has no value when the configuration is loaded. Use it directly in the when or the count of a demand, or in a policy.")
	case root != "var" && root != "local" && root != "each":
		// The word is not quoted: it may be a password that lacks its quotes.
		c.errorf(e.Range(), "Unknown name", "A bare word is not a value. %s",
			diag.Hint(root, slices.Values(roots), "Put text in double quotes, or write var.NAME, local.NAME, each.NAME or signal.NAME."))
	case name == "":
		c.errorf(e.Range(), "Incomplete reference", "%s is not a value by itself. Write %s.NAME.", root, root)
	case c.options.Constant:
		c.errorf(e.Range(), "Reference not allowed here", "A variable's value cannot use var, local or each. Compute it in a local.")
	case root == "each":
		return c.eachReference(e, name), levelEach
	case root == "var":
		return c.symbolReference(e, c.scope.variables, name, "Unknown variable", "Declare it in a variable block."), invariant
	default:
		return c.symbolReference(e, c.scope.locals, name, "Unknown local", "Define it in a locals block."), invariant
	}
	return e, invariant
}

// stepName returns the name in .name or ["name"], and otherwise "".
func stepName(step hcl.Traverser) string {
	switch step := step.(type) {
	case hcl.TraverseAttr:
		return step.Name
	case hcl.TraverseIndex:
		if step.Key.Type() == cty.String {
			return step.Key.AsString()
		}
	}
	return ""
}

func (c *compiler) eachReference(e *hclsyntax.ScopeTraversalExpr, field string) hclsyntax.Expression {
	switch {
	case !c.options.Each:
		c.errorf(e.Range(), "No each here", "each describes one node, so it is only in the node's own attributes and in provider blocks. Move the expression there.")
	case !slices.Contains(eachFields, field):
		c.errorf(e.Range(), "Unknown attribute", "each has no %q. %s", field,
			diag.Hint(field, slices.Values(eachFields), "It has name, index, number, numbers and value."))
	}
	node := &eachNode{e, c.scope, field, e.Traversal[2:]}
	if c.options.Each {
		c.eachUses = append(c.eachUses, node)
	}
	if field == "value" {
		c.read(inputs.Ref{Kind: inputs.EachValue})
	}
	return node
}

func (c *compiler) symbolReference(e *hclsyntax.ScopeTraversalExpr, symbols map[string]*symbol, name, summary, advice string) hclsyntax.Expression {
	target := symbols[name]
	if target == nil {
		c.broken = true
		if !c.scope.Incomplete {
			c.errorf(e.Range(), summary, "There is no %s.%s. %s", e.Traversal.RootName(), printable(name), diag.Hint(name, maps.Keys(symbols), advice))
		}
		return e
	}
	c.read(target.ref)
	c.uses = append(c.uses, use{target, diag.At(e.Range())})
	return &pathNode{e, &symbolNode{e, target}, e.Traversal[2:]}
}

// printable quotes a name that is not an identifier.
func printable(name string) string {
	if hclsyntax.ValidIdentifier(name) {
		return name
	}
	return fmt.Sprintf("%.60q", name)
}
