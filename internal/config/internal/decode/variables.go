package decode

import (
	"cmp"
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
	"github.com/napctl/napctl/internal/config/internal/inputs"
	"github.com/napctl/napctl/internal/config/internal/syntax"
	"github.com/napctl/napctl/internal/util/phrase"
)

const variablePrefix = "NAPCTL_VAR_"

var variableSchema = Schema{Attributes: []string{"type", "default", "sensitive", "description"}}

type variable struct {
	name      string
	pos       diag.Pos
	typed     bool
	wanted    cty.Type
	defaults  *typeexpr.Defaults
	sensitive bool
	// fallback is the default, or cty.NilVal.
	fallback cty.Value
	// given is the assignment with the highest precedence.
	given *assignment
	// broken says that its declaration has an error.
	broken bool
	unread eval.Unread
	// sources are the expressions that were evaluated for it.
	sources []*eval.Expr
}

// assignment is a value from a file, or else text from a flag or the environment.
type assignment struct {
	// source names the origin of the value for a message, such as "--var workers".
	source string
	pos    diag.Pos
	// value is cty.NilVal for text, and after an error.
	value  cty.Value
	text   string
	isText bool
	// varFile is set for a value from a file. text is then the value's HCL.
	varFile string
}

// variableSet gives the declared variables their values.
type variableSet struct {
	*Decoder
	byName map[string]*variable
}

func (d *Decoder) setVariables(blocks []*syntax.Block) {
	s, in := variableSet{d, map[string]*variable{}}, d.Source
	seen := map[string]diag.Pos{}
	for _, block := range blocks {
		name, ok := s.UniqueLabel(block, "NAME", seen)
		switch {
		case name == "":
			s.Scope.Incomplete = true
		case !hclsyntax.ValidIdentifier(name):
			s.Report.Errorf(block.Pos, "Invalid label", "A variable's name is a letter followed by letters, digits, _ and -. Rename it.")
		case ok:
			s.byName[name] = s.declareVariable(name, block)
		}
	}
	allRead := true
	if in.Accepted == nil || s.Environment.RereadsSecrets {
		allRead = s.assign()
	}
	if in.Accepted != nil {
		s.assignAccepted(in.Accepted.Variables)
	}
	for _, name := range slices.Sorted(maps.Keys(s.byName)) {
		v := s.byName[name]
		value := v.fallback
		if v.sensitive {
			s.Secrets.trace.Sensitive = append(s.Secrets.trace.Sensitive, name)
		}
		switch {
		case v.broken:
			value = cty.NilVal
		case v.sensitive && (in.WithoutSecrets || in.Accepted != nil && !s.Environment.RereadsSecrets):
			value, v.unread = cty.DynamicVal, nil
		case v.given != nil:
			value = s.convertToType(v, s.assigned(v), v.given.source, v.given.pos)
		case value == cty.NilVal && allRead && v.sensitive:
			// The message does not suggest --var, since other users can see a command line.
			s.Report.Errorf(v.pos, "No value for a variable", "var.%s has no default. Set %s%[1]s, in that letter case, or pass --var-file FILE.", name, variablePrefix)
		case value == cty.NilVal && allRead:
			s.Report.Errorf(v.pos, "No value for a variable",
				"var.%s has no default. Set %s%s, or pass --var %s=VALUE or --var-file FILE.", name, variablePrefix, name, name)
		}
		if v.sensitive && value != cty.NilVal {
			value = value.Mark(funcs.Sensitive)
		}
		s.Scope.SetVariable(name, value, v.unread, v.sources)
		s.Secrets.trace.Variables[name] = v.given.input()
	}
}

// assign takes the values of the environment, the files and the flags, and reports whether it could read them all.
func (s variableSet) assign() (allRead bool) {
	for name, v := range s.byName {
		if text, isSet := s.Environment.Env[variablePrefix+name]; isSet {
			v.given = &assignment{source: variablePrefix + name, text: text, isText: true}
		}
	}
	allRead = true
	for _, path := range s.Source.VarFiles {
		allRead = s.assignFile(path) && allRead
	}
	for i, flag := range s.Source.Vars {
		allRead = s.assignFlag(i+1, flag) && allRead
	}
	return allRead
}

func (s variableSet) declareVariable(name string, block *syntax.Block) *variable {
	body := s.Check(block, variableSchema, "A variable")
	v := &variable{name: name, pos: block.Pos, wanted: cty.DynamicPseudoType, broken: body.HasUnknownNames()}
	fixed := eval.Options{Constant: true}
	newField(s.Decoder, body.Attribute("description"), Text, fixed)
	var status Status
	v.sensitive, status = newField(s.Decoder, body.Attribute("sensitive"), Bool, fixed).Get(nil)
	v.broken = v.broken || status == Invalid
	if attribute := body.Attribute("type"); attribute != nil {
		s.declareType(v, attribute)
	}
	if attribute := body.Attribute("default"); attribute != nil && !v.broken {
		v.fallback = s.convertToType(v, s.fixedValue(v, attribute.Expr, v.sensitive), "The default", attribute.Pos)
		v.broken = v.fallback == cty.NilVal
	}
	return v
}

func (s variableSet) declareType(v *variable, attribute *syntax.Attribute) {
	// Loops are refused, since the HCL library evaluates the defaults of optional() outside the work budget.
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
	s.Report.Errorf(attribute.Pos, "Invalid type",
		"Write, with no quotes, one of string, number, bool, any, list(T), set(T), map(T), tuple([T, ...]) or object({ name = T }).")
}

// fixedValue evaluates a variable's value. It returns cty.NilVal after an error.
func (s variableSet) fixedValue(v *variable, tree hclsyntax.Expression, secret bool) cty.Value {
	expr := s.Scope.Compile(tree, eval.Options{Constant: true, Secret: secret})
	value, diagnostic := expr.Value(nil)
	v.unread, v.sources = expr.Unread(), append(v.sources, expr)
	if diagnostic != nil {
		s.Report.Add(*diagnostic)
	}
	return value
}

// convertToType converts a value to the variable's type.
func (s variableSet) convertToType(v *variable, value cty.Value, source string, pos diag.Pos) cty.Value {
	if value == cty.NilVal {
		return value
	}
	if v.defaults != nil {
		value = v.defaults.Apply(value)
	}
	pos = cmp.Or(pos, v.pos)
	read, err := s.Environment.ReadCells(value, v.wanted)
	if err != nil {
		s.Report.Add(eval.AmbiguousNumber(pos, err, v.sensitive || value.ContainsMarked()))
		return cty.NilVal
	}
	converted, err := funcs.Convert(read, v.wanted)
	if err == nil {
		return converted
	}
	cause := phrase.If(!v.sensitive && !value.ContainsMarked(), ": "+err.Error()) // The error could quote a sensitive key.
	s.Report.Errorf(pos, "Invalid value for var."+v.name, "%s is not of type %s%s. Change the value or the type.", source, typeexpr.TypeString(v.wanted), cause)
	return cty.NilVal
}

// assigned returns the value given to a variable. Text from a flag or the environment is parsed as an expression for a
// list, map or object, and is otherwise taken as it is.
func (s variableSet) assigned(v *variable) cty.Value {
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
	tree, diagnostic := syntax.ParseExpression(syntax.File{Name: v.given.source, Text: []byte(v.given.text)})
	if diagnostic != nil {
		s.Report.Add(*diagnostic)
		return cty.NilVal
	}
	return s.fixedValue(v, tree, true)
}

// assignFlag takes the numbered --var, and reports whether it could.
func (s variableSet) assignFlag(number int, flag string) bool {
	name, text, hasValue := strings.Cut(flag, "=")
	name = strings.TrimSpace(name)
	if v := s.byName[name]; v != nil && hasValue {
		v.given = &assignment{source: "--var " + name, text: text, isText: true}
		return true
	}
	// A secret that lacks its name may itself end in "=", as base64 does.
	if !hclsyntax.ValidIdentifier(name) || strings.Trim(text, "=") == "" {
		s.Report.Errorf(diag.Pos{}, "Invalid --var",
			"--var number %d does not set a declared variable. It is not shown, in case it is a secret. Write --var NAME=VALUE.", number)
	} else if !s.Scope.Incomplete {
		s.Report.Errorf(diag.Pos{}, "Unknown variable", "--var sets %.60q, which is not declared. %s", name,
			diag.Hint(name, maps.Keys(s.byName), "Declare it in a variable block, or drop the flag."))
	}
	return false
}

// assignFile takes a variables file, and reports whether it could read it all.
func (s variableSet) assignFile(path string) bool {
	file, ok := s.readFile(path)
	if !ok {
		return false
	}
	assign := func(name, text string, pos diag.Pos, value func(*variable) cty.Value) {
		if v := s.byName[name]; v != nil {
			v.given = &assignment{source: "The value", pos: pos, value: value(v), text: text, varFile: path}
		} else if !s.Scope.Incomplete {
			// Only a warning, since one file may serve several configurations.
			s.Report.Warnf(pos, "Unknown variable", "This file sets %.60q, which is not declared. %s", name,
				diag.Hint(name, maps.Keys(s.byName), "Declare it in a variable block, or remove it."))
		}
	}
	if strings.EqualFold(filepath.Ext(path), ".json") {
		values, ok := s.readJSONVariables(file)
		for name, value := range values {
			assign(name, string(hclwrite.TokensForValue(value).Bytes()), diag.Pos{File: path}, func(*variable) cty.Value { return value })
		}
		return ok
	}
	body, diagnostics := syntax.Parse(file)
	s.Report.Add(diagnostics...)
	for _, block := range body.Blocks {
		s.Report.Errorf(block.Pos, "Block in a variables file", "A variables file holds only lines of the form name = value. Move the block to a configuration file.")
	}
	seen := map[string]diag.Pos{}
	for _, attribute := range body.Attributes {
		if earlier, taken := seen[attribute.Name]; taken {
			s.Report.Errorf(attribute.Pos, "Attribute redefined", "This variable is already set at %s. Remove one of the two.", earlier)
		}
		seen[attribute.Name] = attribute.Pos
		assign(attribute.Name, syntax.WithoutComments(attribute.Source), attribute.Pos, func(v *variable) cty.Value { return s.fixedValue(v, attribute.Expr, true) })
	}
	return len(diagnostics)+len(body.Blocks) == 0
}

func (s variableSet) readJSONVariables(file syntax.File) (map[string]cty.Value, bool) {
	value, err := funcs.DecodeJSON(string(file.Text))
	if fault, ok := errors.AsType[*funcs.JSONError](err); ok {
		s.Report.Errorf(diag.Pos{File: file.Name, Line: fault.Line}, "Invalid variables file", "This line %s.", fault.Problem)
		return nil, false
	}
	if !value.Type().IsObjectType() {
		s.Report.Errorf(diag.Pos{File: file.Name, Line: 1}, "Invalid variables file", `It must hold one object. Write {"name": value}.`)
		return nil, false
	}
	return value.AsValueMap(), true
}

// input is the stored form of an assignment, which may be nil.
func (a *assignment) input() inputs.Input {
	if a == nil {
		return inputs.Input{Missing: true}
	}
	return inputs.Input{IsExpression: !a.isText, VarFile: a.varFile}.WithContent(a.text)
}

// assignAccepted gives the variables the values of the last apply. When secrets are read again, a secret variable keeps
// the value given now, or else is read from the file that the apply used. It never falls back on a default that the
// apply did not use.
func (s variableSet) assignAccepted(accepted map[string]inputs.Input) {
	for name, v := range s.byName {
		input := accepted[name]
		isReread := s.Environment.RereadsSecrets && input.Secret
		if isReread && v.given == nil && input.VarFile != "" {
			variableSet{s.Decoder, map[string]*variable{name: v}}.assignFile(input.VarFile)
		}
		switch {
		case isReread && (input.Missing || v.given != nil && v.given.text != ""):
		case isReread || input.Withheld:
			v.given = &assignment{value: cty.DynamicVal}
			origin := phrase.If(input.VarFile != "", " The apply read it from "+input.VarFile+".")
			v.unread = eval.Unread{diag.Errorf(v.pos, "No value for a variable", "var.%s has no value.%s Set %s%[1]s, or pass --var-file FILE.", name, origin, variablePrefix)}
		case input.Missing:
			v.given = nil
		case input.IsExpression:
			v.given = &assignment{source: "The accepted value"}
			if tree := syntax.ParseSource(input.Content()); tree != nil {
				v.given.value = s.fixedValue(v, tree, true)
			}
		default:
			v.given = &assignment{source: "The accepted value", text: input.Content(), isText: true}
		}
	}
}
