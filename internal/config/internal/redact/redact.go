// Package redact takes the secrets out of a configuration's inputs, so that the rest can be stored.
//
// An input that flows only into secrets is withheld whole. One that flows into both, such as an inventory with a column
// of passwords, loses as much as it can: each part that may be secret is taken out in turn, and stays out if the
// configuration still means the same without it.
package redact

import (
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/napctl/napctl/internal/config/internal/diag"
	"github.com/napctl/napctl/internal/config/internal/inputs"
	"github.com/napctl/napctl/internal/config/internal/syntax"
)

// mostValueTrials bounds the trial loads for secrets that have no column or key of their own.
const mostValueTrials = 64

type redactor struct {
	trace *inputs.Trace
	// meansSame reports whether a set loads, and has the same meaning as the traced inputs.
	meansSame func(*inputs.Set) bool
	set       *inputs.Set
	// edits has the new expressions of some attributes.
	edits map[diag.Pos]string
	// keys has the columns and keys that lead to a secret.
	keys  map[string]bool
	mixed []mixedInput

	valueTrials int
}

// mixedInput is an input or an expression that both secrets and other attributes use.
type mixedInput struct {
	text         string
	isExpression bool
	// put stores what is left of the text. With isWhole, the whole text is withheld.
	put func(text string, isWhole bool)
}

// Inputs returns the traced inputs without their secrets.
func Inputs(trace *inputs.Trace, meansSame func(*inputs.Set) bool) (*inputs.Set, error) {
	r := &redactor{trace: trace, meansSame: meansSame, set: trace.Clone(), edits: map[diag.Pos]string{}, keys: map[string]bool{}}
	for _, name := range slices.Sorted(maps.Keys(trace.Sources)) {
		r.set.Sources[name] = syntax.Rewrite(r.source(name), r.classifyAttribute)
	}
	r.classifyInputs(inputs.Variable, r.set.Variables)
	r.classifyInputs(inputs.Env, r.set.Env)
	r.classifyInputs(inputs.File, r.set.Files)
	if !meansSame(r.set) {
		return nil, errors.New("the configuration does not mean the same without its secrets")
	}
	for _, m := range r.mixed {
		r.separate(m)
	}
	if r.valueTrials > mostValueTrials {
		return nil, errors.New("its secrets cannot be told from the rest of an input that has both. Give them a column, a key or a file of their own")
	}
	return r.set, nil
}

func (r *redactor) source(name string) syntax.File {
	return syntax.File{Name: name, Text: []byte(r.trace.Sources[name])}
}

func (r *redactor) flows(ref inputs.Ref) (isSecret, isPublic bool) {
	if ref.Kind == inputs.Variable && slices.Contains(r.trace.Sensitive, ref.Name) {
		return true, false
	}
	// An input that nothing uses may be an old secret.
	return r.trace.Secret[ref] || !r.trace.Public[ref], r.trace.Public[ref]
}

func (r *redactor) classifyAttribute(top *syntax.Block, a *syntax.Attribute) (source string, isEdited bool) {
	var isSecret, isPublic bool
	switch {
	case r.trace.SecretAt[a.Pos]:
		isSecret = true
	case top.Type == "locals":
		isSecret, isPublic = r.flows(inputs.Ref{Kind: inputs.Local, Name: a.Name})
	case top.Type == "variable" && a.Name == "default":
		isSecret, isPublic = r.flows(inputs.Ref{Kind: inputs.Variable, Name: top.Labels[0]})
	case a.Name == "for_each":
		isSecret, isPublic = r.trace.Secret[inputs.Ref{Kind: inputs.EachValue}] || strings.Contains(a.Source, "sensitive"), true
	}
	if !isSecret {
		return "", false
	}
	addKeys(r.keys, a.Expr)
	switch {
	case len(literalsOf(a.Expr)) == 0:
		return "", false // It is a reference already, such as env("BMC_PASSWORD").
	case !isPublic:
		r.edits[a.Pos] = withoutWritten(a.Source)
		return r.edits[a.Pos], true
	}
	r.mixed = append(r.mixed, mixedInput{a.Source, true, func(text string, isWhole bool) {
		r.edits[a.Pos] = text
		if isWhole {
			r.edits[a.Pos] = " " + inputs.WithheldCall
		}
		r.set.Sources[a.Pos.File] = syntax.Rewrite(r.source(a.Pos.File), func(_ *syntax.Block, a *syntax.Attribute) (string, bool) {
			source, isEdited := r.edits[a.Pos]
			return source, isEdited
		})
	}})
	return "", false
}

func (r *redactor) classifyInputs(kind inputs.Kind, all map[string]inputs.Input) {
	for _, name := range slices.Sorted(maps.Keys(all)) {
		input := all[name]
		put := func(text string, isWhole bool) {
			left := input.WithContent(text)
			left.Secret, left.Withheld = isWhole || text != input.Content(), isWhole
			all[name] = left
		}
		switch isSecret, isPublic := r.flows(inputs.Ref{Kind: kind, Name: name}); {
		case !isSecret:
		case input.Missing:
			input.Secret = true
			all[name] = input
		case input.Content() == "":
		case !isPublic:
			put("", true)
		default:
			r.mixed = append(r.mixed, mixedInput{input.Content(), input.IsExpression, put})
		}
	}
}

// separate reduces a mixed input to what the attributes that are not secret need.
func (r *redactor) separate(m mixedInput) {
	m.put("", true)
	if r.meansSame(r.set) {
		return
	}
	try := func(text string) bool {
		if text == m.text {
			return true
		}
		m.put(text, false)
		if !r.meansSame(r.set) {
			return false
		}
		m.text = text
		return true
	}
	// An unknown value makes the whole result of most functions unknown, and a stand-in does not.
	replacedWhole := !m.isExpression && try(inputs.WithheldText)
	if !replacedWhole {
		for _, key := range slices.Sorted(maps.Keys(r.keys)) {
			try(withoutKey(m.text, m.isExpression, key))
		}
		r.tryValues(slices.Sorted(maps.Keys(r.trace.Values)), &m, try)
	}
	m.put(m.text, false)
}

// tryValues removes the remaining secrets by their text, as in "admin:hunter2". A text that an attribute which is not
// secret needs stays.
func (r *redactor) tryValues(values []string, m *mixedInput, try func(string) bool) {
	text := withoutValues(m.text, m.isExpression, values)
	if text == m.text {
		return
	}
	r.valueTrials++
	done := r.valueTrials > mostValueTrials || try(text)
	if !done && len(values) > 1 {
		r.tryValues(values[:len(values)/2], m, try)
		r.tryValues(values[len(values)/2:], m, try)
	}
}
