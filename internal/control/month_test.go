//go:build !race

package control

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/accounts"
	"github.com/napctl/napctl/internal/config"
	"github.com/napctl/napctl/internal/control/executor"
	"github.com/napctl/napctl/internal/control/ledger"
	"github.com/napctl/napctl/internal/control/metering"
	"github.com/napctl/napctl/internal/control/propose"
	"github.com/napctl/napctl/internal/control/workspace"
	"github.com/napctl/napctl/internal/energy"
	"github.com/napctl/napctl/internal/state"
	"github.com/napctl/napctl/internal/util/nodeset"
	"github.com/napctl/napctl/providers"
	"github.com/napctl/napctl/providers/sim"
)

var cronEvery = flag.Duration("cron-every", 15*time.Minute, "how often cron runs in the simulated month")

// The room's machines, in watts. They declare the figure on their nameplate.
const (
	standbyDraw, idleDraw, bootDraw, workDraw = 6, 120, 260, 80
	bootTakes, shutdownTakes                  = 3 * time.Minute, 30 * time.Second

	roomConfig = `
settings {
  price_per_kwh = 0.25
  start_margin  = "15m"
}
node "n[1-12]" {
  watts         = 400
  standby_watts = 6
  start_takes   = "3m"
  stop_takes    = "30s"
  linger        = "20m"
  tags          = ["pool"]
  power "sim" {}
}
demand "base" { needs = at_least(2, "n[1-12]") }
demand "office" {
  needs = at_least(7, "n[1-12]")
  during {
    days     = ["mon-fri"]
    from     = "08:00"
    to       = "18:00"
    timezone = "UTC"
  }
}`
)

type machine struct {
	isOn, isDead, isSilent bool
	// changing is when a boot or a shutdown ends.
	changing time.Time
}

// room is some machines whose true energy is known, behind a provider. Tests run it under synctest.
type room struct {
	t   *testing.T
	dir string
	c   *Controller

	mu       sync.Mutex
	machines map[string]*machine
	noise    *rand.Rand
	kWh      float64
	counted  time.Time
	// onMeasure is called for each reading of a sensor.
	onMeasure func()
	// clockError is how far the controller's clock is from the true time.
	clockError time.Duration
}

func newRoom(t *testing.T) *room {
	r := &room{t: t, dir: t.TempDir(), machines: map[string]*machine{}, noise: rand.New(rand.NewPCG(1, 2)), counted: time.Now(), onMeasure: func() {}}
	for i := 1; i <= 12; i++ {
		r.machines[fmt.Sprint("n", i)] = &machine{isOn: true}
	}
	r.load(roomConfig)
	t.Cleanup(func() { r.c.Close() })
	return r
}

func (r *room) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *room) load(text string) {
	kind := sim.Kind()
	kind.New, kind.Poll = func(providers.Env) providers.Provider { return r }, 10*time.Second
	r.must(os.WriteFile(filepath.Join(r.dir, "main.hcl"), []byte(text), 0o600))
	site, err := config.Load(config.Input{Dir: r.dir, Kinds: []fleet.ProviderKind{kind.ProviderKind}})
	r.must(err)
	if r.c != nil {
		r.must(r.c.Close())
	}
	r.c, err = Open(r.t.Context(), site, workspace.Options{Dir: r.dir, Kinds: []providers.Kind{kind}, Now: r.clock, Warn: func(text string) { r.t.Error(text) }})
	r.must(err)
}

func (r *room) clock() time.Time { return time.Now().Add(r.clockError) }

// drawsAt gives the work of the demand to the first machines that are up.
func (r *room) drawsAt(now time.Time) map[string]float64 {
	draws, work := map[string]float64{}, 2
	if now = now.UTC(); now.Weekday()%6 != 0 && now.Hour() >= 8 && now.Hour() < 18 {
		work = 7
	}
	for i := range len(r.machines) {
		name := fmt.Sprint("n", i+1)
		switch m := r.machines[name]; {
		case m.isOn && now.Before(m.changing):
			draws[name] = bootDraw
		case m.isOn && work > 0:
			draws[name], work = idleDraw+workDraw, work-1
		case m.isOn || now.Before(m.changing):
			draws[name] = idleDraw
		default:
			draws[name] = standbyDraw
		}
	}
	return draws
}

// change counts the energy so far, and then edits a machine.
func (r *room) change(name string, edit func(*machine)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	const step = 30 * time.Second
	for ; !r.counted.Add(step).After(time.Now()); r.counted = r.counted.Add(step) {
		for _, watts := range r.drawsAt(r.counted) {
			r.kWh += watts / 1000 * step.Hours()
		}
	}
	edit(r.machines[name])
}

func (r *room) Read(_ context.Context, device fleet.Device) (providers.State, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch m := r.machines[device.Node]; {
	case m.isSilent:
		return providers.Unknown, errors.New("no answer")
	case time.Now().Before(m.changing) && m.isOn:
		return providers.Starting, nil
	case m.isOn || time.Now().Before(m.changing):
		return providers.On, nil
	default:
		return providers.Off, nil
	}
}

func (r *room) Switch(_ context.Context, device fleet.Device, op fleet.Operation) error {
	r.change(device.Node, func(m *machine) { m.set(op == fleet.PowerOn) })
	return nil
}

func (m *machine) set(on bool) {
	if !m.isDead && on != m.isOn {
		m.isOn, m.changing = on, time.Now().Add(map[bool]time.Duration{true: bootTakes, false: shutdownTakes}[on])
	}
}

func (r *room) Measure(_ context.Context, device fleet.Device) (providers.Measurement, error) {
	r.onMeasure()
	r.mu.Lock()
	defer r.mu.Unlock()
	watts := r.drawsAt(time.Now())[device.Node] * (1 + 0.01*r.noise.NormFloat64())
	if r.noise.IntN(50) == 0 {
		watts = []float64{0, 65535}[r.noise.IntN(2)]
	}
	return providers.Measurement{Draw: new(fleet.Milliwatts(1000 * watts))}, nil
}

func (*room) Close() error { return nil }

func (r *room) run(job Job) Round {
	job.Watch = reportFunc(func(executor.Report) {}).watch
	round := r.c.Run(r.t.Context(), job)
	r.must(round.Failure())
	return round
}

func (r *room) cron(dryRun bool) Round {
	return r.run(Job{Request: propose.Request{Oversight: propose.Unattended}, Samples: true, DryRun: dryRun})
}

func (r *room) handOver() {
	_, err := ledger.Adopt(r.t.Context(), r.c.Workspace, nodeset.All(r.c.Workspace.Config.Fleet), true)
	r.must(err)
	r.run(Job{})
}

func (r *room) report(question accounts.Question) *accounts.Report {
	report, err := metering.Report(r.t.Context(), r.c.Workspace, question)
	r.must(err)
	return report
}

// monthOf runs cron for 30 days, in which machines die and people switch them. With dryRun the machines are always on.
func monthOf(t *testing.T, dryRun bool) (trueKWh float64, report *accounts.Report) {
	synctest.Test(t, func(t *testing.T) {
		r, ctx, began := newRoom(t), t.Context(), time.Now()
		hold := func(name string, absent bool) {
			_, _, err := ledger.Hold(ctx, r.c.Workspace, []string{name}, absent, "", 0)
			r.must(err)
		}
		die, repair := func(m *machine) { *m = machine{isDead: true} }, func(m *machine) { *m = machine{}; m.set(true) }
		putBack := func(name string) {
			r.change(name, repair)
			_, err := ledger.UnholdNames(ctx, r.c.Workspace, []string{name})
			r.must(err)
		}
		// The month begins on a Saturday. The events are by its hour.
		events := map[int]func(){
			3*24 + 11:  func() { r.change("n2", die) },
			12*24 + 9:  func() { r.change("n2", repair) },
			5*24 + 2:   func() { r.change("n9", func(m *machine) { *m = machine{isDead: true, isSilent: !m.isOn} }) },
			9*24 + 3:   func() { r.change("n6", die) },
			11*24 + 15: func() { r.change("n6", repair) },
			10*24 + 12: func() { hold("n5", false); r.change("n5", func(m *machine) { m.set(false) }) },
			13*24 + 10: func() { putBack("n5") },
			14*24 + 22: func() { r.change("n10", func(m *machine) { m.set(true) }) },
			17*24 + 12: func() { r.change("n3", func(m *machine) { m.set(false) }) },
			18*24 + 8:  func() { r.change("n3", func(m *machine) { m.set(true) }) },
			20*24 + 19: func() { hold("n7", true); r.change("n7", die) },
			25*24 + 9:  func() { putBack("n7") },
		}
		r.change("n12", die)
		if !dryRun {
			r.handOver()
		}
		var counters [2]float64
		for due := time.Duration(0); due < 30*24*time.Hour; due += *cronEvery {
			time.Sleep(time.Until(began.Add(due)))
			if event := events[int(due.Hours())]; event != nil && due%time.Hour == 0 {
				event()
			}
			e := r.cron(dryRun).Energy
			if now := [2]float64{e.MeasuredKWh + e.EstimatedKWh, e.SavedKWh}; now[0] < counters[0] || now[1] < counters[1] {
				t.Fatalf("after %v, the counters fell from %v to %v", due, counters, now)
			} else {
				counters = now
			}
		}
		r.change("n1", func(*machine) {})
		actual := r.report(accounts.Question{})
		trueKWh, report = r.kWh, r.report(accounts.Question{Shadow: dryRun})
		wantWithin(t, "used", actual.Total.Used.KWh, trueKWh, 0.01)
		wantWithin(t, "the counter of energy used", counters[0], actual.Total.Used.KWh, 0.0001)
		wantWithin(t, "the counter of energy saved", counters[1], actual.Total.Saved.KWh, 0.0001)
		if dryRun && actual.Total.Saved.KWh != 0 {
			t.Errorf("dry runs have saved %g kWh", actual.Total.Saved.KWh)
		}
	})
	return trueKWh, report
}

func wantWithin(t *testing.T, what string, got, want, share float64) {
	t.Helper()
	t.Logf("%s: %.2f against %.2f, %+.2f%%", what, got, want, 100*(got-want)/max(want, 1e-9))
	if math.Abs(got-want) > share*want {
		t.Errorf("%s is %g, which is not within %g%% of %g", what, got, 100*share, want)
	}
}

func TestAMonthsSavingsAreTheDifferenceFromAlwaysOn(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes long")
	}
	var (
		managed, alwaysOn float64
		actual, shadow    *accounts.Report
	)
	t.Run("runs", func(t *testing.T) {
		t.Run("managed", func(t *testing.T) { t.Parallel(); managed, actual = monthOf(t, false) })
		t.Run("always on", func(t *testing.T) { t.Parallel(); alwaysOn, shadow = monthOf(t, true) })
	})
	if actual == nil || shadow == nil {
		t.FailNow()
	}
	wantWithin(t, "saved", actual.Total.Saved.KWh, alwaysOn-managed, 0.02)
	wantWithin(t, "the shadow's savings", shadow.Total.Saved.KWh, actual.Total.Saved.KWh, 0.1)
	wantWithin(t, "the shadow's starts", float64(shadow.Total.Starts), float64(actual.Total.Starts), 0.1)
	for class, names := range map[accounts.Class][]string{accounts.Dead: {"n6", "n9"}, accounts.Absent: {"n7"}, accounts.Stopped: {"n5", "n12"}} {
		for _, node := range actual.Nodes {
			if slices.Contains(names, node.Label) && node.Hours(class) < 24 {
				t.Errorf("%s has %g hours of the class %d", node.Label, node.Hours(class), class)
			}
		}
	}
}

// The period begins and ends within hours. It is first reported from the frames, and last from a stored day.
func TestAClosedPeriodNeverChanges(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, began := newRoom(t), time.Now()
		runFor := func(length time.Duration) {
			for end := time.Now().Add(length); time.Now().Before(end); time.Sleep(13 * time.Minute) {
				r.cron(false)
			}
		}
		r.must(os.WriteFile(filepath.Join(r.dir, "co2.csv"), []byte("time,co2\n2000-01-01T00:00Z,300\n2000-01-01T02:20Z,500\n2001-01-01T00:00Z,\n"), 0o600))
		text := strings.Replace(roomConfig, "settings {", "thermal { pue = 1.5 }\nsettings {\nco2_series = \"co2.csv\"", 1)
		r.load(text)
		r.handOver()
		runFor(3 * time.Hour)
		question := accounts.Question{Asked: energy.Interval{From: began.Add(10 * time.Minute), To: began.Add(170 * time.Minute)}, By: accounts.Tagged}
		before := r.report(question)
		if total := before.Total; total.MeasuredKWh == 0 || total.Saved.Money == 0 || total.Used.CO2Kg == 0 || total.Cooling.KWh == 0 {
			t.Fatalf("the period has %+v", total)
		}

		r.must(os.WriteFile(filepath.Join(r.dir, "co2.csv"), []byte("time,co2\n2000-01-01T00:00Z,1\n2001-01-01T00:00Z,\n"), 0o600))
		r.load(strings.NewReplacer("400", "90", "0.25", "0.4", "pool", "other", "1-12", "1-8", "1.5", "2").Replace(text))
		for _, length := range []time.Duration{0, time.Minute, 2 * time.Hour, 25 * time.Hour} {
			runFor(length)
			if after := r.report(question); !reflect.DeepEqual(after.Rows, before.Rows) {
				t.Errorf("%v after the edit:\n got %+v\nwant %+v", length, after.Rows, before.Rows)
			}
		}
		recent := 0
		for range r.c.Workspace.Store.Chunks(t.Context(), state.Recent, time.Time{}, time.Time{}) {
			recent++
		}
		if recent > 9 {
			t.Errorf("%d chunks have not been rolled up", recent)
		}
	})
}

func TestCronReadsSensorsOnlyOnceItHasReleasedTheLock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRoom(t)
		r.handOver()
		var one sync.Mutex
		read := 0
		r.onMeasure = func() {
			one.Lock()
			defer one.Unlock()
			read++
			if unlock, err := r.c.Workspace.Store.Lock(t.Context(), "another run", 0); err != nil || unlock() != nil {
				t.Error(err)
			}
		}
		time.Sleep(time.Hour)
		if round := r.cron(false); len(round.Result.Ended) != 10 || read != 2 {
			t.Errorf("%d steps ended, and %d sensors were read", len(round.Result.Ended), read)
		}
	})
}

func TestTheFirstHourCountsFromTheFirstReading(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(50 * time.Minute)
		r := newRoom(t)
		r.load(roomConfig + "\nmeter \"room\" { exec = [\"unused\"] }")
		r.handOver()
		for range 4 {
			e, err := r.c.RecordReadings(t.Context(), &metering.Readings{Meters: []metering.MeterReading{{Draw: 3_000_000}}})
			r.must(err)
			wantWithin(t, "the counter", e.EstimatedKWh+1, r.report(accounts.Question{}).Total.Used.KWh+1, 1e-6)
			time.Sleep(10 * time.Minute)
		}
		wantWithin(t, "the meter", r.report(accounts.Question{}).Meters[0].KWh, 2, 0.001)
	})
}

func TestAClockSetBackIntoAClosedHourRecordsNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, began := newRoom(t), time.Now()
		r.load(roomConfig + "\nmeter \"room\" { exec = [\"unused\"] }")
		r.handOver()
		record := func(draw fleet.Milliwatts) (problem string, err error) {
			_, err = r.c.RecordReadings(t.Context(), &metering.Readings{Meters: []metering.MeterReading{{Draw: draw}}})
			stored, storeErr := r.c.Workspace.Store.Ledger(t.Context())
			r.must(storeErr)
			return stored.Unrecorded["energy accounts"], err
		}
		for range 18 {
			time.Sleep(10 * time.Minute)
			_, err := record(3_000_000)
			r.must(err)
		}
		question := accounts.Question{Asked: energy.Interval{From: began, To: began.Add(2 * time.Hour)}}
		before := r.report(question)

		r.clockError = -150 * time.Minute
		if problem, err := record(4_000_000); err == nil || !strings.Contains(problem, "Check the clock") {
			t.Errorf("the problem is %q, and the error %v", problem, err)
		}
		time.Sleep(160 * time.Minute)
		if problem, err := record(3_000_000); err != nil || problem != "" {
			t.Errorf("once the clock has caught up, the problem is %q, and the error %v", problem, err)
		}
		if after := r.report(question); before.Meters[0].KWh == 0 || !reflect.DeepEqual(after.Meters, before.Meters) || !reflect.DeepEqual(after.Total, before.Total) {
			t.Errorf("the closed hours:\n got %+v\nwant %+v", after, before)
		}
	})
}

func TestDaysArePrunedWithTheHistoryAndADamagedBookIsMadeAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, ctx := newRoom(t), t.Context()
		r.load(strings.Replace(roomConfig, "settings {", "settings {\nhistory_retention = \"2d\"", 1))
		r.handOver()
		for range 6 * 4 {
			time.Sleep(6 * time.Hour)
			r.cron(false)
		}
		time.Sleep(time.Hour)
		r.cron(false)
		before := r.report(accounts.Question{})
		if days := before.Total.To.Sub(before.Total.From).Hours() / 24; days < 2 || days > 4 {
			t.Errorf("the accounts cover %g days", days)
		}

		warnings, store := 0, r.c.Workspace.Store
		r.c.Workspace.Warn = func(string) { warnings++ }
		r.must(store.PruneChunks(ctx, state.Recent, time.Now().Add(time.Hour)))
		r.must(store.AddChunk(ctx, state.Chunk{Tier: state.Recent, Time: time.Now().Add(-time.Hour), Data: []byte("damaged")}))
		r.cron(false)
		closed := accounts.Question{Asked: energy.Interval{To: time.Now().Truncate(24 * time.Hour)}}
		if after := r.report(closed); warnings == 0 || after.Total.From != before.Total.From || after.Total.Saved.KWh > before.Total.Saved.KWh || after.Total.MeasuredKWh == 0 {
			t.Errorf("after %d warnings, the report has %+v in the place of %+v", warnings, after.Total, before.Total)
		}
	})
}
