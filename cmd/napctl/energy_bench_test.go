package main

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/accounts"
	"github.com/napctl/napctl/internal/energy"
	"github.com/napctl/napctl/internal/state"
	"github.com/napctl/napctl/internal/testing/peer"
)

// BenchmarkAYearOfReadings has 1,000 nodes whose watts and inlets are read each minute. Each is off for six hours of each
// day, and the price changes every 15 minutes. The readings go straight into a book, and its days into the state.
func BenchmarkAYearOfReadings(b *testing.B) {
	const nodes, days, cycle = 1000, 365, 24 * 60
	s := newSite(b, fmt.Sprintf(`
settings { price_per_kwh = 0.25 }
node "n[1-%d]" {
  watts = 150
  rack  = "r${floor((each.number - 1) / 40)}"
  power "sim" {}
}`, nodes))
	store, err := state.Open(b.Context(), s.path(".napctl"))
	must(b, err)
	defer store.Close()
	random, end := rand.New(rand.NewPCG(1, 1)), time.Now().Truncate(time.Hour).Add(-time.Hour)
	began := end.AddDate(0, 0, -days)
	var terms accounts.Terms
	for i := range nodes {
		terms.Nodes = append(terms.Nodes, accounts.NodeTerms{
			Name: fmt.Sprint("n", i+1), Labels: accounts.Labels{Rack: fmt.Sprint("r", i/40)}, Figures: accounts.Figures{Watts: 150_000},
		})
	}
	for at := began; at.Before(end); at = at.Add(15 * time.Minute) {
		terms.Tariff = append(terms.Tariff, energy.Step{From: at, Prices: energy.Prices{Price: energy.Rate{Value: 0.4 * random.Float64(), Origin: energy.SeriesRate}}})
	}
	book := accounts.NewBook(began, terms, 0)
	frame := &accounts.Frame{Roster: terms.Roster(), Status: make([]accounts.Status, nodes), Samples: &accounts.Samples{Milliwatts: make([]int32, nodes), Inlets: make([]int32, nodes)}}
	var journal []state.Change
	storeDay := func() {
		must(b, store.Commit(b.Context(), journal...))
		journal = nil
		for _, day := range book.TakeEnded() {
			must(b, store.AddChunk(b.Context(), day.Chunk()))
		}
	}
	steps := map[int]state.Entry{
		0: {Action: state.ActionOn, Event: state.Begun, Power: fleet.On}, 3: {Action: state.ActionOn, Event: state.Done, Power: fleet.On},
		cycle*3/4 - 1: {Action: state.ActionOff, Event: state.Begun}, cycle * 3 / 4: {Action: state.ActionOff, Event: state.Done, Power: fleet.Off},
	}
	for minute := range int(end.Sub(began).Minutes()) {
		frame.At = began.Add(time.Duration(minute) * time.Minute)
		for i := range nodes {
			phase := (minute + 7*i) % cycle
			if entry, isStep := steps[phase]; (phase < 4 || phase >= cycle*3/4-1) && isStep {
				entry.Time, entry.Node, entry.User, entry.Command, entry.Detail = frame.At, terms.Nodes[i].Name, "napctl", "reconcile", "demand office_hours"
				journal = append(journal, state.Change{Entry: &entry})
				book.AddEntry(entry)
			}
			frame.Status[i], frame.Samples.Milliwatts[i], frame.Samples.Inlets[i] = accounts.IsOff, 0, 0
			if phase < cycle*3/4 {
				frame.Status[i], frame.Samples.Milliwatts[i], frame.Samples.Inlets[i] = accounts.IsOn|accounts.IsReady, 140_000+1000*random.Int32N(300), 200+random.Int32N(80)
			}
		}
		book.AddFrame(frame)
		if minute%(24*60) == 0 {
			storeDay()
		}
	}
	book.Advance(end)
	storeDay()
	must(b, store.AddChunk(b.Context(), accounts.Recent{Book: book}.Chunk()))
	for frame.At = end; frame.At.Before(time.Now()); frame.At = frame.At.Add(time.Minute) {
		must(b, store.AddChunk(b.Context(), accounts.Recent{Frame: frame}.Chunk()))
	}
	file, err := os.Stat(s.path(".napctl/state.db"))
	must(b, err)
	accountBytes := 0
	for chunk, err := range store.Chunks(b.Context(), state.Daily, time.Time{}, time.Time{}) {
		must(b, err)
		accountBytes += len(chunk.Data)
	}

	// GNU time is in between, since a child's peak memory counts that of the process that forked it.
	measure := func(b *testing.B, args string) {
		var peaks []float64
		for b.Loop() {
			timed := s.prepareCommand(exec.Command(peer.Program(b, "time"), append([]string{"-f", "%M", "-o", "peak", binary}, strings.Fields(args)...)...)).launch()
			<-timed.ended
			timed.wantExit(0)
			kibibytes, err := strconv.ParseFloat(s.lines("peak")[0], 64)
			must(b, err)
			peaks = append(peaks, kibibytes*1024/1e6)
		}
		b.ReportMetric(slices.Max(peaks), "peak-MB")
		b.ReportMetric(float64(file.Size())/1e6, "state-MB")
		b.ReportMetric(float64(accountBytes)/1e6, "of-which-accounts-MB")
	}
	for _, args := range []string{"report --since 365d", "report --since 365d --by month,rack", "report --since 365d --by month,node", "calibrate --since 30d"} {
		b.Run(args, func(b *testing.B) { measure(b, args) })
	}
	must(b, store.PruneChunks(b.Context(), state.Recent, time.Now().Add(time.Hour)))
	must(b, store.PruneChunks(b.Context(), state.Daily, time.Now()))
	b.Run("report from the journal alone", func(b *testing.B) { measure(b, "report --since 365d") })
}
