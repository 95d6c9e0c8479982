package accounts

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config/calibration"
	"github.com/napctl/napctl/internal/energy"
	"github.com/napctl/napctl/internal/state"
)

var origin = utc("2027-03-26 00:00")

func at(minutes int) time.Time { return origin.Add(time.Duration(minutes) * time.Minute) }

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func isNear(a, b float64) bool { return math.Abs(a-b) <= 1e-4*max(math.Abs(b), 1e-3) }

func flatPrice(from time.Time, price float64) energy.Step {
	return energy.Step{From: from, Prices: energy.Prices{Price: energy.Rate{Value: price, Origin: energy.FlatRate}}}
}

// stored returns the book as it comes back from the state.
func stored(t *testing.T, b *Book) *Book {
	t.Helper()
	recent, err := DecodeRecent(Recent{Book: b}.Chunk())
	must(t, err)
	return recent.Book
}

func reportOn(t *testing.T, b *Book, days []*Day, q Question) *Report {
	t.Helper()
	q.Zone, q.Asked.To = cmp.Or(q.Zone, time.UTC), cmp.Or(q.Asked.To, b.Time())
	q.Asked.From = cmp.Or(q.Asked.From, origin)
	r := NewReporter(q, b, energy.Rates{})
	for _, d := range slices.Concat(days, b.TakeEnded(), []*Day{b.OpenDay()}) {
		d, err := DecodeDay(d.Chunk(), false)
		must(t, errors.Join(err, r.Add(d)))
	}
	return r.Report()
}

// minuteOf is what one node did in one minute.
type minuteOf struct {
	tags                             []string
	used, measured, saved, cost, off float64
}

// Every change falls on a whole minute, and prices on whole hours. The book is stored and read back at random hours.
func TestAReportAgreesWithCountingEachMinute(t *testing.T) {
	const hours, nodes = 80, 4
	for seed := range uint64(40) {
		random := rand.New(rand.NewPCG(seed, 0))
		newTerms := func() (terms Terms) {
			for i := range nodes {
				terms.Nodes = append(terms.Nodes, NodeTerms{Name: fmt.Sprint("n", i), Labels: Labels{Tags: []string{"a", "b"}[:random.IntN(3)]}, Figures: Figures{
					Watts: fleet.Milliwatts(50_000 + random.IntN(50_000)), StandbyWatts: fleet.Milliwatts(random.IntN(9000)), CostPerHour: fleet.Money(random.IntN(2)) * 1e8,
				}})
			}
			return terms
		}
		terms, tariff := newTerms(), make([]energy.Step, hours)
		for hour := range tariff {
			tariff[hour] = flatPrice(at(60*hour), random.Float64()-0.2)
		}
		terms.Tariff = tariff
		b, truth, classes := NewBook(origin, terms, 0), make([][nodes]minuteOf, 60*hours), [nodes]Class{running, running, running, running}
		var days []*Day
		for m := range truth {
			b.Advance(at(m))
			if m%60 == 0 && random.IntN(5) == 0 {
				days, b = append(days, b.TakeEnded()...), stored(t, b)
			}
			frame := &Frame{At: at(m), Roster: terms.Roster(), Status: make([]Status, nodes), Samples: &Samples{Milliwatts: make([]int32, nodes), Inlets: make([]int32, nodes)}}
			if m%60 == 0 && random.IntN(20) == 0 {
				terms = newTerms()
				terms.Tariff, frame.Terms = tariff, new(terms)
				frame.Terms.Tariff = tariff
			}
			for i, node := range terms.Nodes {
				entry := state.Entry{Time: at(m), Node: node.Name, Action: state.ActionSeen, Event: state.Done, Power: fleet.On}
				if m > 0 && random.IntN(200) == 0 {
					if classes[i] != running {
						classes[i] = running
					} else if entry.Power, classes[i] = fleet.Off, Stopped; random.IntN(3) > 0 {
						entry.Action, classes[i] = state.ActionOff, Asleep
					}
					b.AddEntry(entry)
				} else if m == 0 {
					b.AddEntry(entry)
				}
				// The readings are above the declared watts, so that those stay the idle draw.
				now := minuteOf{tags: node.Tags, used: node.StandbyWatts.Watts(), off: 1}
				switch {
				case classes[i] == Asleep:
					now.saved = (node.Watts - node.StandbyWatts).Watts()
				case classes[i] == running && random.IntN(4) > 0:
					frame.Samples.Milliwatts[i] = int32(100_000 + random.IntN(300_000))
					now.used, now.off, now.cost = float64(frame.Samples.Milliwatts[i])/1000, 0, node.CostPerHour.Amount()
					now.measured = now.used
				case classes[i] == running:
					now.used, now.off, now.cost = node.Watts.Watts(), 0, node.CostPerHour.Amount()
				}
				truth[m][i] = now
			}
			b.AddFrame(frame)
		}
		b.Advance(at(len(truth)))
		report := reportOn(t, b, days, Question{
			Asked: energy.Interval{From: at(60 * random.IntN(20)), To: at(60 * (hours - random.IntN(20)))},
			Every: []Unit{Whole, ByDay, ByWeek}[seed%3], By: Tagged, Zone: zoneNamed(t, "Europe/Berlin"),
		})
		if len(report.Rows) == 0 || report.Total.To.Sub(report.Total.From) != report.Asked.To.Sub(report.Asked.From) {
			t.Fatalf("seed %d: the report covers %v of %v", seed, report.Total.Interval, report.Asked)
		}
		for _, row := range append(report.Rows, report.Total) {
			var want [5]float64
			for m := int(row.From.Sub(origin).Minutes()); at(m).Before(row.To); m++ {
				for _, now := range truth[m] {
					if row.Group == All || row.Group == Untagged && len(now.tags) == 0 || slices.Contains(now.tags, row.Label) {
						for i, value := range []float64{now.used / 1000, now.measured / 1000, now.saved / 1000, now.used/1000*tariff[m/60].Price.Value + now.cost, now.off} {
							want[i] += value / 60
						}
					}
				}
			}
			if got := []float64{row.Used.KWh, row.MeasuredKWh, row.Saved.KWh, row.Used.Money, row.HoursOff()}; !slices.EqualFunc(got, want[:], isNear) {
				t.Fatalf("seed %d, %s %s in %q:\n got %v\nwant %v", seed, row.Group, row.Label, row.Name, got, want)
			}
		}
	}
}

// play runs a script for one node. Each line is a minute, and then a journal entry such as "off done off", "hold", a
// status such as "status off unreadable", or a reading such as "watts 80 busy".
func play(t *testing.T, figures Figures, script string) *Book {
	t.Helper()
	terms := Terms{Nodes: []NodeTerms{{Name: "n1", Figures: figures}}}
	b := NewBook(origin, terms, 0)
	for line := range strings.SplitSeq(script, ";") {
		var minute, watts int
		_, err := fmt.Sscan(line, &minute)
		must(t, err)
		words := strings.Fields(line + " - -")[1:]
		frame := &Frame{At: at(minute), Roster: terms.Roster(), Status: []Status{0}}
		for _, word := range words {
			frame.Status[0] |= map[string]Status{"on": IsOn, "off": IsOff, "ready": IsReady, "busy": IsBusy, "held": IsHeld, "absent": IsAbsent, "unreadable": IsUnreadable}[word]
		}
		switch words[0] {
		case "watts":
			_, err := fmt.Sscan(words[1], &watts)
			must(t, err)
			frame.Samples = &Samples{Milliwatts: []int32{int32(1000 * watts)}, Inlets: []int32{215}}
			b.AddFrame(frame)
		case "shadow":
			frame.Status, frame.ShadowOff = nil, []bool{words[1] == "off"}
			b.AddFrame(frame)
		case "status":
			b.AddFrame(frame)
		default:
			b.AddEntry(state.Entry{
				Time: at(minute), Node: "n1", Action: state.Action(words[0]), Event: state.Event(words[1]),
				Power: map[string]fleet.Power{"on": fleet.On, "off": fleet.Off}[words[2]], Ordered: slices.Contains(words, "ordered"),
			})
		}
	}
	b.Advance(at(600))
	return b
}

func TestWhatCountsAsUsedAndSaved(t *testing.T) {
	const on, asleep = "0 seen done on;", "0 seen done on; 55 off begun; 60 off done off;"
	declared := Figures{Watts: 120_000, PeakWatts: 360_000, StartTakes: 5 * time.Minute}
	tellsIdle := Figures{Watts: 120_000, TellsIdle: true}
	for name, c := range map[string]struct {
		figures Figures
		script  string
		// The energy is in Wh, and the times are in hours. The book runs for ten.
		want string
	}{
		"asleep":                 {declared, asleep + "70 status off", "used 120, saved 1080, starts 0"},
		"off from the start":     {declared, "0 seen done off", "used 0, saved 0, starts 0, stopped 10"},
		"switched off by hand":   {declared, on + "60 seen done off", "used 120, saved 0, starts 0, stopped 9"},
		"napctl stop":            {declared, on + "55 off begun - ordered; 60 off done off ordered", "used 120, saved 0, starts 0, stopped 9"},
		"a stop that ended late": {declared, on + "40 off begun; 50 off failed on; 60 seen done off", "used 120, saved 1080, starts 0"},
		"a stop that failed":     {declared, on + "40 off begun; 50 off failed on; 300 seen done off", "used 600, saved 0, starts 0, stopped 5"},
		"held for two hours":     {declared, asleep + "120 hold done; 240 unhold done", "used 120, saved 840, starts 0, stopped 2"},
		"taken out":              {declared, asleep + "120 status off held absent", "used 120, saved 120, starts 0, absent 8"},
		"unreadable for a time":  {declared, asleep + "120 status off unreadable; 300 status off", "used 120, saved 720, starts 0, dead 3"},
		"a boot at its peak":     {declared, asleep + "300 on begun on; 310 on done on", "used 760, saved 440, starts 1"},
		"a measured boot":        {declared, asleep + "300 on begun on; 300 watts 180; 310 on done on", "used 730, measured 30, saved 470, starts 1"},
		"a withdrawn start":      {declared, asleep + "300 on begun on; 300 on skipped off", "used 120, saved 1080, starts 0"},
		"dead, and tried again": {
			declared, "0 seen done off; 0 on begun on; 10 on failed off; 60 on begun on; 70 on failed off", "used 60, saved 0, starts 0, dead 9.83",
		},
		"never ready, and stopped": {
			declared, "0 on begun on; 10 on failed on; 60 off begun; 60 off done off", "used 160, saved 0, starts 1, dead 9",
		},
		"a reading stands for 20 minutes": {declared, on + "0 watts 300", "used 1260, measured 100, saved 0, starts 0"},
		"a gap is no zero":                {declared, on + "0 watts 300; 10 watts 0", "used 1230, measured 50, saved 0, starts 0"},
		"a gap with no declared watts":    {Figures{}, on + "0 watts 90 ready; 10 watts 0", "used 900, measured 15, saved 0, starts 0"},
		"readings lower the idle draw":    {declared, on + "40 watts 60 ready; 60 off done off", "used 100, measured 20, saved 540, starts 0"},
		"readings may be of work":         {declared, on + "40 watts 300 ready; 60 off done off", "used 180, measured 100, saved 1080, starts 0"},
		"idle readings raise it":          {tellsIdle, on + "40 watts 300 ready; 60 off done off", "used 180, measured 100, saved 2700, starts 0"},
		"busy readings do not":            {tellsIdle, on + "40 watts 300 ready busy; 60 off done off", "used 180, measured 100, saved 1080, starts 0"},
		"no journal":                      {declared, "0 status on; 60 status off", "used 120, saved 0, starts 0, stopped 9"},
	} {
		if got := describe(reportOn(t, play(t, c.figures, c.script), nil, Question{}).Total); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}

	// The shadow covers 0 to 50, and 120 to 140. It sleeps from 10 to 25, and its start takes 20 Wh.
	shadow := play(t, declared, on+"0 shadow on; 10 shadow off; 25 shadow on; 30 shadow on; 120 shadow on")
	if got, want := describe(reportOn(t, shadow, nil, Question{Shadow: true}).Total), "used 130, saved 10, starts 1"; got != want {
		t.Errorf("the shadow: got %s, want %s", got, want)
	}
}

func describe(row Row) string {
	text := fmt.Sprintf("used %.0f", 1000*row.Used.KWh)
	if row.MeasuredKWh > 0 {
		text += fmt.Sprintf(", measured %.0f", 1000*row.MeasuredKWh)
	}
	text += fmt.Sprintf(", saved %.0f, starts %d", 1000*row.Saved.KWh, row.Starts)
	for class, name := range []string{Dead: "dead", Absent: "absent", Stopped: "stopped"} {
		if hours := row.Hours(Class(class)); name != "" && hours > 0 {
			text += fmt.Sprintf(", %s %.3g", name, hours)
		}
	}
	return text
}

// A daemon's observation may find the node off before the step does.
func TestAStopIsTimedToItsOwnEnd(t *testing.T) {
	b := play(t, Figures{}, "0 seen done on; 10 off begun; 11 seen done off; 12 off done off; 20 seen done on; 30 seen done off")
	if d := b.OpenDay(); !slices.Equal(d.details[0].Stops, []int32{120_000}) || b.Tracks["n1"].State.class() != Stopped {
		t.Errorf("the stops took %v, and the node ends as %+v", d.details[0].Stops, b.Tracks["n1"].State)
	}
}

func TestSavingsOnWattsThatAreFarTooLowAreMarked(t *testing.T) {
	for script, want := range map[string]bool{"40 watts 300 ready": true, "40 watts 130 ready": false, "40 watts 60 ready": false} {
		b := play(t, Figures{Watts: 120_000}, "0 seen done on;"+script+"; 60 off done off")
		if got := reportOn(t, b, nil, Question{}).Total.IsUnderrated; got != want {
			t.Errorf("%s: got %t", script, got)
		}
	}
}

func TestARenamedNodeSleepsOnAndCountsOnce(t *testing.T) {
	figures := Figures{Watts: 100_000}
	b := play(t, figures, "0 seen done on; 60 off done off")
	b.AddFrame(&Frame{At: at(600), Terms: &Terms{Nodes: []NodeTerms{{Name: "n2", FormerNames: []string{"n1"}, Figures: figures}}}})
	b.AddFrame(&Frame{At: at(700), Terms: &Terms{Nodes: []NodeTerms{{Name: "n2", Figures: figures}}}})
	b.Advance(at(1860))
	r := reportOn(t, b, nil, Question{By: OneNode})
	if got := fmt.Sprint(r.Total.Nodes, " ", describe(r.Rows[0]), "; ", describe(r.Rows[1])); got != "1 used 100, saved 900, starts 0; used 0, saved 2100, starts 0" {
		t.Error(got)
	}
}

func TestTimeWithNoPriceTakesTheFirstThatIsSet(t *testing.T) {
	b := play(t, Figures{Watts: 1_000_000}, "0 seen done on")
	for i, price := range []float64{0.2, 0.5} {
		b.AddFrame(&Frame{At: at(600 + 60*i), Terms: &Terms{Nodes: b.Terms.Nodes, Tariff: []energy.Step{flatPrice(origin, price)}}})
	}
	b.Advance(at(720))
	if r := reportOn(t, b, nil, Question{}); !r.HasMoney || !isNear(r.Total.Used.Money, 11*0.2+0.5) {
		t.Errorf("got %v, %+v", r.Total.Used, r.Basis)
	}
}

func TestAReportWithTooManyRowsIsRefused(t *testing.T) {
	var terms Terms
	for i := range 500 {
		terms.Nodes = append(terms.Nodes, NodeTerms{Name: fmt.Sprint("n", i)})
	}
	b := NewBook(origin, terms, 0)
	b.AddEntry(state.Entry{Time: origin, Node: "n1", Power: fleet.On})
	b.Advance(at(60))
	r := NewReporter(Question{Asked: energy.Interval{From: origin, To: origin.AddDate(0, 0, 1000)}, Every: ByDay, By: OneNode, Zone: time.UTC}, b, energy.Rates{})
	if err := r.Add(b.OpenDay()); err == nil || !strings.Contains(err.Error(), "500000 rows") {
		t.Errorf("got %v", err)
	}
}

// The nodes idle for a third of the time, and have 2% of noise and a glitch now and then. n5 has no sensor.
func TestASurveySeesThroughNoise(t *testing.T) {
	idle, random := []float64{118, 120, 122, 120, 200, 0}, rand.New(rand.NewPCG(1, 1))
	var terms Terms
	for i := range idle {
		terms.Nodes = append(terms.Nodes, NodeTerms{Name: fmt.Sprint("n", i)})
	}
	b := NewBook(origin, terms, 0)
	for m := range 3 * 24 * 60 {
		frame := &Frame{At: at(m), Roster: terms.Roster(), Samples: &Samples{Inlets: make([]int32, len(idle))}}
		for _, watts := range idle {
			watts *= 1 + 2*[]float64{0, random.Float64(), 1}[m/100%3]
			if random.IntN(500) == 0 {
				watts *= []float64{0.1, 10}[random.IntN(2)]
			}
			frame.Status, frame.Samples.Milliwatts = append(frame.Status, IsOn|IsReady), append(frame.Samples.Milliwatts, int32(1000*watts*(1+0.02*random.NormFloat64())))
		}
		// The inlet of n0 peaks on the second day, that of n1 is below zero throughout, and the others have none.
		frame.Samples.Inlets[0], frame.Samples.Inlets[1] = 220, -50
		if m == 2000 {
			frame.Samples.Inlets[0], frame.Samples.Inlets[1] = 315, -25
		}
		b.AddFrame(frame)
	}
	survey := NewSurvey(len(idle), func(name string) (fleet.NodeID, bool) { return fleet.NodeID(name[1] - '0'), true })
	for _, d := range append(b.TakeEnded(), b.OpenDay()) {
		d, err := DecodeDay(d.Chunk(), true)
		must(t, err)
		survey.Add(d)
	}
	nodes := survey.Calibrate(make([]calibration.Declared, len(idle)))
	for i, node := range nodes {
		watts, peak := node.Findings[calibration.Watts], node.Findings[calibration.PeakWatts]
		if math.Abs(watts.Measured.Value-idle[i]) > 0.02*idle[i] || math.Abs(peak.Measured.Value-3*idle[i]) > 0.06*idle[i] {
			t.Errorf("n%d idles at %g W, and was found at %v to %v", i, idle[i], watts.Measured, peak.Measured)
		}
		if isOdd := i == 4; watts.IsMedian == isOdd || (watts.Chosen == nodes[0].Findings[calibration.Watts].Chosen) == isOdd {
			t.Errorf("n%d gets %+v", i, watts)
		}
		want, hasInlet := map[int]float64{0: 31.5, 1: -2.5}[i]
		if got := node.HottestInlet; (got != nil) != hasInlet || hasInlet && *got != want {
			t.Errorf("the hottest inlet of n%d is not %g", i, want)
		}
	}
}

var writeSample = flag.Bool("write-sample", false, "store the chunks of testdata, which only a new format of the state may do")

// The chunks in testdata are of format 3 of the state.
func TestStoredChunksOpenWhole(t *testing.T) {
	if *writeSample {
		b := play(t, Figures{Watts: 120_000, PeakWatts: 360_000, StandbyWatts: 6000, CostPerHour: 1e8},
			"0 seen done on; 0 shadow off; 30 watts 60 ready; 55 off begun; 60 off done off; 300 on begun on; 310 on done on; 500 off done off")
		terms := b.Terms
		terms.Tariff, terms.Nodes[0].Rack = []energy.Step{flatPrice(origin, 0.25)}, "r1"
		b.AddFrame(&Frame{At: at(600), Terms: &terms, Samples: &Samples{Meters: map[string]fleet.Milliwatts{"room": 3_000_000}}})
		b.Advance(at(1500))
		frame := &Frame{At: at(1560), Roster: terms.Roster(), Status: []Status{IsOn | IsReady}, Cooling: 0.5, Samples: &Samples{Milliwatts: []int32{90_000}, Inlets: []int32{250}}}
		must(t, errors.Join(os.WriteFile("testdata/day", b.TakeEnded()[0].Chunk().Data, 0o600),
			os.WriteFile("testdata/book", Recent{Book: b}.Chunk().Data, 0o600), os.WriteFile("testdata/frame", Recent{Frame: frame}.Chunk().Data, 0o600)))
	}
	chunk := func(name string) state.Chunk {
		data, err := os.ReadFile("testdata/" + name)
		must(t, err)
		return state.Chunk{Data: data}
	}
	d, dayErr := DecodeDay(chunk("day"), true)
	book, bookErr := DecodeRecent(chunk("book"))
	frame, frameErr := DecodeRecent(chunk("frame"))
	must(t, errors.Join(dayErr, bookErr, frameErr))
	book.Book.AddFrame(frame.Frame)
	book.Book.Advance(at(1580))
	r := reportOn(t, book.Book, []*Day{d}, Question{By: Racked})
	got := fmt.Sprintf("%s; %s %.4f %.3f; %v; %v; %s", describe(r.Total), r.Rows[0].Label, r.Total.Used.Money, r.Total.Cooling.KWh, r.Meters,
		d.details[0].Starts, describe(reportOn(t, book.Book, []*Day{d}, Question{Shadow: true}).Total))
	// Running: 30 minutes at 120 W, 20 measured at 60 W, 10 at 120 W, and 190 at 60 W. Asleep for 1,300 minutes, which saves 54 W.
	if want := "used 510, measured 50, saved 1120, starts 1; r1 0.5942 0.015; [{room 0.99996 0.33332 3000000}]; [600000]; used 2, saved 38, starts 0"; got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}

	damaged := chunk("day")
	damaged.Data[len(damaged.Data)-20] ^= 1
	if _, err := DecodeDay(damaged, false); !errors.Is(err, errDamaged) {
		t.Errorf("a damaged day gives %v", err)
	}
}
