package control

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/napctl/napctl/internal/config"
	"github.com/napctl/napctl/internal/control/workspace"
	"github.com/napctl/napctl/internal/state"
)

func TestTriggersComeAtTheBoundariesOfSchedulesAndLeases(t *testing.T) {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "main.hcl"), []byte(`
node "n" { always_on = true }
demand "day" {
  needs = "n"
  during {
    from     = "08:00"
    to       = "18:00"
    timezone = "UTC"
  }
}`), 0o600); err != nil {
		t.Fatal(err)
	}
	loaded, err := config.Load(config.Input{Dir: dir})
	if err != nil {
		t.Fatal(err)
	}
	var now time.Time
	site, err := workspace.Open(t.Context(), loaded, workspace.Options{Dir: dir, Now: func() time.Time { return now }})
	if err != nil {
		t.Fatal(err)
	}
	defer site.Store.Close()
	if err := site.Store.Amend(t.Context(), func(ledger *state.Ledger) ([]state.Change, error) {
		ledger.LastLease, ledger.Leases = 1, []state.Lease{{ID: 1, Nodes: []string{"n"}, Until: time.Date(2027, 1, 4, 12, 0, 0, 0, time.UTC)}}
		return nil, nil
	}); err != nil {
		t.Fatal(err)
	}
	triggers := NewTriggers(site)
	for _, look := range []struct {
		hour int
		want Trigger
	}{{6, Trigger{}}, {7, Trigger{}}, {8, Trigger{Starts: true, Stops: true}}, {12, Trigger{Stops: true}}, {17, Trigger{}}, {18, Trigger{Starts: true, Stops: true}}} {
		now = time.Date(2027, 1, 4, look.hour, 0, 0, 0, time.UTC)
		got, err := triggers.Check(t.Context())
		got.Ledger = nil
		if err != nil || got != look.want {
			t.Errorf("at %d:00 the trigger is %+v, want %+v (%v)", look.hour, got, look.want, err)
		}
	}
}
