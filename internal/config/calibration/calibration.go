// Package calibration has the figures of a node that can be measured, and reads the table in which `napctl calibrate` saves them.
package calibration

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/util/collect"
	"github.com/napctl/napctl/internal/util/nodeset"
	"github.com/napctl/napctl/internal/util/suggest"
	"github.com/napctl/napctl/internal/util/table"
	"github.com/napctl/napctl/internal/util/timetext"
)

// Attribute is an attribute of a node that can be measured.
type Attribute int

// The attributes.
const (
	Watts Attribute = iota
	PeakWatts
	StartTakes
	StopTakes
)

// Attributes is in the order of the table's columns.
var Attributes = [...]Attribute{Watts, PeakWatts, StartTakes, StopTakes}

// NodesColumn has a host list in each row. Each other column is named after its Attribute.
const NodesColumn = "nodes"

func (a Attribute) String() string {
	return [...]string{"watts", "peak_watts", "start_takes", "stop_takes"}[a]
}

// IsTime reports whether the attribute's figures are in seconds. The others are in watts.
func (a Attribute) IsTime() bool { return a == StartTakes || a == StopTakes }

// Format writes a value as the configuration would.
func (a Attribute) Format(value float64) string {
	if a.IsTime() {
		return Figure{Value: value}.Duration().String()
	}
	return strconv.FormatFloat(value, 'f', -1, 64)
}

// IsFar reports whether a declared value differs enough from the measured value for a warning. Times vary more than watts do.
func (a Attribute) IsFar(declared, measured float64) bool {
	if a == PeakWatts && declared > measured {
		return false // The node may never have been under full load.
	}
	tolerance := max(0.2*measured, 5)
	if a.IsTime() {
		tolerance = max(0.5*measured, 30)
	}
	return math.Abs(declared-measured) > tolerance
}

// Figure is a value that may be missing.
type Figure struct {
	Value float64
	IsSet bool
}

// Draw takes the value as watts.
func (f Figure) Draw() fleet.Milliwatts { return fleet.FromWatts(f.Value) }

// Duration takes the value as seconds.
func (f Figure) Duration() time.Duration {
	return time.Duration(math.Round(1000*f.Value)) * time.Millisecond
}

// Figures is by Attribute.
type Figures [len(Attributes)]Figure

// Declared is what the configuration itself says of a node. Its Figures are without the calibration.
type Declared struct {
	Figures
	// InFile has the node's figures in the calibration that is in force.
	InFile Figures
	// Block is the first node of the node's block.
	Block fleet.NodeID
}

const (
	mostWatts = 1e6
	longest   = 24 * time.Hour
	mostNodes = 1_000_000
)

// Parse reads a table, and returns its figures by the name of the node.
func Parse(text string) (map[string]Figures, error) {
	t, err := table.Parse(text)
	if err != nil {
		return nil, err
	}
	if len(t.Rows) == 0 {
		return nil, errors.New("there is no row below the header")
	}
	nodesAt, columns, err := findColumns(t)
	if err != nil {
		return nil, err
	}
	mark, err := t.DecimalMark(slices.DeleteFunc([]int{columns[Watts], columns[PeakWatts]}, func(column int) bool { return column < 0 }), nil)
	if err != nil {
		return nil, err
	}
	byName := map[string]Figures{}
	for _, row := range t.Rows {
		figures, err := parseFigures(row, columns, mark)
		if err != nil {
			return nil, err
		}
		// An apostrophe keeps a spreadsheet from taking a name for a formula.
		names, err := nodeset.Expand([]string{strings.TrimPrefix(row.Cells[nodesAt], "'")})
		if err != nil || len(names) == 0 {
			return nil, &table.Error{Line: row.Line, Problem: "has no host list, such as worker[1-4], in the column " + NodesColumn}
		}
		if len(byName)+len(names) > mostNodes {
			return nil, fmt.Errorf("it names more than the limit of %d nodes", mostNodes)
		}
		for _, name := range names {
			if earlier, isRepeated := byName[name]; isRepeated && earlier != figures {
				return nil, &table.Error{Line: row.Line, Problem: "gives " + name + " other figures than an earlier line does"}
			}
			byName[name] = figures
		}
	}
	return byName, nil
}

// findColumns gives -1 for an attribute that has no column. It ignores other columns, such as remarks, unless one looks like a typo.
func findColumns(t *table.Table) (nodesAt int, columns [len(Attributes)]int, _ error) {
	header, known := collect.Map(t.Columns, func(name string) string { return strings.ReplaceAll(name, " ", "_") }), []string{NodesColumn}
	for _, a := range Attributes {
		known, columns[a] = append(known, a.String()), slices.Index(header, a.String())
	}
	for _, name := range header {
		if meant, isNear := suggest.Closest(name, slices.Values(known)); isNear && !slices.Contains(known, name) {
			return 0, columns, &table.Error{Line: t.HeaderLine, Problem: fmt.Sprintf("has the column %.40q, which may be meant as %s", name, meant)}
		}
	}
	nodesAt = slices.Index(header, NodesColumn)
	if nodesAt < 0 || slices.Max(columns[:]) < 0 {
		return 0, columns, errors.New("the header must have the column " + NodesColumn + ", and one or more of " + strings.Join(known[1:], ", "))
	}
	return nodesAt, columns, nil
}

func parseFigures(row table.Row, columns [len(Attributes)]int, mark table.Mark) (figures Figures, _ error) {
	for _, a := range Attributes {
		if columns[a] < 0 || table.IsMissing(row.Cells[columns[a]]) {
			continue
		}
		cell := row.Cells[columns[a]]
		value, isValid := mark.Number(cell)
		isValid = isValid && value > 0 && value <= mostWatts
		expected := "a number of watts above 0 and up to 1000000"
		if a.IsTime() {
			length, err := timetext.ParseDuration(strings.ToLower(cell))
			value, isValid, expected = length.Seconds(), err == nil && length >= 0 && length <= longest, "a duration such as 2m30s, of a day at most"
		}
		if !isValid {
			return figures, &table.Error{Line: row.Line, Problem: fmt.Sprintf("has a value of %s that is not %s", a, expected)}
		}
		figures[a] = Figure{value, true}
	}
	return figures, nil
}
