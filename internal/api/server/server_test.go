package server

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/napctl/napctl/internal/testing/peer"
)

func TestEventsFollowARequestAndADecision(t *testing.T) {
	t.Parallel()
	a := newAPI(t, Options{})
	// An observation that ends during the run would renew the plan, which then forgets the steps that are done.
	// So take the place of any that the daemon's start has left due, and wait for its round.
	_, o, err := a.daemon.Observe(t.Context(), nil)
	must(t, err)
	for deadline := time.Now().Add(time.Minute); a.daemon.Board.Health().FullRound.Before(o.At.Add(o.Took)); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("no full round has followed the observation")
		}
	}
	stream := a.send("viewer", "GET /v1/events", "")
	defer stream.Body.Close()
	lines := bufio.NewScanner(stream.Body)
	awaitLine := func(part string) {
		t.Helper()
		var passed []string
		for lines.Scan() {
			if strings.Contains(lines.Text(), part) {
				return
			}
			passed = append(passed, lines.Text())
		}
		t.Fatalf("the stream ended without %s: %v\n%s", part, lines.Err(), strings.Join(passed, "\n"))
	}
	awaitLine("event: fleet")
	a.want(200, "user", "POST /v1/leases", `{"nodes": "n[1-2]"}`)
	awaitLine(`"state":"idle","total":3,"done":3`)
	wantIn(t, a.want(200, "viewer", "GET /v1/fleet", ""), `"flags":["ready","leased"],"holder":"user","nodes":"n[1-2]"`)
	wantIn(t, a.want(200, "viewer", "GET /v1/power?seconds=3600", ""), `"all_on_watts":31`, `"watts":21,"on":3}]`)
	a.want(200, "admin", "POST /v1/managers/room/events", `{"event": "a\n\nevent: <b>"}`)
	awaitLine(`"event":"a\n\nevent: \u003cb\u003e"`)
}

func TestManagersEndBeforeTheNextAreMadeAndComeBackIfThatFails(t *testing.T) {
	t.Parallel()
	a := newAPI(t, Options{})
	must(t, a.daemon.Reload(t.Context()))
	a.managers.refusals = 1
	if a.daemon.Reload(t.Context()) == nil {
		t.Error("the reload worked")
	}
	if history := a.managers.history(); history != "made; ended; made; ended; made" {
		t.Errorf("the managers were %s", history)
	}
	wantIn(t, a.want(200, "viewer", "GET /v1/daemon", ""), `"reload_error":"invalid","error":""`)
	wantIn(t, a.want(200, "user", "GET /v1/nodes?fresh=true&nodes=n1", ""), `"name":"n1"`)
}

func TestPromtoolAcceptsTheMetrics(t *testing.T) {
	t.Parallel()
	promtool := exec.Command(peer.Program(t, "promtool"), "check", "metrics")
	metrics := newAPI(t, Options{}).want(200, "viewer", "GET /metrics", "")
	wantIn(t, metrics, `napctl_nodes{power="off"} 4`, `napctl_managers{state="running"} 1`)
	promtool.Stdin = strings.NewReader(metrics)
	if output, err := promtool.CombinedOutput(); err != nil {
		t.Errorf("%v: %s", err, output)
	}
}

func TestACallStraightAfterAnApplyKnowsItsNewNodes(t *testing.T) {
	t.Parallel()
	a := newAPI(t, Options{})
	for i, call := range [][2]string{
		{"POST /v1/leases", `{"nodes": "NEW"}`},
		{"GET /v1/nodes?nodes=NEW", ""},
		{"GET /v1/nodes?fresh=true&nodes=NEW", ""},
		{"PUT /v1/nodes/NEW/needs/run", `{"any_of": ["switch"]}`},
	} {
		name := fmt.Sprint("new", i)
		must(t, os.WriteFile(filepath.Join(a.dir, name+".hcl"), fmt.Appendf(nil, "node %q {\npower \"sim\" {}\n}", name), 0o600))
		a.apply()
		wantIn(t, a.want(200, "admin", strings.ReplaceAll(call[0], "NEW", name), strings.ReplaceAll(call[1], "NEW", name)), name)
	}
	a.want(400, "admin", "POST /v1/leases", `{"nodes": "unknown"}`)
}
