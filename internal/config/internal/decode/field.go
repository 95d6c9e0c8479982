package decode

import (
	"fmt"

	"github.com/zclconf/go-cty/cty"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config/internal/diag"
	"github.com/napctl/napctl/internal/config/internal/eval"
	"github.com/napctl/napctl/internal/config/internal/funcs"
	"github.com/napctl/napctl/internal/config/internal/syntax"
)

// valueType turns values into T.
type valueType[T any] struct {
	// decode is given a value that is not null. It reports faults to the site.
	decode func(v cty.Value, at *site) T
	// lost is set for the secret types, which take sensitive values and are given them unmarked. It makes the value of one that cannot be read.
	lost func(fleet.Secret) T
	// partlySensitive types are given marked values, and judge them.
	partlySensitive bool
	// wide types may be costly to decode, and are worth more effort to share.
	wide bool
}

type status uint8

const (
	// unset is an attribute that is absent or null.
	unset status = iota
	set
	// invalid is one whose error has been reported.
	invalid
)

type outcome[T any] struct {
	value  T
	status status
}

// constantKey identifies a constant across blocks. No block has a scope of its
// own, so equal text has an equal value.
type constantKey struct {
	valueType any
	source    string
}

// maxShared is how many different values it takes for a field that is not wide
// to give up hope of two nodes with the same one.
const maxShared = 2000

// field is one attribute, evaluated as few times as its nodes allow. A nil
// field is unset.
type field[T any] struct {
	loader    *loader
	attribute *syntax.Attribute
	valueType *valueType[T]
	// expr is nil for a constant.
	expr     *eval.Expr
	constant outcome[T]
	shared   map[string]outcome[T]
	// afresh takes the place of expr for a secret of an accepted configuration.
	afresh func(*eval.Each) outcome[T]
}

// nodeField prepares an attribute that may use each. It returns nil for nil.
func nodeField[T any](l *loader, attribute *syntax.Attribute, t *valueType[T]) *field[T] {
	return newField(l, attribute, t, eval.Options{Each: true})
}

// constant evaluates an attribute that is not about one node.
func constant[T any](l *loader, attribute *syntax.Attribute, t *valueType[T]) (T, status) {
	return newField(l, attribute, t, eval.Options{}).get(nil)
}

// constantOr is constant for an attribute that has a default.
func constantOr[T any](l *loader, attribute *syntax.Attribute, t *valueType[T], fallback T) T {
	if value, state := constant(l, attribute, t); state == set {
		return value
	}
	return fallback
}

// requiredValue is constant for an attribute that must be there and not null.
func requiredValue[T any](l *loader, block *syntax.Block, c contents, name string, t *valueType[T]) (T, bool) {
	attribute := l.required(block, c, name)
	value, state := constant(l, attribute, t)
	if attribute != nil && state == unset {
		l.report.Errorf(attribute.Pos, "Missing "+name, "%s must not be null. Give it a value.", name)
	}
	return value, state == set
}

// requiredNodes is requiredValue for an attribute that names nodes, where null may have been meant as none.
func requiredNodes[T any](l *loader, block *syntax.Block, c contents, name string, t *valueType[T]) (T, bool) {
	attribute := l.required(block, c, name)
	value, state := constant(l, attribute, t)
	if attribute != nil && state == unset {
		l.report.Errorf(attribute.Pos, "Invalid "+name, "%s must not be null. For no nodes, write [].", name)
	}
	return value, state == set
}

func newField[T any](l *loader, attribute *syntax.Attribute, t *valueType[T], options eval.Options) *field[T] {
	if attribute == nil {
		return nil
	}
	f := &field[T]{loader: l, attribute: attribute, valueType: t}
	options.Secret = t.lost != nil
	if options.Secret && l.fresh != nil {
		return freshField(l.fresh, f, options)
	} else if options.Secret {
		l.trace.SecretAt[attribute.Pos] = true
	}
	key := constantKey{t, attribute.Source}
	if known, found := l.constants[key]; found && !options.Constant {
		f.constant = known.(outcome[T])
		return f
	}
	f.expr = l.scope.Compile(attribute.Expr, options)
	if t.wide && l.needs.dynamic || attribute.Name == "for_each" {
		l.compiled[attribute.Source] = f.expr
	}
	if !f.expr.Ready() {
		f.constant.status, f.expr = invalid, nil
	} else if !f.expr.UsesEach() {
		f.constant, f.expr = f.evaluate(nil), nil
		// A fault is reported again for each block, unless it lies in a local.
		if f.constant.status != invalid || isBareLocal(attribute.Source) {
			l.constants[key] = f.constant
		}
	}
	return f
}

// varies reports whether nodes may get different values.
func (f *field[T]) varies() bool { return f != nil && (f.expr != nil || f.afresh != nil) }

// get returns the value for a node. After an error it is zero or partial.
func (f *field[T]) get(each *eval.Each) (T, status) {
	var o outcome[T]
	switch {
	case f == nil:
	case f.afresh != nil:
		o = f.afresh(each)
	case f.expr == nil:
		o = f.constant
	case each == nil || !f.expr.Ready():
		o.status = invalid
	default:
		o = f.share(each)
	}
	return o.value, o.status
}

// value is get for an attribute whose zero value stands for unset.
func (f *field[T]) value(each *eval.Each) T {
	v, _ := f.get(each)
	return v
}

func (f *field[T]) share(each *eval.Each) outcome[T] {
	if !f.valueType.wide && len(f.shared) >= maxShared {
		return f.evaluate(each)
	}
	key, keyed := f.expr.Key(each, f.valueType.wide)
	if o, found := f.shared[key]; keyed && found {
		if o.status == invalid {
			f.loader.report.Extend(f.attribute.Pos, each.Name)
		}
		return o
	}
	o := f.evaluate(each)
	if keyed && (o.status != invalid || !each.Discovered) {
		if f.shared == nil {
			f.shared = map[string]outcome[T]{}
		}
		f.shared[key] = o
	}
	return o
}

func (f *field[T]) evaluate(each *eval.Each) outcome[T] {
	at := &site{report: &f.loader.report, host: &f.loader.host, attribute: f.attribute, expr: f.expr, each: each}
	v, problem := f.expr.Value(each)
	switch t := f.valueType; {
	case t.lost != nil && f.loader.withoutSecrets:
		return outcome[T]{status: withheldStatus(v, f.expr)}
	case v == cty.NilVal:
		if problem != nil {
			at.add(*problem)
		}
		return outcome[T]{status: invalid}
	case v.IsNull():
		return outcome[T]{}
	case at.refuseUnknown(v, t.partlySensitive):
		return outcome[T]{status: invalid}
	case !f.expr.Tainted() || t.partlySensitive || !v.ContainsMarked():
	case t.lost != nil:
		v, _ = v.UnmarkDeep()
	default:
		at.refuseSensitive()
		return outcome[T]{status: invalid}
	}
	if f.valueType.lost != nil {
		f.loader.noteSecret(v)
	}
	o := outcome[T]{f.valueType.decode(v, at), set}
	if at.failed {
		o.status = invalid
	}
	return o
}

// site is one evaluation of an attribute: where its faults are reported.
type site struct {
	report    *diag.Report
	host      *funcs.Host
	attribute *syntax.Attribute
	expr      *eval.Expr
	// each is nil for a constant.
	each   *eval.Each
	failed bool
	// ambiguous is set once a cell could not be read as a number. It is then the cause that must reports.
	ambiguous error
}

func (s *site) add(p diag.Diagnostic) {
	s.failed = true
	if s.each == nil {
		s.report.Add(p)
	} else {
		s.report.AddFor(s.attribute.Pos, s.each.Name, p)
	}
}

// must reports that the value is not what the attribute takes.
func (s *site) must(clause string, args ...any) {
	if s.ambiguous != nil {
		s.add(eval.AmbiguousNumber(s.attribute.Pos, s.ambiguous, s.expr.Tainted()))
		return
	}
	name := s.attribute.Name
	s.add(diag.Errorf(s.attribute.Pos, "Invalid "+name, "%s must %s.", name, fmt.Sprintf(clause, args...)))
}

// addAbout reports a fault in one string of the value. If the string is written
// out somewhere, the fault is placed there, and is the same for every node.
// describe is not called for a fault that would not be shown.
func (s *site) addAbout(text string, describe func(diag.Pos) diag.Diagnostic) {
	s.failed = true
	if pos, written := s.expr.Locate(text); written {
		s.report.Add(describe(pos))
	} else if s.each == nil || !s.report.Extend(s.attribute.Pos, s.each.Name) {
		s.add(describe(s.attribute.Pos))
	}
}

func (s *site) refuseSensitive() {
	s.add(diag.Errorf(s.attribute.Pos, "Sensitive value in "+s.attribute.Name,
		"%s can be seen in output or in the list of processes, so it cannot hold a sensitive value. "+
			"Keep secrets to credentials: pass them to a command in env or stdin, and to an http power block in secrets.", s.attribute.Name))
}
