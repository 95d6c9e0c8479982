package views

import (
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"charm.land/lipgloss/v2"
	"github.com/charmbracelet/x/ansi"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/util/collect"
	"github.com/napctl/napctl/internal/util/nodeset"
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

// page builds the text of one command's result. It aligns tables, and shortens long lists unless full is set.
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

// names returns the nodes as a host list, which is shortened if it is long.
func (p *page) names(f *fleet.Fleet, ids []fleet.NodeID) string {
	return p.fold(f.Names(nodeset.Of(ids)))
}

// sortAndFold is fold for names that may be in any order, and repeated.
func (p *page) sortAndFold(names []string) string {
	return p.fold(slices.Compact(slices.SortedFunc(slices.Values(names), fleet.CompareNames)))
}

// fold returns names as a host list, which is shortened if it is long. The names must be in order.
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
	return collect.Map(titles, func(title string) string { return bold.Render(title) })
}

// shorten splits off the items after the first most, unless the page shows lists in full.
func shorten[T any](p *page, items []T, most int) (shown, rest []T) {
	if p.full || len(items) <= most {
		return items, nil
	}
	p.shortened = true
	return items[:most], items[most:]
}

// firstRows returns a row for each of the first items, and a last row that counts the rest.
func firstRows[T any](p *page, items []T, most int, rowOf func(T) []string) [][]string {
	shown, rest := shorten(p, items, most)
	rows := collect.Map(shown, rowOf)
	if len(rest) > 0 {
		rows = append(rows, []string{fmt.Sprintf("and %d more", len(rest))})
	}
	return rows
}

// withoutEmpty removes each of the given columns if all of its cells below the heading are empty. The columns must be in
// ascending order.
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

// section writes a title, and under it a row for each reason. It writes nothing if there are no reasons.
func (p *page) section(title string, g namesByReason) {
	if len(g.keys) == 0 {
		return
	}
	shown, rest := shorten(p, g.keys, maxGroups)
	rows := collect.Map(shown, func(reason string) []string { return []string{p.sortAndFold(g.items[reason]), p.clip(reason)} })
	if len(rest) > 0 {
		rows = append(rows, []string{p.sortAndFold(g.under(rest...)), "for other reasons"})
	}
	p.line("\n%s", title)
	p.table("  ", rows)
}

// clip makes a reason printable, and shortens one that holds a long host list.
func (p *page) clip(text string) string {
	text = printable(text)
	if p.full || ansi.StringWidth(text) <= maxTextWidth {
		return text
	}
	p.shortened = true
	// Most of the text is kept from its end, where an error has its cause.
	return ansi.Truncate(text, maxTextWidth/4, "…") + ansi.TruncateLeft(text, ansi.StringWidth(text)-maxTextWidth*3/4, "")
}

// printable replaces control characters with spaces, so that text from a device or a user cannot control the terminal or
// forge a line.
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

// formulaStart matches the start of a formula. It also looks after a semicolon, since spreadsheets in many countries split a
// line there.
var formulaStart = regexp.MustCompile(`(^|;)([\pZ"]*[-=+@])`)

// textCell keeps a spreadsheet from running a user's text as a formula.
func textCell(text string) string { return formulaStart.ReplaceAllString(printable(text), "$1'$2") }
