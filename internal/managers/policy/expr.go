package policy

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"iter"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/napctl/napctl/internal/learn/model"
	"github.com/napctl/napctl/internal/util/collect"
)

// Type is the type of an expression. It is known when the configuration is loaded.
type Type uint8

// The types. Amount is only for parameters: a Number, or the Text "all".
const (
	Number Type = iota
	Bool
	Text
	Action
	Amount
)

func (t Type) String() string {
	return [...]string{"a number", "a condition", "a string", "an action", `a count, a share below 1, or "all"`}[t]
}

// Value is the result of an expression. A Bool is a Number of 0 or 1.
type Value struct {
	Number float64 `json:",omitzero"`
	Text   string  `json:",omitzero"`
}

// Op is a kind of Expr.
type Op string

// The kinds of expression. Those from SensorRef to NodeRef look up Name. An operator is a Call whose Name is its sign.
const (
	Constant    Op = "constant"
	SensorRef   Op = "sensor"
	PropertyRef Op = "property"
	MessageRef  Op = "message"
	ObjectRef   Op = "mo"
	SignalRef   Op = "signal"
	VMRef       Op = "vm"
	NodeRef     Op = "node"
	Call        Op = "call"
)

// Expr is an expression whose constant parts have been evaluated.
type Expr struct {
	Op    Op
	Type  Type
	Name  string  `json:",omitzero"`
	Value Value   `json:",omitzero"`
	Args  []*Expr `json:",omitempty"`
	// Model is set for a call of Predict, which has an argument for each of its inputs.
	Model *model.Model `json:",omitzero"`
}

// Hash is the same for expressions that mean the same.
func (e *Expr) Hash() string { return fmt.Sprintf("%.8x", sha256.Sum256([]byte(e.key()))) }

// Label names a lookup among a manager's readings, as in inlet, signal.price or children_max("inlet").
func (e *Expr) Label() string {
	switch e.Op {
	case Constant:
		if e.Type == Text {
			return strconv.Quote(e.Value.Text)
		}
		return e.Value.format(e.Type)
	case SensorRef:
		return e.Name
	case Call:
		return e.Name + "(" + strings.Join(collect.Map(e.Args, (*Expr).Label), ", ") + ")"
	default:
		return string(e.Op) + "." + e.Name
	}
}

// Duration returns the value of an argument that is a duration.
func (v Value) Duration() time.Duration { return time.Duration(v.Number * float64(time.Second)) }

// All yields the expression and each of its parts. A nil Expr yields nothing.
func (e *Expr) All() iter.Seq[*Expr] {
	return func(yield func(*Expr) bool) { e.walk(yield) }
}

func (e *Expr) walk(yield func(*Expr) bool) bool {
	if e == nil {
		return true
	}
	if !yield(e) {
		return false
	}
	for _, arg := range e.Args {
		if !arg.walk(yield) {
			return false
		}
	}
	return true
}

// Parts yields every part of the policy's three expressions.
func (p *Policy) Parts() iter.Seq[*Expr] {
	return func(yield func(*Expr) bool) { _ = p.When.walk(yield) && p.Do.walk(yield) && p.Else.walk(yield) }
}

// Calls yields the calls and the operators among Parts.
func (p *Policy) Calls() iter.Seq[*Expr] {
	return func(yield func(*Expr) bool) {
		for e := range p.Parts() {
			if e.Op == Call && !yield(e) {
				return
			}
		}
	}
}

// IsLookup reports whether the expression's value comes from outside it.
func (e *Expr) IsLookup() bool {
	return e.Op != Constant && (e.Op != Call || Functions[e.Name].LooksUp)
}

// Lookup gives the value of an expression that IsLookup, whose arguments are args.
type Lookup func(e *Expr, args []Value) (Value, error)

// ErrPending is in the error of a Lookup for a sensor whose first reading is on its way. That is no failure, so Try does
// not fall back from it.
var ErrPending = errors.New("it has not been read yet")

// CheckLookups returns the error of the first value in an expression that can be neither looked up nor replaced by Try.
func (e *Expr) CheckLookups(lookup Lookup) (err error) {
	if e == nil {
		return nil
	}
	if e.IsLookup() || e.Name == Try {
		_, err = e.Eval(lookup)
		return err
	}
	for i := 0; i < len(e.Args) && err == nil; i++ {
		err = e.Args[i].CheckLookups(lookup)
	}
	return err
}

func (e *Expr) firstThatWorks(lookup Lookup) (value Value, err error) {
	for _, arg := range e.Args {
		if value, err = arg.Eval(lookup); err == nil || errors.Is(err, ErrPending) {
			break
		}
	}
	return value, err
}

// Eval evaluates an expression that is no Action. It evaluates every part outside a Try, so
// that a sensor which has failed is noticed wherever it stands.
func (e *Expr) Eval(lookup Lookup) (Value, error) {
	if e.Op == Constant {
		return e.Value, nil
	}
	if e.Op == Call && e.Name == Try {
		return e.firstThatWorks(lookup)
	}
	var few [3]Value
	args := few[:0]
	for _, arg := range e.Args {
		value, err := arg.Eval(lookup)
		if err != nil && (e.Name != "?" || !errors.Is(err, errNoNumber)) {
			return value, err
		} else if err != nil {
			// A conditional is how a division by zero is guarded against.
			value.Number = math.NaN()
		}
		args = append(args, value)
	}
	if e.IsLookup() {
		return lookup(e, args)
	}
	if e.Model != nil {
		number, err := e.Model.PredictWithinReach(collect.Map(args, func(v Value) float64 { return v.Number }))
		return Value{Number: number}, err
	}
	result := e.apply(args)
	if math.IsNaN(result.Number) || math.IsInf(result.Number, 0) {
		return result, errNoNumber
	}
	return result, nil
}

var errNoNumber = errors.New("it divides by zero")

func (e *Expr) apply(args []Value) Value {
	switch e.Name {
	case "?":
		if math.IsNaN(args[0].Number) {
			return args[0]
		}
		return args[2-int(args[0].Number)]
	case "template":
		var text strings.Builder
		for i, arg := range args {
			text.WriteString(arg.format(e.Args[i].Type))
		}
		return Value{Text: text.String()}
	case "==":
		return Truth(args[0] == args[1])
	case "!=":
		return Truth(args[0] != args[1])
	}
	a, b := args[0].Number, args[len(args)-1].Number
	if compare, compares := comparisons[e.Name]; compares {
		return Truth(compare(a, b))
	}
	if len(args) == 1 && unary[e.Name] != nil {
		return Value{Number: unary[e.Name](a)}
	}
	for _, arg := range args[1:] {
		a = binary[e.Name](a, arg.Number)
	}
	return Value{Number: a}
}

var (
	comparisons = map[string]func(a, b float64) bool{
		"<": func(a, b float64) bool { return a < b }, "<=": func(a, b float64) bool { return a <= b },
		">": func(a, b float64) bool { return a > b }, ">=": func(a, b float64) bool { return a >= b },
	}
	unary = map[string]func(float64) float64{
		"abs": math.Abs, "ceil": math.Ceil, "floor": math.Floor,
		"negate": func(a float64) float64 { return -a }, "!": func(a float64) float64 { return 1 - a },
	}
	binary = map[string]func(a, b float64) float64{
		"+": func(a, b float64) float64 { return a + b }, "-": func(a, b float64) float64 { return a - b },
		"*": func(a, b float64) float64 { return a * b }, "/": func(a, b float64) float64 { return a / b },
		"%": math.Mod, "min": math.Min, "max": math.Max, "&&": math.Min, "||": math.Max,
	}
)

// Truth converts a bool to a Value.
func Truth(holds bool) Value {
	if holds {
		return Value{Number: 1}
	}
	return Value{}
}

// format returns a value of type t as text.
func (v Value) format(t Type) string {
	switch t {
	case Number:
		return strconv.FormatFloat(v.Number, 'f', -1, 64)
	case Bool:
		return strconv.FormatBool(v.Number != 0)
	default:
		return v.Text
	}
}
