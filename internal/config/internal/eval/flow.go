package eval

import (
	"github.com/zclconf/go-cty/cty"

	"github.com/napctl/napctl/internal/config/internal/inputs"
)

// readers are the functions that read what their first argument names.
var readers = map[string]inputs.Kind{"file": inputs.File, "predict": inputs.File, "env": inputs.Env, "tagged": inputs.Tag}

// noteRead records the input that a call reads. It skips a name that is itself sensitive, which must not be stored.
func (n *callNode) noteRead(args []cty.Value) {
	if kind, reads := readers[n.Name]; reads && len(args) > 0 && args[0].Type() == cty.String && !args[0].IsMarked() && !args[0].IsNull() {
		n.owner.read(inputs.Ref{Kind: kind, Name: args[0].AsString()})
	}
}

func (e *Expr) read(ref inputs.Ref) {
	if e.reads == nil {
		e.reads = map[inputs.Ref]bool{}
	}
	e.reads[ref] = true
}

// UsesEachValue reports whether the expression names each.value.
func (e *Expr) UsesEachValue() bool { return e.reads[inputs.Ref{Kind: inputs.EachValue}] }

// Reach returns all that some expressions have read, through variables and locals too.
func (s *Scope) Reach(open ...*Expr) map[inputs.Ref]bool {
	reached := map[inputs.Ref]bool{}
	for open = append([]*Expr{}, open...); len(open) > 0; open = open[1:] {
		if open[0] == nil {
			continue
		}
		for ref := range open[0].reads {
			if reached[ref] {
				continue
			}
			reached[ref] = true
			switch ref.Kind {
			case inputs.Local:
				open = append(open, s.locals[ref.Name].expr)
			case inputs.Variable:
				open = append(open, s.variables[ref.Name].sources...)
			}
		}
	}
	return reached
}

// Flows returns the inputs that have flowed into secret attributes or sensitive(), and those that have flowed into
// other attributes. forEach has the expressions that each.value comes from.
func (s *Scope) Flows(forEach []*Expr) (secret, public map[inputs.Ref]bool) {
	var secrets, others []*Expr
	var marking []inputs.Ref
	for _, e := range s.attributes {
		if e.options.Secret || e.marksSensitive {
			secrets = append(secrets, e)
		}
		if !e.options.Secret {
			others = append(others, e)
		}
	}
	for _, local := range s.locals {
		if local.expr != nil && local.expr.marksSensitive {
			secrets, marking = append(secrets, local.expr), append(marking, local.ref)
		}
	}
	secret = s.Reach(secrets...)
	if secret[inputs.Ref{Kind: inputs.EachValue}] {
		secret = s.Reach(append(secrets, forEach...)...)
	}
	for _, ref := range marking {
		secret[ref] = true
	}
	return secret, s.Reach(others...)
}
