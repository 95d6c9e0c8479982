package main

import (
	"testing"

	"github.com/napctl/napctl/internal/testing/peer"
)

// farHosts has the only host with room for both VMs in the leader's site.
const farHosts = `
node "big" {
  watts    = 100
  site     = "near"
  capacity = { cores = 4 }
  power "sim" {}
  hypervisor "sim" {}
}
node "small" {
  watts    = 80
  site     = "far"
  capacity = { cores = 2 }
  power "sim" {}
  hypervisor "sim" {}
}
placement {
  template          = "@NAME@"
  consolidate_every = "100ms"
}
`

func TestVMsStartAndMigrateAcrossMembers(t *testing.T) {
	t.Parallel()
	s := onEtcd(newSite(t, farHosts), peer.StartEtcd(t, 1), "3s")
	s.run(0, "apply --auto-approve")
	a := s.member("a", "--site near --interval 200ms").awaitText("msg=leading")
	s.member("b", "--site far").awaitText("msg=following")
	s.awaitMembers("a leader big", "b member small")

	s.through("b").submit("web", 2)
	a.awaitVMs("web running small")
	s.submit("db", 2)
	a.awaitVMs("db running big, web running big")
	a.awaitText(`msg="step done" node=small action=off`)
	s.call(200, "DELETE /v1/vms/web", "")
	a.awaitVMs("db running (big|small)")
}
