package decode

import (
	"fmt"
	"math"

	"github.com/zclconf/go-cty/cty"

	"github.com/napctl/napctl/internal/config/internal/diag"
	"github.com/napctl/napctl/internal/config/internal/eval"
	"github.com/napctl/napctl/internal/config/internal/funcs"
	"github.com/napctl/napctl/internal/config/internal/syntax"
)

// Evaluation is one evaluation of an attribute. A Type reports the faults of the value to it.
type Evaluation struct {
	Report    *diag.Report
	Attribute *syntax.Attribute
	// Failed says that the value has a fault, which has been reported.
	Failed bool

	environment *funcs.Environment
	expr        *eval.Expr
	// each is nil for a constant.
	each *eval.Each
	// ambiguous is set once a table cell could be read as two numbers. Must then reports that as the cause.
	ambiguous error
}

// Add reports a fault in the value.
func (at *Evaluation) Add(p diag.Diagnostic) {
	at.Failed = true
	if at.each == nil {
		at.Report.Add(p)
	} else {
		at.Report.AddFor(at.Attribute.Pos, at.each.Name, p)
	}
}

// Errorf reports a fault at the position of the attribute.
func (at *Evaluation) Errorf(summary, detail string, args ...any) {
	at.Add(diag.Errorf(at.Attribute.Pos, summary, detail, args...))
}

// Must reports "NAME must CLAUSE.", as in at.Must("be a string").
func (at *Evaluation) Must(clause string, args ...any) {
	if at.ambiguous != nil {
		at.Add(eval.AmbiguousNumber(at.Attribute.Pos, at.ambiguous, at.expr.Tainted()))
		return
	}
	name := at.Attribute.Name
	at.Errorf("Invalid "+name, "%s must %s.", name, fmt.Sprintf(clause, args...))
}

// AddAbout reports a fault in one string of the value. If that string is a literal, the fault is reported once, at the
// literal. describe is called only for a fault that will be shown.
func (at *Evaluation) AddAbout(text string, describe func(diag.Pos) diag.Diagnostic) {
	at.Failed = true
	if pos, written := at.expr.Locate(text); written {
		at.Report.Add(describe(pos))
	} else if at.each == nil {
		at.Report.Add(describe(at.Attribute.Pos))
	} else {
		at.Report.AddLazily(at.Attribute.Pos, at.each.Name, func() diag.Diagnostic { return describe(at.Attribute.Pos) })
	}
}

func (at *Evaluation) refuseSensitive() {
	at.Errorf("Sensitive value in "+at.Attribute.Name,
		"%s can be seen in output or in the list of processes, so it cannot hold a sensitive value. "+
			"Keep secrets to credentials: pass them to a command in env or stdin, and to an http power block in secrets.", at.Attribute.Name)
}

// lacksSecret reports whether a value depends on a secret that is missing. The values of a for_each map may do so,
// since each attribute that uses them is checked later.
func (at *Evaluation) lacksSecret(v cty.Value, partlySensitive bool) bool {
	isKnownMap := v.IsKnown() && funcs.IsMapping(v.Type())
	return at.expr.MayBeUnknown() && (!partlySensitive || !isKnownMap) && !v.IsWhollyKnown()
}

// refuseUnknown reports an attribute that is not secret, and whose value depends on a missing secret.
func (at *Evaluation) refuseUnknown() {
	if unread := at.expr.Unread(); len(unread) > 0 {
		at.Report.Add(unread...)
	} else {
		at.refuseSensitive()
	}
}

// AsNumeric is As for a type with numbers in it, which the cells of a table may give.
func (at *Evaluation) AsNumeric(v cty.Value, want cty.Type) (cty.Value, bool) {
	v, err := at.environment.ReadCells(v, want)
	if err != nil {
		at.ambiguous = err
		return cty.NilVal, false
	}
	return As(v, want)
}

// AsInt converts a value to a whole number.
func (at *Evaluation) AsInt(v cty.Value) (int, bool) {
	if v, ok := at.AsNumeric(v, cty.Number); ok {
		return funcs.Int(v)
	}
	return 0, false
}

// AsNumber converts a value to a finite number.
func (at *Evaluation) AsNumber(v cty.Value) (float64, bool) {
	v, ok := at.AsNumeric(v, cty.Number)
	if !ok {
		return 0, false
	}
	number, _ := v.AsBigFloat().Float64()
	return number, !math.IsInf(number, 0)
}
