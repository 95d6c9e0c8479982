package views

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/napctl/napctl/internal/learn"
	"github.com/napctl/napctl/internal/learn/model"
	"github.com/napctl/napctl/internal/util/collect"
)

const (
	maxLeavesShown = 12
	// A model is poor if its RMSE is above this share of the mean's: it then explains under half of the variance.
	poorModel = math.Sqrt2 / 2
)

// Learned shows a model and its errors.
func (t Text) Learned(r *learn.Result, savedAs string) error {
	p, m := t.page(), r.Model
	kind := "a linear regression"
	if len(m.Leaves) > 1 {
		kind = fmt.Sprintf("a model tree with %d leaves", len(m.Leaves))
	} else if m.Kind == model.Tree {
		kind = "a model tree with 1 leaf"
	}
	p.line("Learned %s from %s of %s.", kind, count(m.Rows, "row"), printable(r.Source.File))
	writeLeftOut(p, r.Source)
	columns := [][]string{{"Target", printable(m.Target.Name), numeral(m.Target.Min) + " to " + numeral(m.Target.Max)}}
	for _, input := range m.Inputs {
		columns = append(columns, []string{"Input", printable(input.Name), numeral(input.Min) + " to " + numeral(input.Max)})
	}
	p.line("")
	p.table("  ", columns)
	p.line("")
	writeLeaves(p, m)

	cv := m.CrossValidation
	if cv.Repeats == 1 {
		p.line("\nCross-validated in %d folds, with seed %d:", cv.Folds, cv.Seed)
	} else {
		p.line("\nCross-validated in %d folds, the mean of seeds %d to %d:", cv.Folds, cv.Seed, cv.Seed+cv.Repeats-1)
	}
	writeModelErrors(p, cv.Comparison)
	if test := r.Test; test != nil {
		p.line("\nTested on %s of %s:", count(test.Rows, "row"), printable(test.File))
		writeModelErrors(p, test.Comparison)
		writeLeftOut(p, test.Source)
		if test.OutsideRange > 0 {
			p.line("Outside the ranges seen: %s, of which predict() would refuse %d.", count(test.OutsideRange, "row"), test.OutOfReach)
		}
	}
	if savedAs != "" {
		p.line("\nThe model is in %s.", printable(savedAs))
	}
	return t.show(p)
}

func writeLeftOut(p *page, s learn.Source) {
	if s.Skipped > 0 {
		p.line("Left out: %s with a missing value, the first on line %d.", count(s.Skipped, "row"), s.FirstSkippedLine)
	}
	shown, rest := shorten(p, s.LeftOut, maxGroups)
	for _, c := range shown {
		p.line("Left out: %.60q, which %s.", c.Column, c.Reason)
	}
	if len(rest) > 0 {
		p.line("Left out: %s.", count(len(rest), "more column"))
	}
}

func writeLeaves(p *page, m *model.Model) {
	shown, rest := shorten(p, m.Leaves, maxLeavesShown)
	for _, leaf := range shown {
		indent := "  "
		if len(leaf.When) > 0 {
			p.line("  if %s %s", printable(strings.Join(collect.Map(leaf.When, conditionText), " and ")), faint.Render("("+count(leaf.Rows, "row")+")"))
			indent = "    "
		}
		equation := m.Target.Name + " = " + numeral(leaf.Constant)
		for _, input := range m.Inputs {
			if coefficient := leaf.Coefficients[input.Name]; coefficient > 0 {
				equation += " + " + numeral(coefficient) + " × " + input.Name
			} else if coefficient < 0 {
				equation += " - " + numeral(-coefficient) + " × " + input.Name
			}
		}
		p.line("%s%s", indent, printable(equation))
	}
	if len(rest) > 0 {
		p.line("  and %d more", len(rest))
	}
}

func conditionText(c model.Condition) string {
	switch {
	case c.Above == nil:
		return fmt.Sprintf("%s <= %s", c.Input, numeral(*c.AtMost))
	case c.AtMost == nil:
		return fmt.Sprintf("%s > %s", c.Input, numeral(*c.Above))
	default:
		return fmt.Sprintf("%s < %s <= %s", numeral(*c.Above), c.Input, numeral(*c.AtMost))
	}
}

func writeModelErrors(p *page, c model.Comparison) {
	row := func(name string, e model.Errors) []string {
		correlation := "-"
		if e.Correlation != nil {
			correlation = fmt.Sprintf("%.3f", *e.Correlation)
		}
		return []string{name, numeral(model.Round(e.RMSE, 4)), numeral(model.Round(e.MAE, 4)), correlation}
	}
	p.table("  ", [][]string{{"PREDICTING", "RMSE", "MEAN ABSOLUTE", "CORRELATION"}, row("by the model", c.Model), row("the mean", c.Mean)})
	if c.Model.RMSE >= c.Mean.RMSE {
		p.line("%s", yellow.Render("The model does no better than the mean. Log inputs that bear on the target."))
	} else if c.Model.RMSE > poorModel*c.Mean.RMSE {
		p.line("%s", yellow.Render("That is a poor fit: it leaves more than half of the mean's squared error."))
	}
}

// numeral gives five significant digits, or all of a number's whole part.
func numeral(value float64) string {
	if size := math.Abs(value); size >= 1e4 && size < 1e15 {
		return strconv.FormatFloat(value, 'f', 0, 64)
	}
	return strconv.FormatFloat(value, 'g', 5, 64)
}

type leftOutJSON struct {
	Column string `json:"column"`
	Reason string `json:"reason"`
}

type sourceJSON struct {
	File    string        `json:"file"`
	Rows    int           `json:"rows"`
	Skipped int           `json:"skipped_rows"`
	LeftOut []leftOutJSON `json:"left_out"`
}

func newSourceJSON(s learn.Source) sourceJSON {
	return sourceJSON{s.File, s.Rows, s.Skipped, collect.Map(s.LeftOut, func(c learn.LeftOut) leftOutJSON { return leftOutJSON(c) })}
}

// Learned writes the model as it is in its file, and the data that it was learned from and tested on.
func (j JSON) Learned(r *learn.Result, savedAs string) error {
	type testJSON struct {
		sourceJSON
		OutsideRange int `json:"rows_outside_range"`
		OutOfReach   int `json:"rows_out_of_reach"`
		model.Comparison
	}
	var test *testJSON
	if t := r.Test; t != nil {
		test = &testJSON{newSourceJSON(t.Source), t.OutsideRange, t.OutOfReach, t.Comparison}
	}
	return j.write(struct {
		FormatVersion int `json:"format_version"`
		sourceJSON
		Model   *model.Model `json:"model"`
		Test    *testJSON    `json:"test,omitempty"`
		SavedAs string       `json:"saved_as,omitempty"`
	}{formatVersion, newSourceJSON(r.Source), r.Model, test, savedAs})
}
