package peer

import (
	"crypto/sha256"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
)

// Redfish is a BMC in this process, written from the specification, since none is packaged.
type Redfish struct {
	// Address is host:port.
	Address            string
	Username, Password string
	// Certificate is in PEM form, and Fingerprint is its SHA-256 in hexadecimal.
	Certificate, Fingerprint string

	mu               sync.Mutex
	power            map[string]string
	handlers         map[string]http.HandlerFunc
	requests, resets []string
	guard            func(http.ResponseWriter, *http.Request) bool
}

// StartRedfish serves the systems, which are off, until the test ends.
func StartRedfish(t testing.TB, systems ...string) *Redfish {
	t.Helper()
	return StartRedfishWith(t, (*httptest.Server).StartTLS, systems...)
}

// StartRedfishWith is StartRedfish for a server that start sets up and starts.
func StartRedfishWith(t testing.TB, start func(*httptest.Server), systems ...string) *Redfish {
	t.Helper()
	b := &Redfish{
		Username: "redfish-canary-user", Password: "redfish-canary-password",
		power: map[string]string{}, handlers: map[string]http.HandlerFunc{},
	}
	members := []map[string]string{}
	for _, id := range systems {
		url := "/redfish/v1/Systems/" + id
		members, b.power[id] = append(members, map[string]string{"@odata.id": url}), "Off"
		b.Handle("GET "+url, func(w http.ResponseWriter, _ *http.Request) {
			_, _ = fmt.Fprintf(w, `{"Id": %q, "PowerState": %q, "Links": {"Chassis": [{"@odata.id": "/redfish/v1/Chassis/%[1]s"}]},
				"Actions": {"#ComputerSystem.Reset": {"target": "%[3]s/Actions/ComputerSystem.Reset",
				"ResetType@Redfish.AllowableValues": ["ForceOff", "On", "GracefulShutdown", "PushPowerButton"]}}}`, id, b.Power(id), url)
		})
		b.Handle("POST "+url+"/Actions/ComputerSystem.Reset", func(w http.ResponseWriter, r *http.Request) { w.WriteHeader(b.reset(id, r)) })
	}
	b.Handle("GET /redfish/v1/Systems", func(w http.ResponseWriter, _ *http.Request) {
		_ = json.NewEncoder(w).Encode(map[string]any{"Members": members, "Members@odata.count": len(members)})
	})

	server := httptest.NewUnstartedServer(http.HandlerFunc(b.serve))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	start(server)
	t.Cleanup(server.Close)
	b.Address = server.Listener.Addr().String()
	if server.TLS == nil {
		return b
	}
	b.Certificate = string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
	b.Fingerprint = fmt.Sprintf("%x", sha256.Sum256(server.Certificate().Raw))
	return b
}

func (b *Redfish) serve(w http.ResponseWriter, r *http.Request) {
	request := r.Method + " " + r.URL.RequestURI()
	b.mu.Lock()
	handler, guard := b.handlers[request], b.guard
	b.requests = append(b.requests, request)
	b.mu.Unlock()
	switch username, password, _ := r.BasicAuth(); {
	case guard != nil && !guard(w, r):
	case guard == nil && (username != b.Username || password != b.Password):
		// It quotes the login, as the worst firmware would.
		w.WriteHeader(http.StatusUnauthorized)
		_, _ = fmt.Fprintf(w, `{"error": {"message": "%s may not log in with %s"}}`, username, password)
	case handler == nil:
		w.WriteHeader(http.StatusNotFound)
	default:
		handler(w, r)
	}
}

func (b *Redfish) reset(id string, r *http.Request) (status int) {
	var body map[string]string
	if r.Header.Get("Content-Type") != "application/json" || json.NewDecoder(r.Body).Decode(&body) != nil {
		return http.StatusBadRequest
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.resets = append(b.resets, id+" "+body["ResetType"])
	toggled := map[string]string{"On": "Off", "Off": "On"}[b.power[id]]
	switch next := map[string]string{"On": "On", "GracefulShutdown": "Off", "ForceOff": "Off", "PushPowerButton": toggled}[body["ResetType"]]; next {
	case "":
		return http.StatusBadRequest
	case b.power[id]:
		return http.StatusConflict
	default:
		b.power[id] = next
		return http.StatusNoContent
	}
}

// Handle answers a request such as "GET /redfish/v1/Systems" in another way.
func (b *Redfish) Handle(request string, handler http.HandlerFunc) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.handlers[request] = handler
}

// Guard takes the place of basic authentication. It answers the requests for which it returns false.
func (b *Redfish) Guard(guard func(http.ResponseWriter, *http.Request) bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.guard = guard
}

// Power returns a system's PowerState.
func (b *Redfish) Power(id string) string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.power[id]
}

// SetPower sets a system's PowerState, and records no reset.
func (b *Redfish) SetPower(id, state string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.power[id] = state
}

// Resets returns the system and the type of each reset, as in "1 ForceOff", oldest first.
func (b *Redfish) Resets() []string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Clone(b.resets)
}

// Requests returns the method and the path of each request, oldest first.
func (b *Redfish) Requests() []string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Clone(b.requests)
}
