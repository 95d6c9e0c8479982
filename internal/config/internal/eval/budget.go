package eval

import (
	"github.com/zclconf/go-cty/cty"

	"github.com/napctl/napctl/internal/config/internal/diag"
	"github.com/napctl/napctl/internal/config/internal/funcs"
	"github.com/napctl/napctl/internal/config/internal/syntax"
)

// Work is counted in values made or visited. The allowance grows with the
// input, so a large inventory loads while a few lines cannot run for long.
const (
	baseWork    = 8_000_000
	workPerByte = 2
	workPerNode = 100
	// A number takes about three times the room of a short string.
	extraPerNumber = 2
)

// budget stops an evaluation that does too much work. It panics with an abort, since HCL's loops continue after an error.
type budget struct {
	environment *funcs.Environment
	spent       float64
}

type abort uint8

const (
	tooMuchWork abort = iota
	tooDeep
)

func (m *budget) creditNode() { m.spent -= workPerNode }

func (m *budget) spend(work float64) {
	m.spent += work
	if m.spent > baseWork+workPerByte*float64(m.environment.BytesRead) {
		panic(tooMuchWork)
	}
}

// readCells is Environment.ReadCells, but aborts at an ambiguous cell, since try() would hide an ordinary error.
func (m *budget) readCells(v cty.Value, want cty.Type) cty.Value {
	v, err := m.environment.ReadCells(v, want)
	if err != nil {
		panic(err)
	}
	return v
}

// explain turns a panic into a diagnostic. It never shows the cause itself, which may hold a sensitive value.
func (m *budget) explain(cause any, pos diag.Pos) diag.Diagnostic {
	switch cause {
	case tooMuchWork:
		m.spent = 0 // Otherwise every later expression would fail too.
		return diag.Errorf(pos, "Expression too large",
			"Evaluating this would take too much time or memory. Look for nested loops, a very large width or product, "+
				"locals that double one another, a regular expression that reads a long text many times, or a pass over a whole inventory for each node.")
	case tooDeep:
		return diag.Errorf(pos, "Nested too deeply", "A value may nest at most %d deep. Flatten it.", syntax.MaxDepth)
	}
	return diag.Errorf(pos, "Invalid expression", "This cannot be evaluated. Check the types of its parts.")
}

// valueFlags says whether any part of a value is sensitive or unknown.
type valueFlags struct{ marked, unknown bool }

// measure charges for a value's size. With shared parts, a value that was cheap to make can take very long to walk.
func (m *budget) measure(v cty.Value) valueFlags {
	var c valueFlags
	m.walk(v, 0, &c)
	return c
}

func (m *budget) walk(v cty.Value, depth int, c *valueFlags) {
	if depth > syntax.MaxDepth {
		panic(tooDeep)
	}
	if v.IsMarked() {
		v, _ = v.Unmark()
		c.marked = true
	}
	m.spend(1)
	switch t := v.Type(); {
	case !v.IsKnown():
		c.unknown = true
	case v.IsNull():
	case t == cty.String:
		m.spend(float64(len(v.AsString()) / funcs.BytesPerValue))
	case t == cty.Number:
		m.spend(extraPerNumber)
	case t.IsSetType() && t.ElementType().IsPrimitiveType():
		m.spend(funcs.SetCost(v)) // Going through a set means sorting it, and its elements hold no marks.
	case t.IsObjectType():
		for name := range t.AttributeTypes() { // Elements would sort the names.
			m.walk(v.GetAttr(name), depth+1, c)
		}
	case v.CanIterateElements():
		for _, item := range v.Elements() {
			m.walk(item, depth+1, c)
		}
	}
}
