package check_test

import (
	"bufio"
	"context"
	"encoding/pem"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/control/check"
	"github.com/napctl/napctl/internal/testing/peer"
)

const canary = "canary-7Qx2vK9m"

// want checks that c passes if reason is empty, and otherwise fails for that reason.
func want(t *testing.T, dir string, c fleet.Check, reason string) {
	t.Helper()
	switch err := check.Run(t.Context(), dir, c); {
	case err == nil && reason == "":
	case err == nil || reason == "" || !strings.Contains(err.Error(), reason):
		t.Errorf("got %v, want %q", err, reason)
	case strings.Contains(err.Error(), canary):
		t.Errorf("a secret shows in %q", err)
	}
}

func httpCheck(url string) fleet.Check {
	return fleet.Check{Kind: fleet.CheckHTTP, URL: fleet.NewSecret(url)}
}

// listen serves each connection with serve, and returns the listener.
func listen(t *testing.T, serve func(net.Conn)) net.Listener {
	listener, err := net.Listen("tcp", peer.ReserveAddress(t))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			serve(conn)
			conn.Close()
		}
	}()
	return listener
}

func TestTCP(t *testing.T) {
	listener := listen(t, func(net.Conn) {})
	c := fleet.Check{Kind: fleet.CheckTCP, Address: listener.Addr().String()}
	want(t, "", c, "")

	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	if err := check.Run(cancelled, "", c); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, want the context's error", err)
	}

	listener.Close()
	want(t, "", c, "cannot connect to "+c.Address+": connection refused")
}

func TestHTTPStatusOnANewConnectionEachTime(t *testing.T) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		status, _ := strconv.Atoi(r.URL.Path[1:])
		if _, password, _ := r.BasicAuth(); password != canary {
			status = http.StatusUnauthorized
		}
		w.Header().Set("Location", "/200")
		w.WriteHeader(status)
	}))
	var connections atomic.Int32
	server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			connections.Add(1)
		}
	}
	server.Start()
	defer server.Close()

	cases := []struct {
		served, wanted int
		reason         string
	}{
		{200, 0, ""},
		{204, 0, ""},
		{503, 0, "503, not 2xx"},
		{302, 0, "302, not 2xx"},
		{302, 302, ""},
		{200, 401, "200, not 401"},
	}
	for _, tc := range cases {
		c := httpCheck("http://user:" + canary + "@" + server.Listener.Addr().String() + "/" + strconv.Itoa(tc.served))
		c.Status = tc.wanted
		want(t, "", c, tc.reason)
	}
	if got := int(connections.Load()); got != len(cases) {
		t.Errorf("%d connections for %d checks", got, len(cases))
	}
}

func TestHTTPSIsVerified(t *testing.T) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	dir := t.TempDir()
	certificate := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	for name, content := range map[string][]byte{"ca.pem": certificate, "empty.pem": nil} {
		if err := os.WriteFile(filepath.Join(dir, name), content, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for file, reason := range map[string]string{
		"ca.pem":                     "",
		filepath.Join(dir, "ca.pem"): "",
		"":                           "unknown authority; set ca_file",
		"empty.pem":                  "no certificate in PEM form",
		"absent.pem":                 "cannot read ca_file",
	} {
		c := httpCheck(server.URL + "/?token=" + canary)
		c.CAFile = file
		want(t, dir, c, reason)
	}
}

func TestSecretInAURLAppearsInNoError(t *testing.T) {
	echo := listen(t, func(conn net.Conn) {
		line, _ := bufio.NewReader(conn).ReadString('\n')
		_, _ = io.WriteString(conn, line+"\r\n")
	})
	silent := listen(t, func(conn net.Conn) { _, _ = io.Copy(io.Discard, conn) })
	closed := listen(t, func(net.Conn) {})
	closed.Close()
	at := func(listener net.Listener) fleet.Check {
		return httpCheck("http://" + canary + "@" + listener.Addr().String() + "/" + canary + "?token=" + canary)
	}

	want(t, "", at(echo), "not understood")
	want(t, "", at(closed), "connection refused")
	hurried := at(silent)
	hurried.Timeout = 20 * time.Millisecond
	want(t, "", hurried, "no answer within")
	want(t, "", httpCheck("http://user:"+canary+"/@127.0.0.1/"), "not a valid http or https URL")
	want(t, "", httpCheck(canary+"://127.0.0.1/"), "not a valid http or https URL")
}

func TestExecPassesOnlyOnExit0(t *testing.T) {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "here"), nil, 0o600); err != nil {
		t.Fatal(err)
	}
	for script, reason := range map[string]string{
		`test -e here && test "$TOKEN" = "$(cat)"`: "",
		`echo "busy: $TOKEN" >&2; exit 1`:          "code 1: busy: (sensitive)",
		"kill -9 $$":                               "killed",
	} {
		want(t, dir, fleet.Check{
			Kind:    fleet.CheckExec,
			Command: []string{"sh", "-c", script},
			Env:     map[string]fleet.Secret{"TOKEN": fleet.NewSecret(canary)},
			Stdin:   fleet.NewSecret(canary),
		}, reason)
	}
	hanging := fleet.Check{Kind: fleet.CheckExec, Command: []string{"sleep", "600"}, Timeout: 20 * time.Millisecond}
	want(t, dir, hanging, "no answer within 20ms")
}

func TestMalformedCheckNeverPasses(t *testing.T) {
	want(t, "", fleet.Check{}, "not a kind of check")
	want(t, "", fleet.Check{Kind: fleet.CheckExec}, "empty")
	want(t, "", fleet.Check{Kind: fleet.CheckHTTP}, "not a valid")
	want(t, "", fleet.Check{Kind: fleet.CheckTCP, Address: "127.0.0.1"}, "port is not valid")
}
