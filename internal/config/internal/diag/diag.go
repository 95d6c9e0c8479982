// Package diag collects what is wrong with a configuration, each fault once.
package diag

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/hcl/v2"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/util/suggest"
)

// Pos is a place in a file. It is zero for a fault that is in none.
type Pos struct {
	File         string
	Line, Column int
}

// At returns where a range starts.
func At(r hcl.Range) Pos { return Pos{r.Filename, r.Start.Line, r.Start.Column} }

func (p Pos) String() string { return p.File + ":" + strconv.Itoa(p.Line) }

// Compare orders places by file, line and column.
func (p Pos) Compare(other Pos) int {
	return cmp.Or(cmp.Compare(p.File, other.File), p.Line-other.Line, p.Column-other.Column)
}

// Diagnostic is one error or warning.
type Diagnostic struct {
	Pos
	Warning         bool
	Summary, Detail string
}

// Errorf makes an error with a formatted detail.
func Errorf(pos Pos, summary, detail string, args ...any) Diagnostic {
	return Diagnostic{Pos: pos, Summary: summary, Detail: fmt.Sprintf(detail, args...)}
}

// Report gathers problems. The zero value is ready for use.
type Report struct {
	general    map[Diagnostic]bool
	byPosition map[Pos]*nodeDiagnostic
}

// nodeDiagnostic is the first node's problem at a place, and every node with one there.
type nodeDiagnostic struct {
	Diagnostic
	nodes []string
}

// Add records problems, ignoring repeats.
func (r *Report) Add(problems ...Diagnostic) {
	if r.general == nil {
		r.general = map[Diagnostic]bool{}
	}
	for _, p := range problems {
		r.general[p] = true
	}
}

// Errorf records an error.
func (r *Report) Errorf(pos Pos, summary, detail string, args ...any) {
	r.Add(Errorf(pos, summary, detail, args...))
}

// Warnf records a warning.
func (r *Report) Warnf(pos Pos, summary, detail string, args ...any) {
	problem := Errorf(pos, summary, detail, args...)
	problem.Warning = true
	r.Add(problem)
}

// AddFor records one node's problem with the attribute or block at place. Only
// the first at each place is shown, with the names of the other nodes.
func (r *Report) AddFor(place Pos, node string, p Diagnostic) {
	if r.Extend(place, node) {
		return
	}
	if r.byPosition == nil {
		r.byPosition = map[Pos]*nodeDiagnostic{}
	}
	r.byPosition[place] = &nodeDiagnostic{p, []string{node}}
}

// Extend adds a node to the problem that AddFor recorded at place, and reports
// whether there is one.
func (r *Report) Extend(place Pos, node string) bool {
	p := r.byPosition[place]
	if p != nil && p.nodes[len(p.nodes)-1] != node {
		p.nodes = append(p.nodes, node)
	}
	return p != nil
}

// Diagnostics returns everything recorded, sorted by position.
func (r *Report) Diagnostics() []Diagnostic {
	var all []Diagnostic
	for p := range r.general {
		all = append(all, p)
	}
	for _, p := range r.byPosition {
		shown := p.Diagnostic
		shown.Detail = "For " + p.nodes[0] + ": " + p.Detail
		if len(p.nodes) > 1 {
			shown.Detail += " The same line is at fault for " + Names(p.nodes[1:]) + "."
		}
		all = append(all, shown)
	}
	slices.SortFunc(all, func(a, b Diagnostic) int {
		return cmp.Or(a.Compare(b.Pos), cmp.Compare(a.Summary, b.Summary), cmp.Compare(a.Detail, b.Detail))
	})
	return all
}

// Names folds node names for a message, leaving out most of a long list.
func Names(names []string) string {
	const longest, shown = 120, 3
	if folded := fleet.FoldHosts(names); len(folded) <= longest || len(names) <= shown {
		return folded
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
}

// Cycle draws a cycle back to its start, leaving out the middle of a long one.
func Cycle(members []string) string {
	const ends = 10
	if hidden := len(members) - 2*ends; hidden > 1 {
		members = slices.Concat(members[:ends], []string{fmt.Sprintf("(%d more)", hidden)}, members[len(members)-ends:])
	}
	return strings.Join(members, " -> ") + " -> " + members[0]
}

// Hint returns a "did you mean" for given, or else the other advice.
func Hint(given string, candidates iter.Seq[string], otherwise string) string {
	if closest, found := suggest.Closest(given, candidates); found {
		return fmt.Sprintf("Did you mean %q?", closest)
	}
	return otherwise
}

// Len grows whenever a problem is added.
func (r *Report) Len() int { return len(r.general) + len(r.byPosition) }
