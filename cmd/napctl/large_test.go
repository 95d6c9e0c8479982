package main

import (
	"fmt"
	"net"
	"strings"
	"testing"
)

func TestPlanFor10000NodesStaysShort(t *testing.T) {
	t.Parallel()
	const nodes = "node \"n[1-10000]\" {\n  watts = 100\n  %s\n  power \"sim\" {}\n}\n"
	everyOther := func(power string) string {
		var entries []string
		for n := 1; n <= 10000; n += 2 {
			entries = append(entries, fmt.Sprintf(`"n%d": %q`, n, power))
		}
		return "{" + strings.Join(entries, ",") + "}"
	}
	var manyDemands strings.Builder
	for i := range 100 {
		fmt.Fprintf(&manyDemands, "demand \"d%d\" { needs = \"n[%d-%d]\" }\n", i, 50*i+1, 50*i+50)
	}
	for _, c := range []struct {
		name, needs, demands, observed string
		code                           int
		want                           []string
	}{
		{
			name: "names that do not fold", demands: `demand "d" { needs = "n[1-5000]" }`, observed: everyOther("on"),
			want: []string{"Plan: 2500 on, 2500 off", "+ on   n[2,4,", "- off  n[5001,5003,"},
		},
		{
			name: "many demands", demands: manyDemands.String(), observed: `{"n[9001-10000]": "on"}`,
			want: []string{"+ on   n[1-5000]", "- off  n[9001-10000]"},
		},
		{
			name: "a long chain", needs: `run_needs = each.number > 1 && each.number <= 200 ? ["n${each.number - 1}"] : []`,
			demands: `demand "d" { needs = "n200" }`, observed: `{"n[9001-10000]": "on"}`,
			want: []string{"12-200  + on   n[12-200]", "- off  n[9001-10000]"},
		},
		{
			name: "unmet demand", demands: `demand "d" { needs = "n[1-10000]" }`, observed: everyOther("unknown"), code: 3,
			want: []string{"Demand that cannot be met", "is unknown"},
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t, fmt.Sprintf(nodes, c.needs)+c.demands)
			s.write("now.json", c.observed)
			short := s.run(c.code, "plan --observed now.json").wantText(c.want...).wantText("--full shows them whole").printed()
			if strings.Count(short, "\n") > 30 || len(short) > 2000 {
				t.Errorf("the plan is long:\n%s", short)
			}
			full := s.run(c.code, "plan --observed now.json --full").printed()
			if len(full) <= len(short) || strings.Contains(full, "shortened") {
				t.Errorf("--full does not show more:\n%s", full)
			}
		})
	}
}

func TestDeepNestingIsRefused(t *testing.T) {
	t.Parallel()
	const depth = 10000
	s := newSite(t, "locals {\n  deep = "+strings.Repeat("[", depth)+strings.Repeat("]", depth)+"\n}\n")
	for _, command := range []string{"validate", "fmt"} {
		s.run(1, command).wantText("main.hcl:2:", "100")
	}
}

func TestDeadDevicesAreUnknownWithTheirCause(t *testing.T) {
	t.Parallel()
	config := "node \"alive\" {\n  power \"exec\" {}\n}\n"
	for i := range 20 {
		silent, err := net.ListenPacket("udp", "127.0.0.1:0")
		must(t, err)
		t.Cleanup(func() { _ = silent.Close() })
		config += fmt.Sprintf(`node "dead%d" {
  power "ipmi" {
    address  = %q
    username = "admin"
    password = "secret"
    timeout  = "300ms"
  }
}
`, i, silent.LocalAddr())
	}
	s := newSite(t, config)
	for _, node := range nodesOf(s.run(0, "status --json dead[0-19]")) {
		if node.Power != "unknown" || !strings.Contains(node.Reason, "no answer") {
			t.Errorf("%s is %s: %s", node.Name, node.Power, node.Reason)
		}
	}
	s.run(3, "apply --auto-approve --all-on").wantText("Unknown, and left alone", "Apply incomplete: 1 on")
}

func TestDeadDevicesAreAskedTogether(t *testing.T) {
	t.Parallel()
	s := newSite(t, `
node "n[1-20]" {
  power "exec" {
    status  = ["sh", "-c", "echo asked >>asked; while [ -e hang ]; do sleep 0.1; done; exit 1"]
    timeout = "1h"
  }
}`)
	s.touch("hang")
	status := s.start("status")
	await(t, "all to be asked before any answers", func() bool { return len(s.lines("asked")) == 20 })
	s.remove("hang")
	status.wantExit(0).wantText("20 unknown")
}
