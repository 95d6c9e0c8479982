package redfish_test

import (
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/testing/peer"
	"github.com/napctl/napctl/providers"
	"github.com/napctl/napctl/providers/internal/testkit"
	"github.com/napctl/napctl/providers/providertest"
	"github.com/napctl/napctl/providers/redfish"
)

func silentRig(t *testing.T) rig {
	r := newRig(t)
	r.Handle(getSystems, func(_ http.ResponseWriter, request *http.Request) { <-request.Context().Done() })
	return r
}

func TestConformance(t *testing.T) {
	systems := []string{"1", "10", "blade.3"}
	r, silent := newRig(t, systems...), silentRig(t)
	fixture := providertest.Fixture{
		Kind:    redfish.Kind(),
		Dead:    silent.with("timeout", testkit.Duration(50*time.Millisecond)).settings,
		Silent:  silent.settings,
		Refused: r.with("system", text("1")).with("password", testkit.Secret(providertest.Canary)).settings,
		Host:    "127.0.0.1",
		Local:   r.with("system", text("1")).with("pin_sha256", nil).settings,
		Secrets: []string{r.Username, r.Password},
	}
	for _, id := range systems {
		fixture.Targets = append(fixture.Targets, providertest.Target{
			Settings: r.with("system", text(id)).settings,
			IsOn:     func(testing.TB) bool { return r.Power(id) == "On" },
			SetOn:    func(_ testing.TB, on bool) { r.SetPower(id, map[bool]string{true: "On", false: "Off"}[on]) },
			LastOperation: func(testing.TB) fleet.Operation {
				resets := r.Resets()
				return map[string]fleet.Operation{
					id + " On": fleet.PowerOn, id + " GracefulShutdown": fleet.Shutdown, id + " ForceOff": fleet.Cut,
				}[resets[len(resets)-1]]
			},
		})
	}
	providertest.Run(t, fixture)

	// The suite has made calls that worked, that failed and that were cancelled.
	for _, request := range slices.Concat(r.Requests(), silent.Requests()) {
		if !strings.Contains(request, " /redfish/v1/Systems") && request != "GET /redfish/v1/" {
			t.Errorf("%s could have opened a session", request)
		}
	}
}

func TestPowerStates(t *testing.T) {
	r := newRig(t, "1")
	for word, want := range map[string]providers.State{
		"PoweringOn": providers.Starting, "PoweringOff": providers.Stopping,
		"Paused": providers.Unknown, "": providers.Unknown, "Offline": providers.Unknown,
	} {
		r.SetPower("1", word)
		if got, err := r.read(); got != want || (err != nil) != (want == providers.Unknown) {
			t.Errorf("%q reads as %v, %v; want %v", word, got, err, want)
		}
	}
}

func TestFailedReadsAreSorted(t *testing.T) {
	for _, c := range []struct {
		request, body string
		status        int
		verdict       error
		words         string
	}{
		{getSystems, `{"error": {"@Message.ExtendedInfo": [{"Message": "Change it"}]}}`, 403, providers.ErrRefused, "Change it"},
		{getSystem, "", 500, providers.ErrTransient, "500"},
		{getSystems, "", 503, providers.ErrTransient, "503"},
		{getSystems, "<html>", 200, nil, "not a Redfish resource"},
		{getSystems, `{"Members": []}`, 200, providers.ErrNoTarget, "lists no system"},
		{getSystem, "", 404, providers.ErrNoTarget, "404"},
		{getSystem, `{"PowerState": null}`, 200, nil, "neither on nor off"},
	} {
		r := newRig(t, "1")
		r.answer(c.request, c.status, c.body)
		wantError(t, r.readError(), c.verdict, c.words)
	}
	hasty := silentRig(t).with("timeout", testkit.Duration(time.Millisecond))
	wantError(t, hasty.readError(), providers.ErrUnreachable, "no answer within 1ms")
}

func TestOneOfSeveralSystemsMustBeNamed(t *testing.T) {
	r := newRig(t, "1", "12")
	wantError(t, r.send(fleet.PowerOn), providers.ErrNoTarget, `it has 2 systems; set system to one of "1", "12"`)
	wantError(t, r.with("system", text("2")).send(fleet.PowerOn), providers.ErrNoTarget, `no system "2"; set system to one of "1", "12"`)

	first := `{"Members": [{"@odata.id": "/redfish/v1/Systems/1"}], `
	r.answer(getSystems, 200, first+`"Members@odata.count": 2}`)
	wantError(t, r.send(fleet.PowerOn), nil, "incomplete")
	r.answer(getSystems, 200, first+`"Members@odata.nextLink": "/redfish/v1/Systems?$skip=1"}`)
	r.answer(getSystems+"?$skip=1", 200, `{"Members": [{"@odata.id": "/redfish/v1/Systems/12"}]}`)
	wantError(t, r.send(fleet.PowerOn), providers.ErrNoTarget, "it has 2 systems")

	r.offer(`"target": "/redfish/v1/Systems/12/Actions/ComputerSystem.Reset"`)
	wantError(t, r.with("system", text("1")).send(fleet.Cut), nil, "another system")
	must(t, r.with("system", text("12")).send(fleet.PowerOn))
	r.wantResets("12 On")

	wantError(t, newRig(t, "1").with("system", text("2")).readError(), providers.ErrNoTarget, `no system "2"`)
}

func TestOnlyATrustedCertificateGetsThePassword(t *testing.T) {
	pinned := newRig(t, "1")
	r := pinned.with("pin_sha256", nil)
	must(t, os.WriteFile(filepath.Join(r.dir, "ca.pem"), []byte(r.Certificate), 0o600))
	must(t, os.WriteFile(filepath.Join(r.dir, "empty.pem"), nil, 0o600))
	withCA := r.with("ca_file", text("ca.pem"))

	wantError(t, r.readError(), providers.ErrUnreachable, r.Fingerprint)
	wantError(t, withCA.with("pin_sha256", text(strings.Repeat("AB:", 31)+"AB")).readError(), providers.ErrUnreachable, "not the one")
	misnamed := withCA.with("address", text(strings.Replace(r.Address, "127.0.0.1", "localhost", 1)))
	wantError(t, misnamed.readError(), providers.ErrUnreachable, "not localhost")
	wantError(t, r.with("ca_file", text("empty.pem")).readError(), nil, "no certificate")
	wantError(t, r.with("ca_file", text("missing.pem")).readError(), nil, "missing.pem")
	for _, untrusting := range []rig{r, misnamed, r.with("pin_sha256", text(strings.Repeat("AB", 32))), r.with("ca_file", text("missing.pem"))} {
		if err := untrusting.send(fleet.Shutdown); !errors.Is(err, providers.ErrLocal) {
			t.Errorf("got %v, want ErrLocal", err)
		}
	}
	if got := r.Requests(); len(got) > 0 {
		t.Errorf("an untrusted BMC got %q", got)
	}
	for _, trusting := range []rig{pinned, withCA, r.with("insecure_skip_verify", testkit.Bool(true))} {
		must(t, trusting.readError())
	}
}

func TestThePasswordGoesToNoOtherAddress(t *testing.T) {
	// It has the same certificate, so only the provider's own check protects it.
	other := peer.StartRedfish(t, "1")
	elsewhere := "https://" + other.Address
	for _, mislead := range []func(rig){
		func(r rig) { r.point(getSystems, 307, elsewhere+"/redfish/v1/Systems") },
		func(r rig) { r.point(getSystems, 301, "http://"+r.Address+"/redfish/v1/Systems") },
		func(r rig) { r.answer(getSystems, 200, `{"Members": [{"@odata.id": "//`+other.Address+`/1"}]}`) },
		func(r rig) { r.answer(getSystems, 200, `{"Members@odata.nextLink": "`+elsewhere+`"}`) },
		func(r rig) { r.offer(`"target": "` + elsewhere + resetURL + `"`) },
		func(r rig) { r.offer(`"target": "` + resetURL + `", "@Redfish.ActionInfo": "` + elsewhere + `"`) },
	} {
		r := newRig(t, "1")
		mislead(r)
		wantError(t, r.send(fleet.Shutdown), nil, "only to its address")
	}
	r := newRig(t, "1")
	r.point(postReset, 307, elsewhere+resetURL)
	wantError(t, r.send(fleet.PowerOn), nil, "only to its address")
	r.point(postReset, 202, elsewhere+"/task")
	must(t, r.send(fleet.PowerOn))
	if got := other.Requests(); len(got) > 0 {
		t.Errorf("the other host got %q", got)
	}

	r.point(getSystems, 308, "https://"+r.Address+"/redfish/v1/Systems/")
	r.answer(getSystems+"/", 200, `{"Members": [{"@odata.id": "/redfish/v1/Systems/1"}]}`)
	must(t, r.readError())
}

func TestBadSettings(t *testing.T) {
	r := newRig(t)
	for attribute, value := range map[string]*fleet.Setting{
		"address": text("https://bmc/redfish"), "min_tls_version": text("1"), "username": testkit.Secret("a:b"), "system": text(""), "ca_file": text(""),
		"pin_sha256": text("abcd"), "insecure_skip_verify": testkit.Bool(true), "timeout": testkit.Duration(0),
		"on_reset_type": text("ForceRestart"), "shutdown_reset_type": text("ForceOff"),
	} {
		if got := testkit.InvalidAttributes(t, redfish.Kind(), r.with(attribute, value).settings); !slices.Equal(got, []string{attribute}) {
			t.Errorf("a bad %s gives faults in %v", attribute, got)
		}
	}
}
