package learn

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/napctl/napctl/internal/learn/model"
)

// errorDigits is how many significant digits of an error are kept.
const errorDigits = 6

// predictions holds, for some rows, the true values, a model's predictions, and the mean of the model's training rows.
type predictions struct{ truth, byModel, byMean []float64 }

func (t *predictions) add(m *model.Model, mean float64, rows []sample) {
	for _, row := range rows {
		t.truth, t.byModel, t.byMean = append(t.truth, row.target), append(t.byModel, m.Predict(row.inputs)), append(t.byMean, mean)
	}
}

func measure(predicted, truth []float64) model.Errors {
	n := float64(len(truth))
	e := model.Errors{RMSE: floats.Distance(predicted, truth, 2) / math.Sqrt(n), MAE: floats.Distance(predicted, truth, 1) / n}
	if floats.Min(predicted) < floats.Max(predicted) && floats.Min(truth) < floats.Max(truth) {
		e.Correlation = new(stat.Correlation(predicted, truth, nil))
	}
	return e
}

// average returns the mean of each error over some runs, rounded.
func average(runs ...model.Errors) model.Errors {
	var rmse, mae, correlation []float64
	for _, e := range runs {
		rmse, mae = append(rmse, e.RMSE), append(mae, e.MAE)
		if e.Correlation != nil {
			correlation = append(correlation, *e.Correlation)
		}
	}
	mean := func(values []float64) float64 { return model.Round(stat.Mean(values, nil), errorDigits) }
	e := model.Errors{RMSE: mean(rmse), MAE: mean(mae)}
	if correlation != nil {
		e.Correlation = new(mean(correlation))
	}
	return e
}

// crossValidate predicts each row from the folds that do not hold it. A run's errors are over all rows together.
func (d *data) crossValidate(ctx context.Context, o Options) (model.CrossValidation, error) {
	cv := model.CrossValidation{Folds: o.Folds, Repeats: o.Repeats, Seed: o.Seed}
	var byModel, byMean []model.Errors
	for repeat := range o.Repeats {
		rows := slices.Clone(d.rows)
		rand.New(rand.NewPCG(uint64(o.Seed+repeat), 0)).Shuffle(len(rows), func(i, j int) { rows[i], rows[j] = rows[j], rows[i] })
		var t predictions
		for fold := range o.Folds {
			if err := ctx.Err(); err != nil {
				return cv, err
			}
			from, to := fold*len(rows)/o.Folds, (fold+1)*len(rows)/o.Folds
			others := slices.Concat(rows[:from], rows[to:])
			m, err := d.fit(o.Kind, others)
			if err != nil {
				return cv, err
			}
			t.add(m, meanTarget(others), rows[from:to])
		}
		byModel, byMean = append(byModel, measure(t.byModel, t.truth)), append(byMean, measure(t.byMean, t.truth))
	}
	cv.Comparison = model.Comparison{Model: average(byModel...), Mean: average(byMean...)}
	return cv, nil
}

// test tries a model of the data on the rows of another file.
func (d *data) test(m *model.Model, other *data) *Test {
	var t predictions
	t.add(m, meanTarget(d.rows), other.rows)
	result := &Test{Source: other.Source}
	result.Model, result.Mean = average(measure(t.byModel, t.truth)), average(measure(t.byMean, t.truth))
	for _, row := range other.rows {
		outside, far := false, false
		for i, value := range row.inputs {
			least, most := m.Inputs[i].Reach()
			outside = outside || value < m.Inputs[i].Min || value > m.Inputs[i].Max
			far = far || value < least || value > most
		}
		if outside {
			result.OutsideRange++
		}
		if far {
			result.OutOfReach++
		}
	}
	return result
}
