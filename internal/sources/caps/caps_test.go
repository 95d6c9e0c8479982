package caps

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config"
	"github.com/napctl/napctl/internal/state"
	"github.com/napctl/napctl/providers/sim"
)

// siteOf takes a configuration with "; " for each line break.
func siteOf(t *testing.T, text string) *config.Site {
	t.Helper()
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "main.hcl"), []byte(strings.ReplaceAll(text, "; ", "\n")), 0o600); err != nil {
		t.Fatal(err)
	}
	site, err := config.Load(config.Input{Dir: dir, Kinds: []fleet.ProviderKind{sim.Kind().ProviderKind}})
	if err != nil {
		t.Fatal(err)
	}
	return site
}

const evening = `cap "peak" {; watts = 400; during {; from = "16:00"; to = "19:00"; timezone = "UTC"; }; }; `

var opens = time.Date(2027, 1, 4, 16, 0, 0, 0, time.UTC)

func nodes(names, attributes string) string {
	return `node "` + names + `" {; peak_watts = 100; power "sim" {}; ` + attributes + "; }; "
}

func TestACapBindsEarlyEnoughForItsStops(t *testing.T) {
	for text, want := range map[string]time.Duration{
		nodes("n[1-8]", ""): 6 * time.Minute,
		nodes("n[1-8]", `stop_takes = "10s"; settle = "5s"`) + `settings { cap_margin = "0s" }`:                             15 * time.Second,
		nodes("n[1-8]", `stop_takes = "2m"; run_needs = "files"`) + nodes("files", `stop_takes = "3m"`):                     10 * time.Minute,
		nodes("n[1-8]", `stop_takes = "2m"; off_needs = "files"`) + nodes("files", `start_takes = "4m"; stop_takes = "3m"`): 14 * time.Minute,
		// Four of the eight are shed, one at a time.
		nodes("n[1-8]", `stop_takes = "2m"`) + `limit "l" {; nodes = "n[1-8]"; max_stopping = 1; }`: 13 * time.Minute,
	} {
		source, ledger := New(siteOf(t, evening+text)), &state.Ledger{}
		binds := func(at time.Time) bool { return len(source.Limits(ledger, at)) > 0 }
		if binds(opens.Add(-want-time.Second)) || !binds(opens.Add(-want)) || !binds(opens.Add(3*time.Hour-time.Second)) || binds(opens.Add(3*time.Hour)) {
			t.Errorf("%s: want a lead of %s, and got the windows %+v", text, want, source.Windows(ledger, opens, 0))
		}
	}
}

func TestAnOverdrawLowersACapUntilItEnds(t *testing.T) {
	source := New(siteOf(t, evening+nodes("n[1-8]", "")))
	ledger := &state.Ledger{Overdraws: map[string]state.Overdraw{"peak": {Lowers: fleet.FromWatts(50), Until: opens.Add(time.Hour)}}}
	for at, want := range map[time.Time]float64{opens: 350, opens.Add(time.Hour): 400} {
		if got := source.Limits(ledger, at)[0].Watts.Watts(); got != want {
			t.Errorf("at %s it is %g W", at, got)
		}
	}
}
