package funcs

import (
	"errors"
	"fmt"
	"math"
	"reflect"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config/internal/diag"
	"github.com/napctl/napctl/internal/config/internal/syntax"
	"github.com/napctl/napctl/internal/util/collect"
)

// NeedKind says which function made a Need.
type NeedKind string

// The kinds of need.
const (
	AllOf    NeedKind = "all_of"
	AnyOf    NeedKind = "any_of"
	AtLeast  NeedKind = "at_least"
	Capacity NeedKind = "capacity"
)

// Need is a need as written. Its names are looked up once all nodes are known.
type Need struct {
	Kind NeedKind
	// Pos is where the function was called.
	Pos diag.Pos
	// Amount is the count of an AtLeast, or a Capacity's amount of Resource in
	// thousandths.
	Amount   int64
	Resource string
	Operands []Operand

	depth int
}

// Operand is a nested Need, or else a host list.
type Operand struct {
	Need     *Need
	HostList string
}

var needType = cty.Capsule("need", reflect.TypeFor[Need]())

// NeedIn returns the need that v is, or nil.
func NeedIn(v cty.Value) *Need {
	v, _ = v.Unmark()
	if !v.Type().Equals(needType) || v.IsNull() || !v.IsKnown() {
		return nil
	}
	return v.EncapsulatedValue().(*Need)
}

// NewNeed makes a need of host lists, needs and lists of them, none of which
// may be marked. Lists are spread out.
func NewNeed(kind NeedKind, values ...cty.Value) (*Need, error) {
	n := &Need{Kind: kind, depth: 1}
	if err := n.flatten(values); err != nil {
		return nil, err
	}
	if n.depth > syntax.MaxDepth {
		return nil, fmt.Errorf("needs may nest at most %d deep: flatten them", syntax.MaxDepth)
	}
	return n, nil
}

func (n *Need) flatten(values []cty.Value) error {
	for _, v := range values {
		switch nested := NeedIn(v); {
		case v.IsNull():
			return errors.New("null names no node: leave it out, or write [] in its place")
		case nested != nil:
			n.Operands = append(n.Operands, Operand{Need: nested})
			n.depth = max(n.depth, nested.depth+1)
		case v.Type() == cty.String:
			n.Operands = append(n.Operands, Operand{HostList: v.AsString()})
		case IsSequence(v.Type()):
			if err := n.flatten(v.AsValueSlice()); err != nil {
				return err
			}
		default:
			return fmt.Errorf("a value of type %s names no node: give a name in double quotes, a list or a need", v.Type().FriendlyName())
		}
	}
	return nil
}

func needValue(kind NeedKind, amount int64, resource string, operands []cty.Value) (cty.Value, error) {
	n, err := NewNeed(kind, operands...)
	if err != nil {
		return cty.NilVal, err
	}
	n.Amount, n.Resource = amount, resource
	return cty.CapsuleVal(needType, n), nil
}

func allOf(args []cty.Value) (cty.Value, error) { return needValue(AllOf, 0, "", args) }
func anyOf(args []cty.Value) (cty.Value, error) { return needValue(AnyOf, 1, "", args) }

func atLeast(args []cty.Value) (cty.Value, error) {
	count, whole := Int(args[0])
	if !whole || count < 0 {
		return cty.NilVal, errors.New("the count must be a whole number, 0 or more")
	}
	return needValue(AtLeast, int64(count), "", args[1:])
}

func capacity(args []cty.Value) (cty.Value, error) {
	const most = 1e15 // What the largest fleet can offer.
	amount, ok := Thousandths(args[1], most)
	if !ok {
		return cty.NilVal, errors.New("the amount must be a number from 0 to 1e15")
	}
	return needValue(Capacity, amount, args[0].AsString(), args[2:])
}

// Thousandths rounds a number to thousandths, if it is from 0 to most.
func Thousandths(number cty.Value, most float64) (int64, bool) {
	f, _ := number.AsBigFloat().Float64()
	if f < 0 || f > most {
		return 0, false
	}
	whole, fraction := math.Modf(f)
	return int64(whole)*fleet.Unit + int64(math.Round(fraction*fleet.Unit)), true
}

// hosts gives no names for an empty string, such as an inventory's empty cell.
func hosts(args []cty.Value) (cty.Value, error) {
	if strings.TrimSpace(args[0].AsString()) == "" {
		return Strings(nil), nil
	}
	expanded, err := fleet.ExpandHosts(args[0].AsString())
	return Strings(collect.Map(expanded, func(host fleet.Host) string { return host.Name })), err
}
