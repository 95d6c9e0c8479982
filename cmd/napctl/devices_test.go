package main

import (
	"bytes"
	"errors"
	"fmt"
	"net"
	"testing"

	"github.com/napctl/napctl/internal/testing/peer"
)

func TestApplyOverRedfish(t *testing.T) {
	t.Parallel()
	bmc := peer.StartRedfish(t, "1", "2", "3")
	bmc.SetPower("3", "On")
	s := newSite(t, fmt.Sprintf(`
variable "password" { sensitive = true }
provider "redfish" {
  address  = %q
  username = %q
  password = var.password
  ca_file  = "bmc.pem"
  timeout  = "30s"
}
node "files" {
  power "redfish" { system = "2" }
}
node "worker" {
  run_needs = "files"
  power "redfish" { system = "1" }
}`, bmc.Address, bmc.Username))
	s.write("bmc.pem", bmc.Certificate)
	s.write("demand.hcl", `demand "work" { needs = "worker" }`)
	s.env = append(s.env, "NAPCTL_VAR_password="+bmc.Password)

	s.run(0, "apply --auto-approve")
	s.wantOn("", "files", "worker")
	s.remove("demand.hcl")
	s.run(0, "apply --auto-approve")
	s.wantOn("")
	wantEqual(t, "the resets", bmc.Resets(), []string{"2 On", "1 On", "1 GracefulShutdown", "2 GracefulShutdown"})

	s.env = append(s.env, "NAPCTL_VAR_password=outdated-canary")
	s.run(0, "status").wantText("login refused")
	s.wantNoLeak(bmc.Username, bmc.Password, "outdated-canary")
}

func TestApplyOverLibvirt(t *testing.T) {
	t.Parallel()
	daemon := peer.StartLibvirt(t, "test")
	db, web, stranger := daemon.Define(t, "db"), daemon.Define(t, "web"), daemon.Define(t, "web2")
	daemon.SetOn(t, stranger, true)
	wantStates := func(want ...string) {
		t.Helper()
		wantEqual(t, "db, web and web2", []string{daemon.State(t, db), daemon.State(t, web), daemon.State(t, stranger)}, want)
	}
	s := newSite(t, fmt.Sprintf(`
provider "libvirt" {
  uri    = "test:///default"
  socket = %q
}
node "db" {
  power "libvirt" { domain = each.name }
}
node "web" {
  run_needs = "db"
  power "libvirt" { domain = each.name }
}`, daemon.Socket))
	s.write("demand.hcl", `demand "work" { needs = "web" }`)

	s.run(0, "apply --auto-approve")
	wantStates("running", "running", "running")
	s.remove("demand.hcl")
	s.run(0, "apply --auto-approve")
	wantStates("shutdown", "shutdown", "running")
}

func TestWakeOnLANUpACommandDownAndAPortForStatus(t *testing.T) {
	t.Parallel()
	card, err := net.ListenPacket("udp4", "127.0.0.1:0")
	must(t, err)
	defer card.Close()
	serviceAddress := peer.ReserveAddress(t)
	s := newSite(t, fmt.Sprintf(`
node "nas" {
  settle = "0s"
  power "wol" {
    mac     = "00:00:5e:00:53:01"
    address = %q
  }
  power "exec" { off = ["sh", "-c", "echo off >>log"] }
  power "tcp" {
    address = %q
    timeout = "30s"
  }
}`, card.LocalAddr(), serviceAddress))
	s.remove("machines.hcl") // Its defaults would give the exec block a status.
	s.write("demand.hcl", `demand "backup" { needs = "nas" }`)
	s.wantOn("")

	apply := s.start("apply --auto-approve")
	go func() {
		<-apply.ended
		_ = card.Close() // A run that sends nothing must not hang the test.
	}()
	packet := make([]byte, 1500)
	n, _, err := card.ReadFrom(packet)
	if errors.Is(err, net.ErrClosed) {
		t.Fatalf("apply ended while the machine was off:\n%s", apply.printed())
	}
	if !bytes.HasSuffix(packet[:n], bytes.Repeat([]byte{0, 0, 0x5e, 0, 0x53, 1}, 16)) {
		t.Fatalf("the card got %x, %v", packet[:n], err)
	}
	s.wantOn("")
	if apply.hasEnded() {
		t.Fatalf("sending passed for success:\n%s", apply.printed())
	}
	service, err := net.Listen("tcp4", serviceAddress)
	must(t, err)
	defer service.Close()
	apply.wantExit(0)
	s.wantOn("", "nas")

	s.remove("demand.hcl")
	stop := s.start("apply --auto-approve")
	s.awaitLine("log", "off")
	must(t, service.Close())
	stop.wantExit(0)
	s.wantOn("")
	s.wantLog("off")
}
