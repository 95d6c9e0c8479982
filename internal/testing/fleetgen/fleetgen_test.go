package fleetgen

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config"
)

func generate(t *testing.T, family string, size int, seed uint64) *Instance {
	t.Helper()
	in, err := Generate(family, size, seed)
	if err != nil {
		t.Fatal(err)
	}
	return in
}

func asHCL(t *testing.T, in *Instance) string {
	t.Helper()
	var text bytes.Buffer
	if err := in.writeHCL(&text); err != nil {
		t.Fatal(err)
	}
	return text.String()
}

func load(t *testing.T, text string) *Instance {
	t.Helper()
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "main.hcl"), []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	sim := fleet.ProviderKind{Name: "sim", Describe: func(fleet.Settings) (fleet.DeviceInfo, error) { return fleet.DeviceInfo{}, nil }}
	site, err := config.Load(config.Input{Dir: dir, Kinds: []fleet.ProviderKind{sim}})
	if err != nil {
		t.Fatal(err)
	}
	return &Instance{Fleet: site.Fleet, Demands: site.Demands}
}

// weighted has what generated fleets lack: weights, fractions, standby and always_on.
const weighted = `
node "head" {
  watts     = 10
  always_on = true
  run_needs = any_of("sw[1-2]")
}
node "sw[1-2]" {
  watts = 20.5 - each.number / 4
  power "sim" {}
}
node "n[1-6]" {
  watts         = 40 + 31.125 * each.number
  standby_watts = each.number
  capacity      = { cores = 1.5 * each.number * each.number }
  run_needs     = each.number > 3 ? "sw1" : "head"
  power "sim" {}
}
demand "cores" { needs = capacity("cores", 58, "n[1-6]") }
demand "mixed" { needs = at_least(2, all_of("n1"), all_of("n1"), capacity("cores", 58, "n[2,6]"), "n3") }
demand "none" { needs = [] }
`

// describe lists a problem with its needs numbered by identity, so that two
// descriptions are equal only if the same needs are shared.
func describe(in *Instance) []string {
	var lines []string
	numbers := map[*fleet.Need]int{nil: 0}
	var number func(*fleet.Need) int
	number = func(need *fleet.Need) int {
		if _, known := numbers[need]; !known {
			line := fmt.Sprint(need.Threshold, need.Resource)
			for _, p := range need.Parts {
				line += fmt.Sprint(";", p.Node, number(p.Need), p.Weight)
			}
			numbers[need], lines = len(numbers), append(lines, line)
		}
		return numbers[need]
	}
	for _, n := range in.Fleet.Nodes {
		line := fmt.Sprintln(n.Name, n.Watts, n.StandbyWatts, n.AlwaysOn, n.Capacity, number(n.RunNeeds))
		lines = append(lines, line)
	}
	for _, demand := range in.Demands {
		line := fmt.Sprintln(demand.Name, number(demand.Needs))
		lines = append(lines, line)
	}
	return lines
}

func TestGenerateDependsOnlyOnItsArguments(t *testing.T) {
	for family := range families {
		first := generate(t, family, 1000, 1)
		if !reflect.DeepEqual(first, generate(t, family, 1000, 1)) {
			t.Errorf("%s differs between runs", family)
		}
		if reflect.DeepEqual(first, generate(t, family, 1000, 2)) {
			t.Errorf("%s ignores its seed", family)
		}
		if size := len(first.Fleet.Nodes); size < 950 || size > 1050 {
			t.Errorf("%s has %d nodes", family, size)
		}
	}
}

func TestGenerateRefusesBadArguments(t *testing.T) {
	for family, size := range map[string]int{"mesh": 100, "hpc": 0, "services": 1_000_001} {
		if _, err := Generate(family, size, 1); err == nil {
			t.Errorf("%s of size %d is accepted", family, size)
		}
	}
}

func TestHCLLoadsToTheSameProblem(t *testing.T) {
	instances := map[string]*Instance{"weighted": load(t, weighted)}
	for family := range families {
		for _, size := range []int{1, 390, 740} {
			instances[fmt.Sprint(family, size)] = generate(t, family, size, 3)
		}
	}
	for name, in := range instances {
		if !slices.Equal(describe(in), describe(load(t, asHCL(t, in)))) {
			t.Errorf("%s changes when it is written and loaded", name)
		}
	}
}

func TestGreedyIsValid(t *testing.T) {
	instances := []*Instance{load(t, weighted)}
	for family := range families {
		instances = append(instances, generate(t, family, 1, 1), generate(t, family, 3000, 2))
	}
	for i, in := range instances {
		if _, err := in.Check(in.Greedy()); err != nil {
			t.Errorf("instance %d: %v", i, err)
		}
	}
}

func TestGreedyCountsNodesAndNotWatts(t *testing.T) {
	var b builder
	light := b.add(1, allOf(b.add(1, nil, "switch")), "light")
	b.requested = []fleet.NodeID{b.add(0, anyOf(light, b.add(500, nil, "heavy")), "service")}
	in, err := b.finish()
	if err != nil {
		t.Fatal(err)
	}
	if got := in.Fleet.Names(in.Greedy()); !slices.Equal(got, []string{"heavy", "service"}) {
		t.Errorf("the greedy takes %v", got)
	}
}

func TestCheck(t *testing.T) {
	in := load(t, weighted)
	for names, want := range map[string]string{
		"head sw1 n1 n2 n6": "442375 <nil>",
		"head sw1 n1 n6":    "0 the demand cores is not met",
		"head sw2 n1 n2 n6": "0 n6 is on without its run needs",
		"sw1 n1 n2 n6":      "0 head is always_on, but is off",
	} {
		var on []fleet.NodeID
		for name := range strings.FieldsSeq(names) {
			id, _ := in.Fleet.Lookup(name)
			on = append(on, id)
		}
		if draw, err := in.Check(on); fmt.Sprint(int64(draw), err) != want {
			t.Errorf("%s gives %d, %v; want %s", names, draw, err, want)
		}
	}
}

func TestSetCover(t *testing.T) {
	in, err := SetCover([]byte("2 3\n 5 1 2\n 2 1 2\n 3 3 1 3\n"))
	if err != nil {
		t.Fatal(err)
	}
	if got := bruteForce(in); got != 3*watt {
		t.Errorf("the best cover costs %d", got)
	}
	for _, text := range []string{"", "1 2 5", "1 1 5", "1 1 5 2 1", "1 1 5 0", "1 1 5 1 2", "1 1 5 1 0", "1 1 -5 1 1", "1 1 5 1 1 1"} {
		if _, err := SetCover([]byte(text)); err == nil {
			t.Errorf("%q is accepted", text)
		}
	}
}

// bruteForce returns the least draw of an instance with few nodes.
func bruteForce(in *Instance) fleet.Milliwatts {
	var draws []fleet.Milliwatts
	for set := range 1 << len(in.Fleet.Nodes) {
		var on []fleet.NodeID
		for id := range in.Fleet.Nodes {
			if set>>id&1 == 1 {
				on = append(on, fleet.NodeID(id))
			}
		}
		if draw, err := in.Check(on); err == nil {
			draws = append(draws, draw)
		}
	}
	return slices.Min(draws)
}
