package main

import (
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/napctl/napctl/internal/accounts"
	"github.com/napctl/napctl/internal/state"
	"gonum.org/v1/gonum/floats"
)

// storedHour is what the nodes n1, n2 and so on gave throughout an hour. A node with no watts was off, and gave no inlet.
type storedHour struct {
	watts, inlets []float64
	signals       map[string]float64
}

// storeHours puts past hours into the site's accounts, as a daemon that read the devices every five minutes would have.
func (s *site) storeHours(hours []storedHour) {
	s.t.Helper()
	store, err := state.Open(s.t.Context(), s.path(".napctl"))
	must(s.t, err)
	defer store.Close()
	var terms accounts.Terms
	for i := range hours[0].watts {
		terms.Nodes = append(terms.Nodes, accounts.NodeTerms{Name: fmt.Sprint("n", i+1), Figures: accounts.Figures{Watts: 100_000}})
	}
	at := time.Now().Truncate(time.Hour).Add(-time.Duration(len(hours)+1) * time.Hour)
	book := accounts.NewBook(at, terms, 0)
	for _, h := range hours {
		frame := &accounts.Frame{Roster: terms.Roster(), Samples: &accounts.Samples{Signals: h.signals}}
		for i, watts := range h.watts {
			status, tenths := accounts.IsOff, 0.0
			if watts > 0 {
				status, tenths = accounts.IsOn|accounts.IsReady, math.Round(10*h.inlets[i])
			}
			frame.Status = append(frame.Status, status)
			frame.Samples.Milliwatts, frame.Samples.Inlets = append(frame.Samples.Milliwatts, int32(1000*watts)), append(frame.Samples.Inlets, int32(tenths))
		}
		for range 12 {
			frame.At, at = at, at.Add(5*time.Minute)
			book.AddFrame(frame)
		}
	}
	book.Advance(at)
	for _, day := range book.TakeEnded() {
		must(s.t, store.AddChunk(s.t.Context(), day.Chunk()))
	}
	must(s.t, store.AddChunk(s.t.Context(), accounts.Recent{Book: book}.Chunk()))
}

// noisyHours has a fifth of the nodes off in each hour, the others at 100 to 300 W, a supply of 12 to 16 °C, and 0.5 K of
// noise on each inlet.
func noisyHours(matrix [][]float64, count int, seed uint64) []storedHour {
	random, hours := rand.New(rand.NewPCG(seed, 19)), make([]storedHour, count)
	for i := range hours {
		h := storedHour{make([]float64, len(matrix)), make([]float64, len(matrix)), map[string]float64{"supply": 12 + 4*random.Float64()}}
		for _, id := range random.Perm(len(matrix))[len(matrix)/5:] {
			h.watts[id] = 100 + 200*random.Float64()
		}
		for id, row := range matrix {
			h.inlets[id] = h.signals["supply"] + floats.Dot(row, h.watts) + 0.5*random.NormFloat64()
		}
		hours[i] = h
	}
	return hours
}

// fittedRoom takes the number of nodes, each of which is a slot, and a line for the thermal block.
const fittedRoom = `
variable "matrix" { default = "true.txt" }
variable "wanted" { default = 1 }
node "n[1-%[1]d]" {
  watts      = 100
  peak_watts = 300
  power "sim" {}
}
signal "supply" { exec = ["echo", "14"] }
thermal {
  red_line      = 35
  slots         = hosts("n[1-%[1]d]")
  matrix        = file(var.matrix)
  planning_load = 1
  %[2]s
}
settings { minimise = "total_watts" }
demand "work" { needs = at_least(var.wanted, "n[1-%[1]d]") }
`

type fitErrors struct {
	Samples int
	RMS     float64 `json:"rms_error_kelvins"`
}

type fitted struct {
	fitErrors
	Gaps    int       `json:"missing_inlets"`
	HeldOut fitErrors `json:"held_out"`
}

// excessCooling fits a matrix to stored samples of a room. For each number of nodes wanted, it returns by how many percent
// the fitted matrix's plan needs more cooling than the true matrix's, in the true room.
func excessCooling(t *testing.T, matrix [][]float64, hours int, seed uint64, wanted ...int) (fit fitted, excess []float64) {
	s := newSite(t, fmt.Sprintf(fittedRoom, len(matrix), "supply_celsius = signal.supply"))
	var text strings.Builder
	for _, row := range matrix {
		fmt.Fprintln(&text, strings.Trim(fmt.Sprint(row), "[]"))
	}
	s.write("true.txt", text.String())
	s.storeHours(noisyHours(matrix, hours, seed))
	fit = decode[fitted](s.run(0, "estimate fit --since 100d --out fitted.txt --json"))

	// With a fixed supply every plan would have the same COP, so the coolers now follow the hottest inlet.
	s.write("main.hcl", fmt.Sprintf(fittedRoom, len(matrix), ""))
	coolingWith := func(file string, count int) float64 {
		on := map[string]string{}
		for _, step := range decode[struct{ Steps []struct{ Node string } }](s.run(0, fmt.Sprintf("plan --json --var matrix=%s --var wanted=%d", file, count))).Steps {
			on[step.Node] = "on"
		}
		observed, err := json.Marshal(on)
		must(t, err)
		s.write("on.json", string(observed))
		if len(on) != count {
			t.Fatalf("the plan starts %d nodes of %d", len(on), count)
		}
		return decode[estimated](s.run(0, "estimate --observed on.json --load 1 --json")).Cooling
	}
	for _, count := range wanted {
		excess = append(excess, 100*(coolingWith("fitted.txt", count)/coolingWith("true.txt", count)-1))
	}
	return fit, excess
}

func TestFitToStoredSamplesPlansAsWellAsTheTrueMatrix(t *testing.T) {
	t.Parallel()
	random, matrix := rand.New(rand.NewPCG(1, 2)), make([][]float64, 10)
	for i := range matrix {
		for source := range matrix {
			matrix[i] = append(matrix[i], 0.002*float64(1+source%3)*random.Float64())
		}
	}
	fit, excess := excessCooling(t, matrix, 168, 1, 5)
	if fit.Samples != 168 || fit.Gaps != 2*168 || fit.HeldOut.Samples != 33 || fit.RMS > 0.5 || fit.HeldOut.RMS < fit.RMS || fit.HeldOut.RMS > 0.6 || excess[0] > 5 {
		t.Errorf("the fit is %+v, and needs %.1f%% more cooling", fit, excess[0])
	}
}

// With -v, this prints the figures of docs/reference/figures.md.
func TestFitToSamplesOfTheMeasuredRoom(t *testing.T) {
	t.Parallel()
	if os.Getenv("NAPCTL_DATA") == "" {
		t.Skip("NAPCTL_DATA is not set")
	}
	text, err := os.ReadFile(filepath.Join(os.Getenv("NAPCTL_DATA"), "thermal", "D15.txt"))
	must(t, err)
	var cells []float64
	for cell := range strings.FieldsSeq(string(text)) {
		rise, err := strconv.ParseFloat(cell, 64)
		must(t, err)
		cells = append(cells, 13*rise)
	}
	for _, days := range []int{7, 30, 90} {
		var (
			all     []float64
			heldOut float64
		)
		const draws = 10
		for seed := range uint64(draws) {
			fit, excess := excessCooling(t, slices.Collect(slices.Chunk(cells, 50)), 24*days, seed, 10, 25, 40)
			all, heldOut = append(all, excess...), heldOut+fit.HeldOut.RMS/draws
		}
		mean, worst := floats.Sum(all)/float64(len(all)), slices.Max(all)
		t.Logf("%d days: held-out error %.2f K; more cooling: %.1f%% on average, %.1f%% at worst, and over 5%% in %d of %d plans",
			days, heldOut, mean, worst, floats.Count(func(excess float64) bool { return excess > 5 }, all), len(all))
		if mean > 5 || days == 90 && worst > 5 {
			t.Errorf("%d days of samples give plans that need too much cooling", days)
		}
	}
}

func TestLearnFromStoredSamples(t *testing.T) {
	t.Parallel()
	s := newSite(t, `
node "n1" {
  watts = 100
  power "sim" {}
}
signal "requests" { exec = ["echo", "0"] }`)
	s.run(1, "learn --target n1_watts").wantText("the stored samples")
	var hours []storedHour
	for i := range 48 {
		h := storedHour{[]float64{90 + 0.5*float64(7*i%100)}, []float64{20}, map[string]float64{"requests": float64(7 * i % 100)}}
		if i%12 == 0 {
			h.signals = nil
		}
		hours = append(hours, h)
	}
	s.storeHours(hours)
	s.run(0, "learn --target n1_watts --model linear --out watts.json").wantText("44 rows")
	s.run(1, "learn --target n1_wats").wantText(`did you mean "n1_watts"?`)
	s.write("main.hcl", "node \"n1\" {\nalways_on = true\nwatts = predict(\"watts.json\", { requests = 60 })\n}")
	if got := decode[estimated](s.run(0, "estimate --json")).IT; math.Abs(got-120) > 0.01 {
		t.Errorf("the model gives %v W for 60 requests, and the samples 120 W", got)
	}
}
