package eval

import (
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/napctl/napctl/internal/config/internal/diag"
	"github.com/napctl/napctl/internal/config/internal/funcs"
	"github.com/napctl/napctl/internal/config/internal/inputs"
)

// Options says what an expression may use.
type Options struct {
	// Each allows each.*.
	Each bool
	// Constant forbids variables, locals and tagged().
	Constant bool
	// Secret says that the value is a secret even if it is a literal.
	Secret bool

	isLocal bool
}

// Expr is an expression ready to be evaluated.
type Expr struct {
	scope   *Scope
	root    hclsyntax.Expression
	options Options
	// uses holds the variables, locals and tags that it reads.
	uses []use
	// eachUses holds its references to each.*.
	eachUses []*eachNode
	// literals holds its plain strings, and places the same by their text.
	literals []literal
	places   map[string]diag.Pos

	unread Unread

	// reads has the variables and locals that the expression names, and the inputs that its calls have read so far.
	reads map[inputs.Ref]bool

	prepared, broken, tainted, marksSensitive bool
}

type use struct {
	symbol *symbol
	pos    diag.Pos
}

type literal struct {
	text string
	pos  diag.Pos
}

// UsesEach reports whether the value may differ between nodes.
func (e *Expr) UsesEach() bool { return len(e.eachUses) > 0 }

// Tainted reports whether a sensitive value went into the last Value.
func (e *Expr) Tainted() bool { return e.tainted }

// Ready computes what the expression uses, and reports whether it can be
// evaluated. If not, the cause has been reported.
func (e *Expr) Ready() bool {
	if !e.prepared {
		e.prepared = true
		for _, u := range e.uses {
			ok := e.scope.evaluate(u.symbol, u.pos)
			e.broken, e.tainted = e.broken || !ok, e.tainted || u.symbol.tainted
			e.unread.add(u.symbol.unread...)
		}
	}
	return !e.broken
}

// Value evaluates the expression for a node, which may be nil unless UsesEach. On failure it returns cty.NilVal, and a
// diagnostic unless the cause has already been reported.
func (e *Expr) Value(each *Each) (value cty.Value, diagnostic *diag.Diagnostic) {
	if !e.Ready() {
		return cty.NilVal, nil
	}
	pos := diag.At(e.root.Range())
	defer func() {
		if cause := recover(); cause != nil {
			// The next node would only waste the same time again.
			e.broken = true
			value, diagnostic = cty.NilVal, new(e.scope.budget.explain(cause, pos))
			if ambiguous, ok := cause.(*funcs.AmbiguousCellError); ok {
				diagnostic = new(AmbiguousNumber(pos, ambiguous, e.tainted || e.options.Secret))
			}
		}
	}()
	e.begin(each)
	value, diags := e.root.Value(nil)
	if diags.HasErrors() {
		return cty.NilVal, new(e.describe(diags[0]))
	}
	unknown := !value.IsKnown() || !givesMeasuredValue(e.root) && e.scope.budget.measure(value).unknown
	if unknown && !e.MayBeUnknown() {
		return cty.NilVal, new(diag.Errorf(pos, "Invalid expression", "This has no definite value. Check it for a null."))
	}
	return value, nil
}

// givesMeasuredValue reports whether the size of expr's value has already been charged to the budget. That saves
// several passes over a large inventory.
func givesMeasuredValue(expr hclsyntax.Expression) bool {
	switch e := expr.(type) {
	case *onceNode:
		return givesMeasuredValue(e.Expression)
	case *pathNode:
		return givesMeasuredValue(e.source)
	case *callNode:
		return !e.function.Shallow
	case *loopSourceNode:
		return givesMeasuredValue(e.Expression)
	case *hclsyntax.ForExpr:
		// A loop that only picks from its elements gives no more than it is given.
		if path, isPath := e.ValExpr.(*pathNode); isPath {
			_, ofElement := path.source.(*hclsyntax.ScopeTraversalExpr)
			return ofElement && givesMeasuredValue(e.CollExpr)
		}
	case *symbolNode, *eachNode:
		return true
	}
	return false
}

func (e *Expr) begin(each *Each) {
	e.scope.each = each
	if e.UsesEach() {
		e.scope.budget.creditNode()
		e.tainted = e.tainted || each.Tainted
		e.unread.add(each.Unread...)
	}
}

// Locate finds where text is written as a plain string, in the expression or in
// a local that it uses.
func (e *Expr) Locate(text string) (diag.Pos, bool) { return e.locate(text, map[*Expr]bool{nil: true}) }

func (e *Expr) locate(text string, visited map[*Expr]bool) (diag.Pos, bool) {
	if visited[e] {
		return diag.Pos{}, false
	}
	visited[e] = true
	if e.places == nil {
		e.places = make(map[string]diag.Pos, len(e.literals))
		for _, l := range e.literals {
			if _, seen := e.places[l.text]; !seen {
				e.places[l.text] = l.pos
			}
		}
	}
	if pos, found := e.places[text]; found {
		return pos, true
	}
	for _, u := range e.uses {
		if pos, found := u.symbol.expr.locate(text, visited); found {
			return pos, true
		}
	}
	return diag.Pos{}, false
}

// detailFunc is attached to napctl's own errors. It returns as much of the detail as may be shown. It is called only
// for an error that is shown, since suggestions are slow to find.
type detailFunc func(tainted, secret bool) string

const withheld = "The details are left out, because they could show a sensitive value. Check the expression at this position."

func (e *Expr) describe(d *hcl.Diagnostic) diag.Diagnostic {
	diagnostic := diag.Diagnostic{Pos: diag.At(e.root.Range()), Summary: d.Summary, Detail: d.Detail}
	if d.Subject != nil {
		diagnostic.Pos = diag.At(*d.Subject)
	}
	if word, ours := d.Extra.(detailFunc); ours {
		diagnostic.Detail = word(e.tainted, e.options.Secret)
	} else if (e.tainted || e.options.Secret) && d.Summary != "Invalid index" { // That error never shows the key.
		diagnostic.Detail = withheld
	}
	return diagnostic
}

// AmbiguousNumber turns an error of Environment.ReadCells into a diagnostic.
func AmbiguousNumber(pos diag.Pos, err error, isSensitive bool) diag.Diagnostic {
	if isSensitive {
		return diag.Errorf(pos, "Ambiguous number", "A cell of a table could have a decimal mark or a thousands separator. %s", withheld)
	}
	return diag.Errorf(pos, "Ambiguous number", "%v", err)
}

func failWith(at hcl.Range, summary string, word detailFunc) (cty.Value, hcl.Diagnostics) {
	return cty.DynamicVal, hcl.Diagnostics{{Severity: hcl.DiagError, Summary: summary, Subject: &at, Extra: word}}
}

// fail is an error whose detail holds no value.
func fail(at hcl.Range, summary, detail string) (cty.Value, hcl.Diagnostics) {
	return failWith(at, summary, func(_, _ bool) string { return detail })
}

// Unread holds one error for each failed call of file() or env() that went into a value. In a scope WithoutSecrets such
// a call gives an unknown value, and its error is reported only if an attribute that is not secret uses the value.
type Unread []diag.Diagnostic

func (u *Unread) add(diagnostics ...diag.Diagnostic) {
	for _, p := range diagnostics {
		if !slices.ContainsFunc(*u, func(known diag.Diagnostic) bool { return known.Pos == p.Pos }) {
			*u = append(*u, p)
		}
	}
}

// Unread returns what could not be read for the last Value.
func (e *Expr) Unread() Unread { return e.unread }

// MayBeUnknown reports whether a missing secret may have made all or part of the last Value unknown.
func (e *Expr) MayBeUnknown() bool {
	return e.scope.WithoutSecrets && (e.tainted || len(e.unread) > 0)
}
