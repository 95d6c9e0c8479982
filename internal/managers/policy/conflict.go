package policy

import (
	"encoding/json"
	"math"
	"slices"
)

// Conflict says how two policies of equal priority can undo each other on one event. It returns "" if they cannot, as far as
// their comparisons with constants show.
func Conflict(a, b *Policy) string {
	shared := slices.IndexFunc(a.On, func(event string) bool { return slices.Contains(b.On, event) })
	if shared < 0 || a.Priority != b.Priority {
		return ""
	}
	for _, x := range a.branches() {
		for _, y := range b.branches() {
			if first, second := opposed(x.action, y.action); first != "" && canAllHold(slices.Concat(x.bounds, y.bounds)) {
				return "On " + a.On[shared] + ", one can call " + first + " while the other calls " + second
			}
		}
	}
	return ""
}

type branch struct {
	action *Expr
	bounds []bound
}

func (p *Policy) branches() []branch {
	return []branch{{p.Do, boundsOf(p.When, true)}, {p.Else, boundsOf(p.When, false)}}
}

func opposed(a, b *Expr) (first, second string) {
	effectOf := func(call *Expr) (Effect, bool) {
		args := make([]Value, len(call.Args))
		for i, arg := range call.Args {
			args[i] = arg.Value
			if arg.Op != Constant {
				args[i].Text = arg.key()
			}
		}
		return EffectOf(call.Name, args)
	}
	for x := range a.All() {
		for y := range b.All() {
			if x.Type != Action || y.Type != Action {
				continue
			}
			if p, has := effectOf(x); has {
				if q, has := effectOf(y); has && p.Opposes(q) {
					return x.Name, y.Name
				}
			}
		}
	}
	return "", ""
}

func (e *Expr) key() string {
	text, _ := json.Marshal(e) // It holds only finite numbers.
	return string(text)
}

// bound says that an expression lies from low to high, or with isHole that it is anything but low.
type bound struct {
	key       string
	low, high float64
	isHole    bool
}

var (
	negated  = map[string]string{"<": ">=", "<=": ">", ">": "<=", ">=": "<", "==": "!=", "!=": "=="}
	mirrored = map[string]string{"<": ">", "<=": ">=", ">": "<", ">=": "<=", "==": "==", "!=": "!="}
)

// boundsOf returns bounds that must hold if a condition evaluates to truth. It may leave some out.
func boundsOf(e *Expr, truth bool) []bound {
	switch {
	case e == nil:
		return nil
	case e.Name == "!":
		return boundsOf(e.Args[0], !truth)
	case e.Name == "&&" && truth, e.Name == "||" && !truth:
		return slices.Concat(boundsOf(e.Args[0], truth), boundsOf(e.Args[1], truth))
	case e.Op != Call || negated[e.Name] == "":
		return []bound{{e.key(), Truth(truth).Number, Truth(truth).Number, false}}
	}
	sign, left, right := e.Name, e.Args[0], e.Args[1]
	if !truth {
		sign = negated[sign]
	}
	if left.Op == Constant || right.Op != Constant && left.key() > right.key() {
		sign, left, right = mirrored[sign], right, left
	}
	b := bound{key: left.key(), low: math.Inf(-1), high: math.Inf(1)}
	at := right.Value.Number
	if right.Op != Constant || right.Type == Text {
		b.key += " less " + right.key()
	}
	switch sign {
	case "<":
		b.high = math.Nextafter(at, b.low)
	case "<=":
		b.high = at
	case ">":
		b.low = math.Nextafter(at, b.high)
	case ">=":
		b.low = at
	default:
		b.low, b.high, b.isHole = at, at, sign == "!="
	}
	return []bound{b}
}

func canAllHold(bounds []bound) bool {
	for _, a := range bounds {
		for _, b := range bounds {
			if a.key == b.key && !a.isHole && (!b.isHole && a.high < b.low || b.isHole && a.low == b.low && a.high == b.low) {
				return false
			}
		}
	}
	return true
}
