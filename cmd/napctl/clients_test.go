package main

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp/kb"

	"github.com/napctl/napctl/internal/testing/peer"
)

const (
	aliceToken = "alice-has-this-test-token"
	bobToken   = "bob-has-this-test-token"

	clientsFleet = `
node "nas" {
  watts = 100
  power "sim" {}
}
node "w[1-4]" {
  watts     = 200
  tags      = ["worker"]
  kind      = "cpu"
  run_needs = "nas"
  power "sim" {}
}
node "slow" {
  power "sim" { delay = "1h" }
}
node "broken" {
  power "sim" { fail = "on" }
}
node "mute/<b>" {
  power "sim" { fail = "status" }
}
`
)

// serveClients starts a daemon that alice and bob can reach over TCP, and returns its address.
func serveClients(t *testing.T, flags string) (*site, *process, string) {
	t.Helper()
	s := newSite(t, clientsFleet)
	s.write("tokens", "alice user "+aliceToken+"\nbob user "+bobToken+"\n")
	s.write("alice.token", aliceToken+"\n")
	s.write("bob.token", bobToken+"\n")
	writeLoopbackCertificate(s)
	s.run(0, "apply --auto-approve")
	daemon := s.start("manage --listen 127.0.0.1:0 --token-file tokens " + flags).awaitText("managing")
	return s, daemon, regexp.MustCompile(`127\.0\.0\.1:\d+`).FindString(daemon.printed())
}

func writeLoopbackCertificate(s *site) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(s.t, err)
	template := &x509.Certificate{
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour),
	}
	template.Subject.CommonName = "napctl test"
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	must(s.t, err)
	private, err := x509.MarshalPKCS8PrivateKey(key)
	must(s.t, err)
	s.write("cert.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate})))
	s.write("key.pem", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private})))
}

func dashboardDrivesTheDaemon(browser context.Context, t *testing.T) {
	_, daemon, address := serveClients(t, "")
	b := signIn(browser, t, "http://"+address, aliceToken)
	b.awaitText("body", "alice (user)", "On 0 Off 7 Unknown 1", "No lease is running")
	b.press("#request-nodes", "w[1-2]\t\t\t<i>why</i>"+kb.Enter)
	b.awaitText("#request-outcome", "Granted lease 1 on w1, w2")
	b.awaitText("#summary", "On 3 Off 4 Unknown 1 Drawing 500 W")
	b.awaitText("#plan-panel", "3 of 3 steps done", "nas")
	b.awaitText("#leases", "<i>why</i>")
	b.press("#fleet-search", "<b>"+kb.Enter)
	b.awaitText("#node-panel", "mute/<b>", "State unknown")
	b.press("#fleet-search", "w1"+kb.Enter)
	b.awaitText("#node-panel", "State on, ready", "Lease 1 alice", "nas")
	b.press("#fleet-search", kb.Backspace)
	b.screenshot("daemon-fleet")
	b.view("needs")
	b.awaitText("#needs-graph", "w[1-2] on", "nas on")
	b.screenshot("daemon-needs")
	b.view("heat")
	b.awaitText("#heat-view", "no estimate of heat")
	b.view("managers")
	b.awaitText("#managers-view", "No manager to show")
	b.view("fleet")
	b.click("#leases button")
	b.awaitText("#request-outcome", "Released w1, w2")
	b.awaitText("#summary", "On 0 Off 7")
	if text := b.text("body"); strings.Contains(text, "Could not refresh") {
		t.Errorf("a panel failed: %s", text)
	}
	daemon.signal(os.Interrupt).wantExit(0)
	b.awaitText("#lost", "Lost the daemon")
}

func dashboardShowsRealHeatAndManagers(browser context.Context, t *testing.T) {
	s := quietRoom(t)
	s.write("site.hcl", strings.Replace(strings.Join(s.lines("site.hcl"), "\n"), "standby_watts = 5", "standby_watts = 5\nrack = \"rack${floor(each.index / 4)}\"", 1))
	s.write("thermal.hcl", "thermal { red_line = 27 }")
	s.write("tokens", "alice viewer "+aliceToken+"\n")
	s.write("hpc1.late", "3\n")
	s.remove("hpc2.late")
	s.run(0, "apply")
	daemon := s.manage("--listen 127.0.0.1:0 --token-file tokens").awaitText(`msg="step done" node=n4`)
	b := signIn(browser, t, "http://"+regexp.MustCompile(`127\.0\.0\.1:\d+`).FindString(daemon.printed()), aliceToken)
	b.awaitText("#fleet-rack", "rack0", "rack1")
	b.view("heat")
	b.awaitText("#heat-view", "IT 420 W", "Red line 27")
	b.screenshot("daemon-heat")
	b.view("managers")
	b.awaitText("#managers-view", "gave the profile sla to hpc1", "not run: sensor sla_violations")
	b.screenshot("daemon-managers")
}

func TestPython(t *testing.T) {
	t.Parallel()
	python := peer.Program(t, "python3")
	start := func(t *testing.T) (s *site, run func(code int, script string, args ...string) string) {
		t.Parallel()
		s, _, address := serveClients(t, "--tls-cert cert.pem --tls-key key.pem")
		return s, func(code int, script string, args ...string) string {
			t.Helper()
			ctx, cancel := context.WithTimeout(t.Context(), 2*patience)
			defer cancel()
			path, err := filepath.Abs("../../clients/python")
			must(t, err)
			// Go caches a test's result until a file that the test itself has read changes.
			for _, name := range []string{"napctl.py", script} {
				_, err := os.ReadFile(filepath.Join(path, name))
				must(t, err)
			}
			cmd := exec.CommandContext(ctx, python, append([]string{"-B", filepath.Join(path, script)}, args...)...)
			cmd.Dir, cmd.Env = s.dir, append(environment(), "DAEMON_URL=https://"+address)
			printed, err := cmd.CombinedOutput()
			if cmd.ProcessState.ExitCode() != code || strings.Contains(string(printed), aliceToken) {
				t.Fatalf("%s: %v\n%s", script, err, printed)
			}
			return string(printed)
		}
	}

	t.Run("client", func(t *testing.T) {
		_, run := start(t)
		if printed := run(0, "test_napctl.py"); !regexp.MustCompile(`Ran [1-9]\d* tests`).MatchString(printed) {
			t.Errorf("no test ran:\n%s", printed)
		}
	})

	t.Run("example", func(t *testing.T) {
		s, run := start(t)
		// Each task notes its worker, if that is on.
		s.write("task", `napctl status --json "$2" | grep -q '"power": *"on"' && echo "$1 $2" >>ran`)
		s.write("flow.json", `{
			"split": {"run": ["sh", "task", "split", "{node}"]},
			"a": {"run": ["sh", "task", "a", "{node}"], "after": ["split"]},
			"b": {"run": ["sh", "task", "b", "{node}"], "after": ["split"]},
			"c": {"run": ["sh", "task", "c", "{node}"], "after": ["split"]},
			"join": {"run": ["sh", "task", "join", "{node}"], "after": ["a", "b", "c"]}}`)
		printed := run(0, "scale_workers.py", "flow.json", "w[1-4]")
		if !regexp.MustCompile(`(?s)^workers: 1\nsplit is done\nworkers: 3\n.*workers: 1\n.*join is done\nworkers: 0\n$`).MatchString(printed) {
			t.Errorf("the workers did not follow the tasks:\n%s", printed)
		}
		var workers []string
		for _, line := range s.lines("ran")[1:4] {
			workers = append(workers, strings.Fields(line)[1])
		}
		slices.Sort(workers)
		wantEqual(t, "the workers of a, b and c", workers, []string{"w1", "w2", "w3"})

		s.write("flow.json", `{"bad": {"run": ["false"]}, "next": {"run": ["true"], "after": ["bad"]}}`)
		if printed := run(1, "scale_workers.py", "flow.json", "w4"); !strings.Contains(printed, "bad failed") || strings.Contains(printed, "next") {
			t.Errorf("a failed task did not stop the next:\n%s", printed)
		}
		if printed := run(1, "scale_workers.py", "flow.json", "broken"); !strings.Contains(printed, "no node of the pool comes up") {
			t.Errorf("a broken worker was not given up:\n%s", printed)
		}
		await(t, "every node to be off", func() bool {
			return !slices.ContainsFunc(nodesOf(s.run(0, "status --json")), func(n nodeStatus) bool { return n.Power == "on" })
		})
	})
}
