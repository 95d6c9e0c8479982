package main

import (
	"context"
	"regexp"
	"strings"
	"testing"
)

func testSteeringExample(t *testing.T, dir string) {
	s := siteFrom(t, dir)
	s.run(0, "simulate --var requests=40 --compare strategy=none,least_disruptive").wantText("Utilisation  Rejected  Reorganised")
	leases := decode[struct{ Leases map[string]float64 }](s.run(0, "simulate --var requests=40 --json")).Leases
	if leases["requests"] != 40 || leases["reorganised"] == 0 || leases["utilisation"] <= 0 || leases["utilisation"] >= 1 {
		t.Errorf("the leases are %v", leases)
	}
}

func TestSubmittedVMsAreSteeredToAGroup(t *testing.T) {
	t.Parallel()
	// The pause keeps the VMs from starting, so each must be routed round those that only wait.
	s := appliedSite(t, hosts(`power "sim" {}`+"\n"+`group = "g${each.number}"`, "")+`steering { weights = { management_cost = 1 } }`)
	daemon := s.manage("")
	s.call(200, "PUT /v1/pause", `{}`)
	for _, name := range []string{"a", "b", "c"} {
		s.submit(name, 3)
	}
	if refusal := s.call(409, "POST /v1/vms", `{"name": "d", "size": {"cores": 2}}`); !strings.Contains(refusal, "no group has a host with room for d") {
		t.Errorf("a VM with no room got %s", refusal)
	}
	s.call(200, "DELETE /v1/pause", "")
	daemon.awaitVMs("a running host1, b running host2, c running host3")
	s.run(0, "why b").wantText("It was routed by suitability:", "-> group g2 (1.00)")
}

func TestASteeredVMLeavesAGroupThatCanTakeNone(t *testing.T) {
	t.Parallel()
	s := appliedSite(t, hosts(`power "sim" {}`+"\n"+`group = each.number < 3 ? "large" : "small"`, "")+`steering { favoured_size = "small" }`)
	s.manage("")
	s.call(200, "PUT /v1/pause", `{}`)
	s.submit("a", 1)
	s.run(0, "why a").wantText("will be started on host3", "-> group small")
	s.run(0, "hold host3")
	s.run(0, "why a").wantText("will be started on host1")
}

func dashboardShowsTheSteeringTree(browser context.Context, t *testing.T) {
	s := siteFrom(t, examplesDir+"/steering")
	s.run(0, "apply --auto-approve")
	s.run(0, "request --count 12 --kind gpu")
	s.write("tokens", "alice viewer "+aliceToken+"\n")
	daemon := s.manage("--listen 127.0.0.1:0 --token-file tokens").awaitText("127.0.0.1:")
	b := signIn(browser, t, "http://"+regexp.MustCompile(`127\.0\.0\.1:\d+`).FindString(daemon.printed()), aliceToken)
	b.view("hierarchy")
	b.awaitText("#steering-table", "router gpu 52 of 64", "group gpu/r1 gpu[01-12] 0 of 12")
	b.screenshot("hierarchy")
}
