package redfish_test

import (
	"errors"
	"io"
	"net/http"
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

const (
	getSystems = "GET /redfish/v1/Systems"
	getSystem  = "GET /redfish/v1/Systems/1"
	resetURL   = "/redfish/v1/Systems/1/Actions/ComputerSystem.Reset"
	postReset  = "POST " + resetURL
)

var text = testkit.Text

// rig is a BMC and the settings of one power block for it.
type rig struct {
	*peer.Redfish
	t        *testing.T
	settings fleet.Settings
	dir      string
}

func newRig(t *testing.T, systems ...string) rig { return rigOf(t, peer.StartRedfish(t, systems...)) }

func rigOf(t *testing.T, b *peer.Redfish) rig {
	return rig{b, t, fleet.Settings{
		"address": text(b.Address), "username": testkit.Secret(b.Username), "password": testkit.Secret(b.Password),
		"pin_sha256": text(b.Fingerprint), "timeout": testkit.Duration(time.Minute),
	}, t.TempDir()}
}

func (r rig) with(attribute string, value *fleet.Setting) rig {
	r.settings = testkit.With(r.settings, fleet.Settings{attribute: value})
	return r
}

func (r rig) device() fleet.Device {
	return providertest.Device(r.t, redfish.Kind(), "node", r.settings)
}

func (r rig) provider() providers.Provider { return redfish.Kind().New(providers.Env{Dir: r.dir}) }

func (r rig) read() (providers.State, error) { return r.provider().Read(r.t.Context(), r.device()) }

func (r rig) readError() error {
	_, err := r.read()
	return err
}

func (r rig) send(op fleet.Operation) error {
	return r.provider().Switch(r.t.Context(), r.device(), op)
}

func (r rig) answer(request string, status int, body string) {
	r.Handle(request, func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	})
}

func (r rig) point(request string, status int, location string) {
	r.Handle(request, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Location", location)
		w.WriteHeader(status)
	})
}

// offer makes system 1 read as on, with these members in its reset action.
func (r rig) offer(members string) {
	r.SetPower("1", "On")
	r.answer(getSystem, http.StatusOK, `{"PowerState": "On", "Actions": {"#ComputerSystem.Reset": {`+members+`}}}`)
}

func (r rig) wantResets(want ...string) {
	r.t.Helper()
	if got := r.Resets(); !slices.Equal(got, want) {
		r.t.Errorf("the resets were %q, want %q", got, want)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// wantError checks that err wraps the verdict, which may be nil, and no other.
func wantError(t *testing.T, err, verdict error, words string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), words) {
		t.Fatalf("got %v, want an error with %q", err, words)
	}
	for _, v := range []error{providers.ErrRefused, providers.ErrTransient, providers.ErrUnconfirmed, providers.ErrUnreachable, providers.ErrNoTarget} {
		if errors.Is(err, v) != errors.Is(verdict, v) {
			t.Errorf("got %q, want the verdict %v", err, verdict)
		}
	}
}
