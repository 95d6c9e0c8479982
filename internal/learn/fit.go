package learn

import (
	"fmt"
	"math"
	"slices"

	"github.com/napctl/napctl/internal/learn/model"
)

// digits is how many significant digits a model keeps. It is enough for an input as large as a Unix time.
const digits = 12

// sample is a complete row.
type sample struct {
	inputs []float64
	target float64
}

func targetOf(s sample) float64 { return s.target }

func inputOf(i int) func(sample) float64 { return func(s sample) float64 { return s.inputs[i] } }

func varies(rows []sample, value func(sample) float64) bool {
	first := value(rows[0])
	return slices.ContainsFunc(rows, func(s sample) bool { return value(s) != first })
}

func meanTarget(rows []sample) float64 {
	sum := 0.0
	for _, row := range rows {
		sum += row.target
	}
	return sum / float64(len(rows))
}

func deviation(rows []sample) float64 {
	mean, squares := meanTarget(rows), 0.0
	for _, row := range rows {
		squares += (row.target - mean) * (row.target - mean)
	}
	return math.Sqrt(squares / float64(len(rows)))
}

// fit returns a model of some rows of the data.
func (d *data) fit(kind model.Kind, rows []sample) (*model.Model, error) {
	m := &model.Model{Kind: kind, Rows: len(rows), Target: rangeOf(d.target, rows, targetOf)}
	all := make([]int, len(d.inputs))
	for i, name := range d.inputs {
		all[i], m.Inputs = i, append(m.Inputs, rangeOf(name, rows, inputOf(i)))
	}
	if kind == model.Linear {
		m.Leaves = d.leaves([]*node{{equation: regress(rows, all), rows: len(rows)}})
	} else {
		m.Leaves = d.leaves([]*node{grow(slices.Clone(rows), deviation(rows))})
	}
	if err := m.Compile(); err != nil {
		return nil, fmt.Errorf("the model cannot be used: %w: learn from fewer rows or inputs", err)
	}
	return m, nil
}

func rangeOf(name string, rows []sample, value func(sample) float64) model.Column {
	c := model.Column{Name: name, Min: math.Inf(1), Max: math.Inf(-1)}
	for _, row := range rows {
		c.Min, c.Max = min(c.Min, value(row)), max(c.Max, value(row))
	}
	return c
}

// leaves returns the leaves below the last node of a path from the root.
func (d *data) leaves(path []*node) []model.Leaf {
	n := path[len(path)-1]
	if n.low != nil {
		return append(d.leaves(append(path, n.low)), d.leaves(append(path, n.high))...)
	}
	e := smoothed(path)
	leaf := model.Leaf{When: []model.Condition{}, Rows: n.rows, Constant: model.Round(e.constant, digits), Coefficients: map[string]float64{}}
	for i, name := range d.inputs {
		if e.coefficients[i] != 0 {
			leaf.Coefficients[name] = model.Round(e.coefficients[i], digits)
		}
		c := model.Condition{Input: name}
		for depth, parent := range path[:len(path)-1] { // A deeper cut is a tighter one.
			if parent.input == i && path[depth+1] == parent.low {
				c.AtMost = new(parent.cut)
			} else if parent.input == i {
				c.Above = new(parent.cut)
			}
		}
		if c.Above != nil || c.AtMost != nil {
			leaf.When = append(leaf.When, c)
		}
	}
	return []model.Leaf{leaf}
}

// smoothed blends a leaf's equation with each one above it, which softens the jumps between leaves.
func smoothed(path []*node) equation {
	leaf := path[len(path)-1]
	e := equation{leaf.constant, slices.Clone(leaf.coefficients)}
	for depth := len(path) - 1; depth > 0; depth-- {
		parent, share := path[depth-1], smoothing/float64(path[depth].rows+smoothing)
		e.constant += share * (parent.constant - e.constant)
		for i := range e.coefficients {
			e.coefficients[i] += share * (parent.coefficients[i] - e.coefficients[i])
		}
	}
	return e
}
