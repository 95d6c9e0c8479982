package ipmi

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/bougou/go-ipmi/pkg/handlers"
	"github.com/bougou/go-ipmi/pkg/types"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/testing/peer"
	"github.com/napctl/napctl/providers"
	"github.com/napctl/napctl/providers/internal/testkit"
	"github.com/napctl/napctl/providers/internal/udptest"
	"github.com/napctl/napctl/providers/providertest"
)

var defaultTimeoutOnly = fleet.Settings{"timeout": nil}

func TestConformanceOnIpmiSim(t *testing.T) {
	t.Parallel()
	sims := []*peer.BMC{startSim(t, peer.BMCOptions{}), startSim(t, peer.BMCOptions{})}
	conform(t, sims)
	for _, sim := range sims {
		wantNoSession(t, sim)
	}
}

func TestConformanceOnPyghmi(t *testing.T) {
	t.Parallel()
	conform(t, []*peer.BMC{peer.StartPyghmi(t), peer.StartPyghmi(t)})
}

// conform gives the working devices no more than an address and a login.
func conform(t *testing.T, sims []*peer.BMC) {
	fixture := providertest.Fixture{
		Kind:    Kind(),
		Host:    "127.0.0.1",
		Dead:    testkit.With(settingsFor(udptest.Silent(t).Address), fleet.Settings{"timeout": testkit.Duration(200 * time.Millisecond)}),
		Silent:  testkit.With(settingsFor(udptest.Silent(t).Address), fleet.Settings{"timeout": testkit.Duration(time.Hour)}),
		Refused: testkit.With(settingsFor(sims[0].Address), fleet.Settings{"password": testkit.Secret(providertest.Canary)}),
		Secrets: []string{testUser, testPassword},
	}
	for _, sim := range sims {
		fixture.Targets = append(fixture.Targets, providertest.Target{
			Settings: testkit.With(settingsFor(sim.Address), defaultTimeoutOnly),
			IsOn:     func(testing.TB) bool { return sim.Power() },
			SetOn:    func(_ testing.TB, on bool) { sim.SetPower(on) },
			LastOperation: func(testing.TB) fleet.Operation {
				commands := sim.Commands()
				return fleet.Operation(commands[len(commands)-1].Name)
			},
		})
	}
	providertest.Run(t, fixture)
}

func TestIpmitoolSeesEachSwitch(t *testing.T) {
	t.Parallel()
	sim, p := startSim(t, peer.BMCOptions{}), bare(t)
	for _, op := range []fleet.Operation{fleet.PowerOn, fleet.Shutdown, fleet.PowerOn, fleet.Cut} {
		if err := p.Switch(t.Context(), deviceAt(t, sim.Address, nil), op); err != nil {
			t.Fatal(err)
		}
		if on := sim.PowerByIpmitool(); on != (op == fleet.PowerOn) {
			t.Fatalf("after %s, ipmitool says on = %t", op, on)
		}
	}
}

func TestShutdownIsASoftOffAndNeverCutsPower(t *testing.T) {
	t.Parallel()
	sim, p := startSim(t, peer.BMCOptions{On: true, IgnoreShutdown: true}), bare(t)
	device := deviceAt(t, sim.Address, nil)
	if err := p.Switch(t.Context(), device, fleet.Shutdown); err != nil {
		t.Fatal(err)
	}
	wantState(t, p, device, providers.On)
	if got := sim.Commands(); len(got) != 1 || got[0].Name != "shutdown" {
		t.Errorf("the BMC received %v", got)
	}
}

func TestIPv6AddressReachesTheBMC(t *testing.T) {
	t.Parallel()
	sim := startSim(t, peer.BMCOptions{On: true, IPv6: true})
	wantState(t, bare(t), deviceAt(t, sim.Address, nil), providers.On)
}

func TestAReadTakesSevenRoundTrips(t *testing.T) {
	t.Parallel()
	relay := udptest.Start(t, startSim(t, peer.BMCOptions{}).Address, udptest.Pass, udptest.Pass)
	p := bare(t)
	wantState(t, p, deviceAt(t, relay.Address, suite3Only), providers.Off)
	_ = p.Close()
	var kinds []byte
	for _, datagram := range relay.Requests() {
		kinds = append(kinds, kindOf(datagram))
	}
	if want := []byte{probePacket, openRequest, rakp1, rakp3, sealedPacket, sealedPacket, sealedPacket}; !slices.Equal(kinds, want) {
		t.Errorf("sent % x, want % x", kinds, want)
	}
}

func TestSilentBMCsCostOneTimeoutTogether(t *testing.T) {
	t.Parallel()
	p := Kind().Open(providers.Env{})
	defer p.Close()
	relays := make([]*udptest.Relay, 100)
	var calls sync.WaitGroup
	for i := range relays {
		relays[i] = udptest.Silent(t)
		device := deviceAt(t, relays[i].Address, fleet.Settings{"timeout": testkit.Duration(brief)})
		calls.Go(func() {
			_, err := p.Read(t.Context(), device)
			if err == nil || !strings.Contains(err.Error(), "no answer within 1.5s") {
				t.Errorf("got %v", err)
			}
			// Were they read in turn, the others would still be untouched.
			if slices.ContainsFunc(relays, func(r *udptest.Relay) bool { return len(r.Requests()) == 0 }) {
				t.Error("one BMC timed out before another was asked")
			}
		})
	}
	calls.Wait()
	for _, relay := range relays {
		if n := len(relay.Requests()); n > 4 || distinct(relay, probePacket) != 1 || suitesAsked(relay) != nil {
			t.Fatalf("sent %d packets, want one probe and its resends", n)
		}
	}
}

func TestClosedPortIsNamed(t *testing.T) {
	t.Parallel()
	_ = wantUnknown(t, bare(t), deviceAt(t, udptest.Unused(t), nil), "nothing listens")
}

func TestOnlyThePowerBitDecides(t *testing.T) {
	t.Parallel()
	for first, want := range map[byte]providers.State{0x7e: providers.Off, 0x01: providers.On, 0x7f: providers.On} {
		fake := startFake(t, answering(types.CommandGetChassisStatus, types.CodeOK, first, 0xff, 0xff))
		wantState(t, bare(t), deviceAt(t, fake.address, nil), want)
	}
}

func TestBlankOrDeclinedStatusIsUnknownAndNeverOff(t *testing.T) {
	t.Parallel()
	for text, options := range map[string]fakeOptions{
		"blank":     answering(types.CommandGetChassisStatus, types.CodeOK),
		"cut short": answering(types.CommandGetChassisStatus, types.CodeOK, 0),
		"0xc1":      answering(types.CommandGetChassisStatus, types.CodeInvalidCommand, 0, 0, 0),
	} {
		fake := startFake(t, options)
		p := bare(t)
		_ = wantUnknown(t, p, deviceAt(t, fake.address, nil), text)
		_ = p.Close()
		if n := fake.Sessions.Count(); n != 0 {
			t.Errorf("%s: %d sessions are left", text, n)
		}
	}
}

func TestReadRaisesItsPrivilegeIfTheBMCInsists(t *testing.T) {
	t.Parallel()
	raised := false
	fake := startFake(t, fakeOptions{handlers: map[types.Command]handlers.HandlerFunc{
		types.CommandSetSessionPrivilegeLevel: func(_ context.Context, _ *handlers.HandlerContext, level []byte) ([]byte, types.CompletionCode, error) {
			raised = true
			return level, types.CodeOK, nil
		},
		types.CommandGetChassisStatus: func(context.Context, *handlers.HandlerContext, []byte) ([]byte, types.CompletionCode, error) {
			if !raised {
				return nil, types.CodeInsufficientPrivilege, nil
			}
			return []byte{1, 0, 0}, types.CodeOK, nil
		},
	}})
	wantState(t, bare(t), deviceAt(t, fake.address, nil), providers.On)
}

func TestDeclinedCommandsAreClassified(t *testing.T) {
	if testing.Short() {
		t.Skip("this waits out a timeout")
	}
	t.Parallel()
	for code, want := range map[types.CompletionCode]error{
		0xc0: providers.ErrTransient, 0xc4: providers.ErrTransient, 0xd2: providers.ErrTransient,
		0xc3: providers.ErrUnconfirmed, 0xcf: providers.ErrUnconfirmed,
		0xd4: nil, 0xd5: nil,
	} {
		fake := startFake(t, answering(types.CommandChassisControl, code))
		err := bare(t).Switch(t.Context(), deviceAt(t, fake.address, fleet.Settings{"timeout": testkit.Duration(2 * brief)}), fleet.Shutdown)
		for _, verdict := range []error{providers.ErrTransient, providers.ErrUnconfirmed, providers.ErrRefused} {
			if err == nil || errors.Is(err, verdict) != errors.Is(want, verdict) {
				t.Errorf("code %#x: got %v, want %v", uint8(code), err, want)
			}
		}
	}
}

func TestOnlyACommandThatWasSentIsUnconfirmed(t *testing.T) {
	t.Parallel()
	// The first sealed exchange raises the privilege, and the second is the command.
	for answered, wantSent := range []bool{false, true} {
		t.Run("", func(t *testing.T) {
			t.Parallel()
			sim := startSim(t, peer.BMCOptions{})
			relay := udptest.Start(t, sim.Address, udptest.Pass, func(datagram []byte) [][]byte {
				if kindOf(datagram) == sealedPacket {
					answered--
					if answered < 0 {
						return nil
					}
				}
				return udptest.Pass(datagram)
			})
			device := deviceAt(t, relay.Address, fleet.Settings{"timeout": testkit.Duration(2 * brief)})
			err := bare(t).Switch(t.Context(), device, fleet.PowerOn)
			if err == nil || errors.Is(err, providers.ErrUnconfirmed) != wantSent || errors.Is(err, providers.ErrUnreachable) == wantSent || sim.Power() != wantSent {
				t.Errorf("got %v with on = %t; want sent = %t", err, sim.Power(), wantSent)
			}
			wantNoSession(t, sim)
		})
	}
}
