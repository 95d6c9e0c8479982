package snmp

import (
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/gosnmp/gosnmp"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/testing/peer"
	"github.com/napctl/napctl/internal/util/batch"
	"github.com/napctl/napctl/providers"
	"github.com/napctl/napctl/providers/internal/testkit"
	"github.com/napctl/napctl/providers/internal/udptest"
	"github.com/napctl/napctl/providers/providertest"
)

const (
	testCommunity = "pdu-canary-write"
	// patient is a timeout that a busy test machine does not reach, and brief one
	// for tests that wait it out.
	patient = 20 * time.Second
	brief   = time.Second
)

var testUser = peer.SNMPUser{
	Name: "canary-user", AuthProtocol: "SHA", AuthPassword: "canary-auth", PrivProtocol: "AES", PrivPassword: "canary-priv",
}

// asUser changes settingsFor to log in over version 3.
func asUser(u peer.SNMPUser) fleet.Settings {
	changes := fleet.Settings{"community": nil, "username": testkit.Secret(u.Name)}
	if u.AuthPassword != "" {
		changes["auth_protocol"], changes["auth_password"] = testkit.Text(u.AuthProtocol), testkit.Secret(u.AuthPassword)
	}
	if u.PrivPassword != "" {
		changes["priv_protocol"], changes["priv_password"] = testkit.Text(u.PrivProtocol), testkit.Secret(u.PrivPassword)
	}
	return changes
}

func settingsFor(address string, outlet int, changes ...fleet.Settings) fleet.Settings {
	settings := fleet.Settings{
		"address": testkit.Text(address), "community": testkit.Secret(testCommunity), "model": testkit.Text("apc"), "outlet": testkit.Int(outlet), "timeout": testkit.Duration(patient),
	}
	for _, change := range changes {
		settings = testkit.With(settings, change)
	}
	return settings
}

func deviceAt(t *testing.T, address string, outlet int, changes ...fleet.Settings) fleet.Device {
	t.Helper()
	return providertest.Device(t, Kind(), "node", settingsFor(address, outlet, changes...))
}

// outletsAt returns outlets 1 to n.
func outletsAt(t *testing.T, address string, n int, changes ...fleet.Settings) []fleet.Device {
	t.Helper()
	devices := make([]fleet.Device, n)
	for i := range devices {
		devices[i] = deviceAt(t, address, i+1, changes...)
	}
	return devices
}

func bare() providers.Provider { return Kind().New(providers.Env{}) }

// readTogether reads devices at once, with a window so long that they meet in one
// batch on a busy machine too.
func readTogether(t *testing.T, p providers.Provider, devices []fleet.Device) []batch.Result[providers.State] {
	t.Helper()
	for _, device := range devices {
		target, _ := parseTarget(device.Settings)
		p.(*provider).agent(target).reads.Window = 200 * time.Millisecond
	}
	results := make([]batch.Result[providers.State], len(devices))
	var calls sync.WaitGroup
	for i, device := range devices {
		calls.Go(func() { results[i].Value, results[i].Err = p.Read(t.Context(), device) })
	}
	calls.Wait()
	return results
}

func wantState(t *testing.T, p providers.Provider, device fleet.Device, want providers.State) {
	t.Helper()
	if got, err := p.Read(t.Context(), device); got != want || err != nil {
		t.Fatalf("Read = %v, %v; want %v", got, err, want)
	}
}

func wantUnknown(t *testing.T, p providers.Provider, device fleet.Device, text string) {
	t.Helper()
	state, err := p.Read(t.Context(), device)
	if state != providers.Unknown {
		t.Errorf("Read = %v, want unknown", state)
	}
	wantError(t, err, text)
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) || strings.Contains(err.Error(), "canary") {
		t.Errorf("got %v; want an error about %q, with no secret", err, text)
	}
}

// rewriting edits version 1 and 2c packets, to make snmpd pass for other firmware.
func rewriting(t *testing.T, edit func(*gosnmp.SnmpPacket)) udptest.Filter {
	return func(datagram []byte) [][]byte {
		packet, err := new(gosnmp.GoSNMP).SnmpDecodePacket(datagram)
		if err == nil {
			edit(packet)
			datagram, err = packet.MarshalMsg()
		}
		if err != nil {
			t.Error(err)
		}
		return udptest.Pass(datagram)
	}
}
