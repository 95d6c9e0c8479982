package main

import (
	"fmt"
	"path/filepath"
	"slices"
	"testing"

	"github.com/napctl/napctl/internal/testing/peer"
)

func TestConnectTellsTheNetworkFromTheLoginAndTheOutlet(t *testing.T) {
	t.Parallel()
	const airInlet = 0x37
	pdu := peer.StartPDU(t, peer.PDUOptions{})
	bmc := peer.StartBMC(t, peer.BMCOptions{On: true, Sensors: []peer.Sensor{
		{Name: "Inlet Temp", Entity: airInlet, Raw: 21, M: 1}, {Name: "Pwr Consumption", Entity: 7, Watts: true, Raw: 27, M: 10},
	}})
	other := peer.StartBMC(t, peer.BMCOptions{})
	s := newSite(t, fmt.Sprintf(`
provider "ipmi" {
  username = %q
  password = %q
  timeout  = "30s"
}
node "good" {
  watts = 200
  power "ipmi" { address = %q }
}
node "locked" {
  power "ipmi" {
    address  = %q
    password = "hunter2"
  }
}
node "far,unpowered" {
  powered_by = each.name == "far" ? [] : ["outlet1"]
  power "ipmi" {
    address = "127.0.0.1:${each.index + 1}"
    timeout = "300ms"
  }
}
node "outlet[1,99]" {
  power "snmp" {
    address   = %q
    community = %q
    model     = "apc"
    outlet    = each.number
    timeout   = "30s"
  }
}`, bmc.Username, bmc.Password, bmc.Address, other.Address, pdu.Address, pdu.Community))
	type connection struct{ Name, Fault string }
	wantEqual(t, "the connections", decode[struct{ Connections []connection }](s.run(1, "validate --connect --json")).Connections, []connection{
		{"far", "network"}, {"good", ""}, {"locked", "login"}, {"outlet1", ""}, {"outlet99", "outlet"}, {"unpowered", "untried"},
	})
	s.run(1, "validate --connect").wantText("2 answered, 3 failed")
	s.run(0, "status good").wantText("270 W (configured 200 W), inlet 21 °C")
	s.run(0, "status good --json").wantText(`"measured_watts": 270`, `"inlet_celsius": 21`)
	if len(bmc.Commands())+len(pdu.Commands())+bmc.Sessions() > 0 {
		t.Error("a device got a command, or a session is left")
	}
	s.wantNoLeak("hunter2", bmc.Password, pdu.Community)
}

func TestDiscovery(t *testing.T) {
	ec2 := peer.StartEC2(t)
	ids := ec2.Create(t, 4)
	tagged, scaled, untagged, late := ids[0], ids[1], ids[2], ids[3]
	office := map[string]string{"Schedule": "office-hours"}
	ec2.Tag(t, tagged, office)
	ec2.Tag(t, scaled, map[string]string{"Schedule": "office-hours", "aws:autoscaling:groupName": "web"})
	for _, id := range ids {
		ec2.SetOn(t, id, true)
	}
	s := siteFrom(t, filepath.Join(examplesDir, "ec2-office-hours"))
	s.env = slices.Concat(s.env, ec2.Env(), []string{"NAPCTL_VAR_region=" + peer.EC2Region})
	wantOn := func(want ...string) {
		t.Helper()
		wantEqual(t, "the running instances", slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return !ec2.IsOn(t, id) }), want)
	}

	s.run(0, "plan --at 2027-01-04T15:00Z").wantText("No changes.")
	s.run(0, "plan --at 2027-01-03T15:00Z --out sunday.plan").wantText("- off  " + tagged)

	// From here on there is no demand, whatever the day on which this runs.
	s.write("site.hcl", `
settings { changes_need_apply = true }
discover "ec2" "office" {
  match_tags = { Schedule = "office-hours" }
  adopt      = true
}`)
	s.run(0, "apply --auto-approve")
	wantOn(scaled, untagged, late)

	// A new instance is no change of the configuration, and one that goes is no hazard.
	ec2.Tag(t, late, office)
	s.run(0, "request "+late+" --wait")
	s.run(0, "state export --out snapshot.json")
	s.run(0, "plan --snapshot snapshot.json --all-on").wantText("+ on  " + tagged)
	s.run(0, "release --all")

	reachable := s.env
	s.env = environment()
	s.run(0, "reconcile").wantText(`discover "office": its listing failed`)
	wantEqual(t, "the unknown nodes", []int{len(nodesOf(s.run(0, "status --cached --state unknown --json")))}, []int{2})
	s.env = reachable
	wantOn(scaled, untagged, late)

	ec2.Terminate(t, tagged)
	s.run(0, "reconcile")
	wantEqual(t, "the nodes", nodesOf(s.run(0, "status --json")), []nodeStatus{{Name: late, Power: "off"}})
}
