// Package eval evaluates expressions. It rewrites HCL's syntax tree so that what does not depend on the node is
// computed once, all work counts against a budget, and no error shows a sensitive value.
package eval

import (
	"maps"
	"slices"

	"github.com/zclconf/go-cty/cty"

	"github.com/napctl/napctl/internal/config/internal/diag"
	"github.com/napctl/napctl/internal/config/internal/funcs"
	"github.com/napctl/napctl/internal/config/internal/inputs"
	"github.com/napctl/napctl/internal/config/internal/syntax"
)

// Scope holds a configuration's variables and locals. It is not safe for
// concurrent use.
type Scope struct {
	// Incomplete says that part of the configuration could not be read, so missing declarations are not reported.
	Incomplete bool
	// WithoutSecrets lets a value be unknown where a secret is missing.
	WithoutSecrets bool

	report      *diag.Report
	environment *funcs.Environment
	functions   map[string]funcs.Func
	variables   map[string]*symbol
	locals      map[string]*symbol
	// tags stands for what tagged() reads, which is computed like a local.
	tags *symbol
	// attributes has every expression that is neither a local nor the value of a variable.
	attributes []*Expr
	// path is the stack of symbols that are being computed.
	path []*symbol
	// each is the node that the running evaluation is for.
	each   *Each
	budget budget
}

type progress uint8

const (
	pending progress = iota
	running
	done
	failed
)

// symbol is a named value that is computed on first use.
type symbol struct {
	name    string
	ref     inputs.Ref
	pos     diag.Pos
	compute func() bool
	state   progress
	value   cty.Value
	// tainted says that a sensitive value went into it.
	tainted bool
	unread  Unread
	expr    *Expr
	// sources are the expressions of a variable.
	sources []*Expr
	// depth is its position on the scope's path while it is running.
	depth int
}

// NewScope returns a scope that adds its errors to report.
func NewScope(report *diag.Report, environment *funcs.Environment) *Scope {
	return &Scope{
		report:      report,
		environment: environment,
		functions:   funcs.Table(environment),
		variables:   map[string]*symbol{},
		locals:      map[string]*symbol{},
		budget:      budget{environment: environment},
	}
}

// SetVariable sets var.name, whose value came from sources. cty.NilVal stands for a value whose error has been
// reported: expressions that use it fail without another error.
func (s *Scope) SetVariable(name string, value cty.Value, unread Unread, sources []*Expr) {
	variable := &symbol{ref: inputs.Ref{Kind: inputs.Variable, Name: name}, state: failed, sources: sources}
	if value != cty.NilVal {
		variable.state, variable.value, variable.tainted, variable.unread = done, value, value.ContainsMarked(), unread
	}
	s.variables[name] = variable
}

// HasFunction reports whether an ordinary expression may call a function.
func (s *Scope) HasFunction(name string) bool {
	_, known := s.functions[name]
	return known || name == "try" || name == "can"
}

// DeclareLocal makes an attribute available as local.NAME.
func (s *Scope) DeclareLocal(attribute *syntax.Attribute) {
	if earlier := s.locals[attribute.Name]; earlier != nil {
		s.report.Errorf(attribute.Pos, "Duplicate local", "local.%s is already defined at %s. Rename or remove one.", attribute.Name, earlier.pos)
		return
	}
	local := &symbol{name: "local." + attribute.Name, ref: inputs.Ref{Kind: inputs.Local, Name: attribute.Name}, pos: attribute.Pos}
	local.compute = func() bool {
		local.expr = s.Compile(attribute.Expr, Options{isLocal: true})
		value, diagnostic := local.expr.Value(nil)
		if diagnostic != nil {
			s.report.Add(*diagnostic)
		}
		local.value, local.tainted, local.unread = value, local.expr.tainted, local.expr.unread
		return value != cty.NilVal
	}
	s.locals[attribute.Name] = local
}

// Resolve computes what tagged() gives, and then every local. collectTags
// returns the names for each tag, and whether it found them all. It may
// evaluate expressions.
func (s *Scope) Resolve(collectTags func() (map[string][]string, bool)) {
	s.tags = &symbol{name: "tagged()", compute: func() bool {
		names, complete := collectTags()
		s.environment.Tagged = make(map[string]cty.Value, len(names))
		for tag := range names {
			s.environment.Tagged[tag] = funcs.Strings(names[tag])
		}
		return complete && !s.Incomplete
	}}
	s.evaluate(s.tags, diag.Pos{})
	if s.environment.Accepted != nil {
		return // Its locals have been checked, and those that only secrets use may be withheld.
	}
	for _, local := range slices.SortedFunc(maps.Values(s.locals), func(a, b *symbol) int { return a.pos.Compare(b.pos) }) {
		s.evaluate(local, local.pos)
	}
}

// maxPath bounds the recursion through locals that each use a later one.
const maxPath = 10_000

// evaluate computes a symbol that is used at pos, and reports whether it has a value.
func (s *Scope) evaluate(target *symbol, pos diag.Pos) bool {
	switch {
	case target.state == running:
		s.reportCycle(s.path[target.depth:], pos)
	case target.state == pending && len(s.path) >= maxPath:
		s.report.Errorf(pos, "Nested too deeply", "More than %d locals are each defined by the next. Shorten the chain.", maxPath)
	case target.state == pending:
		target.state, target.depth = running, len(s.path)
		s.path = append(s.path, target)
		ok := target.compute()
		target.state = failed
		if ok {
			target.state = done
		}
		s.path = s.path[:target.depth]
	}
	return target.state == done
}

func (s *Scope) reportCycle(cycle []*symbol, pos diag.Pos) {
	if cycle[0] == s.tags {
		s.report.Errorf(pos, "Tags depend on tagged()",
			"tagged() reads the tags of every node, so it cannot decide a block's tags, or the for_each of a block that has tags. Use a host list there.")
		return
	}
	names := make([]string, len(cycle))
	for i, member := range cycle {
		names[i] = member.name
	}
	s.report.Errorf(cycle[0].pos, "Cycle in locals", "Each is defined by the next: %s. Remove one of these references.", diag.Cycle(names))
}
