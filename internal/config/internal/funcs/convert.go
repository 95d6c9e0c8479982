package funcs

import (
	"errors"
	"fmt"
	"math/big"
	"slices"
	"strconv"

	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"

	"github.com/napctl/napctl/internal/config/internal/syntax"
)

// maxExponent is a little beyond a float64's. Printing a number takes time that
// grows with the square of its exponent.
const maxExponent = 1100

// maxShapes bounds the different types that one collection is unified from.
const maxShapes = 1000

var errNumberRange = errors.New("the number is infinite, too large or too close to zero")

// CheckNumber refuses a number that is too extreme to compute with. Any other
// value passes.
func CheckNumber(v cty.Value) error {
	v, _ = v.Unmark()
	if v.Type() != cty.Number || !v.IsKnown() || v.IsNull() {
		return nil
	}
	f := v.AsBigFloat()
	if exponent := f.MantExp(nil); f.IsInf() || exponent > maxExponent || exponent < -maxExponent {
		return errNumberRange
	}
	return nil
}

// Int returns an unmarked number as an int, if it is whole and fits.
func Int(number cty.Value) (int, bool) {
	i, accuracy := number.AsBigFloat().Int64()
	return int(i), accuracy == big.Exact && int64(int(i)) == i
}

// IsSequence reports whether the type is a list, a tuple or a set.
func IsSequence(t cty.Type) bool { return t.IsListType() || t.IsTupleType() || t.IsSetType() }

// IsMapping reports whether the type is a map or an object.
func IsMapping(t cty.Type) bool { return t.IsMapType() || t.IsObjectType() }

// Convert is go-cty's conversion in linear time, where go-cty's is quadratic. It also applies CheckNumber.
func Convert(v cty.Value, want cty.Type) (cty.Value, error) {
	have := v.Type()
	if want == anyType || have.IsPrimitiveType() && have.Equals(want) {
		return v, nil
	}
	if !v.IsKnown() || v.IsNull() {
		return convert.Convert(v, want)
	}
	if have.IsListType() && want.Equals(anyList) {
		return v, nil
	}
	v, marks := v.Unmark()
	var err error
	switch {
	case have == cty.Number && want == cty.String:
		if i, whole := Int(v); whole {
			return cty.StringVal(strconv.Itoa(i)).WithMarks(marks), nil
		}
	case have == cty.String && want == cty.Number && len(v.AsString()) > syntax.MaxDigits:
		return cty.NilVal, errors.New("a number is required")
	case (have.IsTupleType() || have.IsSetType()) && (want.IsListType() || want.IsSetType()) && v.LengthInt() > 0,
		have.IsObjectType() && want.IsMapType() && v.LengthInt() > 0:
		v, err = toCollection(v, want)
		if err != nil {
			return cty.NilVal, err
		}
		return v.WithMarks(marks), nil
	case have.IsObjectType() && want.IsObjectType() && v.LengthInt() > 0:
		attributes := v.AsValueMap()
		for name, attribute := range attributes {
			if want.HasAttribute(name) {
				// The conversion below reports a failure.
				if converted, err := Convert(attribute, want.AttributeType(name)); err == nil {
					attributes[name] = converted
				}
			}
		}
		v = cty.ObjectVal(attributes)
	}
	if v, err = convert.Convert(v, want); err != nil {
		return cty.NilVal, err
	}
	return v.WithMarks(marks), CheckNumber(v)
}

func toCollection(v cty.Value, want cty.Type) (cty.Value, error) {
	var keys []string
	var elements []cty.Value
	for key, item := range v.Elements() {
		converted, err := Convert(item, want.ElementType())
		if want.IsMapType() {
			keys = append(keys, key.AsString())
			if err != nil {
				return cty.NilVal, fmt.Errorf("element %q: %w", key.AsString(), err)
			}
		} else if err != nil {
			return cty.NilVal, fmt.Errorf("element %d: %w", len(elements), err)
		}
		elements = append(elements, converted)
	}
	if err := unify(elements); err != nil {
		return cty.NilVal, err
	}
	switch {
	case want.IsListType():
		return cty.ListVal(elements), nil
	case want.IsSetType():
		return cty.SetVal(elements), nil
	}
	byKey := make(map[string]cty.Value, len(keys))
	for i, key := range keys {
		byKey[key] = elements[i]
	}
	return cty.MapVal(byKey), nil
}

// unify converts elements to one type.
func unify(elements []cty.Value) error {
	errMixed := errors.New("the elements must all have the same type")
	var shapes []cty.Type
	for _, item := range elements {
		if !slices.ContainsFunc(shapes, item.Type().Equals) {
			shapes = append(shapes, item.Type())
			if len(shapes) > maxShapes {
				return errMixed
			}
		}
	}
	if len(shapes) == 1 {
		return nil
	}
	// A bare null has no type of its own, and takes that of the others.
	common, _ := convert.UnifyUnsafe(slices.DeleteFunc(shapes, anyType.Equals))
	if common == cty.NilType {
		return errMixed
	}
	for i, item := range elements {
		var err error
		if elements[i], err = Convert(item, common); err != nil {
			return errMixed
		}
	}
	if !cty.CanListVal(elements) {
		return errMixed
	}
	return nil
}
