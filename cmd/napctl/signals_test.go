package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/napctl/napctl/internal/testing/peer"
)

// The crontab's command is run with no environment, as cron would.
func testCIRunners(t *testing.T, dir string) {
	s := siteFrom(t, dir)
	s.run(0, "apply")
	s.env = []string{}
	cronWith := func(jobs int, want ...string) {
		t.Helper()
		s.write("jobs.txt", strings.Repeat("job\n", jobs))
		s.runScript("napctl.cron").wantExit(0)
		s.wantOn("", want...)
	}
	cronWith(9, "runner1", "runner2", "runner3")
	s.remove("jobs.txt")
	s.runScript("napctl.cron").wantExit(0).wantText("its last value stands, which is 9")
	s.wantOn("", "runner1", "runner2", "runner3")
	s.touch("runner3.busy")
	cronWith(2, "runner3")
	cronWith(0, "runner3")
	s.remove("runner3.busy")
	cronWith(0)
}

func TestSignalFromAUPSKeepsItsEffectWhenTheDriverDies(t *testing.T) {
	t.Parallel()
	ups := peer.StartUPS(t, "ups.status: OL CHRG")
	s := appliedSite(t, fmt.Sprintf(`
node "n1" {
  watts = 100
  power "exec" {}
}
signal "on_battery" {
  nut      = %q
  variable = "ups.status"
  contains = "OB"
}
demand "luxury" {
  needs = "n1"
  when  = signal.on_battery == 0
}`, ups.Address))
	s.wantOn("", "n1")
	ups.StopDriver()
	await(t, "the failure", func() bool {
		return strings.Contains(s.run(0, "reconcile").printed(), "its last value stands, which is 0")
	})
	s.wantOn("", "n1")
}

func TestSignalsURLNeedsAnApplyUnlessItMayHoldASecret(t *testing.T) {
	t.Parallel()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, map[string]int{"/production": 1, "/staging": 0}[r.URL.Path])
	}))
	defer server.Close()
	config := func(path string) string {
		return fmt.Sprintf(`
node "n1" {
  watts = 100
  power "exec" {}
}
signal "queued" { http = "%s%s" }
demand "work" {
  needs = "n1"
  when  = signal.queued > 0
}`, server.URL, path)
	}
	s := appliedSite(t, config("/production"))
	s.write("main.hcl", config("/staging"))
	s.run(0, "reconcile")
	s.wantOn("", "n1")
	s.run(2, "plan --detailed-exitcode").wantText(`signal "queued" changed`)

	s.write("main.hcl", config("/production?token=canary-token"))
	s.run(0, "apply --auto-approve").wantText("signal.queued = 1")
	s.wantNoLeak("canary-token")
}
