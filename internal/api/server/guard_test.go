package server

import (
	"bufio"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func (a *testAPI) wantUnchanged() {
	a.t.Helper()
	for route, want := range map[string]string{"leases": `"leases":[]`, "holds": `"holds":[]`, "overlays": `"overlays":[]`, "fleet": `"paused":""`} {
		wantIn(a.t, a.want(200, "viewer", "GET /v1/"+route, ""), want)
	}
	if history := a.managers.history(); history != "made" {
		a.t.Errorf("the managers were asked: %s", history)
	}
}

func TestNobodyActsAboveTheirRole(t *testing.T) {
	t.Parallel()
	a := newAPI(t, Options{})
	for _, route := range routes {
		path := strings.NewReplacer("{name}", "n1", "{id}", "1", "{kind}", "run").Replace(route.pattern)
		if route.role == anybody {
			if !strings.HasPrefix(path, "GET") {
				t.Errorf("%s is open to anybody", path)
			}
			continue
		}
		const body = `{"nodes": "n1"}`
		a.want(401, "", path, body)
		a.want(401, "stranger", path, body)
		a.want(401, "", path, body, "Cookie", "token="+tokenOf("admin"))
		for _, lesser := range roleNames[viewer:route.role] {
			a.want(403, lesser, path, body)
		}
	}
	a.want(403, "viewer", "GET /v1/nodes?fresh=true", "")
	a.wantUnchanged()

	must(t, os.WriteFile(a.TokenFile, []byte("viewer viewer "+tokenOf("viewer")), 0o600))
	must(t, a.Reload())
	a.want(401, "admin", "GET /v1/daemon", "")
}

func TestUserCannotTouchAnothersLease(t *testing.T) {
	t.Parallel()
	a := newAPI(t, Options{})
	a.want(200, "user", "POST /v1/leases", `{"nodes": "n1"}`)
	a.want(200, "user", "POST /v1/kept-leases", `{"command": "ssh", "nodes": "n2"}`)
	a.want(403, "other", "POST /v1/release", `{"nodes": "n1"}`)
	a.want(403, "other", "POST /v1/release", `{"all": true, "owner": "user"}`)
	a.want(403, "other", "POST /v1/leases", `{"nodes": "n3", "owner": "user"}`)
	a.want(403, "other", "DELETE /v1/leases/1", "")
	a.want(403, "other", "POST /v1/kept-leases/2/job", `{"kind": "slurm", "job": "1"}`)
	a.want(409, "other", "POST /v1/leases", `{"nodes": "n1"}`)
	a.want(200, "other", "POST /v1/release", `{"all": true}`)
	a.want(409, "user", "POST /v1/kept-leases/1/renew", `{}`)
	for _, body := range []string{`{}`, `null`, `{"node": "n1"}`, `{"nodes": "n1", "all": true}`, `{"all": true} {}`} {
		a.want(400, "user", "POST /v1/release", body)
	}
	wantIn(t, a.want(200, "viewer", "GET /v1/leases", ""), `"owner":"user","nodes":["n1"]`, `"owner":"user","nodes":["n2"]`)
	wantIn(t, a.want(200, "admin", "DELETE /v1/leases/1", ""), `["n1"]`)
}

func TestAnotherSitesPageCannotPost(t *testing.T) {
	t.Parallel()
	a := newAPI(t, Options{Static: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "page") })})
	post := func(status int, headers ...string) {
		t.Helper()
		a.want(status, "admin", "POST /v1/leases", `{"nodes": "n1"}`, headers...)
	}
	post(403, "Origin", "https://example.org")
	post(403, "Origin", "null")
	post(403, "Sec-Fetch-Site", "cross-site")
	post(403, "Sec-Fetch-Site", "same-site")
	post(415, "Content-Type", "text/plain")
	post(415, "Content-Type", "application/x-www-form-urlencoded")
	post(421, "Host", "example.org", "Origin", "http://example.org", "Sec-Fetch-Site", "same-origin")
	a.wantUnchanged()
	post(200, "Origin", a.url, "Sec-Fetch-Site", "same-origin")

	page := a.send("", "GET /", "")
	defer page.Body.Close()
	wantIn(t, page.Status+page.Header.Get("Content-Security-Policy"), "200", "default-src 'none'", "frame-ancestors 'none'")
	a.want(404, "", "GET /v1/nothing", "")
}

func TestOversizedRequestIsRefusedBeforeItEnds(t *testing.T) {
	t.Parallel()
	a := newAPI(t, Options{})
	for _, rest := range []string{
		"Content-Length: 2000000\r\n\r\n",
		fmt.Sprintf("Transfer-Encoding: chunked\r\n\r\n%x\r\n%s\r\n", maxBody+1, strings.Repeat(" ", maxBody+1)),
	} {
		conn, err := net.Dial("tcp", strings.TrimPrefix(a.url, "http://"))
		must(t, err)
		// An answer that waited for the server's own timeout would come too late.
		must(t, conn.SetDeadline(time.Now().Add(readWithin-time.Second)))
		fmt.Fprintf(conn, "POST /v1/leases HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer %s\r\nContent-Type: application/json\r\n%s", tokenOf("admin"), rest)
		line, err := bufio.NewReader(conn).ReadString('\n')
		must(t, err)
		wantIn(t, line, " 413 ")
		must(t, conn.Close())
	}
	a.want(400, "user", "POST /v1/leases", `{"nodes": "n1", "reason": "`+strings.Repeat("x", 1001)+`"}`)
	a.want(400, "user", "POST /v1/leases", `{"nodes": "n[1-999999999]"}`)
	a.want(400, "user", "POST /v1/leases", `{"nodes": "n1", "seconds": 1e300}`)
	a.wantUnchanged()
}

func TestTLS(t *testing.T) {
	t.Parallel()
	donor := httptest.NewTLSServer(nil)
	defer donor.Close()
	pair, path := donor.TLS.Certificates[0], filepath.Join(t.TempDir(), "pair.pem")
	key, err := x509.MarshalPKCS8PrivateKey(pair.PrivateKey)
	must(t, err)
	must(t, os.WriteFile(path, append(
		pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: pair.Certificate[0]}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})...,
	), 0o600))
	a := newAPI(t, Options{CertFile: path, KeyFile: path})
	response, err := donor.Client().Get(strings.Replace(a.url, "http", "https", 1) + "/v1/fleet")
	must(t, err)
	defer response.Body.Close()
	if response.StatusCode != http.StatusUnauthorized || response.TLS.Version < tls.VersionTLS12 {
		t.Errorf("a call with no token gave %s", response.Status)
	}
}
