package decode

import (
	"regexp"

	"github.com/zclconf/go-cty/cty"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config/internal/eval"
	"github.com/napctl/napctl/internal/config/internal/syntax"
)

// Type turns the value of an attribute into a T. Its methods read an attribute of a block, as in
// decode.Count.Or(body, "group_size", 64).
type Type[T any] struct {
	// Decode is given a value that is not null, and reports its faults to at.
	Decode func(v cty.Value, at *Evaluation) T
	// Expensive types are costly to decode, so that it pays to work harder at finding nodes that can share a value.
	Expensive bool
	// NamesNodes types suggest [] where a required attribute is null.
	NamesNodes bool
	// Lost is set only for secret types, which may be given sensitive values. It wraps a secret that could not be read.
	Lost func(fleet.Secret) T
	// partlySensitive types are given values with their sensitive marks, and must check the marks themselves.
	partlySensitive bool
}

// NewType returns a type that refuses sensitive values.
func NewType[T any](decode func(cty.Value, *Evaluation) T) *Type[T] { return &Type[T]{Decode: decode} }

// Checked returns a type with one possible fault, "NAME must CLAUSE.", which it reports if read returns false.
func Checked[T any](clause string, read func(cty.Value, *Evaluation) (T, bool)) *Type[T] {
	return NewType(func(v cty.Value, at *Evaluation) T {
		value, ok := read(v, at)
		if !ok {
			at.Must("%s", clause)
		}
		return value
	})
}

func newSecretType[T any](lost func(fleet.Secret) T, decode func(cty.Value, *Evaluation) T) *Type[T] {
	return &Type[T]{Decode: decode, Lost: lost}
}

// Status says whether an attribute has a value.
type Status uint8

const (
	// Unset is the status of an attribute that is absent or null.
	Unset Status = iota
	// Set is the status of an attribute with a valid value.
	Set
	// Invalid is the status of an attribute whose error has been reported. Its value is zero or partial.
	Invalid
)

// Get evaluates an attribute that may not use each.
func (t *Type[T]) Get(b Body, name string) (T, Status) { return t.Constant(b, name).Get(nil) }

// Value is Get for an attribute whose default is the zero value.
func (t *Type[T]) Value(b Body, name string) T { return t.Constant(b, name).Value(nil) }

// Or is Get for an attribute that has a default.
func (t *Type[T]) Or(b Body, name string, fallback T) T { return t.Constant(b, name).Or(nil, fallback) }

// Required is Get for an attribute that must be present and not null. It reports whether the value is valid.
func (t *Type[T]) Required(b Body, name string) (T, bool) {
	attribute := b.Require(name)
	value, status := t.Get(b, name)
	if isNull := attribute != nil && status == Unset; isNull && t.NamesNodes {
		b.Report.Errorf(attribute.Pos, "Invalid "+name, "%s must not be null. For no nodes, write [].", name)
	} else if isNull {
		b.Report.Errorf(attribute.Pos, "Missing "+name, "%s must not be null. Give it a value.", name)
	}
	return value, status == Set
}

// Field prepares an attribute that may use each, and so may differ between the nodes of a block.
func (t *Type[T]) Field(b Body, name string) *Field[T] {
	return newField(b.decoder, b.Attribute(name), t, eval.Options{Each: true})
}

// RequiredField is Field for an attribute that must be present.
func (t *Type[T]) RequiredField(b Body, name string) *Field[T] {
	b.Require(name)
	return t.Field(b, name)
}

// Constant is Field for an attribute that may not use each.
func (t *Type[T]) Constant(b Body, name string) *Field[T] {
	return newField(b.decoder, b.Attribute(name), t, eval.Options{})
}

type outcome[T any] struct {
	value  T
	status Status
}

// constantKey identifies a constant across blocks. Blocks share one scope, so equal text has an equal value.
type constantKey struct {
	valueType any
	source    string
}

// maxShared is the number of different values after which a field that is not Expensive stops caching them.
const maxShared = 2000

// Field is one attribute of a block of nodes. Nodes share evaluations where they can. A nil Field is unset.
type Field[T any] struct {
	Attribute *syntax.Attribute

	decoder   *Decoder
	valueType *Type[T]
	// expr is nil for a constant.
	expr     *eval.Expr
	constant outcome[T]
	shared   map[string]outcome[T]
	// reread takes the place of expr for a secret of an accepted configuration.
	reread func(*eval.Each) outcome[T]
}

var bareLocal = regexp.MustCompile(`^\s*local\.[\w-]+\s*$`)

func newField[T any](d *Decoder, attribute *syntax.Attribute, t *Type[T], options eval.Options) *Field[T] {
	if attribute == nil {
		return nil
	}
	f := &Field[T]{decoder: d, Attribute: attribute, valueType: t}
	options.Secret = t.Lost != nil
	if options.Secret && d.reader != nil {
		return rereadField(d.reader, f, options)
	} else if options.Secret {
		d.Secrets.trace.SecretAt[attribute.Pos] = true
	}
	key := constantKey{t, attribute.Source}
	if known, found := d.constants[key]; found && !options.Constant {
		f.constant = known.(outcome[T])
		return f
	}
	f.expr = d.Scope.Compile(attribute.Expr, options)
	if t.Expensive || attribute.Name == "for_each" {
		d.compiled[attribute.Source] = f.expr
	}
	if !f.expr.Ready() {
		f.constant.status, f.expr = Invalid, nil
	} else if !f.expr.UsesEach() {
		f.constant, f.expr = f.evaluate(nil), nil
		// An invalid value is not cached, so that each block reports it, unless the fault is in a local.
		if f.constant.status != Invalid || bareLocal.MatchString(attribute.Source) {
			d.constants[key] = f.constant
		}
	}
	return f
}

// Varies reports whether nodes may get different values.
func (f *Field[T]) Varies() bool { return f != nil && (f.expr != nil || f.reread != nil) }

// Get returns the value for a node. After an error it is zero or partial.
func (f *Field[T]) Get(each *eval.Each) (T, Status) {
	var o outcome[T]
	switch {
	case f == nil:
	case f.reread != nil:
		o = f.reread(each)
	case f.expr == nil:
		o = f.constant
	case each == nil || !f.expr.Ready():
		o.status = Invalid
	default:
		o = f.share(each)
	}
	return o.value, o.status
}

// Value is Get for an attribute whose default is the zero value.
func (f *Field[T]) Value(each *eval.Each) T {
	v, _ := f.Get(each)
	return v
}

// Or is Get for an attribute that has a default.
func (f *Field[T]) Or(each *eval.Each, fallback T) T {
	if value, status := f.Get(each); status == Set {
		return value
	}
	return fallback
}

func (f *Field[T]) share(each *eval.Each) outcome[T] {
	if !f.valueType.Expensive && len(f.shared) >= maxShared {
		return f.evaluate(each)
	}
	key, keyed := f.expr.Key(each, f.valueType.Expensive)
	if o, found := f.shared[key]; keyed && found {
		if o.status == Invalid {
			f.decoder.Report.Extend(f.Attribute.Pos, each.Name)
		}
		return o
	}
	o := f.evaluate(each)
	if keyed && (o.status != Invalid || !each.Discovered) {
		if f.shared == nil {
			f.shared = map[string]outcome[T]{}
		}
		f.shared[key] = o
	}
	return o
}

func (f *Field[T]) evaluate(each *eval.Each) outcome[T] {
	at := &Evaluation{Report: &f.decoder.Report, environment: f.decoder.Environment, Attribute: f.Attribute, expr: f.expr, each: each}
	v, diagnostic := f.expr.Value(each)
	switch t := f.valueType; {
	case t.Lost != nil && f.decoder.Source.WithoutSecrets:
		return outcome[T]{status: withheldStatus(v, f.expr)}
	case v == cty.NilVal:
		if diagnostic != nil {
			at.Add(*diagnostic)
		}
		return outcome[T]{status: Invalid}
	case v.IsNull():
		return outcome[T]{}
	case at.lacksSecret(v, t.partlySensitive):
		at.refuseUnknown()
		return outcome[T]{status: Invalid}
	case !f.expr.Tainted() || t.partlySensitive || !v.ContainsMarked():
	case t.Lost != nil:
		v, _ = v.UnmarkDeep()
	default:
		at.refuseSensitive()
		return outcome[T]{status: Invalid}
	}
	if f.valueType.Lost != nil {
		f.decoder.Secrets.noteValue(v)
	}
	o := outcome[T]{f.valueType.Decode(v, at), Set}
	if at.Failed {
		o.status = Invalid
	}
	return o
}

// withheldStatus says whether a secret attribute would be set, given its value in a load without secrets. An error may
// be due to a missing secret, so it counts as set. So does the null of try(env("NAME"), null), but not a null in an
// inventory.
func withheldStatus(v cty.Value, expr *eval.Expr) Status {
	if v != cty.NilVal && v.IsNull() && (expr.UsesEach() || len(expr.Unread()) == 0) {
		return Unset
	}
	return Set
}
