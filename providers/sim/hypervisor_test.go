package sim_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/providers"
	"github.com/napctl/napctl/providers/internal/testkit"
	"github.com/napctl/napctl/providers/providertest"
	"github.com/napctl/napctl/providers/sim"
)

func TestHypervisorConformance(t *testing.T) {
	notes := &countingNotes{}
	fixture := providertest.HypervisorFixture{
		Kind:       sim.Kind(),
		Env:        providers.Env{Notes: notes},
		Anonymous:  true,
		Definition: func(string) string { return providertest.Canary },
		Broken:     fleet.Settings{"fail": testkit.Text("migrate")},
		Dead:       fleet.Settings{"fail": testkit.Text("list")},
		Slow: func(testing.TB, string) (fleet.Settings, func()) {
			return fleet.Settings{"delay": testkit.Duration(time.Hour)}, func() { time.Sleep(10 * time.Millisecond) }
		},
	}
	for i := range fixture.Hosts {
		fixture.Hosts[i].Guest = func(t testing.TB, name string) string {
			var guests map[string]struct{ Since, Stops string }
			note, _ := notes.Note(t.Context(), "sim-guests/"+providertest.NodeName(i))
			_ = json.Unmarshal([]byte(note), &guests)
			switch g, defined := guests[name]; {
			case !defined:
				return "absent"
			case g.Since != "" && g.Stops == "":
				return "running"
			default:
				return "off"
			}
		}
	}
	providertest.RunHypervisor(t, fixture)
}

func (b bench) hypervisor() providers.Hypervisor { return b.provider().(providers.Hypervisor) }

func (b bench) host(node string, settings fleet.Settings) fleet.Device {
	return providertest.HypervisorDevice(b.t, sim.Kind(), node, settings)
}

func (b bench) must(err error) {
	b.t.Helper()
	if err != nil {
		b.t.Fatal(err)
	}
}

func (b bench) guests(host fleet.Device) []providers.Guest {
	b.t.Helper()
	guests, err := b.hypervisor().Guests(b.t.Context(), host)
	b.must(err)
	return guests
}

func (b bench) wantGuests(host fleet.Device, want string) {
	b.t.Helper()
	var got []string
	for _, g := range b.guests(host) {
		got = append(got, g.Name+map[[2]bool]string{{true, true}: " running", {true, false}: " stopping", {}: " off"}[[2]bool{g.Active, g.Running}])
	}
	if got := strings.Join(got, ", "); got != want {
		b.t.Fatalf("%s has %q, want %q", host.Node, got, want)
	}
}

func TestGuestsStopWithTheirHostAndStaySo(t *testing.T) {
	for _, op := range []fleet.Operation{fleet.Shutdown, fleet.Cut} {
		for _, saved := range []bool{false, true} {
			b := newBench(t, "on", "", 0)
			host := b.host("n1", fleet.Settings{"guests": testkit.TextList("b", "a")})
			b.wantGuests(host, "a running, b running")
			if _, writes := b.notes.Calls(); writes != 0 {
				t.Errorf("a listing made %d writes", writes)
			}
			if saved {
				b.must(b.hypervisor().SetQuota(t.Context(), host, "a", 500))
			}
			b.send(op)
			b.wantGuests(host, "a off, b off")
			if err := b.hypervisor().StartGuest(t.Context(), host, "a", fleet.Secret{}); !errors.Is(err, providers.ErrUnreachable) {
				t.Errorf("StartGuest on a host that is off = %v", err)
			}
			b.send(fleet.PowerOn)
			b.wantGuests(host, "a off, b off")
			b.must(b.hypervisor().StartGuest(t.Context(), host, "a", fleet.Secret{}))
			b.send(fleet.PowerOn)
			b.wantGuests(host, "a running, b off")
		}
	}
}

func TestDelayAndLoad(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, began := newBench(t, "on", "", 0), time.Now()
		from, to := b.host("n1", nil), b.host("n2", fleet.Settings{"delay": testkit.Duration(time.Minute), "load": testkit.Int(1500)})
		wantCPUTime := func(want time.Duration) {
			t.Helper()
			time.Sleep(10 * time.Second)
			if got := b.guests(to)[0].CPUTime; got != want {
				t.Errorf("CPUTime = %v, want %v", got, want)
			}
		}
		b.must(b.hypervisor().StartGuest(t.Context(), from, "a", fleet.Secret{}))
		b.must(b.hypervisor().Migrate(t.Context(), from, to, "a"))
		if took := time.Since(began); took != time.Minute {
			t.Errorf("the migration took %v", took)
		}
		wantCPUTime(15 * time.Second)
		b.must(b.hypervisor().SetQuota(t.Context(), to, "a", 200))
		wantCPUTime(17 * time.Second)
		for range 2 {
			b.must(b.hypervisor().ShutDownGuest(t.Context(), to, "a"))
			b.wantGuests(to, "a stopping")
			time.Sleep(30 * time.Second)
		}
		b.wantGuests(to, "a off")
	})
}

func TestHypervisorFail(t *testing.T) {
	for fail, want := range map[string]string{
		"false": "", "shutdown": "", "list": "list", "start": "start", "migrate": "leave arrive", "stop": "stop", "quota": "quota",
		"true": "start leave arrive quota stop", "login": "list start leave arrive quota stop",
	} {
		b, ctx := newBench(t, "on", "", 0), t.Context()
		host := b.host("n1", fleet.Settings{"guests": testkit.TextList("a", "b"), "fail": testkit.Text(fail)})
		other := b.host("n2", fleet.Settings{"guests": testkit.TextList("c")})
		var failed []string
		try := func(action string, err error) {
			if err != nil {
				failed = append(failed, action)
			}
			if errors.Is(err, providers.ErrRefused) != (fail == "login" && action != "arrive") {
				t.Errorf("fail = %q: %s gave %v", fail, action, err)
			}
		}
		_, err := b.hypervisor().Guests(ctx, host)
		try("list", err)
		try("start", b.hypervisor().StartGuest(ctx, host, "d", fleet.Secret{}))
		try("leave", b.hypervisor().Migrate(ctx, host, other, "b"))
		try("arrive", b.hypervisor().Migrate(ctx, other, host, "c"))
		try("quota", b.hypervisor().SetQuota(ctx, host, "a", 1))
		try("stop", b.hypervisor().ShutDownGuest(ctx, host, "a"))
		if got := strings.Join(failed, " "); got != want {
			t.Errorf("fail = %q: %q failed, want %q", fail, got, want)
		}
		if fail == "shutdown" {
			b.wantGuests(host, "a running, c running, d running")
		}
	}
}

func TestConcurrentMigrationsLoseAndDoubleNothing(t *testing.T) {
	const guests = 30
	b := newBench(t, "on", "", 0)
	hosts := []fleet.Device{b.host("n1", nil), b.host("n2", nil), b.host("n3", nil)}
	var calls sync.WaitGroup
	for i := range guests {
		name := fmt.Sprint("vm", i)
		b.must(b.hypervisor().StartGuest(t.Context(), hosts[i%3], name, fleet.Secret{}))
		// Two callers race for each guest.
		for step := 1; step <= 2; step++ {
			calls.Go(func() { _ = b.hypervisor().Migrate(t.Context(), hosts[i%3], hosts[(i+step)%3], name) })
		}
	}
	calls.Wait()
	found := map[string]bool{}
	for i, host := range hosts {
		for _, g := range b.guests(host) {
			var n int
			_, _ = fmt.Sscanf(g.Name, "vm%d", &n)
			if found[g.Name] || !g.Running || n%3 == i {
				t.Errorf("%s has %+v", host.Node, g)
			}
			found[g.Name] = true
		}
	}
	if len(found) != guests {
		t.Errorf("%d guests are left of %d", len(found), guests)
	}
}

// fullDisk takes only so many writes.
type fullDisk struct {
	*countingNotes
	room int
}

func (d fullDisk) EditNote(ctx context.Context, key string, edit func(string) (string, error)) error {
	if _, writes := d.Calls(); writes >= d.room {
		return errors.New("no space")
	}
	return d.countingNotes.EditNote(ctx, key, edit)
}

func TestAnInterruptedMigrationLosesAndDoublesNothing(t *testing.T) {
	for room, want := range [][2]string{{"a running", ""}, {"a running", "a off"}, {"", "a off"}} {
		b := newBench(t, "on", "", 0)
		from, to := b.host("n1", fleet.Settings{"guests": testkit.TextList("a")}), b.host("n2", nil)
		h := sim.Kind().Open(providers.Env{Notes: fullDisk{b.notes, room}}).(providers.Hypervisor)
		if h.Migrate(t.Context(), from, to, "a") == nil {
			t.Errorf("Migrate succeeded with %d writes", room)
		}
		b.wantGuests(from, want[0])
		b.wantGuests(to, want[1])
	}
}

// sharedWithAnother has another process define a guest just before each edit of an empty note.
type sharedWithAnother struct{ *countingNotes }

func (n sharedWithAnother) EditNote(ctx context.Context, key string, edit func(string) (string, error)) error {
	note, _ := n.Note(ctx, key) // Notes in memory cannot fail.
	if note == "" && key == "sim-guests/n2" {
		note = `{"b": {}}`
	}
	note, err := edit(note)
	if err != nil {
		return err
	}
	return n.SetNote(ctx, key, note)
}

func TestAMigrationKeepsAGuestThatAnotherProcessHasJustAdded(t *testing.T) {
	b := newBench(t, "on", "", 0)
	from, to := b.host("n1", fleet.Settings{"guests": testkit.TextList("a")}), b.host("n2", nil)
	h := sim.Kind().Open(providers.Env{Notes: sharedWithAnother{b.notes}}).(providers.Hypervisor)
	b.must(h.Migrate(t.Context(), from, to, "a"))
	b.wantGuests(to, "a running, b off")
}

func TestDamagedGuestsAreNoEmptyHost(t *testing.T) {
	for _, note := range []string{"null", "[]", "{"} {
		b := newBench(t, "on", "", 0)
		b.must(b.notes.SetNote(t.Context(), "sim-guests/n1", note))
		if guests, err := b.hypervisor().Guests(t.Context(), b.host("n1", nil)); err == nil {
			t.Errorf("%q is listed as %v", note, guests)
		}
	}
}

func TestEveryBadHypervisorSettingIsReported(t *testing.T) {
	got := testkit.InvalidAttributes(t, providers.Kind{ProviderKind: *sim.Kind().Hypervisor}, fleet.Settings{
		"guests": testkit.TextList("a", "b", "a"),
		"delay":  testkit.Duration(-time.Second),
		"fail":   testkit.Text("on"),
		"load":   testkit.Int(-1),
	})
	if want := []string{"delay", "fail", "guests", "load"}; !slices.Equal(got, want) {
		t.Errorf("faults in %v, want %v", got, want)
	}
}
