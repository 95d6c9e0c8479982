package ipmi

import (
	"cmp"
	"context"
	"flag"
	"net"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/bougou/go-ipmi/pkg/bmc"
	"github.com/bougou/go-ipmi/pkg/hal/mock"
	"github.com/bougou/go-ipmi/pkg/handlers"
	"github.com/bougou/go-ipmi/pkg/server"
	"github.com/bougou/go-ipmi/pkg/transport/udp"
	"github.com/bougou/go-ipmi/pkg/types"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/testing/peer"
	"github.com/napctl/napctl/providers"
	"github.com/napctl/napctl/providers/internal/testkit"
	"github.com/napctl/napctl/providers/internal/udptest"
	"github.com/napctl/napctl/providers/providertest"
)

const (
	testUser     = "bmc-canary-user"
	testPassword = "bmc-canary-password"
	// patient is a timeout that a busy test machine does not reach, and brief one
	// for tests that wait it out.
	patient = 20 * time.Second
	brief   = 1500 * time.Millisecond
)

// The kinds of packet, by the byte that holds the payload type and its flags.
const (
	probePacket  = 0x00
	openRequest  = 0x10
	openResponse = 0x11
	rakp1        = 0x12
	rakp2        = 0x13
	rakp3        = 0x14
	rakp4        = 0x15
	sealedPacket = 0xc0

	payloadStart = 16
)

// These tests mostly wait for a BMC, so more of them can run at once than there are cores.
func TestMain(m *testing.M) {
	_ = flag.Set("test.parallel", "8")
	os.Exit(m.Run())
}

func kindOf(datagram []byte) byte { return datagram[5] }

// suitesAsked returns the authentication algorithm of each request for a
// session, as the number of its suite.
func suitesAsked(relay *udptest.Relay) (suites []int) {
	for _, datagram := range relay.Requests() {
		if kindOf(datagram) == openRequest {
			suites = append(suites, map[byte]int{1: 3, 3: 17}[datagram[payloadStart+12]])
		}
	}
	return suites
}

// distinct counts the different packets of one kind that were sent.
func distinct(relay *udptest.Relay, kind byte) int {
	seen := map[string]bool{}
	for _, datagram := range relay.Requests() {
		if kindOf(datagram) == kind {
			seen[string(datagram)] = true
		}
	}
	return len(seen)
}

// onNth applies filter to the nth packet of one kind, counting from 1.
func onNth(kind byte, n int, filter udptest.Filter) udptest.Filter {
	return func(datagram []byte) [][]byte {
		if kindOf(datagram) == kind {
			n--
			if n == 0 {
				return filter(datagram)
			}
		}
		return udptest.Pass(datagram)
	}
}

func settingsFor(address string) fleet.Settings {
	return fleet.Settings{
		"address": testkit.Text(address), "username": testkit.Secret(testUser), "password": testkit.Secret(testPassword), "timeout": testkit.Duration(patient),
	}
}

func deviceAt(t *testing.T, address string, changes fleet.Settings) fleet.Device {
	t.Helper()
	return providertest.Device(t, Kind(), "node", testkit.With(settingsFor(address), changes))
}

// bare has no wrappers, and does not wait between logins.
func bare(t *testing.T) *provider {
	p := newProvider(providers.Env{}, &loginLimiter{})
	t.Cleanup(func() { _ = p.Close() })
	return p
}

func startSim(t *testing.T, options peer.BMCOptions) *peer.BMC {
	t.Helper()
	options.Username, options.Password = testUser, testPassword
	return peer.StartBMC(t, options)
}

func wantState(t *testing.T, p providers.Provider, device fleet.Device, want providers.State) {
	t.Helper()
	if got, err := p.Read(t.Context(), device); got != want || err != nil {
		t.Fatalf("Read = %v, %v; want %v", got, err, want)
	}
}

// wantUnknown checks that a read fails with an error that holds text and no secret.
func wantUnknown(t *testing.T, p providers.Provider, device fleet.Device, text string) error {
	t.Helper()
	state, err := p.Read(t.Context(), device)
	if state != providers.Unknown || err == nil || !strings.Contains(err.Error(), text) || strings.Contains(err.Error(), "canary") {
		t.Fatalf("Read = %v, %v; want an error about %q, with no secret", state, err, text)
	}
	return err
}

// wantNoSession first closes the providers.
func wantNoSession(t *testing.T, sim *peer.BMC, users ...providers.Provider) {
	t.Helper()
	for _, p := range users {
		_ = p.Close()
	}
	if n := sim.Sessions(); n != 0 {
		t.Errorf("the BMC still holds %d sessions", n)
	}
}

// fakeBMC is go-ipmi's server, for what ipmi_sim cannot show.
type fakeBMC struct {
	*bmc.BMC
	address string
}

type fakeOptions struct {
	username, password string
	// suites is only 17 if unset, and privilege is the administrator's.
	suites    []types.CipherSuiteID
	privilege bmc.PrivilegeLevel
	kg        []byte
	handlers  map[types.Command]handlers.HandlerFunc
}

func startFake(t *testing.T, options fakeOptions) fakeBMC {
	t.Helper()
	if options.suites == nil {
		options.suites = []types.CipherSuiteID{17}
	}
	if options.privilege == 0 {
		options.privilege = bmc.PrivilegeLevelAdministrator
	}
	b := bmc.New(bmc.DeviceInfo{IPMIVersion: 0x20}, [16]byte{1}, mock.New(), bmc.WithCipherSuites(options.suites), bmc.WithKG(options.kg))
	user, err := b.Users.Add(2, cmp.Or(options.username, testUser))
	if err != nil {
		t.Fatal(err)
	}
	user.SetPassword([]byte(cmp.Or(options.password, testPassword)))
	user.Enabled, user.ChannelAccess[1] = true, bmc.UserChannelAccess{Enabled: true, MaxPrivilege: options.privilege}

	registry := handlers.NewRegistry()
	handlers.RegisterAllHandlers(registry)
	for command, handler := range options.handlers {
		registry.Register(command, handler)
	}
	conn, err := net.ListenUDP("udp", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		t.Fatal(err)
	}
	s := server.NewServer(b, udp.Wrap(conn), server.WithHandlerRegistry(registry))
	go func() { _ = s.Serve(t.Context()) }()
	t.Cleanup(func() { _ = s.Close() })
	return fakeBMC{b, conn.LocalAddr().String()}
}

// answering makes a fake BMC give one fixed response to a command.
func answering(command types.Command, code types.CompletionCode, data ...byte) fakeOptions {
	return fakeOptions{handlers: map[types.Command]handlers.HandlerFunc{
		command: func(context.Context, *handlers.HandlerContext, []byte) ([]byte, types.CompletionCode, error) {
			return data, code, nil
		},
	}}
}
