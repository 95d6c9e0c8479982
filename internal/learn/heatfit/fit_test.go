package heatfit

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/napctl/napctl/fleet"
)

// logged makes up a room, half of whose entries are zero, and a log of it.
func logged(rng *rand.Rand, n, rows int, noise float64) ([]fleet.Slot, string) {
	slots := make([]fleet.Slot, n)
	var log strings.Builder
	log.WriteString("supply_celsius")
	for i := range slots {
		slots[i].Name = fmt.Sprint("Rack-", i)
		fmt.Fprintf(&log, ",%s_watts,slot%d_inlet", slots[i].Name, i+1)
		for range n {
			slots[i].Rise = append(slots[i].Rise, float64(rng.IntN(2))*rng.Float64()*0.002)
		}
	}
	for range rows {
		supply, watts := 15+5*rng.Float64(), make([]float64, n)
		for j := range watts {
			watts[j] = 100 + 200*rng.Float64()
		}
		fmt.Fprint(&log, "\n", supply)
		for i, slot := range slots {
			inlet := supply + noise*rng.NormFloat64()
			for j, rise := range slot.Rise {
				inlet += rise * watts[j]
			}
			fmt.Fprint(&log, ",", watts[i], ",", inlet)
		}
	}
	return slots, log.String()
}

func fitLog(log string, slots []fleet.Slot) (*Result, error) {
	samples, err := ReadLog(log, slots)
	if err != nil {
		return nil, err
	}
	return Fit(samples, slots)
}

// The room changes for the last fifth of the samples, which only the held-out error can show in full.
func TestHeldOutErrorIsOfSamplesThatTheFitHasNotSeen(t *testing.T) {
	samples := &Samples{}
	for i := range 50 {
		watts := []float64{float64(100 + 100*(i%2)), float64(100 + 100*(i%3))}
		inlets := []float64{20 + 0.01*watts[0], 20 + 0.02*watts[1]}
		if i >= 40 {
			inlets[0], inlets[1] = inlets[0]+1, inlets[1]+1
		}
		if i%7 == 0 {
			inlets[i%2] = math.NaN()
		}
		samples.Add(watts, inlets, 20)
	}
	got, err := Fit(samples, []fleet.Slot{{Name: "a"}, {Name: "b"}})
	if err != nil || got.Samples != 50 || got.Gaps != 8 || got.HeldOut.Rows != 10 || math.Abs(got.HeldOut.RMSError-1) > 1e-9 || got.RMSError > 0.5 {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestFitFindsTheMatrix(t *testing.T) {
	for seed := range uint64(20) {
		noise := float64(seed%2) * 0.02
		slots, log := logged(rand.New(rand.NewPCG(seed, 0)), 12, 200, noise)
		got, err := fitLog(log+"\n18"+strings.Repeat(",", 24), slots)
		if err != nil {
			t.Fatal(err)
		}
		if got.Samples != 200 || got.Skipped != 1 || math.Abs(got.RMSError-noise) > 0.002 || got.Explained < 0.95 {
			t.Errorf("seed %d: %+v", seed, got)
		}
		for i, slot := range got.Slots {
			for j, rise := range slot.Rise {
				if rise < 0 || math.Abs(rise-slots[i].Rise[j]) > 1e-9+noise/150 {
					t.Fatalf("seed %d: entry %d, %d is %g, want %g", seed, i, j, rise, slots[i].Rise[j])
				}
			}
		}
	}
}

// Plain least squares gives 0.02 and -0.01 here. Clipping that would leave 0.02.
func TestFitIsBestAmongNonNegative(t *testing.T) {
	got, err := fitLog("a_watts,b_watts,a_inlet,b_inlet,supply_celsius\n"+strings.Repeat("100,0,22,20,20\n100,100,21,20,20\n", 2), []fleet.Slot{{Name: "a"}, {Name: "b"}})
	if err != nil || math.Abs(got.Slots[0].Rise[0]-0.015) > 1e-12 || got.Slots[0].Rise[1] != 0 || math.Abs(got.WorstError-0.5) > 1e-9 {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestFitRefuses(t *testing.T) {
	const header = "a_watts;b_watts;a_inlet;b_inlet;supply_celsius\n"
	for log, want := range map[string]string{
		header + "1;2;20;20;18\n":                                  "at least 4 usable samples, and there are 1",
		header + strings.Repeat("1;2;20;20;18\n2;4;21;21;18\n", 2): "slot 2 (b) are zero, or move only in step",
		header + strings.Repeat("1;2;20;20;18\n2;1;20;20;18\n", 2): "no inlet ever moves",
		header + "1;2;20,5 C;20;18\n":                              `line 2, column a_inlet: "20,5 C" is not a plain number`,
		header + "1;2;72;20;18\n":                                  "degrees Celsius",
		header + strings.Repeat("1;2;;20;18\n2;1;;21;18\n", 2):     "slot 1 (a) has 0 readings",
		header + "Inf;2;20;20;18\n":                                "column a_watts",
		"a_watts,a_inlet\n1,2\n":                                   `no column "b_watts"`,
		"a_watts,b_watts,a_inlet,b_inlet\n1,2,3,4\n":               "no column supply_celsius",
	} {
		if _, err := fitLog(log, []fleet.Slot{{Name: "a"}, {Name: "b"}}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v, want %q", log, err, want)
		}
	}
	if _, err := fitLog("", make([]fleet.Slot, maxSlots+1)); err == nil || !strings.Contains(err.Error(), "1 to 200 slots") {
		t.Errorf("too many slots gave %v", err)
	}
}
