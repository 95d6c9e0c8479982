package eval

import (
	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config/internal/funcs"
	"github.com/napctl/napctl/internal/config/internal/syntax"
	"github.com/napctl/napctl/internal/util/collect"
)

// Each is the node that an expression is evaluated for.
type Each struct {
	fleet.Host
	Index int
	// Value is cty.NilVal in a node block.
	Value cty.Value
	// Tainted says that a sensitive value went into the block's for_each.
	Tainted bool
	// Unread has the inputs that the block's for_each could not read.
	Unread Unread
	// ForEach is the attribute that Value came from, if one did.
	ForEach *syntax.Attribute
	// Discovered says that a discover block found the node, so that its faults do not fail the configuration.
	Discovered bool
}

var eachFields = []string{"name", "key", "index", "number", "numbers", "value"}

// eachNode is a reference such as each.value.rack.
type eachNode struct {
	hclsyntax.Expression
	scope *Scope
	field string
	rest  hcl.Traversal
}

func (n *eachNode) Value(*hcl.EvalContext) (cty.Value, hcl.Diagnostics) {
	if i, picks := n.picksNumber(); picks && i < len(n.scope.each.Numbers) {
		return cty.NumberIntVal(int64(n.scope.each.Numbers[i])), nil
	}
	v, missing := n.scope.each.field(n.field)
	if missing != "" {
		return fail(n.Range(), "No each."+n.field+" here", missing)
	}
	return traverse(v, n.rest)
}

// picksNumber recognises each.numbers[i], for which no list need be made.
func (n *eachNode) picksNumber() (int, bool) {
	if n.field != "numbers" || len(n.rest) != 1 {
		return 0, false
	}
	index, isIndex := n.rest[0].(hcl.TraverseIndex)
	if !isIndex || index.Key.Type() != cty.Number {
		return 0, false
	}
	i, whole := funcs.Int(index.Key)
	return i, whole && i >= 0
}

// unique reports whether no two nodes of a block have the same value.
func (n *eachNode) unique() bool { return n.field == "name" || n.field == "key" || n.field == "index" }

// field returns one of eachFields, or why the node lacks it.
func (e *Each) field(name string) (v cty.Value, missing string) {
	switch name {
	case "index":
		return cty.NumberIntVal(int64(e.Index)), ""
	case "value":
		if e.Value == cty.NilVal {
			return v, "Only a nodes block, which has for_each, has each.value. Use each.name, each.index or each.number."
		}
		return e.Value, ""
	case "number", "numbers":
		if len(e.Numbers) == 0 {
			return v, "The name does not come from a host list with a bracket, such as n[1-4]. Use each.index, or write the number."
		}
		if name == "number" {
			return cty.NumberIntVal(int64(e.Numbers[len(e.Numbers)-1])), ""
		}
		numbers := collect.Map(e.Numbers, func(number int) cty.Value { return cty.NumberIntVal(int64(number)) })
		return cty.ListVal(numbers), ""
	}
	return cty.StringVal(e.Name), ""
}
