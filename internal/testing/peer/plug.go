package peer

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
)

// Plug is a smart plug with two relays, in this process. It is written from the makers' documents.
type Plug struct {
	URL, Password string
	// On has the relays.
	On [2]atomic.Bool
	// SawPassword says that a request carried the password in the clear.
	SawPassword atomic.Bool
}

// PlugWatts is what a relay draws while it is on.
const PlugWatts = 41.5

func startPlug(t testing.TB, server string, serve func(*Plug, http.ResponseWriter, *http.Request)) *Plug {
	p := &Plug{Password: "plug-canary/pass+word"}
	s := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Server", server)
		serve(p, w, r)
	}))
	t.Cleanup(s.Close)
	p.URL = s.URL
	return p
}

func (p *Plug) watts(relay int) float64 {
	if p.On[relay].Load() {
		return PlugWatts
	}
	return 0
}

func (p *Plug) passesBasic(r *http.Request) bool {
	username, password, _ := r.BasicAuth()
	if password == p.Password {
		p.SawPassword.Store(true)
	}
	return username == "admin" && password == p.Password
}

var digestParameter = regexp.MustCompile(`(\w+)="?([^",]*)"?`)

// passesDigest follows RFC 7616, with SHA-256.
func (p *Plug) passesDigest(r *http.Request) bool {
	given := map[string]string{}
	for _, match := range digestParameter.FindAllStringSubmatch(r.Header.Get("Authorization"), -1) {
		given[match[1]] = match[2]
	}
	hash := func(parts ...string) string {
		return fmt.Sprintf("%x", sha256.Sum256([]byte(strings.Join(parts, ":"))))
	}
	return given["response"] == hash(hash("admin", "plug", p.Password), "60dc59c6", given["nc"], given["cnonce"], "auth", hash(r.Method, r.RequestURI))
}

// StartShelly serves the RPC of Shelly's second and later generations, behind digest authentication.
func StartShelly(t testing.TB) *Plug {
	return startPlug(t, "ShellyHTTP/1.0.0", func(p *Plug, w http.ResponseWriter, r *http.Request) {
		relay, isRelay := map[string]int{"0": 0, "1": 1}[r.FormValue("id")]
		switch {
		case p.passesBasic(r) || !p.passesDigest(r):
			w.Header().Set("WWW-Authenticate", `Digest qop="auth", realm="plug", nonce="60dc59c6", algorithm=SHA-256`)
			w.WriteHeader(http.StatusUnauthorized)
		case !isRelay:
			http.Error(w, `{"code":-105,"message":"Argument 'id' not found!"}`, http.StatusInternalServerError)
		case r.URL.Path == "/rpc/Switch.GetStatus":
			_, _ = fmt.Fprintf(w, `{"id":%d,"source":"http","output":%t,"apower":%g}`, relay, p.On[relay].Load(), p.watts(relay))
		case r.URL.Path == "/rpc/Switch.Set":
			_, _ = fmt.Fprintf(w, `{"was_on":%t}`, p.On[relay].Swap(r.FormValue("on") == "true"))
		default:
			http.NotFound(w, r)
		}
	})
}

// StartShellyGen1 serves the API of Shelly's first generation, behind basic authentication.
func StartShellyGen1(t testing.TB) *Plug {
	return startPlug(t, "Mongoose/6.18", func(p *Plug, w http.ResponseWriter, r *http.Request) {
		switch relay, isRelay := map[string]int{"/relay/0": 0, "/relay/1": 1}[r.URL.Path]; {
		case !p.passesBasic(r):
			w.Header().Set("WWW-Authenticate", `Basic realm="plug"`)
			w.WriteHeader(http.StatusUnauthorized)
		case r.URL.Path == "/status":
			_, _ = fmt.Fprintf(w, `{"relays":[{"ison":%t},{"ison":%t}],"meters":[{"power":%g},{"power":%g}]}`, p.On[0].Load(), p.On[1].Load(), p.watts(0), p.watts(1))
		case isRelay:
			if turn := r.FormValue("turn"); turn != "" {
				p.On[relay].Store(turn == "on")
			}
			_, _ = fmt.Fprintf(w, `{"ison":%t}`, p.On[relay].Load())
		default:
			http.NotFound(w, r)
		}
	})
}

// StartTasmota serves Tasmota's web commands for the first relay, with its referer check on.
func StartTasmota(t testing.TB) *Plug {
	return startPlug(t, "Tasmota/14.1.0 (ESP8266EX)", func(p *Plug, w http.ResponseWriter, r *http.Request) {
		switch command := strings.ToLower(r.FormValue("cmnd")); {
		case !strings.HasPrefix(r.Referer(), "http://"+r.Host):
			panic(http.ErrAbortHandler)
		case !p.passesBasic(r) && (r.FormValue("user") != "admin" || r.FormValue("password") != p.Password):
			// It quotes the request, as the worst firmware would.
			http.Error(w, fmt.Sprintf(`{"WARNING":"Need user=<username>&password=<password>","Got":%q}`, r.RequestURI), http.StatusUnauthorized)
		case command == "status 10":
			_, _ = fmt.Fprintf(w, `{"StatusSNS":{"ENERGY":{"Power":%g}}}`, p.watts(0))
		case command == "power" || command == "power on" || command == "power off":
			if command != "power" {
				p.On[0].Store(command == "power on")
			}
			_, _ = fmt.Fprintf(w, `{"POWER":%q}`, map[bool]string{true: "ON", false: "OFF"}[p.On[0].Load()])
		default:
			_, _ = fmt.Fprint(w, `{"Command":"Unknown"}`)
		}
	})
}
