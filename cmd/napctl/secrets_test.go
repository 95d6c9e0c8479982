package main

import (
	"os"
	"slices"
	"strings"
	"testing"
)

// lockedMachines answer only to the token in NAME.token. The node "loud" prints whatever it can find.
const lockedMachines = `
variable "token" { sensitive = true }
locals {
  tokens = { variable = var.token, environment = env("TOKEN_OF_NODE"), file = trimspace(file("token.txt")), literal = "canary-literal" }
}
node "variable,environment,file,literal" {
  power "exec" {
    status = ["sh", "-c", "[ \"$TOKEN\" = \"$(cat $0.token)\" ] && exec sh machine.sh status $0", each.name]
    env    = { TOKEN = local.tokens[each.name] }
  }
}
node "loud" {
  power "exec" { status = ["sh", "-c", "env >environment; cat token.txt >&2; exit 7"] }
}
demand "work" { needs = ["variable", "environment", "file", "literal"] }`

func TestSecretsAreReadAfreshAndGoNowhereElse(t *testing.T) {
	t.Parallel()
	s := newSite(t, "")
	bare := s.env
	rotate := func(suffix string) {
		for _, name := range []string{"variable", "environment", "file", "literal"} {
			s.write(name+".token", "canary-"+name+suffix)
		}
		s.write("token.txt", "canary-file"+suffix+"\n")
		s.write("main.hcl", strings.Replace(lockedMachines, "canary-literal", "canary-literal"+suffix, 1))
		s.env = slices.Concat(bare, []string{"NAPCTL_VAR_token=canary-variable" + suffix, "TOKEN_OF_NODE=canary-environment" + suffix})
	}
	wantUnknown := func(want ...string) {
		t.Helper()
		var got []string
		for _, node := range nodesOf(s.run(0, "status --state unknown --json")) {
			got = append(got, node.Name)
		}
		wantEqual(t, "the unknown nodes", got, want)
	}
	rotate("")
	s.run(0, "apply --auto-approve")
	rotate("-2")
	wantUnknown("loud")
	s.run(0, "plan --detailed-exitcode --out saved.plan")
	s.run(0, "show --markdown saved.plan")
	s.run(0, "state export")
	for _, name := range []string{"saved.plan", "environment", ".napctl-state.json"} {
		s.transcript.WriteString(strings.Join(s.lines(name), "\n"))
	}

	s.remove("log")
	s.env = bare
	must(t, os.Remove(s.path("token.txt")))
	wantUnknown("environment", "file", "loud", "variable")
	s.run(3, "reconcile").wantText("secrets: whatever needs these is unknown", "TOKEN_OF_NODE")
	s.wantLog()
	s.wantNoLeak("canary")
}

func TestTheDaemonTakesUpARotatedSecret(t *testing.T) {
	t.Parallel()
	s := newSite(t, `
node "n" {
  power "exec" {
    on  = ["sh", "-c", "echo $TOKEN >>tokens; : >n.on"]
    env = { TOKEN = file("token.txt") }
  }
}`)
	s.write("token.txt", "first")
	s.run(0, "apply")
	daemon := s.manage("--interval 200ms")
	s.write("token.txt", "second")
	daemon.awaitText("msg=reloaded")
	s.run(0, "request n --wait")
	wantEqual(t, "the tokens", s.lines("tokens"), []string{"second"})
}
