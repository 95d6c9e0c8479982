package main

import (
	"math"
	"os"
	"path/filepath"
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
	if os.Getenv("NAPCTL_DATA") == "" {
		t.Skip("NAPCTL_DATA is not set")
	}
	p := newSite(t, "").prepare("learn --json")
	p.cmd.Dir, p.cmd.Args = filepath.Join(os.Getenv("NAPCTL_DATA"), "regression"), append(p.cmd.Args, args...)
	return decode[learned](p.launch().wantExit(0))
}

func TestLearnIsWithinATenthOfWeka(t *testing.T) {
	t.Parallel()
	for kind, weka := range map[string]float64{"tree": 60.7, "linear": 69.6} {
		got := learnPublic(t, "cpu.arff", "--target", "class", "--model", kind, "--repeats", "10")
		rmse := got.Model.CrossValidation.Model.RMSE
		if t.Logf("%s: RMSE %v", kind, rmse); got.Rows != 209 || math.Abs(rmse-weka) > weka/10 {
			t.Errorf("%s: the RMSE on %d rows is %v, and Weka's is %v", kind, got.Rows, rmse, weka)
		}
	}
}

func TestLearnCarriesOverToAnotherRun(t *testing.T) {
	t.Parallel()
	const cpu, load = "Watts(Utilization of 10.1.234.186)", "Load Intensity"
	for from, to := range map[string]string{"sarde-overload.csv": "sarde-no-overload.csv", "sarde-no-overload.csv": "sarde-overload.csv"} {
		for _, c := range []struct {
			kind, target, inputs string
			// most is the share of the mean's RMSE that the model may have.
			most float64
		}{{"tree", cpu, load, 0.5}, {"linear", "Avg Response Time", load + "," + cpu, 1}} {
			got := learnPublic(t, from, "--test", to, "--model", c.kind, "--target", c.target, "--inputs", c.inputs)
			if t.Logf("%s from %s: %+v", c.target, from, got.Test); got.Rows != 10801 || got.Test.Model.RMSE >= c.most*got.Test.Mean.RMSE {
				t.Errorf("%s from %s: got %+v", c.target, from, got)
			}
		}
	}
}
