package signal

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/napctl/napctl/internal/config"
	"github.com/napctl/napctl/internal/state"
)

// effectsOf gives a demand one reading each minute, where x is a failure. It returns the count after each, with "keep" for a
// demand that only keeps its running nodes on.
func effectsOf(t *testing.T, attributes, readings string) string {
	t.Helper()
	return afterEach(t, `demand "d" {; needs = "n[1-9]"; `+attributes+"; }", readings, func(site *config.Site, ledger *state.Ledger, now time.Time) string {
		switch effect := EffectOf(site, ledger, "d", now); {
		case effect.OnlyKeeps:
			return "keep"
		case effect.Count == whole:
			return "all"
		default:
			return strconv.Itoa(effect.Count)
		}
	})
}

func afterEach(t *testing.T, block, readings string, describe func(*config.Site, *state.Ledger, time.Time) string) string {
	t.Helper()
	dir, text := t.TempDir(), `node "n[1-9]" {; always_on = true; peak_watts = 0; }; signal "x" { exec = ["true"] }; `+block
	if err := os.WriteFile(filepath.Join(dir, "main.hcl"), []byte(strings.ReplaceAll(text, "; ", "\n")), 0o600); err != nil {
		t.Fatal(err)
	}
	site, err := config.Load(config.Input{Dir: dir})
	if err != nil {
		t.Fatal(err)
	}
	var effects []string
	ledger, now := &state.Ledger{}, time.Date(2027, 1, 4, 8, 0, 0, 0, time.UTC)
	for word := range strings.FieldsSeq(readings) {
		reading := state.Signal{Fault: "no answer"}
		if value, err := strconv.ParseFloat(word, 64); err == nil {
			reading = state.Signal{Value: value}
		}
		now = now.Add(time.Minute)
		Store(site, ledger, []state.Signal{reading}, now)
		effects = append(effects, describe(site, ledger, now))
	}
	return strings.Join(effects, " ")
}

func TestDemandFollowsItsSignal(t *testing.T) {
	for _, c := range []struct{ attributes, readings, want string }{
		{`count = ceil(signal.x / 4)`, "x 9 x 4 0 x -1", "keep 3 3 1 0 0 keep"},
		{`count = max(0, signal.x - 5)`, "7 3", "2 0"},
		{`count = signal.x * 0.1`, "30 31", "3 4"},
		{`count = 8 / signal.x`, "4 0", "2 keep"},
		{`count = try(signal.x, 6)`, "x 2 x", "6 2 6"},
		{`count = average(signal.x, "3m")`, "6 0 0 0 9 x x", "6 3 2 0 3 3 3"},
		{`when = signal.x > 0; for = "2m"`, "1 1 1 x 0 1 1 0 1", "keep keep all all 0 keep keep 0 keep"},
		// Failures do not make the time run out.
		{`when = signal.x > 0; for = "2m"`, "1 x x x 1", "keep keep keep keep all"},
	} {
		if got := effectsOf(t, c.attributes, c.readings); got != c.want {
			t.Errorf("%s, with the readings %s: got %s, want %s", c.attributes, c.readings, got, c.want)
		}
	}
}

func TestACapFallsAtOnceAndRisesOnlyWhenItsSignalIsSteady(t *testing.T) {
	for _, c := range []struct{ attributes, readings, want string }{
		{`watts = signal.x; release_after = "2m"`, "x 9 7 8 8 8 5", "- 9 7 7 7 8 5"},
		// Neither a failure nor an error code sheds anything, or counts towards the wait.
		{`watts = signal.x; release_after = "2m"`, "7 x -1 9 9 x 9 9 9", "7 7 7 7 7 7 7 7 9"},
		// Nor does a limit that no plan could meet, such as a number of kilowatts.
		{`watts = signal.x; }; node "core" {; always_on = true; peak_watts = 3`, "2 7 2 3", "- 7 7 3"},
		{`watts = 5; when = signal.x > 0; release_after = "2m"`, "0 1 0 0 1 0 0 0", "- 5 5 5 5 5 5 -"},
		{`watts = 5; when = signal.x > 0; for = "2m"; release_after = "2m"`, "1 0 1 1 1 0 1 0 0 0", "- - - - 5 5 5 5 5 -"},
		{`watts = 5; when = signal.x > 0`, "1 0 0 0 0 0 0", "5 5 5 5 5 5 -"},
		{`watts = 5; when = signal.x > 0; release_after = "0s"`, "1 0", "5 -"},
	} {
		got := afterEach(t, `cap "c" {; `+c.attributes+"; }", c.readings, func(site *config.Site, ledger *state.Ledger, _ time.Time) string {
			if standing := StandingCap(ledger, site.Caps[0]); standing != nil {
				return strconv.Itoa(int(standing.Watts.Watts()))
			}
			return "-"
		})
		if got != c.want {
			t.Errorf("%s, with the readings %s:\n got %s\nwant %s", c.attributes, c.readings, got, c.want)
		}
	}
}
