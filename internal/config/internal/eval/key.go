package eval

import (
	"strconv"

	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/napctl/napctl/internal/config/internal/funcs"
)

// Key returns text that is the same for two nodes only if the expression has
// the same value for both, so that they can share it. It fails where there is
// no cheap way to tell. The expression must be Ready.
//
// A plain key holds what the expression reads of each. A thorough one costs as
// much as evaluating the expression's small parts, and pays off where they pick
// among large ones, as in each.index < 10 ? local.wide : local.wider.
func (e *Expr) Key(each *Each, thorough bool) (text string, ok bool) {
	defer func() {
		if recover() != nil {
			ok = false // Value hits the same panic, and reports it.
		}
	}()
	e.begin(each)
	if k := (key{'t'}); thorough && k.addParts(e.root) {
		return string(k), true
	}
	k := key{'p'}
	for _, node := range e.eachUses {
		if node.unique() || !k.addValue(node) {
			return "", false
		}
	}
	return string(k), true
}

type key []byte

// addParts adds whatever varies in the expressions.
func (k *key) addParts(exprs ...hclsyntax.Expression) bool {
	for _, expr := range exprs {
		var ok bool
		switch e := expr.(type) {
		case *onceNode, *hclsyntax.LiteralValueExpr:
			ok = true
		case *hclsyntax.TupleConsExpr:
			ok = k.addParts(e.Exprs...)
		case *hclsyntax.ParenthesesExpr:
			ok = k.addParts(e.Expression)
		case *hclsyntax.IndexExpr:
			ok = k.addParts(e.Collection, e.Key)
		case *callNode:
			ok = k.addParts(e.Args...)
		case *choiceNode:
			ok = k.addValue(e.Condition) && k.addParts(e.TrueResult, e.FalseResult)
		case *eachNode, *operatorNode, *hclsyntax.BinaryOpExpr, *hclsyntax.UnaryOpExpr,
			*templateNode, *hclsyntax.TemplateWrapExpr:
			ok = k.addValue(e)
		}
		if !ok {
			return false
		}
	}
	return true
}

// addValue adds an expression's value, if it is a plain string, number or bool.
func (k *key) addValue(expr hclsyntax.Expression) bool {
	v, diags := expr.Value(nil)
	if diags.HasErrors() || v.IsMarked() || v.IsNull() || !v.IsKnown() {
		return false
	}
	var text string
	switch v.Type() {
	case cty.String:
		text = "s" + v.AsString()
	case cty.Number:
		if i, whole := funcs.Int(v); whole {
			text = strconv.Itoa(i)
		} else {
			text = "n" + v.AsBigFloat().Text('p', 0)
		}
	case cty.Bool:
		text = strconv.FormatBool(v.True())
	default:
		return false
	}
	*k = append(append(strconv.AppendInt(*k, int64(len(text)), 10), ':'), text...)
	return true
}
