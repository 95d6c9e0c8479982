package main

import (
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/napctl/napctl/internal/testing/peer"
)

func redfishSite(t *testing.T, bmc *peer.Redfish, forceAfter string) *site {
	t.Helper()
	return appliedSite(t, fmt.Sprintf(`
node "server" {
  force_after = %q
  power "redfish" {
    address    = %q
    username   = %q
    password   = %q
    pin_sha256 = %q
  }
}`, forceAfter, bmc.Address, bmc.Username, bmc.Password, bmc.Fingerprint))
}

func TestForceAfterCutsOnlyOnceShutdownsWereRefusedThroughout(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		refusals   int
		forceAfter string
		want, text string
	}{
		"refused once":       {1, "4s", "^GracefulShutdown GracefulShutdown$", "off after"},
		"refused throughout": {1000, "2s", "^(GracefulShutdown ){2,}ForceOff$", "not ready"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			bmc := peer.StartRedfish(t, "1")
			bmc.SetPower("1", "On")
			var (
				mu     sync.Mutex
				resets []string
			)
			bmc.Handle("POST /redfish/v1/Systems/1/Actions/ComputerSystem.Reset", func(w http.ResponseWriter, r *http.Request) {
				mu.Lock()
				defer mu.Unlock()
				body, _ := io.ReadAll(r.Body)
				reset := map[bool]string{true: "ForceOff", false: "GracefulShutdown"}[strings.Contains(string(body), "ForceOff")]
				resets = append(resets, reset)
				if reset != "ForceOff" && len(resets) <= c.refusals {
					http.Error(w, `{"error": {"message": "not ready"}}`, http.StatusBadRequest)
					return
				}
				bmc.SetPower("1", "Off")
			})
			s := redfishSite(t, bmc, c.forceAfter)
			s.run(0, "stop server --auto-approve --allow forced_cut").wantText(c.text)
			mu.Lock()
			defer mu.Unlock()
			if got := strings.Join(resets, " "); !regexp.MustCompile(c.want).MatchString(got) {
				t.Errorf("the BMC got %s", got)
			}
			if history := s.run(0, "history server --action cut").printed(); strings.Contains(history, "not ready") != (c.refusals > 1) {
				t.Errorf("the history of cuts is:\n%s", history)
			}
		})
	}
}

func TestABMCThatOffersNoShutdownIsCutOnlyWithItsReason(t *testing.T) {
	t.Parallel()
	bmc := peer.StartRedfish(t, "1")
	bmc.SetPower("1", "On")
	bmc.Handle("GET /redfish/v1/Systems/1", func(w http.ResponseWriter, _ *http.Request) {
		_, _ = fmt.Fprintf(w, `{"Id": "1", "PowerState": %q, "Actions": {"#ComputerSystem.Reset": {
			"target": "/redfish/v1/Systems/1/Actions/ComputerSystem.Reset", "ResetType@Redfish.AllowableValues": ["On", "ForceOff"]}}}`, bmc.Power("1"))
	})
	s := redfishSite(t, bmc, "1s")
	s.run(0, "stop server --auto-approve --allow forced_cut").wantText("Power cut:", "GracefulShutdown")
	wantEqual(t, "the resets", bmc.Resets(), []string{"1 ForceOff"})
	s.run(0, "history server --action cut").wantText("force_after has passed", "GracefulShutdown")
}
