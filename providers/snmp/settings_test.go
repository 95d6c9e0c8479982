package snmp

import (
	"strings"
	"testing"

	"github.com/gosnmp/gosnmp"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/providers/internal/conformance"
)

func TestVersionSpellings(t *testing.T) {
	for want, spellings := range map[gosnmp.SnmpVersion][]string{
		gosnmp.Version1:  {"1", "v1", "SNMPv1"},
		gosnmp.Version2c: {"2", "2c", "2C", "v2", "v2c", "snmp v2c"},
		gosnmp.Version3:  {"3", "V3", "snmpv3"},
	} {
		for _, text := range spellings {
			got, err := parseTarget(settingsFor("localhost", 1, fleet.Settings{"version": conformance.Text(text), "username": conformance.Secret("u")}))
			if err != nil || got.login.version != want {
				t.Errorf("%q is version %v, %v", text, got.login.version, err)
			}
		}
	}
}

func TestFaultsNameTheirAttributesAndNoSecret(t *testing.T) {
	user, oids := asUser(testUser), custom(".1.3.6.1.4.1.32473.1", ".1.3.6.1.4.1.32473.2")
	for _, test := range []struct {
		base, changes fleet.Settings
		want          string
	}{
		{nil, fleet.Settings{"address": conformance.Text("a b"), "timeout": conformance.Duration(0), "version": conformance.Text("4"), "outlet": nil}, "address outlet timeout version"},
		{nil, fleet.Settings{"community": nil}, "community"},
		{nil, fleet.Settings{"community": conformance.Secret(strings.Repeat("canary", 30))}, "community"},
		{nil, fleet.Settings{"username": conformance.Secret("canary")}, "version"},
		{nil, fleet.Settings{"version": conformance.Text("3")}, "username"},
		{nil, fleet.Settings{"context_name": conformance.Text("rack2")}, "context_name"},
		{nil, fleet.Settings{"model": nil}, "model"},
		{nil, fleet.Settings{"model": conformance.Text("raritan")}, "model"},
		{nil, fleet.Settings{"outlet": conformance.Int(0)}, "outlet"},
		{nil, fleet.Settings{"outlet": conformance.Int(1<<32 + 1)}, "outlet"},
		{nil, fleet.Settings{"unit": conformance.Int(2)}, "unit"},
		{nil, fleet.Settings{"model": conformance.Text("sentry4"), "unit": conformance.Int(0), "tower": conformance.Int(2)}, "tower unit"},
		{nil, fleet.Settings{"model": conformance.Text("eaton"), "unit": conformance.Int(0)}, ""},
		{nil, fleet.Settings{"state_on": conformance.Int(2)}, "state_on"},
		{nil, fleet.Settings{"watts_oid": conformance.Text(".1.3.6.1.4.1.32473.3")}, "watts_oid"},
		{oids, fleet.Settings{"watts_oid": conformance.Text("outletPower")}, "watts_oid"},
		{user, fleet.Settings{"auth_password": conformance.Secret("canary"), "priv_protocol": conformance.Text("3DES")}, "auth_password priv_protocol"},
		{user, fleet.Settings{"auth_password": nil, "auth_protocol": nil}, "auth_password"},
		{user, fleet.Settings{"priv_password": nil}, "priv_password"},
		{user, fleet.Settings{"auth_protocol": conformance.Text("sha256"), "priv_protocol": conformance.Text("aes256c"), "security_level": conformance.Text("auth_priv")}, ""},
		{user, fleet.Settings{"security_level": conformance.Text("high")}, "security_level"},
		{oids, fleet.Settings{"state_oid": conformance.Text("PowerNet-MIB::sPDUOutletCtl"), "control_oid": conformance.Text(".1.3..6")}, "control_oid state_oid"},
		{oids, fleet.Settings{"state_oid": nil, "state_on": nil, "control_off": nil}, "control_off state_oid state_on"},
		{oids, fleet.Settings{"state_on": conformance.Int(0), "control_off": conformance.Int(0)}, "control_off state_off"},
		{oids, fleet.Settings{"pdu": conformance.Int(2), "outlet": conformance.Int(-1)}, "outlet pdu"},
	} {
		settings := settingsFor("localhost", 1, test.base, test.changes)
		if got := strings.Join(conformance.Faults(t, Kind(), settings), " "); got != test.want {
			t.Errorf("got faults in %q, want %q", got, test.want)
		}
		if _, err := Kind().Describe(settings); err != nil && strings.Contains(err.Error(), "canary") {
			t.Errorf("a secret shows in %q", err)
		}
	}
}
