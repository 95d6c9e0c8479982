package funcs

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"github.com/napctl/napctl/internal/util/table"
)

// The cells of csvdecode are strings, and HCL would read the string "1.250" as 1.25 even where the table means 1250. So
// the Environment remembers what such cells mean, and ReadCells is called wherever a string becomes a number.
//
// A cell is recognised by its text. That survives trimspace(), merge() and the like, and leaves a cell that is used as
// text unchanged. A cty mark would not do, since any mark counts as sensitive.

// cellNumber is what a cell means as a number.
type cellNumber struct {
	value float64
	// isAmbiguous says that the table leaves the meaning open, or that two columns disagree on it.
	isAmbiguous bool
	line        int
	column      string
}

// AmbiguousCellError is the use as a number of a cell that could be read in two ways.
type AmbiguousCellError struct {
	text string
	cell cellNumber
}

func (e *AmbiguousCellError) Error() string {
	return fmt.Sprintf("Line %d of a table has %q under %.60q, which could be %s or %s. Leave out thousands separators, or write a fourth decimal.",
		e.cell.line, e.text, e.cell.column,
		strings.TrimSuffix(strings.TrimRight(strings.Replace(e.text, ",", ".", 1), "0"), "."), strings.NewReplacer(".", "", ",", "").Replace(e.text))
}

// withUnit matches a number that has a mark, and any unit that a configuration may cut off, as in "1.250 W".
var withUnit = regexp.MustCompile(`^([-+]?\d+[.,][\d.,]*\d) ?[\pL%]*$`)

func withoutUnit(cell string) string {
	if parts := withUnit.FindStringSubmatch(cell); parts != nil {
		return parts[1]
	}
	return cell
}

// noteCells remembers the cells that HCL could misread or refuse, such as 1.250 and 2,5. Each column is judged alone,
// since a 2.5 in another column could be a version number.
func (env *Environment) noteCells(t *table.Table) {
	for column, name := range t.Columns {
		var mark table.Mark
		var markErr error
		for _, row := range t.Rows {
			text := row.Cells[column]
			if strings.Count(text, ".") != 1 && !strings.Contains(text, ",") {
				continue
			}
			text = withoutUnit(text)
			twoWays := table.ReadsTwoWays(text)
			if !twoWays && !strings.Contains(text, ",") {
				continue
			}
			if mark == 0 && markErr == nil {
				mark, markErr = t.DecimalMark([]int{column}, withoutUnit)
			}
			cell := cellNumber{isAmbiguous: markErr != nil, line: row.Line, column: name}
			isNumber := twoWays
			if markErr == nil {
				cell.value, isNumber = mark.Number(text)
			}
			if isNumber {
				env.noteCell(text, cell, twoWays)
			}
		}
	}
}

func (env *Environment) noteCell(text string, cell cellNumber, twoWays bool) {
	earlier, known := env.cells[text]
	if known && (earlier.isAmbiguous || earlier.value == cell.value || !twoWays) {
		return
	}
	cell.isAmbiguous = cell.isAmbiguous || known
	env.cells[text] = cell
}

// HasCells reports whether ReadCells could change or refuse anything.
func (env *Environment) HasCells() bool { return len(env.cells) > 0 }

// ReadCells prepares v for Convert. It rewrites each cell of a table that want takes as a number, so that HCL reads
// what the table means. Its error is an *AmbiguousCellError.
func (env *Environment) ReadCells(v cty.Value, want cty.Type) (cty.Value, error) {
	if !env.HasCells() || !takesNumber(want) || !v.IsKnown() || v.IsNull() {
		return v, nil
	}
	plain, marks := v.Unmark()
	switch have := v.Type(); {
	case have == cty.String && want == cty.Number:
		cell, isCell := env.cells[plain.AsString()]
		// A configuration that an earlier version accepted stays in force as that version read it.
		if !isCell || cell.isAmbiguous && env.Accepted != nil {
			return v, nil
		} else if cell.isAmbiguous {
			return cty.NilVal, &AmbiguousCellError{plain.AsString(), cell}
		}
		return cty.StringVal(strconv.FormatFloat(cell.value, 'g', -1, 64)).WithMarks(marks), nil
	case IsSequence(have) && IsSequence(want), IsMapping(have) && IsMapping(want):
		read, err := env.readElements(plain, want)
		if err != nil {
			return cty.NilVal, err
		}
		return read.WithMarks(marks), nil
	}
	return v, nil
}

func (env *Environment) readElements(v cty.Value, want cty.Type) (cty.Value, error) {
	var items []cty.Value
	attributes := map[string]cty.Value{}
	for key, item := range v.Elements() {
		itemType := anyType
		switch {
		case want.IsCollectionType():
			itemType = want.ElementType()
		case want.IsObjectType() && want.HasAttribute(key.AsString()):
			itemType = want.AttributeType(key.AsString())
		case want.IsTupleType() && len(items) < want.Length():
			itemType = want.TupleElementType(len(items))
		}
		item, err := env.ReadCells(item, itemType)
		if err != nil {
			return cty.NilVal, err
		}
		if IsMapping(want) {
			attributes[key.AsString()] = item
		} else {
			items = append(items, item)
		}
	}
	if IsMapping(want) {
		return cty.ObjectVal(attributes), nil
	}
	return cty.TupleVal(items), nil
}

// takesNumber is true of a type that has a number in it, and of any object or tuple.
func takesNumber(t cty.Type) bool {
	return t == cty.Number || t.IsObjectType() || t.IsTupleType() || t.IsCollectionType() && takesNumber(t.ElementType())
}
