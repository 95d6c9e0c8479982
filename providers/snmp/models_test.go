package snmp

import (
	"fmt"
	"testing"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/testing/peer"
	"github.com/napctl/napctl/providers"
	"github.com/napctl/napctl/providers/internal/testkit"
)

// vendorOutlets is outlet 5 of each model, written out apart from the provider's table.
var vendorOutlets = []struct {
	model             string
	indexes           fleet.Settings
	state             string
	stateOn, stateOff int
	on                string
	onValue           int
	off               string
	offValue          int
}{
	{"apc", nil, ".1.3.6.1.4.1.318.1.1.12.3.5.1.1.4.5", 1, 2,
		".1.3.6.1.4.1.318.1.1.12.3.3.1.1.4.5", 1, ".1.3.6.1.4.1.318.1.1.12.3.3.1.1.4.5", 2},
	{"apc-rpdu2", nil, ".1.3.6.1.4.1.318.1.1.26.9.2.3.1.5.5", 2, 1,
		".1.3.6.1.4.1.318.1.1.26.9.2.4.1.5.5", 1, ".1.3.6.1.4.1.318.1.1.26.9.2.4.1.5.5", 2},
	{"raritan-px", nil, ".1.3.6.1.4.1.13742.4.1.2.2.1.3.5", 1, 0,
		".1.3.6.1.4.1.13742.4.1.2.2.1.3.5", 1, ".1.3.6.1.4.1.13742.4.1.2.2.1.3.5", 0},
	{"raritan-px2", nil, ".1.3.6.1.4.1.13742.6.4.1.2.1.3.1.5", 7, 8,
		".1.3.6.1.4.1.13742.6.4.1.2.1.2.1.5", 1, ".1.3.6.1.4.1.13742.6.4.1.2.1.2.1.5", 0},
	{"raritan-px2", fleet.Settings{"pdu": testkit.Int(2)}, ".1.3.6.1.4.1.13742.6.4.1.2.1.3.2.5", 7, 8,
		".1.3.6.1.4.1.13742.6.4.1.2.1.2.2.5", 1, ".1.3.6.1.4.1.13742.6.4.1.2.1.2.2.5", 0},
	{"eaton", nil, ".1.3.6.1.4.1.534.6.6.7.6.6.1.2.0.5", 1, 0,
		".1.3.6.1.4.1.534.6.6.7.6.6.1.4.0.5", 0, ".1.3.6.1.4.1.534.6.6.7.6.6.1.3.0.5", 0},
	{"eaton", fleet.Settings{"unit": testkit.Int(1)}, ".1.3.6.1.4.1.534.6.6.7.6.6.1.2.1.5", 1, 0,
		".1.3.6.1.4.1.534.6.6.7.6.6.1.4.1.5", 0, ".1.3.6.1.4.1.534.6.6.7.6.6.1.3.1.5", 0},
	{"eaton-managed", nil, ".1.3.6.1.4.1.534.6.6.6.1.2.2.1.3.4", 1, 0,
		".1.3.6.1.4.1.534.6.6.6.1.2.2.1.3.4", 1, ".1.3.6.1.4.1.534.6.6.6.1.2.2.1.3.4", 0},
	{"eaton-switched", nil, ".1.3.6.1.4.1.20677.2.6.3.5.0", 1, 2,
		".1.3.6.1.4.1.20677.2.6.2.6.0", 1, ".1.3.6.1.4.1.20677.2.6.2.6.0", 2},
	{"sentry3", nil, ".1.3.6.1.4.1.1718.3.2.3.1.5.1.1.5", 1, 0,
		".1.3.6.1.4.1.1718.3.2.3.1.11.1.1.5", 1, ".1.3.6.1.4.1.1718.3.2.3.1.11.1.1.5", 2},
	{"sentry3", fleet.Settings{"tower": testkit.Int(2), "infeed": testkit.Int(3)}, ".1.3.6.1.4.1.1718.3.2.3.1.5.2.3.5", 1, 0,
		".1.3.6.1.4.1.1718.3.2.3.1.11.2.3.5", 1, ".1.3.6.1.4.1.1718.3.2.3.1.11.2.3.5", 2},
	{"sentry4", nil, ".1.3.6.1.4.1.1718.4.1.8.3.1.1.1.1.5", 1, 2,
		".1.3.6.1.4.1.1718.4.1.8.5.1.2.1.1.5", 1, ".1.3.6.1.4.1.1718.4.1.8.5.1.2.1.1.5", 2},
	{"sentry4", fleet.Settings{"unit": testkit.Int(2), "cord": testkit.Int(3)}, ".1.3.6.1.4.1.1718.4.1.8.3.1.1.2.3.5", 1, 2,
		".1.3.6.1.4.1.1718.4.1.8.5.1.2.2.3.5", 1, ".1.3.6.1.4.1.1718.4.1.8.5.1.2.2.3.5", 2},
	{"cyberpower", nil, ".1.3.6.1.4.1.3808.1.1.3.3.5.1.1.4.5", 1, 2,
		".1.3.6.1.4.1.3808.1.1.3.3.3.1.1.4.5", 1, ".1.3.6.1.4.1.3808.1.1.3.3.3.1.1.4.5", 2},
	{"poe", nil, ".1.3.6.1.2.1.105.1.1.1.6.1.5", 3, 1,
		".1.3.6.1.2.1.105.1.1.1.3.1.5", 1, ".1.3.6.1.2.1.105.1.1.1.3.1.5", 2},
	{"poe", fleet.Settings{"group": testkit.Int(2)}, ".1.3.6.1.2.1.105.1.1.1.6.2.5", 3, 1,
		".1.3.6.1.2.1.105.1.1.1.3.2.5", 1, ".1.3.6.1.2.1.105.1.1.1.3.2.5", 2},
}

// startVendors serves vendorOutlets, and returns the device for each.
func startVendors(t *testing.T) (*peer.PDU, []fleet.Device) {
	t.Helper()
	var options peer.PDUOptions
	for _, v := range vendorOutlets {
		options.Outlets = append(options.Outlets, peer.Outlet{
			StateOID: v.state, StateOn: v.stateOn, StateOff: v.stateOff, OnOID: v.on, OnValue: v.onValue, OffOID: v.off, OffValue: v.offValue,
		})
	}
	pdu := peer.StartPDU(t, options)
	var devices []fleet.Device
	for _, v := range vendorOutlets {
		devices = append(devices, deviceAt(t, pdu.Address, 5, v.indexes, fleet.Settings{"model": testkit.Text(v.model)}))
	}
	return pdu, devices
}

// wantCycle switches a device on and off, and checks that only its outlet moved.
func wantCycle(t *testing.T, pdu *peer.PDU, outlet int, device fleet.Device) {
	t.Helper()
	p := bare()
	for _, step := range []struct {
		op    fleet.Operation
		state providers.State
	}{{fleet.PowerOn, providers.On}, {fleet.Cut, providers.Off}} {
		before := len(pdu.Commands())
		if err := p.Switch(t.Context(), device, step.op); err != nil {
			t.Fatal(err)
		}
		if got := pdu.Commands()[before:]; len(got) != 1 || got[0].Outlet != outlet || got[0].Name != string(step.op) {
			t.Fatalf("%s of outlet %d reached the PDU as %v", step.op, outlet, got)
		}
		wantState(t, p, device, step.state)
		if on := pdu.PowerBySnmpget(outlet); on != (step.state == providers.On) {
			t.Fatalf("after %s, snmpget says on = %t", step.op, on)
		}
	}
}

func TestValuesBelongToTheModelPerTable(t *testing.T) {
	t.Parallel()
	pdu, devices := startVendors(t)
	tested := map[string]bool{}
	for i, v := range vendorOutlets {
		tested[v.model] = true
		t.Run(v.model, func(t *testing.T) { wantCycle(t, pdu, i+1, devices[i]) })
	}
	if len(tested) != len(models) {
		t.Errorf("%d of %d models are tested", len(tested), len(models))
	}
}

func TestBlankMissingOrUnlistedStateIsUnknownAndNeverOff(t *testing.T) {
	t.Parallel()
	pdu, devices := startVendors(t)
	for _, test := range []struct{ valueType, value, want string }{
		{"string", "", "is blank"},
		{"missing", "", "has no .1.3"},
		{"integer", "-1", "neither on"},
		{"integer", "10", "neither on"},
		{"string", "0", "not a number"},
		{"string", "connection lost", "not a number"},
		{"timeticks", "0", "not a number"},
	} {
		for i := range devices {
			pdu.SetState(i+1, test.valueType, test.value)
		}
		for i, result := range readTogether(t, bare(), devices) {
			wantError(t, result.Err, test.want)
			if result.Value != providers.Unknown {
				t.Errorf("%s took the %s %q for %v", vendorOutlets[i].model, test.valueType, test.value, result.Value)
			}
		}
	}
}

func TestStatesInBetweenAreUnknownAndExplained(t *testing.T) {
	t.Parallel()
	pdu, devices := startVendors(t)
	meanings := map[string]map[int]string{
		"poe":           {2: "no device draws power", 4: "fault", 5: "test", 6: "fault"},
		"eaton":         {2: "about to switch off", 3: "about to switch on"},
		"sentry3":       {2: "waiting to switch on", 3: "waiting to switch off", 4: "offError", 5: "onError", 6: "lost touch", 7: "reading", 8: "fuse", 9: "fuse"},
		"eaton-managed": {2: "power cycle"},
		"sentry4":       {0: "neither on (1) nor off (2)"},
	}
	for i, v := range vendorOutlets {
		for value, want := range meanings[v.model] {
			pdu.SetState(i+1, "integer", fmt.Sprint(value))
			wantUnknown(t, bare(), devices[i], want)
		}
	}
}

func custom(stateOID, controlOID string) fleet.Settings {
	return fleet.Settings{
		"model": nil, "state_oid": testkit.Text(stateOID), "state_on": testkit.Int(10), "state_off": testkit.Int(0),
		"control_oid": testkit.Text(controlOID), "control_on": testkit.Int(0), "control_off": testkit.Int(-3),
	}
}

func TestCustomOIDsAreWholeOrGainTheOutlet(t *testing.T) {
	t.Parallel()
	pdu := peer.StartPDU(t, peer.PDUOptions{Outlets: []peer.Outlet{{
		StateOID: ".1.3.6.1.4.1.32473.1.7", StateOn: 10, StateOff: 0,
		OnOID: ".1.3.6.1.4.1.32473.2.7", OnValue: 0, OffOID: ".1.3.6.1.4.1.32473.2.7", OffValue: -3,
	}}})
	column := deviceAt(t, pdu.Address, 7, custom("1.3.6.1.4.1.32473.01", "1.3.6.1.4.1.32473.2"))
	whole := deviceAt(t, pdu.Address, 0, custom(".1.3.6.1.4.1.32473.1.7", ".1.3.6.1.4.1.32473.2.7"), fleet.Settings{"outlet": nil})
	wantCycle(t, pdu, 1, column)
	wantCycle(t, pdu, 1, whole)
	if want := pdu.Address + " OID .1.3.6.1.4.1.32473.2.7"; column.Identity != want || whole.Identity != want {
		t.Errorf("the identities are %q and %q, want %q", column.Identity, whole.Identity, want)
	}
	pdu.SetState(1, "gauge", "10")
	wantState(t, bare(), whole, providers.On)
}

func TestAnOutletHasOneIdentityHoweverItIsWritten(t *testing.T) {
	for _, v := range vendorOutlets {
		byModel := deviceAt(t, "LocalHost", 5, v.indexes, fleet.Settings{"model": testkit.Text(v.model)})
		for _, control := range []string{v.on, v.off} {
			byOID := deviceAt(t, "localhost:161", 0, custom(v.state, control), fleet.Settings{"outlet": nil}, asUser(testUser))
			if byModel.Identity != byOID.Identity {
				t.Errorf("%q is also %q", byModel.Identity, byOID.Identity)
			}
		}
	}
	for _, test := range []struct {
		changes fleet.Settings
		want    string
	}{
		{nil, "[::1]:161 apc outlet 5"},
		{fleet.Settings{"model": testkit.Text("APC-rPDU2"), "address": testkit.Text("[::1]")}, "[::1]:161 apc outlet 5"},
		{fleet.Settings{"model": testkit.Text("eaton"), "unit": testkit.Int(2), "address": testkit.Text("[::1]:161")}, "[::1]:161 eaton outlet 2.5"},
		{fleet.Settings{"version": testkit.Text("3"), "username": testkit.Secret("u"), "context_name": testkit.Text("b")}, `[::1]:161 context "b" apc outlet 5`},
	} {
		if got := deviceAt(t, "::1", 5, test.changes); got.Identity != test.want || got.Account != "[::1]:161" {
			t.Errorf("got %+v, want %q", got.DeviceInfo, test.want)
		}
	}
}
