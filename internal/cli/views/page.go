package views

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode"

	"charm.land/lipgloss/v2"
	"github.com/charmbracelet/x/ansi"
	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/planner"
)

// The limits that keep a plan for 10,000 nodes as short as one for ten.
const (
	maxListWidth = 60
	maxGroups    = 8
	maxStepRows  = 24
	maxTextWidth = 400
)

var (
	green  = lipgloss.NewStyle().Foreground(lipgloss.Green)
	red    = lipgloss.NewStyle().Foreground(lipgloss.Red)
	yellow = lipgloss.NewStyle().Foreground(lipgloss.Yellow)
	faint  = lipgloss.NewStyle().Faint(true)
	bold   = lipgloss.NewStyle().Bold(true)
)

// page is text on its way to a person.
type page struct {
	strings.Builder
	full bool
	// shortened is set once something has been left out.
	shortened bool
}

func (t Text) page() *page { return &page{full: t.Full} }

func (t Text) show(p *page) error {
	if p.shortened {
		p.line("\n%s", faint.Render("Some lists are shortened; --full shows them whole."))
	}
	_, err := io.WriteString(t.Out, p.String())
	return err
}

// say shows one line.
func (t Text) say(format string, args ...any) error {
	p := t.page()
	p.line(format, args...)
	return t.show(p)
}

func (p *page) line(format string, args ...any) { fmt.Fprintf(p, format+"\n", args...) }

// names folds the nodes' names, and shortens the list if it is still long.
func (p *page) names(f *fleet.Fleet, ids []fleet.NodeID) string {
	return p.fold(f.Names(slices.Compact(slices.Sorted(slices.Values(ids)))))
}

// fold is names for nodes that may have left the configuration. They must be in order.
func (p *page) fold(names []string) string {
	fold := func(n int) string { return printable(spaced(fleet.FoldHosts(names[:n]))) }
	shown := len(names)
	list := fold(shown)
	for !p.full && len(list) > maxListWidth && shown > 1 {
		shown = max(1, min(shown*maxListWidth/len(list), shown-1))
		list = fold(shown)
	}
	if shown == len(names) {
		return list
	}
	p.shortened = true
	return fmt.Sprintf("%s and %d more", list, len(names)-shown)
}

// spaced puts a space after each comma of a host list that is outside brackets.
func spaced(list string) string {
	var b strings.Builder
	inside := false
	for _, r := range list {
		b.WriteRune(r)
		inside = r == '[' || inside && r != ']'
		if r == ',' && !inside {
			b.WriteByte(' ')
		}
	}
	return b.String()
}

// table writes rows with their columns aligned. A very wide cell does not widen its column.
func (p *page) table(indent string, rows [][]string) {
	const widest = maxListWidth + len(" and 100000 more")
	var widths []int
	for _, row := range rows {
		for i, cell := range row {
			if i == len(widths) {
				widths = append(widths, 0)
			}
			if width := lipgloss.Width(cell); width <= widest {
				widths[i] = max(widths[i], width)
			}
		}
	}
	for _, row := range rows {
		line := indent
		for i, cell := range row {
			line += cell + strings.Repeat(" ", max(widths[i]-lipgloss.Width(cell), 0)+2)
		}
		p.line("%s", strings.TrimRight(line, " "))
	}
}

func heading(titles ...string) []string {
	for i, title := range titles {
		titles[i] = bold.Render(title)
	}
	return titles
}

// firstRows gives a row to each of the first items, and one to the count of the rest.
func firstRows[T any](p *page, items []T, most int, rowOf func(T) []string) (rows [][]string) {
	for i, item := range items {
		if !p.full && i == most {
			p.shortened = true
			return append(rows, []string{fmt.Sprintf("and %d more", len(items)-i)})
		}
		rows = append(rows, rowOf(item))
	}
	return rows
}

// withoutEmpty drops those of some columns, given in rising order, that have nothing under their heading.
func withoutEmpty(table [][]string, columns ...int) [][]string {
	for _, column := range slices.Backward(columns) {
		if !slices.ContainsFunc(table[1:], func(row []string) bool { return row[column] != "" }) {
			for i := range table {
				table[i] = slices.Delete(table[i], column, column+1)
			}
		}
	}
	return table
}

// groups gathers nodes under equal keys, in the order in which the keys first come.
type groups[K comparable] struct {
	keys  []K
	nodes map[K][]fleet.NodeID
	vms   map[K][]string
}

func (g *groups[K]) open(key K) {
	if g.nodes == nil {
		g.nodes, g.vms = map[K][]fleet.NodeID{}, map[K][]string{}
	}
	if g.nodes[key] == nil && g.vms[key] == nil {
		g.keys = append(g.keys, key)
	}
}

func (g *groups[K]) add(key K, id fleet.NodeID) {
	g.open(key)
	g.nodes[key] = append(g.nodes[key], id)
}

// addSubject adds a step's VM, or else its node.
func (g *groups[K]) addSubject(key K, step planner.Step) {
	g.open(key)
	if step.Action.IsOfVM() {
		g.vms[key] = append(g.vms[key], step.VM)
	} else {
		g.nodes[key] = append(g.nodes[key], step.Node)
	}
}

// names folds all that is under some keys.
func (g *groups[K]) names(p *page, f *fleet.Fleet, keys ...K) string {
	var names []string
	for _, key := range keys {
		names = append(append(names, f.Names(g.nodes[key])...), g.vms[key]...)
	}
	slices.SortFunc(names, fleet.CompareNames)
	return p.fold(slices.Compact(names))
}

// section writes a heading, and under it nodes with what is to be said of them.
func (p *page) section(heading string, f *fleet.Fleet, g groups[string]) {
	if len(g.keys) == 0 {
		return
	}
	var rows [][]string
	for i, text := range g.keys {
		if !p.full && i == maxGroups {
			rows, p.shortened = append(rows, []string{g.names(p, f, g.keys[i:]...), "for other reasons"}), true
			break
		}
		rows = append(rows, []string{g.names(p, f, text), p.clip(text)})
	}
	p.line("\n%s", heading)
	p.table("  ", rows)
}

// clip makes a reason printable, and shortens one that holds a long host list.
func (p *page) clip(text string) string {
	text = printable(text)
	if p.full || ansi.StringWidth(text) <= maxTextWidth {
		return text
	}
	p.shortened = true
	// The cause is at the end.
	return ansi.Truncate(text, maxTextWidth/4, "…") + ansi.TruncateLeft(text, ansi.StringWidth(text)-maxTextWidth*3/4, "")
}

// printable keeps what a device or a user wrote from steering the terminal or forging a line.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsGraphic(r) {
			return r
		}
		return ' '
	}, text)
}

func powerWord(p fleet.Power) string {
	return map[fleet.Power]lipgloss.Style{fleet.On: green, fleet.Off: faint, fleet.Unknown: yellow}[p].Render(p.String())
}
