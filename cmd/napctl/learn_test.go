package main

import (
	"math"
	"testing"
)

type learnedErrors struct {
	Model, Mean struct{ RMSE float64 }
}

type learned struct {
	Rows  int
	Model struct {
		CrossValidation learnedErrors `json:"cross_validation"`
	}
	Test learnedErrors
}

func learnPublic(t *testing.T, args ...string) learned {
	t.Helper()
	dir := publicFile(t, "regression")
	p := newSite(t, "").prepare("learn --json")
	p.cmd.Dir, p.cmd.Args = dir, append(p.cmd.Args, args...)
	return decode[learned](p.launch().wantExit(0))
}

func TestLearnIsWithinATenthOfWeka(t *testing.T) {
	t.Parallel()
	for kind, weka := range map[string]float64{"tree": 60.7, "linear": 69.6} {
		got := learnPublic(t, "cpu.arff", "--target", "class", "--model", kind, "--folds", "10", "--repeats", "10", "--seed", "1")
		rmse := got.Model.CrossValidation.Model.RMSE
		t.Logf("%s: RMSE %v", kind, rmse)
		if got.Rows != 209 || math.Abs(rmse-weka) > weka/10 {
			t.Errorf("%s: the RMSE on %d rows is %v, and Weka's is %v", kind, got.Rows, rmse, weka)
		}
	}
}

func TestLearnCarriesOverToAnotherRun(t *testing.T) {
	t.Parallel()
	// The first of these is a CPU utilisation, despite its name.
	const cpu, load, response = "Watts(Utilization of 10.1.234.186)", "Load Intensity", "Avg Response Time"
	for from, to := range map[string]string{"sarde-overload.csv": "sarde-no-overload.csv", "sarde-no-overload.csv": "sarde-overload.csv"} {
		for _, c := range []struct {
			kind, target, inputs string
			// most is the share of the mean's RMSE that the model may have.
			most float64
		}{
			{"tree", cpu, load, 0.5}, {"linear", cpu, load, 0.5},
			{"tree", response, load + "," + cpu, 0.7}, {"linear", response, load + "," + cpu, 0.9},
		} {
			got := learnPublic(t, from, "--test", to, "--model", c.kind, "--target", c.target, "--inputs", c.inputs)
			t.Logf("%s of %s from %s: %+v", c.kind, c.target, from, got.Test)
			if got.Rows != 10801 || got.Test.Model.RMSE >= c.most*got.Test.Mean.RMSE {
				t.Errorf("%s of %s from %s: got %+v", c.kind, c.target, from, got)
			}
		}
	}
}

func testLearnedExample(t *testing.T, dir string) {
	siteFrom(t, dir).run(0, "estimate --load 0.5").wantText("IT  919.48 W")
}
