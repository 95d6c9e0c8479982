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
	dir, text := t.TempDir(), `node "n[1-9]" { always_on = true }; signal "x" { exec = ["true"] }; demand "d" {; needs = "n[1-9]"; `+attributes+"; }"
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
		switch effect := EffectOf(site, ledger, "d", now); {
		case effect.OnlyKeeps:
			effects = append(effects, "keep")
		case effect.Count == whole:
			effects = append(effects, "all")
		default:
			effects = append(effects, strconv.Itoa(effect.Count))
		}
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
