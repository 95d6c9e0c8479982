package main

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/napctl/napctl/internal/testing/peer"
)

const guid, otherGUID = "0123456789abcdef0123456789abcdef", "fedcba9876543210fedcba9876543210"

func TestAnotherMachineAtAnAdoptedAddressIsLeftOn(t *testing.T) {
	t.Parallel()
	own, stranger := peer.StartBMC(t, peer.BMCOptions{GUID: guid}), peer.StartBMC(t, peer.BMCOptions{GUID: otherGUID, On: true})
	address := startRelay(t, own.Address)
	s := bmcSite(t, own, address.address, `manual_grace = "0s"`)
	s.run(0, "apply")
	s.run(0, "adopt server")

	// An adoption that knows no identity learns it at the next reading.
	export := s.run(0, "state export").stdout.String()
	older := regexp.MustCompile(`"machines": ?"[^"]*",`).ReplaceAllString(export, "")
	if older == export {
		t.Fatalf("no identity is recorded:\n%s", export)
	}
	s.write("older.json", older)
	s.run(0, "state import --force older.json")
	s.run(0, "unpause")
	s.run(0, "reconcile")

	address.bmc.Store(&stranger.Address)
	s.run(0, "reconcile").wantText("no longer adopted", "is now fedcba98-")
	s.run(0, "apply --all-off --auto-approve")
	wantEqual(t, "the commands", commandsOf(stranger), nil)
	s.run(0, "adopt server")
	s.run(0, "apply --auto-approve")
	wantEqual(t, "the commands", commandsOf(stranger), []string{"shutdown"})
}

func twoBMCs(t *testing.T, bmc *peer.BMC, second string) *site {
	t.Helper()
	return newSite(t, fmt.Sprintf(`
provider "ipmi" {
  username = %q
  password = %q
  timeout  = "30s"
}
node "db" {
  always_on = true
  power "ipmi" { address = %q }
}
node "spare" {
  power "ipmi" { address = %q }
}`, bmc.Username, bmc.Password, bmc.Address, second))
}

func TestTwoAddressesOfOneDeviceAreAnError(t *testing.T) {
	t.Parallel()
	bmc := peer.StartBMC(t, peer.BMCOptions{On: true})
	s := twoBMCs(t, bmc, strings.Replace(bmc.Address, "127.0.0.1", "localhost", 1))
	s.run(0, "adopt --all")
	for _, command := range []string{"validate --connect", "plan", "apply --auto-approve"} {
		s.run(1, command).wantText("db and spare are on one device")
	}
	wantEqual(t, "the commands", commandsOf(bmc), nil)
}

func TestEqualIdentitiesOnlyWarn(t *testing.T) {
	t.Parallel()
	db, spare := peer.StartBMC(t, peer.BMCOptions{GUID: guid, On: true}), peer.StartBMC(t, peer.BMCOptions{GUID: guid, On: true})
	s := twoBMCs(t, db, spare.Address)
	s.run(0, "adopt --all")
	s.run(0, "apply --auto-approve").wantText("db,spare all say that they are the machine")
	wantEqual(t, "the commands", commandsOf(spare), []string{"shutdown"})
}
