package engine

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config"
	"github.com/napctl/napctl/internal/managers/policy"
	"github.com/napctl/napctl/internal/state"
	"github.com/napctl/napctl/providers/sim"
)

// bench is an Engine with a World that the test sets.
type bench struct {
	testing.TB
	*Engine
	site  *config.Site
	clock time.Time
	nodes []NodeState
	// values is by "object.sensor". A sensor that is not in it fails.
	values map[string]float64
	age    time.Duration
	// isPending makes a sensor that has no value one that is yet to be read.
	isPending, hasTold bool
	commands           []string
	underWay           []Command
	log                []string
	saved              map[string]state.Manager
}

func load(t testing.TB, text string) (*config.Site, error) {
	t.Helper()
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "main.hcl"), []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return config.Load(config.Input{Dir: dir, Kinds: []fleet.ProviderKind{sim.Kind().ProviderKind}})
}

func example(t testing.TB) string {
	t.Helper()
	site, err := os.ReadFile("../../../examples/managed/site.hcl")
	profiles, err2 := os.ReadFile("../../../examples/managed/profiles.hcl")
	if err := errors.Join(err, err2); err != nil {
		t.Fatal(err)
	}
	return string(site) + string(profiles)
}

// newBench takes a letter for each node: b is busy, i idle, ? on with no way to tell, and any other off.
func newBench(t testing.TB, text, nodes string, values map[string]float64) *bench {
	t.Helper()
	site, err := load(t, text)
	if err != nil {
		t.Fatal(err)
	}
	b := &bench{TB: t, site: site, clock: time.Unix(1e9, 0), values: values, saved: map[string]state.Manager{}}
	b.setNodes(nodes)
	b.restart()
	return b
}

func (b *bench) setNodes(letters string) {
	b.nodes = slices.Repeat([]NodeState{{Power: fleet.Off}}, len(b.site.Fleet.Nodes))
	for i, letter := range letters {
		if letter == 'b' || letter == 'i' || letter == '?' {
			b.nodes[i] = NodeState{Power: fleet.On, Ready: true, Busy: letter == 'b', CannotTellIdle: letter == '?', Load: policy.Truth(letter == 'b').Number}
		}
	}
}

func (b *bench) save() {
	for name, m := range b.Changes() {
		delete(b.saved, name)
		if m != nil {
			b.saved[name] = *m
		}
	}
}

func (b *bench) restart() {
	b.Engine = New(Config{Model: b.site.Management, Fleet: b.site.Fleet, Moves: b.site.Moves, World: b, Decided: func(d Decision) {
		b.log = append(b.log, d.Manager+": "+d.Text)
	}}, b.saved, b.clock)
	b.save()
}

func (b *bench) reconfigure(text string) {
	b.Helper()
	var err error
	if b.site, err = load(b, text); err != nil {
		b.Fatal(err)
	}
	b.restart()
}

// expect runs what is due after a time, and checks the decisions.
func (b *bench) expect(after time.Duration, want ...string) {
	b.Helper()
	b.clock, b.log = b.clock.Add(after), nil
	b.Step(b.clock)
	b.save()
	if !slices.Equal(slices.Sorted(slices.Values(b.log)), slices.Sorted(slices.Values(want))) {
		b.Fatalf("got  %q\nwant %q", b.log, want)
	}
}

func (b *bench) Nodes() ([]NodeState, error) { return b.nodes, nil }

func (b *bench) Gauge(string, string, []fleet.NodeID, []int) (float64, error) {
	return 0, errors.New("no gauge")
}

func (b *bench) Signal(string) (float64, error) { return 0, errors.New("no signal") }

func (b *bench) HasTold(_, _ string) bool { return b.hasTold }

func (b *bench) Sample(object string, sensor *policy.Sensor, _ []fleet.NodeID) Sample {
	value, found := b.values[object+"."+sensor.Name]
	if !found && b.isPending {
		return Sample{Err: policy.ErrPending}
	} else if !found {
		return Sample{Err: errors.New("broken")}
	}
	return Sample{Value: value, At: b.clock.Add(-b.age)}
}

func (b *bench) Do(c Command) bool {
	if c.Command != nil {
		b.commands, b.underWay = append(b.commands, strings.Join(c.Args, " ")), append(b.underWay, c)
	}
	return c.Command != nil
}

const period = 5 * time.Second

func calm() map[string]float64 {
	return map[string]float64{"hpc1.sla_violations": 0, "hpc2.sla_violations": 0, "room.celsius": 20}
}

func TestTheThesissHierarchy(t *testing.T) {
	b := newBench(t, example(t), "bi", calm())
	b.expect(0, "hpc1: sleep: wants 1 of its 4 nodes, and had wanted 2")
	b.setNodes("b")
	b.expect(period)

	b.values["hpc1.sla_violations"] = 3
	b.expect(period, "hpc1: sent sla_violation to room", "hpc1: raised the frequency of n1; wake: wants 3 of its 4 nodes, and had wanted 1",
		"room: gave the profile sla to hpc1", "hpc1: room set its profile to sla")
	b.expect(period, "hpc1: sent sla_violation to room", "hpc1: wake: wants 4 of its 4 nodes, and had wanted 3")
	if !slices.Equal(b.commands, []string{"true n1 1"}) {
		t.Errorf("the commands were %q", b.commands)
	}

	b.values["room.celsius"] = 40
	b.expect(period, "hpc1: sent sla_violation to room", "room: blocked hpc1; set the timer cooled to 2m0s")
	b.values["room.celsius"] = 20
	before := fmt.Sprint(b.saved)
	b.restart()
	if fmt.Sprint(b.saved) != before || b.saved["hpc1"].Profile != "sla" || !b.saved["hpc1"].Blocked || b.saved["hpc1"].Wants != 4 {
		t.Errorf("a restart turned %s into %v", before, b.saved)
	}
	b.expect(2*time.Minute-time.Second, "hpc1: sent sla_violation to room")
	b.expect(time.Second, "room: unblocked hpc1", "hpc1: sent sla_violation to room")

	b.values["hpc1.sla_violations"] = 0
	b.log = nil
	for range 2 {
		b.clock = b.clock.Add(period)
		b.Step(b.clock)
	}
	b.save()
	if b.saved["hpc1"].Profile != "green" || b.saved["hpc1"].Wants != 1 || b.saved["hpc1"].Levels != nil {
		t.Errorf("got %+v after %q", b.saved["hpc1"], b.log)
	}
}

func TestAFailedSensorIsNoZero(t *testing.T) {
	b := newBench(t, example(t), "ii", calm())
	delete(b.values, "hpc1.sla_violations")
	const fault = "not run: sensor sla_violations"
	b.expect(0, "hpc1: "+fault+": broken", "hpc1: "+fault+": broken", "hpc1: "+fault+": broken")
	if status := b.Statuses(b.clock)[0]; status.Wants != 2 {
		t.Errorf("got %+v", status)
	}
	if err := b.Stop(b.clock, "root", "hpc1", true); err != nil || b.Changes()["hpc1"].Wants != 0 {
		t.Errorf("its demand was not cleared: %v", err)
	}

	b.age = time.Minute
	if reading := b.Statuses(b.clock)[1].Sensors["sla_violations"]; reading.Value != nil || reading.Fault != "its reading is older than 15s" {
		t.Errorf("a stale sensor reads %+v", reading)
	}
}

// profile has a policy for each line of bodies, whose attributes are separated by "; ".
func profile(name, bodies string) (text string) {
	var names []string
	for i, body := range strings.Split(bodies, "\n") {
		names = append(names, fmt.Sprintf(`"%s%d"`, name, i))
		text += fmt.Sprintf("policy %s {\n%s\n}\n", names[i], strings.ReplaceAll(body, "; ", "\n"))
	}
	return text + fmt.Sprintf("profile %q { policies = [%s] }\n", name, strings.Join(names, ","))
}

// applications is a system of six nodes with two applications, and the given policies for each.
func applications(system, app string) string {
	return strings.ReplaceAll(`
node "n[1-6]" {|power "sim" {}|idle "exec" { command = ["true"] }|}
mo_class "system" {}
mo_class "app" {
  properties = { max_nodes = 3, seen = 0 }
  sensor "load" { exec = ["load"] }
  actuator "page" { exec = ["page", "${mo.name} has ${property.seen}"] }
}
mo "sys" {|class = "system"|nodes = "n[1-6]"|}
mo "a" {|class = "app"|parent = "sys"|nodes = "n1"|}
mo "b" {|class = "app"|parent = "sys"|nodes = "n[2-3]"|}
am_class "system" {|manages = ["system"]|profile = "system"|}
am_class "app" {|manages = ["app"]|profile = "app"|}
topology {|hierarchy {|over = "system"|under = "app"|}|peers { classes = ["app", "app"] }|}
`, "|", "\n") + profile("system", system) + profile("app", app)
}

const never = `when = sensor.nodes < 0; do = wake(1)`

func TestPolicies(t *testing.T) {
	for name, c := range map[string]struct {
		system, app string
		want        []string
	}{
		"a parent allocates within the child's limit": {
			`on = ["late"]; when = message.load > 1; do = allocate(message.from, "all")`, `do = send("parent", "late")`,
			[]string{"a: sent late to sys", "b: sent late to sys", "sys: allocated n[4-5] to a"},
		},
		"and releases all but one, which is not the busy one": {
			`when = child("b", "load") < 1; do = release("children", "all")`, never, []string{"sys: released n3 from b"},
		},
		"a peer lends on a broadcast": {
			never, "when = sensor.load > 1; do = broadcast(\"help\")\non = [\"help\"]; do = lend(message.from, 1)",
			[]string{"a: sent help to 2 managers", "b: lent n3 to a"},
		},
		"a heartbeat is asked for, and carries the sensors": {
			never, "when = mo.name == \"b\"; do = request_heartbeat(\"peers\")\non = [\"heartbeat\"]; do = in_order(set_property(\"seen\", message.load), run(\"page\"))",
			[]string{"b: asked for the heartbeat of a", "b: set seen to 2; ran page"},
		},
		"else, and an order that ends where nothing is done": {
			`when = children_max("load") > 5; do = wake(1); else = in_order(keep_spares(2), keep_spares(2), keep_spares(3))`, never,
			[]string{"sys: keep_spares: wants 2 of its 3 nodes, and had wanted 0"},
		},
		"the higher priority is not undone": {
			"do = sleep(\"all\")\npriority = 1; do = wake(1)", never, []string{"sys: wake: wants 1 of its 3 nodes, and had wanted 0"},
		},
		"a failed sensor in the branch not taken stops the policy too": {
			`when = true; do = wake(1); else = wake(sensor.watts)`, never, []string{"sys: not run: sensor watts: no gauge"},
		},
		"a conditional guards a division": {
			`do = keep_awake(sensor.nodes_idle > 9 ? 1 / (sensor.nodes - 6) : 1)`, never, []string{"sys: keep_awake: wants 1 of its 3 nodes, and had wanted 0"},
		},
		"a name that is no child has no profile set": {
			`do = set_profile(mo.name, "app")`, never, []string{`sys: not run: set_profile: "sys" is no running child of sys`},
		},
	} {
		t.Run(name, func(t *testing.T) {
			newBench(t, applications(c.system, c.app), "bbi", map[string]float64{"a.load": 2, "b.load": 0}).expect(0, c.want...)
		})
	}
}

func TestPoliciesThatAnswerOneAnotherAreCutShort(t *testing.T) {
	b := newBench(t, applications(never, `on = ["timer", "ping"]; do = send("peers", "ping")`), "", map[string]float64{"a.load": 0, "b.load": 0})
	b.Step(b.clock)
	if last := b.log[len(b.log)-1]; len(b.log) > 50 || !strings.Contains(last, "keep answering one another") {
		t.Errorf("got %d decisions, and last %q", len(b.log), last)
	}
}

func TestObjectsArriveAndLeave(t *testing.T) {
	b := newBench(t, applications("on = [\"arrival\"]; when = message.from == \"c\"; do = allocate(\"c\", 2)\non = [\"departure\"]; do = keep_awake(1)", never),
		"", map[string]float64{"a.load": 0, "b.load": 0, "c.load": 0})
	b.expect(0)
	for _, faulty := range []Object{{Name: "a", Class: "app"}, {Name: "-x", Class: "app"}, {Name: "c", Class: "ap"}, {Name: "c", Class: "app", Parent: "x"}} {
		if err := b.Arrive(b.clock, faulty, nil); !errors.Is(err, ErrInvalid) {
			t.Errorf("%+v: got %v", faulty, err)
		}
	}
	if err := b.Arrive(b.clock, Object{Name: "c", Class: "app", Parent: "sys"}, nil); err != nil {
		t.Fatal(err)
	}
	b.expect(0, "sys: allocated n[4-5] to c")
	b.restart()
	if c, peers := b.saved["c"], b.Statuses(b.clock)[0].Peers; c.Pool != "n[4-5]" || c.Wants != 2 || b.saved["sys"].Pool != "n6" || len(peers) != 2 {
		t.Errorf("got %+v, and the peers %q", b.saved, peers)
	}
	if err := b.Leave(b.clock, "c"); err != nil {
		t.Fatal(err)
	}
	b.save()
	if len(b.saved) != 3 || b.saved["sys"].Pool != "n[4-6]" || b.saved["sys"].Wants != 1 {
		t.Errorf("got %+v", b.saved)
	}
}

func TestValidation(t *testing.T) {
	for want, text := range map[string]string{
		`no sensor "lod" (did you mean "load"?)`:      applications(never, `when = sensor.lod > 0; do = wake(1)`),
		`no event "tmer" (did you mean "timer"?)`:     applications(never, `on = ["tmer"]; do = wake(1)`),
		`no actuator or run-time function "wak". Did`: applications(never, `do = wak(1)`),
		`no actuator "pager"`:                         applications(never, `do = run("pager")`),
		`no property "sen"`:                           applications(never, `do = wake(property.sen)`),
		`no profile "fast"`:                           applications(`do = set_profile("a", "fast")`, never),
		"set_profile needs privilege, and no hier":    applications(never, `do = set_profile("b", "app")`),
		`am_class system is not over "sys"`:           applications(`do = block("sys")`, never),
		"send is for the parent":                      applications(`do = send("parent", "x")`, never),
		"must be a condition, and is a number":        applications(never, `when = sensor.load; do = wake(1)`),
		"must be an action, and is a number":          applications(never, `do = 1`),
		"takes one of: all, busy":                     applications(never, `do = raise_frequency("hot")`),
		"duration of more than zero":                  applications(never, `do = set_timer("x", "soon")`),
		"must not be sensitive":                       applications(never, `do = wake(sensitive(1))`),
		"Cycle in the hierarchy":                      applications(never, never) + "topology {\nhierarchy {\nover = \"app\"\nunder = \"system\"\n}\n}",
		"Cycle of parents":                            strings.Replace(applications(never, never), `class = "system"`, "class = \"system\"\nparent = \"a\"", 1),
		"one can call wake while the other calls sleep": applications(never,
			"when = sensor.load > 1; do = wake(1)\nwhen = sensor.load < 2; do = sleep(1)"),
		"": applications("when = sensor.nodes > sensor.nodes_on; do = wake(1)\nwhen = !(sensor.nodes_on < sensor.nodes); do = sleep(1)",
			"when = sensor.load > 1; do = wake(1)\nwhen = sensor.load <= 1 && sensor.nodes > 0; do = sleep(1)\non = [\"start\"]; do = sleep(1)"),
	} {
		site, err := load(t, text)
		diagnostics, _ := errors.AsType[config.Diagnostics](err)
		if err == nil {
			diagnostics = site.Warnings
		}
		if len(diagnostics) != min(len(want), 1) || !strings.Contains(diagnostics.Error(), want) {
			t.Errorf("got %v, want %q", diagnostics, want)
		}
	}
}

func TestAChangeToAPolicyChangesTheDigest(t *testing.T) {
	before, err := load(t, example(t))
	after, err2 := load(t, strings.Replace(example(t), `wake("all"))`, `wake(0.9))`, 1))
	if err := errors.Join(err, err2); err != nil {
		t.Fatal(err)
	}
	if got := after.Digest().Changes(before.Digest()); !slices.Equal(got, []string{`policy "sla_grow" changed`}) {
		t.Errorf("got %q", got)
	}
}
