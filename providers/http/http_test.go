package http_test

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/testing/peer"
	"github.com/napctl/napctl/providers"
	provider "github.com/napctl/napctl/providers/http"
	"github.com/napctl/napctl/providers/internal/testkit"
	"github.com/napctl/napctl/providers/providertest"
)

var text, secret, with = testkit.Text, testkit.Secret, testkit.With

func shelly(plug *peer.Plug, relay int) fleet.Settings {
	return fleet.Settings{
		"url": text(plug.URL), "username": secret("admin"), "password": secret(plug.Password), "timeout": testkit.Duration(time.Minute),
		"status": text(fmt.Sprint("/rpc/Switch.GetStatus?id=", relay)), "state_path": text("output"), "watts_path": text("apower"),
		"on": text(fmt.Sprint("/rpc/Switch.Set?on=true&id=", relay)), "off": text(fmt.Sprint("/rpc/Switch.Set?on=false&id=", relay)),
	}
}

func serving(t *testing.T, handler http.HandlerFunc) *fleet.Setting {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return text(server.URL)
}

func read(t *testing.T, settings fleet.Settings) (providers.State, error) {
	return provider.Kind().New(providers.Env{}).Read(t.Context(), providertest.Device(t, provider.Kind(), "node", settings))
}

func send(t *testing.T, settings fleet.Settings, op fleet.Operation) error {
	return provider.Kind().New(providers.Env{}).Switch(t.Context(), providertest.Device(t, provider.Kind(), "node", settings), op)
}

func TestConformance(t *testing.T) {
	plug := peer.StartShelly(t)
	silent := with(shelly(plug, 0), fleet.Settings{"url": serving(t, func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })})
	fixture := providertest.Fixture{
		Kind: provider.Kind(), Host: "127.0.0.1", Secrets: []string{plug.Password},
		Silent: silent, Dead: with(silent, fleet.Settings{"timeout": testkit.Duration(100 * time.Millisecond)}),
		Refused: with(shelly(plug, 0), fleet.Settings{"password": secret(providertest.Canary)}),
		Local:   with(shelly(plug, 0), fleet.Settings{"ca_file": text("missing.pem")}),
	}
	for relay := range plug.On {
		fixture.Targets = append(fixture.Targets, providertest.Target{
			Settings: shelly(plug, relay),
			IsOn:     func(testing.TB) bool { return plug.On[relay].Load() },
			SetOn:    func(_ testing.TB, on bool) { plug.On[relay].Store(on) },
		})
	}
	providertest.Run(t, fixture)
	if plug.SawPassword.Load() {
		t.Error("a plug that wants digest authentication was sent its password")
	}
}

func TestOnlyAWholeValueIsAState(t *testing.T) {
	for answer, want := range map[string]providers.State{
		"ON\n": providers.On, "1": providers.On, `"off"`: providers.Off, "False": providers.Off,
		"": providers.Unknown, "connection lost": providers.Unknown, "10": providers.Unknown, `{"on": false}`: providers.Unknown,
	} {
		url := serving(t, func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, answer) })
		if got, err := read(t, fleet.Settings{"url": url, "status": text("/")}); got != want || (err != nil) != (want == providers.Unknown) {
			t.Errorf("%q reads as %v, %v; want %v", answer, got, err, want)
		}
	}
	// A relay that is wired the other way round.
	url := serving(t, func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, `{"relay": 0}`) })
	if got, err := read(t, fleet.Settings{
		"url": url, "status": text("/"), "state_path": text("relay"), "state_on": testkit.TextList("0"), "state_off": testkit.TextList("1"),
	}); got != providers.On {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestAnswersAreSorted(t *testing.T) {
	verdicts := []error{providers.ErrRefused, providers.ErrTransient, providers.ErrNoTarget, providers.ErrUnconfirmed}
	for status, want := range map[int][2]error{
		401: {providers.ErrRefused, providers.ErrRefused}, 403: {providers.ErrRefused, nil}, 404: {providers.ErrNoTarget, providers.ErrNoTarget},
		429: {providers.ErrTransient, providers.ErrTransient}, 302: {nil, providers.ErrUnconfirmed}, 500: {nil, nil},
	} {
		settings := fleet.Settings{"status": text("/"), "off": text("/off"), "url": serving(t, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Location", "/elsewhere")
			http.Error(w, "off", status)
		})}
		_, readErr := read(t, settings)
		for i, err := range []error{readErr, send(t, settings, fleet.Cut)} {
			if err == nil || slices.ContainsFunc(verdicts, func(v error) bool { return errors.Is(err, v) != errors.Is(want[i], v) }) {
				t.Errorf("%d: got %v, want %v", status, err, want[i])
			}
		}
	}
}

func TestARequestIsSentAsWritten(t *testing.T) {
	var got string
	secrets := &fleet.Setting{SecretMap: map[string]fleet.Secret{"t": fleet.NewSecret(`x&"/y`)}}
	url := serving(t, func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		got = strings.Join(strings.Fields(fmt.Sprint(r.Method, " ", r.RequestURI, " ", r.Header.Get("Content-Type"), " ", r.Header.Get("X-Key"), " ", string(body))), " ")
	})
	for want, settings := range map[string]fleet.Settings{
		"GET /api/cm?cmnd=Power%20On":                      {"on": text("/cm?cmnd=Power On")},
		"GET /api/?turn=on":                                {"on": text("?turn=on")},
		"GET /api//other.example/on":                       {"on": text("//other.example/on")},
		`POST /api/on application/json {"id":1}`:           {"on": text("/on"), "on_body": text(`{"id":1}`)},
		"PUT /api/1 application/x-www-form-urlencoded v=1": {"on": text("PUT /1"), "on_body": text("v=1")},
		"GET /api/x&%22%2Fy/on?t=x%26%22%2Fy k": {
			"on": text("/{t}/on?t={t}"), "secrets": secrets, "headers": {SecretMap: map[string]fleet.Secret{"x-key": fleet.NewSecret("k")}},
		},
		`POST /api/on application/json {"token":"x\u0026\"/y"}`: {"on": text("/on"), "on_body": text(`{"token":"{t}"}`), "secrets": secrets},
	} {
		if err := send(t, with(settings, fleet.Settings{"url": text(url.Text + "/api/")}), fleet.PowerOn); err != nil || got != want {
			t.Errorf("sent %q, %v; want %q", got, err, want)
		}
	}
}

func TestADeviceThatQuotesItsQueryGivesNoSecretAway(t *testing.T) {
	_, err := read(t, fleet.Settings{
		"url": text(peer.StartTasmota(t).URL), "status": text("/cm?cmnd=Power&password={password}"),
		"secrets": {SecretMap: map[string]fleet.Secret{"password": fleet.NewSecret("canary &/\"word")}},
	})
	if !errors.Is(err, providers.ErrRefused) || strings.Contains(err.Error(), "canary") || !strings.Contains(err.Error(), "password=(sensitive)") {
		t.Errorf("got %v", err)
	}
}

func TestIdentityIsWhatIsSwitched(t *testing.T) {
	base := fleet.Settings{"url": text("http://Plug.example/"), "status": text("/status"), "off": text("/set?on=false&id=0")}
	for want, changes := range map[string]fleet.Settings{
		"plug.example:80/set?id=0&on=false":         nil,
		"plug.example:443/a/set?id=0&on=false":      {"url": text("https://plug.example/a"), "username": secret("a"), "password": secret("b")},
		"plug.example:80/api/{t}/set?id=0&on=false": {"url": text("http://plug.example/api/{t}"), "secrets": {}},
		"plug.example:80/status at relays.1.on":     {"off": nil, "state_path": text("relays[1].on")},
		"plug.example:80/set with body 037c9214":    {"off": text("/set"), "off_body": text(`{"id": 1}`)},
	} {
		if got := providertest.Device(t, provider.Kind(), "node", with(base, changes)).Identity; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestBadSettings(t *testing.T) {
	base := fleet.Settings{"url": text("http://plug"), "status": text("/status"), "on": text("/on"), "off": text("/off")}
	for _, c := range []struct {
		attribute string
		value     *fleet.Setting
	}{
		{"url", text("plug")}, {"url", text("ftp://plug")}, {"url", text("http://admin:canary@plug")}, {"url", text("http://plug/?t=canary")},
		{"url", text("http://0.0.0.0")}, {"status", text("http://other/status")}, {"status", text("")}, {"on", text("/cm?password=canary&cmnd=on")},
		{"on", text("/{token}/on")}, {"url", text("http://plug/{token}")}, {"on", text("/status")}, {"off", text("/on")}, {"off_body", text(`{"token": "canary"}`)}, {"shutdown_body", text("x")},
		{"state_path", text("a[*]")}, {"state_off", testkit.TextList("")}, {"state_off", testkit.TextList("ON")},
		{"headers", &fleet.Setting{SecretMap: map[string]fleet.Secret{"A": fleet.NewSecret("canary\nB: c")}}},
	} {
		settings := with(base, fleet.Settings{c.attribute: c.value})
		_, err := provider.Kind().Describe(settings)
		if got := testkit.InvalidAttributes(t, provider.Kind(), settings); !slices.Equal(got, []string{c.attribute}) || strings.Contains(err.Error(), "canary") {
			t.Errorf("%s = %v: got %v", c.attribute, c.value, err)
		}
	}
}
