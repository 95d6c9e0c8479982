// Package model holds a learned model, its file and its predictions. A model is
// a list of leaves: regions of the inputs, each with a linear equation. A linear
// regression is a model of one leaf. Package learn fits them.
package model

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
)

// Kind is the method that fitted a model.
type Kind string

// The kinds of model.
const (
	Tree   Kind = "tree"
	Linear Kind = "linear"
)

// Model predicts one column from others. Its JSON is the model file: a change
// to it needs a new fileVersion, and Decode must go on reading the old ones.
type Model struct {
	Kind   Kind     `json:"kind"`
	Target Column   `json:"target"`
	Inputs []Column `json:"inputs"`
	// Rows counts those that it was fitted to.
	Rows            int             `json:"rows"`
	CrossValidation CrossValidation `json:"cross_validation"`
	// Leaves are in the order of their tree, the lower side of each split first.
	Leaves []Leaf `json:"leaves"`

	root *branch
}

// Column is a name, and the range of the values seen under it.
type Column struct {
	Name string  `json:"name"`
	Min  float64 `json:"min"`
	Max  float64 `json:"max"`
}

// Leaf is the equation that holds where all of its conditions do.
type Leaf struct {
	When         []Condition        `json:"when"`
	Rows         int                `json:"rows"`
	Constant     float64            `json:"constant"`
	Coefficients map[string]float64 `json:"coefficients"`
}

// Condition bounds an input on one side or on both.
type Condition struct {
	Input  string   `json:"input"`
	Above  *float64 `json:"above,omitempty"`
	AtMost *float64 `json:"at_most,omitempty"`
}

// CrossValidation is the mean of Repeats runs, whose seeds count up from Seed.
type CrossValidation struct {
	Folds   int `json:"folds"`
	Repeats int `json:"repeats"`
	Seed    int `json:"seed"`
	Comparison
}

// Comparison sets a model's errors beside those of predicting the mean of the rows that it was fitted to.
type Comparison struct {
	Model Errors `json:"model"`
	Mean  Errors `json:"mean"`
}

// Errors says how far predictions are from the truth.
type Errors struct {
	RMSE float64 `json:"rmse"`
	MAE  float64 `json:"mean_absolute_error"`
	// Correlation is nil if the predictions or the true values are all alike.
	Correlation *float64 `json:"correlation"`
}

var underscores = strings.NewReplacer(" ", "_", "-", "_")

// Key is the same for all the spellings of a column's name.
func Key(name string) string { return underscores.Replace(strings.ToLower(strings.TrimSpace(name))) }

// Reach is the range in which predictions can be trusted: the range seen, and half its width on either side. A log seldom
// holds the extremes, such as a load of exactly 0 or 1. A value much further out is an extrapolation, or in another unit.
func (c Column) Reach() (least, most float64) {
	margin := (c.Max - c.Min) / 2
	return c.Min - margin, c.Max + margin
}

// Predict takes a value for each of Inputs, and does not check their Reach. The
// model must come from Decode, or have passed Compile.
func (m *Model) Predict(values []float64) float64 {
	b := m.root
	for b.low != nil {
		if values[b.input] <= b.cut {
			b = b.low
		} else {
			b = b.high
		}
	}
	sum := b.constant
	for i, coefficient := range b.coefficients {
		sum += float64(coefficient * values[i]) // The conversion forbids a fused operation, which only some processors have.
	}
	return sum
}

// predictedDigits drops the noise of rounding, which ceil() would turn into a whole core.
const predictedDigits = 10

// PredictWithinReach is Predict for a configuration. It refuses an input that is outside its Reach.
func (m *Model) PredictWithinReach(values []float64) (float64, error) {
	for i, input := range m.Inputs {
		if least, most := input.Reach(); !(values[i] >= least && values[i] <= most) {
			return 0, fmt.Errorf("the input %.60q is %g, too far outside the %g to %g that the model has seen; it predicts from %.6g to %.6g. "+
				"Check the unit, or learn from a wider range", Key(input.Name), values[i], input.Min, input.Max, least, most)
		}
	}
	result := m.Predict(values)
	if math.IsNaN(result) || math.IsInf(result, 0) {
		return 0, errors.New("the prediction is too large a number")
	}
	return Round(result, predictedDigits), nil
}

// Round keeps so many significant digits.
func Round(value float64, digits int) float64 {
	if value == 0 || math.IsInf(value, 0) {
		return value
	}
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(value, 'e', digits-1, 64), 64)
	return rounded
}
