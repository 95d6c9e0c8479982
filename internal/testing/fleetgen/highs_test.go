package fleetgen

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/napctl/napctl/internal/testing/peer"
)

func solve(t *testing.T, in *Instance, limit time.Duration) *Solution {
	t.Helper()
	s, err := in.HiGHS(t.Context(), peer.Program(t, "highs"), limit)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func TestHiGHSAnswersPassTheCheck(t *testing.T) {
	for family := range families {
		in := generate(t, family, 100, 1)
		s := solve(t, in, time.Minute)
		draw, err := in.Check(s.On)
		greedy, _ := in.Check(in.Greedy())
		if err != nil || !s.Proven || s.Draw != draw || s.Bound != draw || draw > greedy {
			t.Errorf("%s: %+v checks as %d, %v; the greedy draws %d", family, s, draw, err, greedy)
		}
	}
}

func TestHiGHSMatchesBruteForceOnWeightedNeeds(t *testing.T) {
	for _, cores := range []float64{0, 1, 6.5, 30, 58, 59.9, 100, 135.1, 136.5} {
		in := load(t, strings.Replace(weighted, "58", fmt.Sprint(cores), 1))
		if s, want := solve(t, in, time.Minute), bruteForce(in); !s.Proven || s.Draw != want {
			t.Errorf("for %v cores HiGHS gives %+v, want %d", cores, s, want)
		}
	}
}

func TestHiGHSAtItsLimit(t *testing.T) {
	in := generate(t, "replicas", 3000, 1)
	greedy, _ := in.Check(in.Greedy())
	if s := solve(t, in, time.Microsecond); s.Proven || s.Killed || s.Bound > greedy || s.Found != (s.On != nil) {
		t.Errorf("HiGHS gives %+v", s)
	}
}

func TestLPUsesWholeWattsWhereItCan(t *testing.T) {
	for watts, want := range map[string]string{"7.5": " + 7 x0\n", "7.75": " + 7250 x0\n"} {
		lp := load(t, "node \"n\" {\nalways_on = true\nstandby_watts = 0.5\nwatts = "+watts+"\n}").lp()
		if !strings.Contains(string(lp), want) {
			t.Errorf("%s W gives\n%s", watts, lp)
		}
	}
}

func script(t *testing.T, body string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "highs")
	if err := os.WriteFile(path, []byte("#!/bin/sh\n"+body), 0o700); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestHiGHSIsKilledWhenItOverruns(t *testing.T) {
	program, in := script(t, "exec sleep 600\n"), generate(t, "hpc", 100, 1)
	s, err := in.runHiGHS(t.Context(), program, time.Millisecond, 10*time.Millisecond)
	if want := (&Solution{Killed: true, Time: time.Millisecond}); err != nil || !reflect.DeepEqual(s, want) {
		t.Errorf("got %+v, %v", s, err)
	}
	s = in.lastProgress(`
 J       0       0         0   0.00%   -inf            29054              Large        0      0      0         0     0.1s
 C       0       0         0   0.00%   24631.304668    29021             15.13%      270     18      6       427     0.3s
`, time.Second)
	if !s.Found || s.Draw != 29021*watt || s.Bound != 24632*watt {
		t.Errorf("the log gives %+v", s)
	}
}

func TestHiGHSFailuresAreErrors(t *testing.T) {
	for body, want := range map[string]string{
		"echo no such option; exit 2":                      "no such option",
		"echo Solving report; echo '  Status  Infeasible'": "Infeasible",
	} {
		_, err := generate(t, "hpc", 100, 1).HiGHS(t.Context(), script(t, body), time.Minute)
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gives %v", body, err)
		}
	}
}
