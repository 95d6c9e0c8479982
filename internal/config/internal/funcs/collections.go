package funcs

import (
	"errors"
	"fmt"
	"math/big"
	"slices"
	"unicode/utf8"

	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function/stdlib"

	"github.com/napctl/napctl/fleet"
)

// These differ from go-cty's functions of the same names, to match Terraform or to be faster on a large inventory.

var errNotList = errors.New("the first argument must be a list")

func coalesce(args []cty.Value) (cty.Value, error) {
	for _, arg := range args {
		if plain, _ := arg.Unmark(); !plain.IsNull() && !plain.RawEquals(cty.StringVal("")) {
			return arg, nil
		}
	}
	return cty.NilVal, errors.New("every argument is null or empty")
}

func position(list, wanted cty.Value) (int, error) {
	if !IsSequence(list.Type()) {
		return 0, errNotList
	}
	return slices.IndexFunc(list.AsValueSlice(), func(item cty.Value) bool { return item.Equals(wanted).True() }), nil
}

func contains(args []cty.Value) (cty.Value, error) {
	i, err := position(args[0], args[1])
	return cty.BoolVal(i >= 0), err
}

func index(args []cty.Value) (cty.Value, error) {
	i, err := position(args[0], args[1])
	if i < 0 {
		err = errors.New("the list does not hold that value")
	}
	return cty.NumberIntVal(int64(i)), err
}

func distinct(args []cty.Value) (cty.Value, error) {
	if args[0].LengthInt() == 0 {
		return args[0], nil
	}
	seen := cty.NewValueSet(args[0].Type().ElementType())
	var kept []cty.Value
	for _, item := range args[0].Elements() {
		if !seen.Has(item) {
			seen.Add(item)
			kept = append(kept, item)
		}
	}
	return cty.ListVal(kept), nil
}

func element(args []cty.Value) (cty.Value, error) {
	list, listMarks := args[0].Unmark()
	number, numberMarks := args[1].Unmark()
	if t := list.Type(); list.IsNull() || !t.IsListType() && !t.IsTupleType() {
		return cty.NilVal, errNotList
	}
	count := list.LengthInt()
	if count == 0 || number.IsNull() {
		return cty.NilVal, errors.New("it takes a list that is not empty, and an index")
	}
	i, whole := Int(number)
	if !whole {
		return cty.NilVal, errors.New("the index must be a whole number")
	}
	return list.Index(cty.NumberIntVal(int64((i%count+count)%count))).WithMarks(listMarks, numberMarks), nil
}

func length(args []cty.Value) (cty.Value, error) {
	v, marks := args[0].Unmark()
	var count int
	switch {
	case !v.IsNull() && v.Type() == cty.String:
		count = utf8.RuneCountInString(v.AsString())
	case !v.IsNull() && v.CanIterateElements():
		count = v.LengthInt()
	default:
		return cty.NilVal, errors.New("it takes a string, a list or a map")
	}
	return cty.NumberIntVal(int64(count)).WithMarks(marks), nil
}

func lookup(args []cty.Value) (cty.Value, error) {
	mapping, mappingMarks := args[0].Unmark()
	key, keyMarks := args[1].Unmark()
	var found cty.Value
	switch t := mapping.Type(); {
	case mapping.IsNull() || key.IsNull() || !IsMapping(t):
		return cty.NilVal, errors.New("it takes a map and a key")
	case t.IsObjectType() && t.HasAttribute(key.AsString()):
		found = mapping.GetAttr(key.AsString())
	case t.IsMapType() && mapping.HasIndex(key).True():
		found = mapping.Index(key)
	case len(args) == 3:
		found = args[2]
	default:
		return cty.NilVal, fmt.Errorf("the map has no key %.60q: add it, or give a default", key.AsString())
	}
	return found.WithMarks(mappingMarks, keyMarks), nil
}

// numberRange allows as many numbers as there may be nodes. go-cty's stops at 1024.
func numberRange(args []cty.Value) (cty.Value, error) {
	start, end := cty.Zero, args[0]
	if len(args) > 1 {
		start, end = args[0], args[1]
	}
	span := end.Subtract(start).AsBigFloat()
	step := cty.NumberIntVal(1)
	if len(args) == 3 {
		step = args[2]
	} else if span.Sign() < 0 {
		step = step.Negate()
	}
	if sign := step.AsBigFloat().Sign(); sign == 0 || sign == -span.Sign() {
		return cty.NilVal, errors.New("the step must lead from the start towards the end")
	}
	steps, _ := new(big.Float).SetPrec(53).Quo(span, step.AsBigFloat()).Float64()
	if steps > fleet.MaxHosts {
		return cty.NilVal, errors.New("it would give more than a million numbers")
	}
	if steps == 0 {
		return cty.ListValEmpty(cty.Number), nil
	}
	var numbers []cty.Value
	for next := start; float64(len(numbers)) < steps; next = next.Add(step) {
		numbers = append(numbers, next)
	}
	return cty.ListVal(numbers), nil
}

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

// filterFirst keeps the first list's elements that are in every other list if keepShared, and otherwise in none.
func filterFirst(lists [][]cty.Value, keepShared bool) []cty.Value {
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

// setOperation is a function that calls combine.
func setOperation(choose func([][]cty.Value) []cty.Value, params ...cty.Type) Func {
	return native(func(lists []cty.Value) (cty.Value, error) { return combine(lists, choose) }, params...).costing(setsCost)
}

func union(lists [][]cty.Value) []cty.Value        { return slices.Concat(lists...) }
func intersection(lists [][]cty.Value) []cty.Value { return filterFirst(lists, true) }
func difference(lists [][]cty.Value) []cty.Value   { return filterFirst(lists, false) }
