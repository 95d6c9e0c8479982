package learn

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"gonum.org/v1/gonum/stat"

	"github.com/napctl/napctl/internal/learn/model"
)

// generated draws the inputs a, b and c from 0 to 1. target may change them.
func generated(rows int, noise float64, target func(x []float64) float64) *data {
	random := rand.New(rand.NewPCG(1, 2))
	d := &data{target: "y", inputs: []string{"a", "b", "c"}}
	for range rows {
		x := []float64{random.Float64(), random.Float64(), random.Float64()}
		d.rows = append(d.rows, sample{x, target(x) + noise*random.NormFloat64()})
	}
	return d
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (d *data) validated(kind model.Kind, repeats, seed int) model.CrossValidation {
	return must(d.crossValidate(context.Background(), Options{Kind: kind, Folds: 10, Repeats: repeats, Seed: seed}))
}

func bent(x []float64) float64 { return 100 + min(300*x[0], 80+100*x[0]) }

func TestAPlaneIsFoundExactly(t *testing.T) {
	d := generated(200, 0, func(x []float64) float64 { return 5 + 3*x[0] - 2*x[1] })
	for _, kind := range []model.Kind{model.Linear, model.Tree} {
		leaves := must(d.fit(kind, d.rows)).Leaves
		if want := map[string]float64{"a": 3, "b": -2}; len(leaves) != 1 || leaves[0].Constant != 5 || !reflect.DeepEqual(leaves[0].Coefficients, want) {
			t.Errorf("%s: got %+v", kind, leaves)
		}
	}
}

func TestAwkwardInputs(t *testing.T) {
	for name, target := range map[string]func(x []float64) float64{
		"a copy":      func(x []float64) float64 { x[1] = 2 * x[0]; return x[0] + x[2] },
		"a near copy": func(x []float64) float64 { x[1] = x[0] + x[1]/100; return 100 * (x[1] - x[0]) },
		"a Unix time": func(x []float64) float64 { y := x[0]; x[0] = 1.8e9 + 3600*y; return y },
		"tiny units":  func(x []float64) float64 { y := x[0] + x[1]; x[0] *= 1e-20; x[1] *= 1e20; return y },
	} {
		if cv := generated(200, 0, target).validated(model.Linear, 1, 1); cv.Model.RMSE > 1e-4 {
			t.Errorf("%s: the RMSE is %v", name, cv.Model.RMSE)
		}
	}
}

func TestATreeFollowsABendThatALineCannot(t *testing.T) {
	const noise = 3
	d := generated(1000, noise, bent)
	tree, line := d.validated(model.Tree, 1, 1).Model.RMSE, d.validated(model.Linear, 1, 1).Model.RMSE
	if leaves := len(must(d.fit(model.Tree, d.rows)).Leaves); tree > 1.25*noise || line < 3*noise || leaves > 10 {
		t.Errorf("a tree of %d leaves misses by %v, and a line by %v", leaves, tree, line)
	}
}

// Any leak of a fold's own rows into its model would put the error below the mean's.
func TestNoiseIsNotLearned(t *testing.T) {
	d := generated(300, 1, func([]float64) float64 { return 0 })
	if cv := d.validated(model.Tree, 3, 1); cv.Model.RMSE < 0.99*cv.Mean.RMSE || cv.Model.RMSE > 1.1*cv.Mean.RMSE {
		t.Errorf("got %+v", cv)
	}
}

func TestRepeatsAverageTheirSeeds(t *testing.T) {
	d := generated(100, 3, bent)
	first, second, both := d.validated(model.Tree, 1, 4).Model.RMSE, d.validated(model.Tree, 1, 5).Model.RMSE, d.validated(model.Tree, 2, 4).Model.RMSE
	if first == second || math.Abs(both-(first+second)/2) > 1e-4 {
		t.Errorf("seeds 4 and 5 give %v and %v, and together %v", first, second, both)
	}
}

func TestMeasure(t *testing.T) {
	e := measure([]float64{1, 2, 3, 4}, []float64{1, 5, 3, 0})
	if e.RMSE != 2.5 || e.MAE != 1.75 || math.Abs(*e.Correlation+2.5/math.Sqrt(5*14.75)) > 1e-12 {
		t.Errorf("got %+v and %v", e, *e.Correlation)
	}
	if measure([]float64{0.1, 0.1, 0.1}, []float64{1, 2, 3}).Correlation != nil {
		t.Error("a constant has a correlation")
	}
}

func TestAnInterruptStopsIt(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := generated(50, 1, bent).crossValidate(ctx, Options{Folds: 10, Repeats: 1}); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

// coarse draws rows with many ties.
func coarse(seed uint64) *data {
	random := rand.New(rand.NewPCG(seed, 0))
	d := &data{target: "y", inputs: []string{"a", "b"}}
	levels := 1 + random.IntN(10)
	for range 4 + random.IntN(120) {
		a, b := float64(random.IntN(levels)), float64(random.IntN(levels))
		d.rows = append(d.rows, sample{[]float64{a / 10, b}, a*b*b + float64(random.IntN(10))})
	}
	return d
}

func TestSplitsAgainstTryingEveryCut(t *testing.T) {
	for seed := range uint64(100) {
		rows := coarse(seed).rows
		remaining := func(input int, cut float64) float64 {
			sides := map[bool][]float64{}
			for _, row := range rows {
				sides[row.inputs[input] <= cut] = append(sides[row.inputs[input] <= cut], row.target)
			}
			low, high := sides[true], sides[false]
			if min(len(low), len(high)) < max(2, len(rows)/smallestSide) {
				return math.Inf(1)
			}
			return float64(len(low))*stat.PopStdDev(low, nil) + float64(len(high))*stat.PopStdDev(high, nil)
		}
		least := math.Inf(1)
		for _, row := range rows {
			least = min(least, remaining(0, row.inputs[0]), remaining(1, row.inputs[1]))
		}
		if input, cut, found := bestSplit(rows); found == math.IsInf(least, 1) || found && remaining(input, cut) > least+1e-3 {
			t.Fatalf("seed %d: the split %d at %v (%v) is not the best, which leaves %v", seed, input, cut, found, least)
		}
	}
}

// Quinlan smooths each prediction on its way up the tree. The file has that worked into its leaves.
func TestASavedModelPredictsAsItsSmoothedTree(t *testing.T) {
	var climb func(n *node, x []float64) float64
	climb = func(n *node, x []float64) float64 {
		if n.low == nil {
			return n.at(x)
		}
		child := n.high
		if x[n.input] <= n.cut {
			child = n.low
		}
		return (float64(child.rows)*climb(child, x) + smoothing*n.at(x)) / float64(child.rows+smoothing)
	}
	for seed := range uint64(100) {
		d := coarse(seed)
		saved := must(model.Decode(must(must(d.fit(model.Tree, d.rows)).Encode())))
		root := grow(slices.Clone(d.rows), deviation(d.rows))
		for i := range 22 * 22 {
			x := []float64{float64(i/22-1) / 20, float64(i%22-1) / 2}
			if got, want := saved.Predict(x), climb(root, x); !(math.Abs(got-want) < 1e-6) {
				t.Fatalf("seed %d, at %v: got %v, want %v", seed, x, got, want)
			}
		}
	}
}
