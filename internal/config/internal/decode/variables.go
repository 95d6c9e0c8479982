package decode

import (
	"errors"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/ext/typeexpr"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"

	"github.com/napctl/napctl/internal/config/internal/diag"
	"github.com/napctl/napctl/internal/config/internal/eval"
	"github.com/napctl/napctl/internal/config/internal/funcs"
	"github.com/napctl/napctl/internal/config/internal/syntax"
)

const variablePrefix = "NAPCTL_VAR_"

var variableSchema = schema{attributes: []string{"type", "default", "sensitive", "description"}}

type variable struct {
	name      string
	pos       diag.Pos
	typed     bool
	wanted    cty.Type
	defaults  *typeexpr.Defaults
	sensitive bool
	// fallback is the default, or cty.NilVal.
	fallback cty.Value
	// given is the assignment that wins.
	given *assignment
	// broken says that its declaration has an error.
	broken bool
	unread eval.Unread
	// sources are the expressions that were evaluated for it.
	sources []*eval.Expr
}

// assignment is a value from a file, or else text from a flag or the environment.
type assignment struct {
	// source names where it comes from, in a sentence.
	source string
	pos    diag.Pos
	// value is cty.NilVal for text, and after an error.
	value  cty.Value
	text   string
	isText bool
	// varFile is the file that has it, and text is then its HCL.
	varFile string
}

func (l *loader) setVariables(blocks []*syntax.Block, in Input) {
	variables := map[string]*variable{}
	seen := map[string]diag.Pos{}
	for _, block := range blocks {
		name, ok := l.uniqueLabel(block, "NAME", seen)
		switch {
		case name == "":
			l.scope.Incomplete = true
		case !hclsyntax.ValidIdentifier(name):
			l.report.Errorf(block.Pos, "Invalid label", "A variable's name is a letter followed by letters, digits, _ and -. Rename it.")
		case ok:
			variables[name] = l.declareVariable(name, block)
		}
	}
	allRead := true
	if in.Accepted == nil || l.host.Afresh {
		allRead = l.assign(variables, in)
	}
	if in.Accepted != nil {
		l.assignAccepted(variables, in.Accepted.Variables)
	}
	for _, name := range slices.Sorted(maps.Keys(variables)) {
		v := variables[name]
		value := v.fallback
		if v.sensitive {
			l.sensitive = append(l.sensitive, name)
		}
		switch {
		case v.broken:
			value = cty.NilVal
		case v.sensitive && (in.WithoutSecrets || in.Accepted != nil && !l.host.Afresh):
			value, v.unread = cty.DynamicVal, nil
		case v.given != nil:
			value = l.conform(v, l.assigned(v), v.given.source, v.given.pos)
		case value == cty.NilVal && allRead && v.sensitive:
			// Not --var, which other users can see.
			l.report.Errorf(v.pos, "No value for a variable", "var.%s has no default. Set %s%[1]s, in that letter case, or pass --var-file FILE.", name, variablePrefix)
		case value == cty.NilVal && allRead:
			l.report.Errorf(v.pos, "No value for a variable",
				"var.%s has no default. Set %s%s, or pass --var %s=VALUE or --var-file FILE.", name, variablePrefix, name, name)
		}
		if v.sensitive && value != cty.NilVal {
			value = value.Mark(funcs.Sensitive)
		}
		l.scope.SetVariable(name, value, v.unread, v.sources)
		l.trace.Variables[name] = v.given.input()
	}
}

// assign takes the values of the environment, the files and the flags, and reports whether it could read them all.
func (l *loader) assign(variables map[string]*variable, in Input) (allRead bool) {
	for name, v := range variables {
		if text, isSet := l.host.Env[variablePrefix+name]; isSet {
			v.given = &assignment{source: variablePrefix + name, text: text, isText: true}
		}
	}
	allRead = true
	for _, path := range in.VarFiles {
		allRead = l.assignFile(path, variables) && allRead
	}
	for i, flag := range in.Vars {
		allRead = l.assignFlag(i+1, flag, variables) && allRead
	}
	return allRead
}

func (l *loader) declareVariable(name string, block *syntax.Block) *variable {
	c := l.contents(block.Body, variableSchema, "A variable")
	v := &variable{name: name, pos: block.Pos, wanted: cty.DynamicPseudoType, broken: len(c.intended) > 0}
	fixed := eval.Options{Constant: true}
	newField(l, c.attribute("description"), textType, fixed)
	var state status
	v.sensitive, state = newField(l, c.attribute("sensitive"), boolType, fixed).get(nil)
	if state == invalid {
		v.broken = true
	}
	if attribute := c.attribute("type"); attribute != nil {
		l.declareType(v, attribute)
	}
	if attribute := c.attribute("default"); attribute != nil && !v.broken {
		v.fallback = l.conform(v, l.fixedValue(v, attribute.Expr, v.sensitive), "The default", attribute.Pos)
		v.broken = v.fallback == cty.NilVal
	}
	return v
}

func (l *loader) declareType(v *variable, attribute *syntax.Attribute) {
	// The defaults of optional() are evaluated by the library, beyond the meter.
	loops := false
	_ = hclsyntax.VisitAll(attribute.Expr, func(node hclsyntax.Node) hcl.Diagnostics {
		_, isLoop := node.(*hclsyntax.ForExpr)
		loops = loops || isLoop
		return nil
	})
	if !loops {
		wanted, defaults, diags := typeexpr.TypeConstraintWithDefaults(attribute.Expr)
		if !diags.HasErrors() {
			v.typed, v.wanted, v.defaults = true, wanted, defaults
			return
		}
	}
	v.broken = true
	l.report.Errorf(attribute.Pos, "Invalid type",
		"Write, with no quotes, one of string, number, bool, any, list(T), set(T), map(T), tuple([T, ...]) or object({ name = T }).")
}

// fixedValue evaluates a variable's value. It returns cty.NilVal after an error.
func (l *loader) fixedValue(v *variable, tree hclsyntax.Expression, secret bool) cty.Value {
	expr := l.scope.Compile(tree, eval.Options{Constant: true, Secret: secret})
	value, problem := expr.Value(nil)
	v.unread, v.sources = expr.Unread(), append(v.sources, expr)
	if problem != nil {
		l.report.Add(*problem)
	}
	return value
}

// conform converts a value to the variable's type.
func (l *loader) conform(v *variable, value cty.Value, source string, pos diag.Pos) cty.Value {
	if value == cty.NilVal {
		return value
	}
	if v.defaults != nil {
		value = v.defaults.Apply(value)
	}
	if pos == (diag.Pos{}) {
		pos = v.pos
	}
	read, err := l.host.ReadCells(value, v.wanted)
	if err != nil {
		l.report.Add(eval.AmbiguousNumber(pos, err, v.sensitive || value.ContainsMarked()))
		return cty.NilVal
	}
	converted, err := funcs.Convert(read, v.wanted)
	if err == nil {
		return converted
	}
	cause := ": " + err.Error()
	if v.sensitive || value.ContainsMarked() {
		cause = "" // It may name a key.
	}
	l.report.Errorf(pos, "Invalid value for var."+v.name, "%s is not of type %s%s. Change the value or the type.", source, typeexpr.TypeString(v.wanted), cause)
	return cty.NilVal
}

// assigned returns the value given to a variable. Text is an expression for a
// type that a string cannot stand for, and is otherwise taken as it is.
func (l *loader) assigned(v *variable) cty.Value {
	if !v.given.isText {
		return v.given.value
	}
	text := cty.StringVal(v.given.text)
	shape := v.wanted
	if !v.typed {
		if v.fallback == cty.NilVal || v.fallback.IsNull() {
			return text
		}
		// The default is a hint. Left as text, "false" would not equal false.
		shape = v.fallback.Type()
		if converted, err := funcs.Convert(text, shape); err == nil {
			return converted
		}
		if start := strings.TrimSpace(v.given.text); !strings.HasPrefix(start, "[") && !strings.HasPrefix(start, "{") {
			return text
		}
	}
	if shape.IsPrimitiveType() {
		return text
	}
	tree, problem := syntax.ParseExpression(syntax.File{Name: v.given.source, Text: []byte(v.given.text)})
	if problem != nil {
		l.report.Add(*problem)
		return cty.NilVal
	}
	return l.fixedValue(v, tree, true)
}

// assignFlag takes the numbered --var, and reports whether it could.
func (l *loader) assignFlag(number int, flag string, variables map[string]*variable) bool {
	name, text, hasValue := strings.Cut(flag, "=")
	name = strings.TrimSpace(name)
	if v := variables[name]; v != nil && hasValue {
		v.given = &assignment{source: "--var " + name, text: text, isText: true}
		return true
	}
	// A secret that lacks its name may itself end in "=", as base64 does.
	if !hclsyntax.ValidIdentifier(name) || strings.Trim(text, "=") == "" {
		l.report.Errorf(diag.Pos{}, "Invalid --var",
			"--var number %d does not set a declared variable. It is not shown, in case it is a secret. Write --var NAME=VALUE.", number)
	} else if !l.scope.Incomplete {
		l.report.Errorf(diag.Pos{}, "Unknown variable", "--var sets %.60q, which is not declared. %s", name,
			diag.Hint(name, maps.Keys(variables), "Declare it in a variable block, or drop the flag."))
	}
	return false
}

// assignFile takes a variables file, and reports whether it could read it all.
func (l *loader) assignFile(path string, variables map[string]*variable) bool {
	file, ok := l.readFile(path)
	if !ok {
		return false
	}
	assign := func(name, text string, pos diag.Pos, value func(*variable) cty.Value) {
		if v := variables[name]; v != nil {
			v.given = &assignment{source: "The value", pos: pos, value: value(v), text: text, varFile: path}
		} else if !l.scope.Incomplete {
			// Only a warning, since one file may serve several configurations.
			l.report.Warnf(pos, "Unknown variable", "This file sets %.60q, which is not declared. %s", name,
				diag.Hint(name, maps.Keys(variables), "Declare it in a variable block, or remove it."))
		}
	}
	if strings.EqualFold(filepath.Ext(path), ".json") {
		values, ok := l.readJSONVariables(file)
		for name, value := range values {
			assign(name, string(hclwrite.TokensForValue(value).Bytes()), diag.Pos{File: path}, func(*variable) cty.Value { return value })
		}
		return ok
	}
	body, problems := syntax.Parse(file)
	l.report.Add(problems...)
	for _, block := range body.Blocks {
		l.report.Errorf(block.Pos, "Block in a variables file", "A variables file holds only lines of the form name = value. Move the block to a configuration file.")
	}
	seen := map[string]diag.Pos{}
	for _, attribute := range body.Attributes {
		if earlier, taken := seen[attribute.Name]; taken {
			l.report.Errorf(attribute.Pos, "Attribute redefined", "This variable is already set at %s. Remove one of the two.", earlier)
		}
		seen[attribute.Name] = attribute.Pos
		assign(attribute.Name, syntax.WithoutComments(attribute.Source), attribute.Pos, func(v *variable) cty.Value { return l.fixedValue(v, attribute.Expr, true) })
	}
	return len(problems)+len(body.Blocks) == 0
}

func (l *loader) readJSONVariables(file syntax.File) (map[string]cty.Value, bool) {
	value, err := funcs.DecodeJSON(string(file.Text))
	if fault, ok := errors.AsType[*funcs.JSONError](err); ok {
		l.report.Errorf(diag.Pos{File: file.Name, Line: fault.Line}, "Invalid variables file", "This line %s.", fault.Problem)
		return nil, false
	}
	if !value.Type().IsObjectType() {
		l.report.Errorf(diag.Pos{File: file.Name, Line: 1}, "Invalid variables file", `It must hold one object. Write {"name": value}.`)
		return nil, false
	}
	return value.AsValueMap(), true
}
