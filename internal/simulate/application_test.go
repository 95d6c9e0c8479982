package simulate

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/napctl/napctl/internal/managers/engine"
)

// steady is a trace of the same rate for some seconds.
func steady(rate, seconds int) (trace string) {
	for second := range seconds {
		trace += fmt.Sprintf("%d,%d|", second, rate)
	}
	return trace
}

func applicationBlock(name, more string) string {
	return `application "` + name + `" {|requests_per_node = 100|requests { file = "trace.csv" }|` + more + "|}|"
}

func TestApplicationsWorkedOutByHand(t *testing.T) {
	enterprise := func(more string) string {
		return nodes("n[1-3]", "") + `simulation {|system "enterprise" "s" {|nodes = "n[1-3]"|` + applicationBlock("web", more) + "}|}"
	}
	r := resultOf(t, inputOf(t, enterprise("min_nodes = 2"), steady(150, 10)))
	wantNear(t, "the energy at one and a half nodes' load", joules(r.ITKWh), 10*(300+200+5))
	if part := r.Parts[0]; part.Requests != 1500 || part.MeanResponse != time.Second || part.Violations != 0 {
		t.Errorf("with room to spare, got %+v", part)
	}

	// A burst takes 30 s, so the first epoch has 8 late answers in 10, and the next two have no others.
	for lateShare, violations := range map[string]int{"0.9": 2, "0.8": 3} {
		r = resultOf(t, inputOf(t, enterprise(`epoch = "10s"|late_share = `+lateShare), "0,3000"))
		if part := r.Parts[0]; part.Violations != violations || part.MeanResponse != 15500*time.Millisecond || r.Length != 30*time.Second {
			t.Errorf("after a burst, with a late_share of %s, got %+v in %s", lateShare, part, r.Length)
		}
	}
	r = resultOf(t, inputOf(t, enterprise(""), "0,5000"))
	if r.Violations != 1 {
		t.Errorf("a last epoch of 50 s has %d violations", r.Violations)
	}

	r = resultOf(t, inputOf(t, enterprise(""), "0,9000000|1,9000000"))
	if r.Length != 24*time.Hour+2*time.Second || !slices.Contains(r.Warnings, "Application web ended with 9359800 requests unanswered.") {
		t.Errorf("an overload ended after %s, with %q", r.Length, r.Warnings)
	}
}

func TestAnApplicationThatNeverBegins(t *testing.T) {
	r := resultOf(t, inputOf(t, nodes("n1", "")+`simulation {|length = "5s"|system "enterprise" "s" {|nodes = "n1"|`+applicationBlock("a", "")+applicationBlock("b", "")+"}|}", steady(1, 10)))
	if r.Parts[1].MeanWait != 5*time.Second || !slices.Contains(r.Warnings, "Application b never got its nodes.") {
		t.Errorf("got %+v, with %q", r.Parts, r.Warnings)
	}
}

func TestInteractiveApplicationsComeAndGoWithTheirManagers(t *testing.T) {
	const management = `
mo_class "system" {}
mo_class "app" {|properties = { min_nodes = 1, max_nodes = 1 }|sensor "late" {|exec = ["false"]|simulated = "sla_violations"|}|}
mo "s" {|class = "system"|nodes = "n[1-3]"|}
am_class "system" {|manages = ["system"]|profile = "system"|}
am_class "app" {|manages = ["app"]|profile = "app"|}
topology {|hierarchy {|over = "system"|under = "app"|}|}
profile "system" { policies = ["give", "rest"] }
profile "app" { policies = ["ask"] }
policy "rest" { do = keep_awake(0) }
policy "give" {|on = ["late"]|do = allocate(message.from, 1)|}
policy "ask" {|when = sensor.late > 0|do = send("parent", "late")|}
`
	in := inputOf(t, nodes("n[1-3]", "")+management+`simulation {|system "interactive" "s" {|`+
		applicationBlock("shop", `class = "app"|lasts = "10m"|max_nodes = 2|late_share = 0.5`)+
		applicationBlock("game", `class = "app"|starts = "5m"|lasts = "1m"|min_nodes = 2`)+"}|}", steady(150, 600))
	var log []string
	in.Decided = func(d engine.Decision) { log = append(log, d.Manager+": "+d.Text) }
	r := resultOf(t, in)
	// The shop gets one more node and no third. It has caught up two minutes later, and the game waits until it has left.
	shop, game := r.Parts[0], r.Parts[1]
	if strings.Count(strings.Join(log, "\n"), "allocated") != 1 || shop.Violations != 2 || shop.Requests != 90000 {
		t.Errorf("got %+v after %q", shop, log)
	}
	if game.MeanWait != 5*time.Minute || game.Requests != 9000 || game.Violations != 0 || r.Length != 11*time.Minute || len(r.Warnings) > 0 {
		t.Errorf("got %+v in %s, with %q", game, r.Length, r.Warnings)
	}
}
