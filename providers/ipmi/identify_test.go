package ipmi

import (
	"errors"
	"strings"
	"testing"

	"github.com/bougou/go-ipmi/pkg/types"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/testing/peer"
	"github.com/napctl/napctl/providers"
	"github.com/napctl/napctl/providers/internal/testkit"
	"github.com/napctl/napctl/providers/internal/udptest"
)

func identifyAfterRead(t *testing.T, p providers.Provider, device fleet.Device) (string, error) {
	t.Helper()
	wantState(t, p, device, providers.Off)
	return p.(providers.Identifier).Identify(t.Context(), device)
}

// identifyPatiently reads again after an error, since a busy test machine can make the GUID late.
func identifyPatiently(t *testing.T, p providers.Provider, device fleet.Device) (id string, err error) {
	t.Helper()
	for range maxTimeouts {
		if id, err = identifyAfterRead(t, p, device); err == nil {
			break
		}
	}
	return id, err
}

func TestHostHasOneSpelling(t *testing.T) { testkit.WantOneSpelling(t, Kind(), settingsFor) }

func TestAMachineIsKnownByItsSystemGUID(t *testing.T) {
	t.Parallel()
	for guid, want := range map[string]string{
		"0123456789ABCDEF0123456789ABCDEF": "01234567-89ab-cdef-0123-456789abcdef",
		"fedcba9876543210fedcba9876543210": "fedcba98-7654-3210-fedc-ba9876543210",
		strings.Repeat("0", 32):            "",
		strings.Repeat("f", 32):            "",
		"0102030405060708090a0b0c0d0e0f10": "",
	} {
		relay := udptest.Start(t, startSim(t, peer.BMCOptions{GUID: guid}).Address, udptest.Pass, udptest.Pass)
		p, device := bare(t), deviceAt(t, relay.Address, suite3Only)
		if got, err := identifyPatiently(t, p, device); got != want || err != nil {
			t.Errorf("Identify = %q, %v; want %q", got, err, want)
		}
		logins := distinct(relay, rakp1)
		_, _ = p.Identify(t.Context(), device)
		if distinct(relay, rakp1) != logins {
			t.Error("Identify logged in")
		}
	}
}

// pyghmi declines the command in this way, and has a new GUID in its logins after each start.
func TestTheGUIDOfTheLoginIsNoIdentity(t *testing.T) {
	t.Parallel()
	fake := startFake(t, answering(types.CommandGetSystemGUID, 0xc1))
	if got, err := identifyPatiently(t, bare(t), deviceAt(t, fake.address, nil)); got != "" || err != nil {
		t.Errorf("Identify = %q, %v; want none", got, err)
	}
}

func TestABusyBMCHasNotSaidThatItLacksAGUID(t *testing.T) {
	t.Parallel()
	fake := startFake(t, answering(types.CommandGetSystemGUID, types.CodeNodeBusy))
	if got, err := identifyAfterRead(t, bare(t), deviceAt(t, fake.address, nil)); err == nil || errors.Is(err, providers.ErrTransient) {
		t.Errorf("Identify = %q, %v; want an error that is not retried", got, err)
	}
}

// losingGUIDRequests drops the second command of each read that lose picks, counting from 1.
func losingGUIDRequests(lose func(read int) bool) udptest.Filter {
	var commands int
	return func(datagram []byte) [][]byte {
		if kindOf(datagram) == sealedPacket {
			commands++
			if commands%2 == 0 && lose(commands/2) {
				return nil
			}
		}
		return udptest.Pass(datagram)
	}
}

func TestALostRequestIsAnErrorForAsLongAsItIsLost(t *testing.T) {
	t.Parallel()
	sim, losing := startSim(t, peer.BMCOptions{}), make(chan struct{}, 1)
	relay := udptest.Start(t, sim.Address, losingGUIDRequests(func(int) bool { return len(losing) > 0 }), udptest.Pass)
	p, device := bare(t), deviceAt(t, relay.Address, suite3Only)
	want, _ := identifyPatiently(t, p, device)
	losing <- struct{}{}
	for range maxTimeouts + 1 {
		if got, err := identifyAfterRead(t, p, device); err == nil {
			t.Errorf("Identify = %q, want an error", got)
		}
	}
	<-losing
	if got, err := identifyPatiently(t, p, device); got != want || got == "" {
		t.Errorf("Identify = %q, %v; want %q", got, err, want)
	}
	wantNoSession(t, sim, p)
}

func TestABMCThatIgnoresTheCommandIsSoonLeftAlone(t *testing.T) {
	t.Parallel()
	ignoring := losingGUIDRequests(func(read int) bool { return read <= maxTimeouts })
	p := bare(t)
	device := deviceAt(t, udptest.Start(t, startSim(t, peer.BMCOptions{}).Address, ignoring, udptest.Pass).Address, suite3Only)
	// A second request in a read, or one in the last read, would be answered.
	for read := 1; read <= maxTimeouts+1; read++ {
		if got, err := identifyAfterRead(t, p, device); got != "" || (err == nil) != (read > maxTimeouts) {
			t.Errorf("in read %d, Identify = %q, %v", read, got, err)
		}
	}
}
