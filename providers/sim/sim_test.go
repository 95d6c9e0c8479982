package sim_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/providers"
	"github.com/napctl/napctl/providers/internal/testkit"
	"github.com/napctl/napctl/providers/providertest"
	"github.com/napctl/napctl/providers/sim"
)

func TestConformance(t *testing.T) {
	notes := &countingNotes{}
	fixture := providertest.Fixture{
		Kind:      sim.Kind(),
		Env:       providers.Env{Notes: notes},
		Anonymous: true,
		Dead:      fleet.Settings{"fail": testkit.Text("status")},
		Refused:   fleet.Settings{"fail": testkit.Text("login")},
	}
	for i := range 3 {
		key := "sim/" + providertest.NodeName(i)
		fixture.Targets = append(fixture.Targets, providertest.Target{
			Settings: fleet.Settings{"delay": testkit.Duration(time.Duration(i) * time.Millisecond)},
			IsOn: func(t testing.TB) bool {
				note, _ := notes.Note(t.Context(), key)
				return strings.HasPrefix(note, "on")
			},
			SetOn: func(t testing.TB, on bool) {
				_ = notes.SetNote(t.Context(), key, map[bool]string{true: "on", false: "off"}[on])
			},
		})
	}
	providertest.Run(t, fixture)
}

// bench makes a new provider for each call, as separate runs of napctl would.
type bench struct {
	t      *testing.T
	notes  *countingNotes
	device fleet.Device
}

func newBench(t *testing.T, initial, fail string, delay time.Duration) bench {
	return bench{t, &countingNotes{}, providertest.Device(t, sim.Kind(), "n1", fleet.Settings{
		"initial": testkit.Text(initial),
		"fail":    testkit.Text(fail),
		"delay":   testkit.Duration(delay),
	})}
}

func (b bench) provider() providers.Provider { return sim.Kind().Open(providers.Env{Notes: b.notes}) }

func (b bench) send(op fleet.Operation) {
	b.t.Helper()
	if err := b.provider().Switch(b.t.Context(), b.device, op); err != nil {
		b.t.Fatal(err)
	}
}

func (b bench) wantAfter(wait time.Duration, want providers.State) {
	b.t.Helper()
	time.Sleep(wait)
	if got, err := b.provider().Read(b.t.Context(), b.device); got != want {
		b.t.Fatalf("Read = %v, %v; want %v", got, err, want)
	}
}

func TestChangesTakeTheDelayAcrossRuns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench(t, "off", "", time.Minute)
		b.send(fleet.PowerOn)
		b.wantAfter(59*time.Second, providers.Starting)
		b.send(fleet.PowerOn) // A repeat does not begin the delay again.
		b.wantAfter(time.Second, providers.On)
		b.send(fleet.Shutdown)
		b.wantAfter(59*time.Second, providers.Stopping)
		b.send(fleet.Shutdown)
		b.wantAfter(time.Second, providers.Off)
	})
}

func TestPowerOnDuringAShutdownDoesNothingAndReportsSuccess(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench(t, "on", "", time.Minute)
		b.send(fleet.Shutdown)
		b.send(fleet.PowerOn)
		b.wantAfter(0, providers.Stopping)
		b.wantAfter(time.Hour, providers.Off)
	})
}

func TestCutIsImmediateEvenDuringAChange(t *testing.T) {
	for initial, op := range map[string]fleet.Operation{"on": fleet.Shutdown, "off": fleet.PowerOn} {
		b := newBench(t, initial, "", time.Hour)
		b.send(op)
		b.send(fleet.Cut)
		b.wantAfter(0, providers.Off)
	}
}

func TestFail(t *testing.T) {
	// The outcomes of PowerOn, Shutdown and Cut.
	for fail, want := range map[string][]string{
		"false":    {"obeyed", "obeyed", "obeyed"},
		"status":   {"obeyed", "obeyed", "obeyed"},
		"true":     {"error", "error", "error"},
		"on":       {"error", "obeyed", "obeyed"},
		"off":      {"obeyed", "error", "error"},
		"hang":     {"ignored", "ignored", "ignored"},
		"shutdown": {"obeyed", "ignored", "obeyed"},
		"login":    {"refused", "refused", "refused"},
	} {
		var got []string
		for _, op := range []fleet.Operation{fleet.PowerOn, fleet.Shutdown, fleet.Cut} {
			b := newBench(t, map[bool]string{true: "off", false: "on"}[op == fleet.PowerOn], fail, 0)
			if _, err := b.provider().Read(t.Context(), b.device); (err != nil) != (fail == "status" || fail == "login") {
				t.Errorf("fail = %q: Read gave the error %v", fail, err)
			}
			err := b.provider().Switch(t.Context(), b.device, op)
			switch _, writes := b.notes.Calls(); {
			case writes > 0:
				got = append(got, "obeyed")
			case errors.Is(err, providers.ErrRefused):
				got = append(got, "refused")
			case err != nil:
				got = append(got, "error")
			default:
				got = append(got, "ignored")
			}
		}
		if !slices.Equal(got, want) {
			t.Errorf("fail = %q: got %v, want %v", fail, got, want)
		}
	}
}

func TestRefusedLoginSparesOtherNodes(t *testing.T) {
	p := sim.Kind().Open(providers.Env{Notes: &countingNotes{}})
	if _, err := p.Read(t.Context(), newBench(t, "on", "login", 0).device); !errors.Is(err, providers.ErrRefused) {
		t.Fatalf("Read = %v, want ErrRefused", err)
	}
	if state, err := p.Read(t.Context(), newBench(t, "on", "", 0).device); state != providers.On {
		t.Errorf("Read = %v, %v; want on", state, err)
	}
}

func TestDamagedNoteIsUnknown(t *testing.T) {
	for _, note := range []string{"connection lost", "only", "off yesterday", " "} {
		b := newBench(t, "off", "", 0)
		_ = b.notes.SetNote(t.Context(), "sim/n1", note)
		b.wantAfter(0, providers.Unknown)
	}
}

func TestReadingALargeFleetCostsOneNoteEachAndNoWrite(t *testing.T) {
	const nodes, readers = 100_000, 100
	notes := &countingNotes{}
	p := sim.Kind().Open(providers.Env{Notes: notes})
	var reading sync.WaitGroup
	for first := range readers {
		reading.Go(func() {
			for i := first; i < nodes; i += readers {
				if state, err := p.Read(t.Context(), fleet.Device{Node: providertest.NodeName(i)}); state != providers.Off {
					t.Errorf("Read = %v, %v; want off", state, err)
					return
				}
			}
		})
	}
	reading.Wait()
	if reads, writes := notes.Calls(); reads != nodes || writes != 0 {
		t.Errorf("%d reads and %d writes, want %d and 0", reads, writes, nodes)
	}
}

func TestEveryBadSettingIsReported(t *testing.T) {
	got := testkit.InvalidAttributes(t, sim.Kind(), fleet.Settings{
		"initial": testkit.Text("unknown"),
		"delay":   testkit.Duration(-time.Second),
		"fail":    testkit.Text("sometimes"),
	})
	if want := []string{"delay", "fail", "initial"}; !slices.Equal(got, want) {
		t.Errorf("faults in %v, want %v", got, want)
	}
}

// countingNotes counts the reads of notes, and the writes that succeed.
type countingNotes struct {
	notes         providertest.Notes
	reads, writes atomic.Int64
}

func (n *countingNotes) Note(ctx context.Context, key string) (string, error) {
	n.reads.Add(1)
	return n.notes.Note(ctx, key)
}

func (n *countingNotes) SetNote(ctx context.Context, key, text string) error {
	return n.EditNote(ctx, key, func(string) (string, error) { return text, nil })
}

func (n *countingNotes) EditNote(ctx context.Context, key string, edit func(string) (string, error)) error {
	err := n.notes.EditNote(ctx, key, edit)
	if err == nil {
		n.writes.Add(1)
	}
	return err
}

func (n *countingNotes) Calls() (reads, writes int) { return int(n.reads.Load()), int(n.writes.Load()) }
