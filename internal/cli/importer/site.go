package importer

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/util/collect"
)

const (
	maxFileBytes = 16 << 20
	maxNodes     = 100_000
	// maxExpanded bounds the bytes that ranges and Include lines stand for, since a short file can stand for any number.
	maxExpanded = 128 << 20
	maxFaults   = 20
)

// Result is a configuration that validates, given values for its variables.
type Result struct {
	HCL string
	// Notes say what was not carried over, and what the user must add.
	Notes []Note
}

// Note is a remark about a place in the input.
type Note struct {
	Place
	Text string
}

func (n Note) String() string { return n.Place.String() + ": " + n.Text }

// Place is a line of a file, or the whole file if Line is 0.
type Place struct {
	File string
	Line int
}

func (p Place) String() string {
	if p.Line == 0 {
		return p.File
	}
	return fmt.Sprintf("%s:%d", p.File, p.Line)
}

// Faults is the error of an input that cannot be imported.
type Faults []Note

func (f Faults) Error() string { return strings.Join(collect.Map(f, Note.String), "\n") }

// site gathers what a reader finds.
type site struct {
	nodes  []*node
	byName map[string]*node
	// variables are all sensitive. secrets finds one by its stem and the value that it stands for.
	variables []string
	secrets   map[[2]string]string
	stems     map[string]int
	// before and after are whole blocks that surround the nodes.
	before, after []string
	// notes holds the nodes that each note is about.
	notes    map[Note][]string
	faults   Faults
	expanded int
}

type node struct {
	name string
	at   Place
	attributes
	power []*power
}

type attribute struct {
	name  string
	value expr
}

type power struct {
	kind string
	attributes
}

// attributes are those of a block, in order.
type attributes []attribute

func (a *attributes) set(name string, value expr) { *a = append(*a, attribute{name, value}) }

// setIfGiven sets a literal string, unless it is empty.
func (a *attributes) setIfGiven(name, value string) {
	if value != "" {
		a.set(name, literal(value))
	}
}

func newSite() *site {
	return &site{byName: map[string]*node{}, secrets: map[[2]string]string{}, stems: map[string]int{}, notes: map[Note][]string{}}
}

// add declares a node, or reports why not and returns nil.
func (s *site) add(at Place, name string) *node {
	hosts, err := fleet.ExpandHosts(name)
	switch {
	case err != nil || hosts[0].Name != name:
		s.reject(at, "a node's name must be 1 to %d bytes of printable characters, with no space, comma or bracket: rename it", fleet.MaxNameLength)
	case s.byName[name] != nil:
		s.reject(at, "%s is already defined at %s: remove or rename one", name, s.byName[name].at)
	case len(s.nodes) == maxNodes:
		s.tooMany(at)
	default:
		n := &node{name: name, at: at}
		s.nodes, s.byName[name] = append(s.nodes, n), n
		return n
	}
	return nil
}

func (s *site) tooMany(at Place) {
	s.reject(at, "there are more nodes than the limit of 100,000: check the ranges, or import in parts")
	s.expanded = maxExpanded + 1
}

// countBytes counts bytes towards maxExpanded. The caller must then stop if the input is over that limit.
func (s *site) countBytes(at Place, bytes int) {
	wasOver := s.isOverLimit()
	s.expanded += bytes
	if !wasOver && s.isOverLimit() {
		s.reject(at, "written out, the input is larger than the limit of %d MiB: check its ranges, or import in parts", maxExpanded>>20)
	}
}

func (s *site) isOverLimit() bool { return s.expanded > maxExpanded }

// hosts expands a host list. For an invalid list it records a fault, and returns no names.
func (s *site) hosts(at Place, what, list string) []string {
	if s.isOverLimit() {
		return nil
	}
	hosts, err := fleet.ExpandHosts(list)
	if err != nil {
		// The wrapping quotes the list, which in a misaligned row could be anything.
		s.reject(at, "%s: %v", what, cmp.Or(errors.Unwrap(err), err))
		return nil
	}
	if len(hosts) > maxNodes {
		s.tooMany(at)
		return nil
	}
	names, bytes := make([]string, len(hosts)), 0
	for i, host := range hosts {
		names[i], bytes = host.Name, bytes+len(host.Name)+16
	}
	s.countBytes(at, bytes)
	if s.isOverLimit() {
		return nil
	}
	return names
}

// secret returns the variable that stands for a value. Equal values share one.
func (s *site) secret(at Place, stem, value string) string {
	key := [2]string{stem, value}
	if s.secrets[key] == "" {
		name := stem
		s.stems[stem]++
		if s.stems[stem] > 1 {
			name = fmt.Sprint(stem, "_", s.stems[stem])
		}
		s.variables, s.secrets[key] = append(s.variables, name), "var."+name
		switch {
		case at.Line == 0:
			s.note(at, "", "the %s is a variable: set NAPCTL_VAR_%s", strings.ReplaceAll(stem, "_", " "), name)
		case value == "":
			s.note(at, "", "this line gives no %s, so a variable stands for it: set NAPCTL_VAR_%s", stem, name)
		default:
			s.note(at, "", "a secret used here became a sensitive variable: set NAPCTL_VAR_%s to it", name)
		}
	}
	return s.secrets[key]
}

// note makes a remark, about a node unless that is "". The same remark on several nodes is made once.
func (s *site) note(at Place, about, format string, args ...any) {
	note := Note{at, fmt.Sprintf(format, args...)}
	if about == "" {
		s.notes[note] = nil
	} else {
		s.notes[note] = append(s.notes[note], about)
	}
}

func (s *site) reject(at Place, format string, args ...any) {
	if len(s.faults) == maxFaults || s.isOverLimit() && len(s.faults) > 0 {
		return
	}
	if fault := (Note{at, fmt.Sprintf(format, args...)}); !slices.Contains(s.faults, fault) {
		s.faults = append(s.faults, fault)
	}
}

// finish writes the configuration. source is what the user named.
func (s *site) finish(source string) (*Result, error) {
	if len(s.faults) == 0 && len(s.nodes) == 0 {
		s.reject(Place{File: source}, "it defines no nodes: check that it is the right one")
	}
	if len(s.faults) > 0 {
		return nil, s.faults
	}
	hcl, err := s.validated()
	if err != nil {
		return nil, err
	}
	result := &Result{HCL: hcl}
	for note, names := range s.notes {
		if len(names) > 0 {
			note.Text = fleet.FoldHosts(names) + ": " + note.Text
		}
		result.Notes = append(result.Notes, note)
	}
	slices.SortFunc(result.Notes, func(a, b Note) int {
		return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line), cmp.Compare(a.Text, b.Text))
	})
	return result, nil
}
