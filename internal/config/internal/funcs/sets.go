package funcs

import (
	"slices"

	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function/stdlib"
)

// These take lists, because go-cty sorts a set each time it goes through one.

// SetCost is the cost of keeping a collection's elements as a set. Only strings
// are quick to compare.
func SetCost(v cty.Value) float64 {
	if v.Type().ElementType() == cty.String {
		return 3 * countOf(v)
	}
	return 30 * countOf(v)
}

func setsCost(lists []cty.Value) float64 {
	total := 0.0
	for _, list := range lists {
		total += SetCost(list)
	}
	return total
}

// combine makes a set of the elements that choose picks, given those of each
// list converted to one type.
func combine(lists []cty.Value, choose func([][]cty.Value) []cty.Value) (cty.Value, error) {
	var all []cty.Value
	for _, list := range lists {
		all = append(all, list.AsValueSlice()...)
	}
	if len(all) == 0 {
		return cty.SetValEmpty(lists[0].Type().ElementType()), nil
	}
	if err := unify(all); err != nil {
		return cty.NilVal, err
	}
	elementType := all[0].Type()
	elements := make([][]cty.Value, len(lists))
	for i, list := range lists {
		elements[i], all = all[:list.LengthInt()], all[list.LengthInt():]
	}
	if chosen := choose(elements); len(chosen) > 0 {
		return cty.SetVal(chosen), nil
	}
	return cty.SetValEmpty(elementType), nil
}

// sift keeps the first list's elements that are in every other list, or in none.
func sift(lists [][]cty.Value, keepShared bool) []cty.Value {
	kept := lists[0]
	for _, other := range lists[1:] {
		if len(kept) == 0 {
			break
		}
		members := cty.NewValueSet(kept[0].Type())
		for _, item := range other {
			members.Add(item)
		}
		kept = slices.DeleteFunc(kept, func(item cty.Value) bool { return members.Has(item) != keepShared })
	}
	return kept
}

func setUnion(args []cty.Value) (cty.Value, error) {
	return combine(args, func(lists [][]cty.Value) []cty.Value { return slices.Concat(lists...) })
}

func setIntersection(args []cty.Value) (cty.Value, error) {
	return combine(args, func(lists [][]cty.Value) []cty.Value { return sift(lists, true) })
}

func setSubtract(args []cty.Value) (cty.Value, error) {
	return combine(args, func(lists [][]cty.Value) []cty.Value { return sift(lists, false) })
}

func setProduct(args []cty.Value) (cty.Value, error) {
	for i, arg := range args {
		if arg.Type().IsTupleType() {
			var err error
			if args[i], err = Convert(arg, anyList); err != nil {
				return cty.NilVal, err
			}
		}
	}
	return standard(stdlib.SetProductFunc).Call(args)
}
