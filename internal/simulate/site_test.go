package simulate

import (
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config"
	"github.com/napctl/napctl/providers/sim"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func loadSite(dir string, vars []string) (*config.Site, error) {
	return config.Load(config.Input{Dir: dir, Vars: vars, Kinds: []fleet.ProviderKind{sim.Kind().ProviderKind}})
}

func inputFrom(t testing.TB, dir string, vars ...string) Input {
	t.Helper()
	site, err := loadSite(dir, vars)
	must(t, err)
	return Input{Site: site, Traces: &Traces{Dir: dir}, Step: time.Minute}
}

// inputOf saves the trace as trace.csv. In both texts, | ends a line.
func inputOf(t testing.TB, text, trace string) Input {
	t.Helper()
	dir := t.TempDir()
	for name, content := range map[string]string{"main.hcl": text, "trace.csv": trace} {
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(strings.ReplaceAll(content, "|", "\n")), 0o600))
	}
	return inputFrom(t, dir)
}

func resultOf(t testing.TB, in Input) *Result {
	t.Helper()
	r, err := Run(t.Context(), in)
	must(t, err)
	return r
}

// nodes draw 100 W idle, 300 W busy and 5 W off.
func nodes(names, more string) string {
	return `node "` + names + `" {|watts = 100|peak_watts = 300|standby_watts = 5|power "sim" {}|` + more + "|}|"
}

// twoSpeeds is nodes that can run twice as fast, at 200 W idle and 600 W busy.
func twoSpeeds(names string) string {
	return `node "` + names + `" {|level {|speed = 1|watts = 100|peak_watts = 300|}|level {|speed = 2|watts = 200|peak_watts = 600|}|power "sim" {}|}|`
}

// managed puts an object named hpc under a manager with one policy.
func managed(names, policy string) string {
	return `mo_class "c" {|sensor "sla_violations" { exec = ["false"] }|actuator "frequency" { exec = ["false"] }|}
mo "hpc" {|class = "c"|nodes = "` + names + `"|}
am_class "c" {|manages = ["c"]|profile = "p"|}
profile "p" { policies = ["p"] }
policy "p" {|` + policy + "|}|"
}

func hpc(system, simulation string) string {
	return `simulation {|system "hpc" "hpc" {|jobs { file = "trace.csv" }|` + system + "|}|" + simulation + "|}|"
}

func wantNear(t testing.TB, what string, got, want float64) {
	t.Helper()
	if math.Abs(got-want) > 1e-6*max(math.Abs(want), 1) {
		t.Errorf("%s is %v, want %v", what, got, want)
	}
}

func joules(kWh float64) float64 { return kWh * 3.6e6 }
