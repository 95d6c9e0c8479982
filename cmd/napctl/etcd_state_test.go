package main

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/napctl/napctl/internal/testing/peer"
)

const sharedFleet = `
node "switch" {
  watts = 10
  power "sim" {}
}
node "n[1-2]" {
  watts     = 100
  run_needs = "switch"
  power "sim" {}
}`

func stateBlock(cluster *peer.Etcd, more string) string {
	endpoints, _ := json.Marshal(cluster.Endpoints)
	return fmt.Sprintf("state \"etcd\" {\n  endpoints = %s\n%s\n}\n", endpoints, more)
}

func TestASiteMovesToEtcdAndBack(t *testing.T) {
	t.Parallel()
	server := peer.StartSecureEtcd(t)
	machine := func() *site {
		s := newSite(t, sharedFleet)
		must(t, os.CopyFS(s.path("tls"), os.DirFS(server.Dir)))
		s.write("state.hcl", `variable "etcd_password" { sensitive = true }`+"\n"+stateBlock(server.Etcd, `
  username  = "`+peer.EtcdUser+`"
  password  = var.etcd_password
  ca_file   = "tls/ca.pem"
  cert_file = "tls/client.pem"
  key_file  = "tls/client.key"
  ttl       = "1m"`))
		s.env = append(s.env, "NAPCTL_VAR_etcd_password="+peer.EtcdPassword)
		return s
	}
	old, a, b := newSite(t, sharedFleet), machine(), machine()
	old.run(0, "apply --auto-approve")
	old.run(0, "request n1 --wait")
	old.run(0, "state export --out old.json")

	a.run(1, "state export").wantText("there is no state in etcd under /napctl")
	a.run(0, "state import "+old.path("old.json"))
	b.wantOn("--cached", "n1", "switch")
	b.run(0, "request n2")
	a.run(1, "reconcile").wantText("is a copy of one that was applied in " + old.dir)
	a.run(0, "apply --auto-approve")
	a.run(0, "unpause")
	b.run(0, "release n1")
	b.run(0, "plan --out saved.plan")
	a.run(0, "apply "+b.path("saved.plan"))
	b.run(1, "apply saved.plan").wantText("already")

	exported := b.run(0, "state export").stdout.String()
	old.write("back.json", exported)
	old.run(0, "state import back.json --force")
	old.wantOn("", "n2", "switch")
	old.run(0, "history").wantText("release")

	b.run(1, "request n1 --var etcd_password=canary-wrong").wantText("refuses the user")
	daemon := a.start("manage").awaitText("managing")
	a.env, b.env = environment(), environment()
	b.run(1, "request n1").wantText("password", "is not at hand")
	a.run(0, "request n1")
	a.run(0, "status --cached")
	daemon.signal(syscall.SIGTERM).wantExit(0)
	if strings.Contains(a.transcript.String()+b.transcript.String(), "canary") {
		t.Error("a password was printed")
	}
}

func TestARunThatLosesEtcdSwitchesNothingMore(t *testing.T) {
	t.Parallel()
	cluster := peer.StartEtcd(t, 3)
	// Its first node comes on only when the test says so.
	fleet := `
provider "exec" {
  status    = ["sh", "-c", "test -e $0.up", each.name]
  on        = ["sh", "-c", "echo $0 >>started", each.name]
  off       = ["false"]
  off_codes = [1]
}
node "switch" {
  watts = 10
  power "exec" {}
}
node "n1" {
  watts     = 100
  run_needs = "switch"
  power "exec" {}
}
demand "work" { needs = "n1" }
variable "ttl" { default = "1m" }
` + stateBlock(cluster, "ttl = var.ttl")
	a, b := newSite(t, fleet), newSite(t, fleet)
	a.remove("machines.hcl")
	b.remove("machines.hcl")

	paused := a.start("apply --auto-approve --var ttl=2s")
	a.awaitLine("started", "switch")
	b.run(1, "apply --auto-approve").wantText("another run holds the lock", fmt.Sprint("pid ", paused.cmd.Process.Pid))
	paused.signal(syscall.SIGSTOP)
	b.touch("switch.up", "n1.up")
	b.run(0, "apply --auto-approve --lock-timeout 1m")
	a.touch("switch.up")
	paused.signal(syscall.SIGCONT).wantExit(3).wantText("has lost the lock")

	cluster.Kill(0)
	cluster.Kill(1)
	for _, p := range []*process{a.start("reconcile --var ttl=1s"), a.start("request n1 --var ttl=1s"), a.start("status --cached --var ttl=1s")} {
		p.wantExit(1).wantText("has no quorum")
	}
	wantEqual(t, "the starts", a.lines("started"), []string{"switch"})
	cluster.Restart(0)
	b.run(0, "request n1")
}

func TestADaemonKeepsToItsOwnPrefix(t *testing.T) {
	t.Parallel()
	cluster := peer.StartEtcd(t, 1)
	s := newSite(t, sharedFleet)
	configure := func(prefix string) {
		s.write("state.hcl", fmt.Sprintf("variable \"prefix\" { default = %q }\n", prefix)+stateBlock(cluster, "prefix = var.prefix\nttl = \"1m\""))
	}
	configure("/a")
	s.run(0, "apply --auto-approve")
	daemon := s.start("manage").awaitText("managing")
	configure("/b")
	daemon.signal(syscall.SIGHUP).awaitText("msg=reloaded")
	s.run(0, "request n1 --wait")
	s.run(0, "status").wantText("the state is in etcd under /b, and no longer in etcd under /a")
	s.run(0, "apply --auto-approve --lock-timeout 30s")
	s.run(0, "request n2")
	s.run(0, "reconcile")
	s.wantOn("", "n2", "switch")
	daemon.signal(syscall.SIGHUP).awaitText("Start napctl again")
}
