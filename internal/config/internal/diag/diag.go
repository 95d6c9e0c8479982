// Package diag collects what is wrong with a configuration, each fault once.
package diag

import (
	"cmp"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/hcl/v2"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/util/phrase"
	"github.com/napctl/napctl/internal/util/suggest"
)

// Pos is a position in a file. It is zero for a fault that is in no file.
type Pos struct {
	// File is relative to the configuration's directory, or is a variables file as it was given.
	File string
	// Line and Column count from 1, and are 0 where they do not apply.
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
	Warning bool
	// Summary names the fault in a few words. Detail is whole sentences that explain it and say what to do.
	Summary, Detail string
}

// String returns "file:line:column: summary: detail", without the parts that do not apply.
func (d Diagnostic) String() string {
	place := d.File
	for _, number := range []int{d.Line, d.Column} {
		if number > 0 {
			place += fmt.Sprint(":", number)
		}
	}
	return phrase.If(place != "", place+": ") + phrase.If(d.Warning, "warning: ") + d.Summary + ": " + d.Detail
}

// Warnf makes a warning with a formatted detail.
func Warnf(pos Pos, summary, detail string, args ...any) Diagnostic {
	return Diagnostic{Pos: pos, Warning: true, Summary: summary, Detail: fmt.Sprintf(detail, args...)}
}

// Errorf makes an error with a formatted detail.
func Errorf(pos Pos, summary, detail string, args ...any) Diagnostic {
	return Diagnostic{Pos: pos, Summary: summary, Detail: fmt.Sprintf(detail, args...)}
}

// Report gathers diagnostics. The zero value is ready for use.
type Report struct {
	general    map[Diagnostic]bool
	byPosition map[Pos]*nodeDiagnostic
}

// nodeDiagnostic is the first node's diagnostic at a position, and the names of all the nodes that have one there.
type nodeDiagnostic struct {
	Diagnostic
	nodes []string
}

// Add records diagnostics, ignoring repeats.
func (r *Report) Add(diagnostics ...Diagnostic) {
	if r.general == nil {
		r.general = map[Diagnostic]bool{}
	}
	for _, p := range diagnostics {
		r.general[p] = true
	}
}

// Errorf records an error.
func (r *Report) Errorf(pos Pos, summary, detail string, args ...any) {
	r.Add(Errorf(pos, summary, detail, args...))
}

// Warnf records a warning.
func (r *Report) Warnf(pos Pos, summary, detail string, args ...any) {
	r.Add(Warnf(pos, summary, detail, args...))
}

// NodeErrorf records an error of one node, as AddFor does.
func (r *Report) NodeErrorf(pos Pos, node, summary, detail string, args ...any) {
	r.AddFor(pos, node, Errorf(pos, summary, detail, args...))
}

// AddFor records one node's diagnostic about the attribute or block at place. Only the first diagnostic at each place
// is shown, with the names of the other nodes.
func (r *Report) AddFor(place Pos, node string, d Diagnostic) {
	r.AddLazily(place, node, func() Diagnostic { return d })
}

// AddLazily is AddFor, but calls describe only for a diagnostic that will be shown, since suggestions are slow to find.
func (r *Report) AddLazily(place Pos, node string, describe func() Diagnostic) {
	if r.byPosition == nil {
		r.byPosition = map[Pos]*nodeDiagnostic{}
	}
	if r.byPosition[place] == nil {
		r.byPosition[place] = &nodeDiagnostic{describe(), []string{node}}
	}
	r.Extend(place, node)
}

// Extend adds a node to the diagnostic that AddFor has recorded at place, if there is one.
func (r *Report) Extend(place Pos, node string) {
	if d := r.byPosition[place]; d != nil && d.nodes[len(d.nodes)-1] != node {
		d.nodes = append(d.nodes, node)
	}
}

// Diagnostics returns everything recorded, sorted by position.
func (r *Report) Diagnostics() []Diagnostic {
	all := slices.Collect(maps.Keys(r.general))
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

// Len grows whenever a diagnostic is added.
func (r *Report) Len() int { return len(r.general) + len(r.byPosition) }

// Errors is like Len, but leaves out the warnings.
func (r *Report) Errors() (count int) {
	for d := range r.general {
		if !d.Warning {
			count++
		}
	}
	for _, d := range r.byPosition {
		if !d.Warning {
			count++
		}
	}
	return count
}

// FirstError returns the first diagnostic that is not a warning, or nil.
func FirstError(all []Diagnostic) *Diagnostic {
	if i := slices.IndexFunc(all, func(d Diagnostic) bool { return !d.Warning }); i >= 0 {
		return &all[i]
	}
	return nil
}
