package redfish_test

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/testing/peer"
	"github.com/napctl/napctl/providers"
	"github.com/napctl/napctl/providers/internal/testkit"
)

func TestABMCThatIsNotReadyAsksForPatience(t *testing.T) {
	for words, c := range map[string]struct {
		status  int
		details string
	}{
		"conflicts with the state": {409, `[{"MessageId": "Base.1.18.ActionParameterValueConflict", "Message": "On conflicts with the state"}]`},
		"IDRAC.2.7.SYS518":         {500, `[{"MessageId": "IDRAC.2.7.SYS518"}]`},
		"not ready":                {400, `{"MessageId": "IDRAC.2.7.SYS518", "Message": "iDRAC is not ready"}`},
		"InvalidOperationForSystemState (Power is off)": {400, `[{"MessageId": "iLO.2.25.InvalidOperationForSystemState", "MessageArgs": ["Power is off"]}]`},
	} {
		r := newRig(t, "1")
		r.answer(postReset, c.status, `{"error": {"message": "See @Message.ExtendedInfo for more information.", "@Message.ExtendedInfo": `+c.details+`}}`)
		wantError(t, r.send(fleet.PowerOn), providers.ErrTransient, words)
	}
}

func TestAnILOWithNoGracefulShutdownHasItsButtonPushed(t *testing.T) {
	r := newRig(t, "1")
	r.offer(`"target": "` + resetURL + `", "ResetType@Redfish.AllowableValues": ["On", "ForceOff", "ForceRestart", "Nmi", "PushPowerButton"]`)
	must(t, r.send(fleet.Shutdown))
	r.wantResets("1 PushPowerButton")
}

type requestsKey struct{}

func TestABMCThatDropsAKeptConnectionGetsItsCommand(t *testing.T) {
	r := rigOf(t, peer.StartRedfishWith(t, func(s *httptest.Server) {
		serve := s.Config.Handler
		s.Config.ConnContext = func(ctx context.Context, _ net.Conn) context.Context {
			return context.WithValue(ctx, requestsKey{}, new(int))
		}
		s.Config.Handler = http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
			requests := request.Context().Value(requestsKey{}).(*int)
			*requests++
			if *requests > 1 {
				panic(http.ErrAbortHandler)
			}
			serve.ServeHTTP(w, request)
		})
		s.StartTLS()
	}, "1"))
	must(t, r.send(fleet.PowerOn))
	r.wantResets("1 On")
}

func TestACommandThatFoundNoConnectionWasNotSent(t *testing.T) {
	var server *httptest.Server
	r := rigOf(t, peer.StartRedfishWith(t, func(s *httptest.Server) {
		server = s
		s.StartTLS()
	}, "1"))
	r.Handle(getSystem, func(w http.ResponseWriter, _ *http.Request) {
		_ = server.Listener.Close()
		_, _ = fmt.Fprintf(w, `{"PowerState": "Off", "Actions": {"#ComputerSystem.Reset": {"target": %q}}}`, resetURL)
	})
	wantError(t, r.send(fleet.PowerOn), providers.ErrUnreachable, "refused")
}

func rigWithTLS(t *testing.T, config *tls.Config) rig {
	return rigOf(t, peer.StartRedfishWith(t, func(s *httptest.Server) {
		s.TLS = config
		s.StartTLS()
	}, "1"))
}

func TestOlderTLS(t *testing.T) {
	must(t, rigWithTLS(t, &tls.Config{MaxVersion: tls.VersionTLS12, CipherSuites: []uint16{tls.TLS_RSA_WITH_AES_256_GCM_SHA384}}).readError())
	for _, version := range []uint16{tls.VersionTLS10, tls.VersionTLS11} {
		old := rigWithTLS(t, &tls.Config{MinVersion: version, MaxVersion: version, CipherSuites: []uint16{tls.TLS_RSA_WITH_AES_128_CBC_SHA}})
		wantError(t, old.readError(), providers.ErrUnreachable, `set min_tls_version = "1.0"`)
		must(t, old.with("min_tls_version", text("1.0")).readError())
	}
}

func TestACertificateWithANegativeSerialNumber(t *testing.T) {
	// Go makes no such certificate.
	key, certificate := filepath.Join(t.TempDir(), "key"), filepath.Join(t.TempDir(), "certificate")
	must(t, exec.Command(peer.Program(t, "openssl"), "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-keyout", key, "-out", certificate,
		"-subj", "/CN=bmc", "-set_serial", "-77").Run())
	pair, err := tls.LoadX509KeyPair(certificate, key)
	must(t, err)
	if pair.Leaf.SerialNumber.Sign() >= 0 {
		t.Fatalf("the serial number is %v", pair.Leaf.SerialNumber)
	}
	must(t, rigWithTLS(t, &tls.Config{Certificates: []tls.Certificate{pair}}).readError())
}

func TestPlainHTTPOnlyWhereTheAddressSaysSo(t *testing.T) {
	r := rigOf(t, peer.StartRedfishWith(t, (*httptest.Server).Start, "1")).with("pin_sha256", nil)
	wantError(t, r.readError(), providers.ErrUnreachable, "write the address with http://")
	must(t, r.with("address", text("http://"+r.Address+"/")).send(fleet.PowerOn))
	r.wantResets("1 On")
}

func TestSystemsThatAreListedElsewhere(t *testing.T) {
	r := newRig(t, "1")
	r.answer(getSystems, 404, "")
	r.answer("GET /redfish/v1/", 200, `{"Systems": {"@odata.id": "/redfish/v1/Servers"}}`)
	r.answer("GET /redfish/v1/Servers", 200, `{"Members": [{"@odata.id": "/redfish/v1/Systems/1"}]}`)
	must(t, r.readError())
}

// takeOnlySessions returns how many sessions are open, and how many logins have been tried in either way.
func (r rig) takeOnlySessions(challenge string) (open, logins *atomic.Int32) {
	open, logins = new(atomic.Int32), new(atomic.Int32)
	r.Guard(func(w http.ResponseWriter, request *http.Request) bool {
		var login struct{ UserName, Password string }
		switch _, _, isBasic := request.BasicAuth(); {
		case isBasic:
			logins.Add(1)
		case request.URL.Path == "/redfish/v1/":
			_, _ = fmt.Fprint(w, `{"Links": {"Sessions": {"@odata.id": "/sessions"}}}`)
			return false
		case request.URL.Path == "/sessions":
			logins.Add(1)
			_ = json.NewDecoder(request.Body).Decode(&login)
			if login.UserName == r.Username && login.Password == r.Password {
				open.Add(1)
				w.Header().Set("X-Auth-Token", "token")
				w.Header().Set("Location", "/sessions/1")
				w.WriteHeader(http.StatusCreated)
				return false
			}
		case request.Header.Get("X-Auth-Token") == "token":
			if request.Method == http.MethodDelete && request.URL.Path == "/sessions/1" {
				open.Add(-1)
			}
			return true
		}
		w.Header().Set("WWW-Authenticate", challenge)
		w.WriteHeader(http.StatusUnauthorized)
		return false
	})
	return open, logins
}

func TestABMCThatTakesOnlySessionsIsLeftWithNone(t *testing.T) {
	r := newRig(t, "1")
	open, logins := r.takeOnlySessions("")
	p := r.provider()
	must(t, p.Switch(t.Context(), r.device(), fleet.PowerOn))
	r.wantResets("1 On")

	ctx, cancel := context.WithCancel(t.Context())
	r.Handle(getSystem, func(_ http.ResponseWriter, request *http.Request) {
		cancel()
		<-request.Context().Done()
		panic(http.ErrAbortHandler) // An empty answer could still reach the client.
	})
	if _, err := p.Read(ctx, r.device()); !errors.Is(err, context.Canceled) || open.Load() != 0 || logins.Load() != 3 {
		t.Errorf("got %v, with %d sessions left after %d logins; want none after 3", err, open.Load(), logins.Load())
	}
}

func TestAWrongPasswordIsTriedInASessionOnlyIfBasicAuthenticationIsNotOffered(t *testing.T) {
	for challenge, want := range map[string]int32{`Basic realm="bmc"`: 1, "": 2} {
		r := newRig(t, "1").with("password", testkit.Secret("wrong"))
		_, logins := r.takeOnlySessions(challenge)
		wantError(t, r.readError(), providers.ErrRefused, "401")
		if logins.Load() != want {
			t.Errorf("%d logins with the challenge %q, want %d", logins.Load(), challenge, want)
		}
	}
}

func TestAStartWhoseTaskFailsLaterHasItsReason(t *testing.T) {
	r := newRig(t, "1")
	r.point(postReset, http.StatusAccepted, "/task")
	r.answer("GET /task", http.StatusAccepted, `{"TaskState": "Running"}`)
	p := r.provider()
	must(t, p.Switch(t.Context(), r.device(), fleet.PowerOn))
	failure := func() string { return p.(providers.StartWatcher).StartFailure(t.Context(), r.device()) }
	running := failure()
	r.answer("GET /task", http.StatusOK, `{"TaskState": "Exception", "Messages": [{"Message": "No power budget"}]}`)
	if got := []string{running, failure(), failure()}; !slices.Equal(got, []string{"", "the reset's task ended as Exception: No power budget", ""}) {
		t.Errorf("got %q", got)
	}
}

func TestInspect(t *testing.T) {
	r := newRig(t, "1")
	r.answer(getSystem, 200, `{"PowerState": "On", "Manufacturer": "Acme", "Model": "Racker", "BiosVersion": 7, "Links": {"ManagedBy": [{"@odata.id": "/bmc"}]},
		"Actions": {"#ComputerSystem.Reset": {"target": "`+resetURL+`", "ResetType@Redfish.AllowableValues": ["ForceOn", "ForceOff"]}}}`)
	r.answer("GET /bmc", 200, `{"Model": "Minder", "FirmwareVersion": "1.2"}`)
	found, err := r.provider().(providers.Inspector).Inspect(t.Context(), r.device())
	must(t, err)
	for name, value := range map[string]string{
		"model": "Acme Racker", "firmware": "Minder 1.2", "reset types": "ForceOn, ForceOff", "napctl sends": "ForceOn for on, ForceOff for cut",
	} {
		if !slices.Contains(found.Facts, providers.Fact{Name: name, Value: value}) {
			t.Errorf("%v lacks the %s %q", found.Facts, name, value)
		}
	}
	if len(found.Warnings) != 1 || !strings.HasPrefix(found.Warnings[0], "a shutdown will fail") {
		t.Errorf("the warnings are %q", found.Warnings)
	}
	r.wantResets()
}
