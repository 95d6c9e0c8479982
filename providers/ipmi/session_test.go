package ipmi

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/bougou/go-ipmi/pkg/protocol"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/testing/peer"
	"github.com/napctl/napctl/providers"
	"github.com/napctl/napctl/providers/internal/testkit"
	"github.com/napctl/napctl/providers/internal/udptest"
	"github.com/napctl/napctl/providers/providertest"
)

var suite3Only = fleet.Settings{"cipher_suite": testkit.Int(3)}

// Sessions would prove nothing if it missed the half-open ones.
func TestPeerCountsASessionThatIsLeftBehind(t *testing.T) {
	t.Parallel()
	sim := startSim(t, peer.BMCOptions{})
	relay := udptest.Start(t, sim.Address, onNth(rakp3, 1, udptest.Drop), udptest.Pass)
	_ = wantUnknown(t, bare(t), deviceAt(t, relay.Address, fleet.Settings{"password": testkit.Secret(providertest.Canary)}), "login refused")
	if n := sim.Sessions(); n != 1 {
		t.Errorf("the BMC holds %d sessions, want the one whose withdrawal was lost", n)
	}
}

func TestCancellingAtAnyStepLeavesNoSessionAndSendsNoCommand(t *testing.T) {
	t.Parallel()
	for _, kind := range []byte{probePacket, openRequest, rakp1, rakp3, sealedPacket} {
		for _, arrives := range []bool{true, false} {
			if kind == rakp1 && !arrives {
				continue // Nothing safe can free that session.
			}
			t.Run(fmt.Sprintf("packet %#x arrives %t", kind, arrives), func(t *testing.T) {
				sim := startSim(t, peer.BMCOptions{On: true})
				ctx, cancel := context.WithCancel(t.Context())
				defer cancel()
				relay := udptest.Start(t, sim.Address, onNth(kind, 1, func(datagram []byte) [][]byte {
					cancel()
					if arrives {
						return udptest.Pass(datagram)
					}
					return nil
				}), udptest.Pass)
				err := bare(t).Switch(ctx, deviceAt(t, relay.Address, suite3Only), fleet.Cut)
				if !errors.Is(err, context.Canceled) || errors.Is(err, providers.ErrUnconfirmed) {
					t.Errorf("got %v, want a plain cancellation", err)
				}
				wantNoSession(t, sim)
				if got := sim.Commands(); got != nil {
					t.Errorf("the BMC received %v", got)
				}
			})
		}
	}
}

func TestCloseEndsACallAndItsSession(t *testing.T) {
	t.Parallel()
	sim, loggedIn := startSim(t, peer.BMCOptions{}), make(chan struct{})
	relay := udptest.Start(t, sim.Address, udptest.Pass, onNth(sealedPacket, 1, func([]byte) [][]byte {
		close(loggedIn)
		return nil
	}))
	p, device, result := bare(t), deviceAt(t, relay.Address, nil), make(chan error, 1)
	go func() {
		_, err := p.Read(t.Context(), device)
		result <- err
	}()
	<-loggedIn
	if err := p.Close(); err != nil {
		t.Fatal(err)
	}
	wantNoSession(t, sim)
	if err := <-result; !errors.Is(err, errClosed) {
		t.Errorf("got %v", err)
	}
	_ = wantUnknown(t, p, device, "closed")
}

func TestALostPacketAtAnyStepIsMadeUpFor(t *testing.T) {
	t.Parallel()
	type loss struct{ request, reply udptest.Filter }
	request := func(kind byte, n int) loss { return loss{onNth(kind, n, udptest.Drop), udptest.Pass} }
	reply := func(kind byte) loss { return loss{udptest.Pass, onNth(kind, 1, udptest.Drop)} }
	for name, lost := range map[string]loss{
		"open twice": {func(datagram []byte) [][]byte {
			if kindOf(datagram) == openRequest && datagram[payloadStart] <= 2 {
				return nil
			}
			return udptest.Pass(datagram)
		}, udptest.Pass},
		"probe": request(probePacket, 1), "open": request(openRequest, 1), "RAKP 1": request(rakp1, 1),
		"RAKP 2": reply(rakp2), "RAKP 3": request(rakp3, 1), "RAKP 4": reply(rakp4),
		"command": request(sealedPacket, 1), "status": reply(sealedPacket), "GUID": request(sealedPacket, 2), "logout": request(sealedPacket, 3),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			sim := startSim(t, peer.BMCOptions{On: true})
			p, settings := bare(t), testkit.With(suite3Only, fleet.Settings{"timeout": testkit.Duration(2 * brief)})
			wantState(t, p, deviceAt(t, udptest.Start(t, sim.Address, lost.request, lost.reply).Address, settings), providers.On)
			if name != "RAKP 1" && name != "RAKP 2" {
				wantNoSession(t, sim, p)
			}
		})
	}
}

func TestRepeatedPacketsAreNotARefusal(t *testing.T) {
	t.Parallel()
	twice := func(datagram []byte) [][]byte { return [][]byte{datagram, datagram} }
	for _, filters := range [][2]udptest.Filter{{twice, udptest.Pass}, {udptest.Pass, twice}} {
		sim := startSim(t, peer.BMCOptions{On: true})
		wantState(t, bare(t), deviceAt(t, udptest.Start(t, sim.Address, filters[0], filters[1]).Address, nil), providers.On)
	}
}

func TestUnsignedOrDamagedRepliesAreIgnored(t *testing.T) {
	t.Parallel()
	sim := startSim(t, peer.BMCOptions{On: true})
	// The chassis status is the session's second request, and this one says "off".
	off := protocol.BuildIPMIResponse(0x00, 0x01, 2, 0, []byte{0, 0, 0})
	relay := udptest.Start(t, sim.Address, udptest.Pass, onNth(sealedPacket, 1, func(genuine []byte) [][]byte {
		// A bit of the initialization vector flips the same bit of the message.
		flipped := bytes.Clone(genuine)
		flipped[payloadStart+7] ^= 1
		return [][]byte{
			flipped, sessionlessPacket(off), protocol.BuildRMCPPlusPacket(0, 0, 1, 1, off),
			genuine[:len(genuine)/2], {6}, genuine,
		}
	}))
	wantState(t, bare(t), deviceAt(t, relay.Address, nil), providers.On)
}

func FuzzRepliesNeverPanic(f *testing.F) {
	k := &keys{suite3.integrity, make([]byte, 20), make([]byte, 20)}
	message := protocol.BuildIPMIResponse(0x00, 0x01, 1, 0, []byte{1, 0, 0})
	f.Add(k.seal(1, 1, message))
	f.Add(sessionlessPacket(message))
	f.Add(append(protocol.BuildRMCPPlusPacket(0, 0, 0, 0, make([]byte, 300))[:14], 0xff, 0xff))
	f.Fuzz(func(t *testing.T, datagram []byte) {
		request{}.answeredBy(sessionlessMessage(datagram))
		if got := k.unseal(datagram); got != nil && !bytes.Equal(got, message) {
			t.Errorf("% x passed for signed", datagram)
		}
	})
}

func TestADeadlineOfTheCallerIsReportedAsSuch(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if _, err := bare(t).Read(ctx, deviceAt(t, udptest.Silent(t).Address, nil)); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v", err)
	}
}
