package snmp

import (
	"strings"
	"testing"

	"github.com/gosnmp/gosnmp"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/providers/internal/testkit"
)

func TestVersionSpellings(t *testing.T) {
	for want, spellings := range map[gosnmp.SnmpVersion][]string{
		gosnmp.Version1:  {"1", "v1", "SNMPv1"},
		gosnmp.Version2c: {"2", "2c", "2C", "v2", "v2c", "snmp v2c"},
		gosnmp.Version3:  {"3", "V3", "snmpv3"},
	} {
		for _, text := range spellings {
			got, err := parseTarget(settingsFor("localhost", 1, fleet.Settings{"version": testkit.Text(text), "username": testkit.Secret("u")}))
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
		{nil, fleet.Settings{"address": testkit.Text("a b"), "timeout": testkit.Duration(0), "version": testkit.Text("4"), "outlet": nil}, "address outlet timeout version"},
		{nil, fleet.Settings{"community": nil}, "community"},
		{nil, fleet.Settings{"community": testkit.Secret(strings.Repeat("canary", 30))}, "community"},
		{nil, fleet.Settings{"username": testkit.Secret("canary")}, "version"},
		{nil, fleet.Settings{"version": testkit.Text("3")}, "username"},
		{nil, fleet.Settings{"context_name": testkit.Text("rack2")}, "context_name"},
		{nil, fleet.Settings{"model": nil}, "model"},
		{nil, fleet.Settings{"model": testkit.Text("raritan")}, "model"},
		{nil, fleet.Settings{"outlet": testkit.Int(0)}, "outlet"},
		{nil, fleet.Settings{"outlet": testkit.Int(1<<32 + 1)}, "outlet"},
		{nil, fleet.Settings{"unit": testkit.Int(2)}, "unit"},
		{nil, fleet.Settings{"model": testkit.Text("sentry4"), "unit": testkit.Int(0), "tower": testkit.Int(2)}, "tower unit"},
		{nil, fleet.Settings{"model": testkit.Text("eaton"), "unit": testkit.Int(0)}, ""},
		{nil, fleet.Settings{"state_on": testkit.Int(2)}, "state_on"},
		{nil, fleet.Settings{"watts_oid": testkit.Text(".1.3.6.1.4.1.32473.3")}, "watts_oid"},
		{oids, fleet.Settings{"watts_oid": testkit.Text("outletPower")}, "watts_oid"},
		{user, fleet.Settings{"auth_password": testkit.Secret("canary"), "priv_protocol": testkit.Text("3DES")}, "auth_password priv_protocol"},
		{user, fleet.Settings{"auth_password": nil, "auth_protocol": nil}, "auth_password"},
		{user, fleet.Settings{"priv_password": nil}, "priv_password"},
		{user, fleet.Settings{"auth_protocol": testkit.Text("sha256"), "priv_protocol": testkit.Text("aes256c"), "security_level": testkit.Text("auth_priv")}, ""},
		{user, fleet.Settings{"security_level": testkit.Text("high")}, "security_level"},
		{oids, fleet.Settings{"state_oid": testkit.Text("PowerNet-MIB::sPDUOutletCtl"), "control_oid": testkit.Text(".1.3..6")}, "control_oid state_oid"},
		{oids, fleet.Settings{"state_oid": nil, "state_on": nil, "control_off": nil}, "control_off state_oid state_on"},
		{oids, fleet.Settings{"state_on": testkit.Int(0), "control_off": testkit.Int(0)}, "control_off state_off"},
		{oids, fleet.Settings{"pdu": testkit.Int(2), "outlet": testkit.Int(-1)}, "outlet pdu"},
	} {
		settings := settingsFor("localhost", 1, test.base, test.changes)
		if got := strings.Join(testkit.InvalidAttributes(t, Kind(), settings), " "); got != test.want {
			t.Errorf("got faults in %q, want %q", got, test.want)
		}
		if _, err := Kind().Describe(settings); err != nil && strings.Contains(err.Error(), "canary") {
			t.Errorf("a secret shows in %q", err)
		}
	}
}
