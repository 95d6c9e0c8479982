package ipmi

import (
	"context"
	"errors"
	"reflect"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/bougou/go-ipmi/pkg/bmc"
	"github.com/bougou/go-ipmi/pkg/handlers"
	"github.com/bougou/go-ipmi/pkg/types"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/testing/peer"
	"github.com/napctl/napctl/providers"
	"github.com/napctl/napctl/providers/internal/testkit"
	"github.com/napctl/napctl/providers/internal/udptest"
)

// pyghmi dies on a RAKP message 3 that follows no RAKP message 1 with a user name that it knows.
func TestNoFailedLoginCrashesPyghmi(t *testing.T) {
	t.Parallel()
	bmc, short := peer.StartPyghmi(t), fleet.Settings{"timeout": testkit.Duration(brief / 3)}
	for text, changes := range map[string]fleet.Settings{
		"other algorithms": {"cipher_suite": testkit.Int(17)},
		"check username":   testkit.With(short, fleet.Settings{"username": testkit.Secret("nobody")}),
		"login refused":    {"password": testkit.Secret("wrong")},
	} {
		_ = wantUnknown(t, bare(t), deviceAt(t, bmc.Address, changes), text)
	}
	for _, kind := range []byte{openRequest, rakp1, rakp3} {
		ctx, cancel := context.WithCancel(t.Context())
		relay := udptest.Start(t, bmc.Address, onNth(kind, 1, func([]byte) [][]byte {
			cancel()
			return nil
		}), udptest.Pass)
		if _, err := bare(t).Read(ctx, deviceAt(t, relay.Address, nil)); !errors.Is(err, context.Canceled) {
			t.Errorf("packet %#x: got %v", kind, err)
		}
		cancel()
	}
	wantState(t, bare(t), deviceAt(t, bmc.Address, nil), providers.Off)
}

// A round trip takes 3 s. Both peers draw a new random number for each RAKP message 1.
func TestASlowBMCWorksUnconfigured(t *testing.T) {
	t.Parallel()
	var reads sync.WaitGroup
	for _, bmc := range []*peer.BMC{startSim(t, peer.BMCOptions{}), peer.StartPyghmi(t)} {
		relay := udptest.Slow(t, bmc.Address, func([]byte) time.Duration { return 1500 * time.Millisecond })
		p, device := bare(t), deviceAt(t, relay.Address, defaultTimeoutOnly)
		bmc.SetPower(true)
		reads.Go(func() {
			if state, err := p.Read(t.Context(), device); state != providers.On {
				t.Errorf("Read = %v, %v", state, err)
			}
			if err := p.Switch(t.Context(), device, fleet.Shutdown); err != nil || len(bmc.Commands()) != 1 || distinct(relay, rakp1) != 1 {
				t.Errorf("got %v after %d logins, and the BMC received %v", err, distinct(relay, rakp1), bmc.Commands())
			}
		})
	}
	reads.Wait()
}

// pyghmi takes the first question for a new client, and forgets the session of the port that it came from.
func TestALateCopyOfTheFirstQuestionLeavesTheLoginAlone(t *testing.T) {
	t.Parallel()
	// The question is sent again after 1 s. Its first copy arrives between Open Session and RAKP message 1.
	delays := map[byte]time.Duration{probePacket: 2 * time.Second, rakp1: 2 * time.Second}
	relay := udptest.Slow(t, peer.StartPyghmi(t).Address, func(datagram []byte) time.Duration {
		defer delete(delays, kindOf(datagram))
		return delays[kindOf(datagram)]
	})
	wantState(t, bare(t), deviceAt(t, relay.Address, nil), providers.Off)
	if n := distinct(relay, rakp1); n != 1 {
		t.Errorf("%d logins, want 1", n)
	}
}

// OpenBMC answers the first question at once, and takes its time over the login.
func TestABMCThatIsSlowOnlyToLogIn(t *testing.T) {
	if testing.Short() {
		t.Skip("this waits for two slow answers")
	}
	t.Parallel()
	relay := udptest.Start(t, startFake(t, fakeOptions{}).address, udptest.Pass, func(datagram []byte) [][]byte {
		if kindOf(datagram) == openResponse && datagram[payloadStart] == 1 || kindOf(datagram) == rakp2 {
			time.Sleep(2 * time.Second)
		}
		return udptest.Pass(datagram)
	})
	wantState(t, bare(t), deviceAt(t, relay.Address, defaultTimeoutOnly), providers.Off)
	if n := distinct(relay, rakp1); n != 1 {
		t.Errorf("%d logins, want 1", n)
	}
}

const privilegeAt, roleAt = payloadStart + 1, payloadStart + 24

// FreeIPMI calls its workaround for these BMCs opensesspriv.
func TestABMCThatHashesThePrivilegeOfOpenSession(t *testing.T) {
	t.Parallel()
	for _, changes := range []fleet.Settings{nil, {"privilege": testkit.Text("administrator")}} {
		var opened byte
		relay := udptest.Start(t, startFake(t, fakeOptions{}).address, func(datagram []byte) [][]byte {
			if kindOf(datagram) == openRequest {
				opened = datagram[privilegeAt]
			} else if kindOf(datagram) == rakp1 {
				datagram[roleAt] = datagram[roleAt]&0xf0 | opened
			}
			return udptest.Pass(datagram)
		}, udptest.Pass)
		wantState(t, bare(t), deviceAt(t, relay.Address, changes), providers.Off)
	}
}

// refusingUnless turns the answer to one kind of request into a refusal of the role, unless the request's byte at is want.
func refusingUnless(kind byte, at int, want byte) (onRequest, onReply udptest.Filter) {
	var asked byte
	return func(datagram []byte) [][]byte {
			if kindOf(datagram) == kind {
				asked = datagram[at] & 0x0f
			}
			return udptest.Pass(datagram)
		}, func(datagram []byte) [][]byte {
			if kindOf(datagram) == kind+1 && asked != want {
				datagram[payloadStart+1] = byte(types.RmcpStatusCodeInvalidRole)
			}
			return udptest.Pass(datagram)
		}
}

func TestBMCsThatTakeOnlyThePrivilegesThatIpmitoolAsksFor(t *testing.T) {
	t.Parallel()
	onRequest, onReply := refusingUnless(openRequest, privilegeAt, 0)
	wantState(t, bare(t), deviceAt(t, udptest.Start(t, startFake(t, fakeOptions{}).address, onRequest, onReply).Address, nil), providers.Off)
	onRequest, onReply = refusingUnless(rakp1, roleAt, byte(types.PrivilegeLevelAdministrator))
	wantState(t, bare(t), deviceAt(t, udptest.Start(t, startFake(t, fakeOptions{}).address, onRequest, onReply).Address, nil), providers.Off)
}

func TestABMCThatLetsOnlyAnAdministratorSwitch(t *testing.T) {
	t.Parallel()
	options := fakeOptions{handlers: map[types.Command]handlers.HandlerFunc{
		types.CommandChassisControl: func(_ context.Context, request *handlers.HandlerContext, _ []byte) ([]byte, types.CompletionCode, error) {
			if request.Session.PrivilegeLevel < bmc.PrivilegeLevelAdministrator {
				return nil, types.CodeInsufficientPrivilege, nil
			}
			return nil, types.CodeOK, nil
		},
	}}
	if err := bare(t).Switch(t.Context(), deviceAt(t, startFake(t, options).address, nil), fleet.PowerOn); err != nil {
		t.Error(err)
	}
	options.privilege = bmc.PrivilegeLevelOperator
	p, device := bare(t), deviceAt(t, startFake(t, options).address, nil)
	if err := p.Switch(t.Context(), device, fleet.PowerOn); !errors.Is(err, errPrivilege) || errors.Is(err, providers.ErrRefused) {
		t.Errorf("got %v, want advice and no refusal", err)
	}
	wantState(t, p, device, providers.Off)
}

func TestAWeakBMCGetsNoTwoLoginsWithinFiveSeconds(t *testing.T) {
	t.Parallel()
	sim, logins := startSim(t, peer.BMCOptions{}), make(chan time.Time, 100)
	device := deviceAt(t, udptest.Start(t, sim.Address, func(datagram []byte) [][]byte {
		if kindOf(datagram) == rakp1 {
			logins <- time.Now()
		}
		return udptest.Pass(datagram)
	}, udptest.Pass).Address, nil)
	// As a daemon does, each round opens the provider anew.
	for _, op := range []fleet.Operation{fleet.PowerOn, fleet.Cut} {
		p := Kind().Open(providers.Env{})
		_, readErr := p.Read(t.Context(), device)
		_, measureErr := p.(providers.Meter).Measure(t.Context(), device)
		if err := errors.Join(readErr, measureErr, p.Switch(t.Context(), device, op)); err != nil {
			t.Fatal(err)
		}
		wantNoSession(t, sim, p)
	}
	if len(logins) != 2 {
		t.Fatalf("%d logins, want one in each round", len(logins))
	}
	if first, second := <-logins, <-logins; second.Sub(first) < 5*time.Second || Kind().Poll < 5*time.Second {
		t.Errorf("the logins were %v apart, and polls are %v", second.Sub(first), Kind().Poll)
	}
}

func TestAKeptSessionEndsByItself(t *testing.T) {
	if testing.Short() {
		t.Skip("this waits out a session's idle time")
	}
	t.Parallel()
	fake := startFake(t, fakeOptions{})
	wantState(t, bare(t), deviceAt(t, fake.address, nil), providers.Off)
	for deadline := time.Now().Add(sessionIdleTime + patient); fake.Sessions.Count() > 0; time.Sleep(100 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("the session is still open")
		}
	}
}

func TestACommandFindsOutThatItsSessionWasDropped(t *testing.T) {
	t.Parallel()
	sim := startSim(t, peer.BMCOptions{On: true})
	var isDropped atomic.Bool
	relay := udptest.Start(t, sim.Address, func(datagram []byte) [][]byte {
		isDropped.CompareAndSwap(kindOf(datagram) == rakp1, false)
		if isDropped.Load() && kindOf(datagram) == sealedPacket {
			return nil
		}
		return udptest.Pass(datagram)
	}, udptest.Pass)
	p, device := bare(t), deviceAt(t, relay.Address, fleet.Settings{"timeout": testkit.Duration(brief)})
	wantState(t, p, device, providers.On)
	isDropped.Store(true)
	if err := p.Switch(t.Context(), device, fleet.Shutdown); err != nil || len(sim.Commands()) != 1 {
		t.Errorf("got %v, and the BMC received %v", err, sim.Commands())
	}
}

func TestOnlyAFaultThatIsNewEndsAStart(t *testing.T) {
	t.Parallel()
	const overload, controlFault = 0x02, 0x10
	var status atomic.Int32
	fake := startFake(t, fakeOptions{handlers: map[types.Command]handlers.HandlerFunc{
		types.CommandGetChassisStatus: handler(func([]byte) ([]byte, types.CompletionCode) { return []byte{byte(status.Load()), 0, 0}, types.CodeOK }),
	}})
	p, device := bare(t), deviceAt(t, fake.address, nil)
	failureWith := func(bits int32) string {
		status.Store(bits)
		wantState(t, p, device, providers.Off)
		return p.StartFailure(t.Context(), device)
	}
	before := failureWith(overload)
	if err := p.Switch(t.Context(), device, fleet.PowerOn); err != nil {
		t.Fatal(err)
	}
	if old, fresh := failureWith(overload), failureWith(overload|controlFault); before+old != "" || !strings.HasPrefix(fresh, "the BMC reports a power control fault;") {
		t.Errorf("got %q, %q and %q; want only the last to be a failure", before, old, fresh)
	}
}

func TestInspect(t *testing.T) {
	t.Parallel()
	inventory := append([]byte{1, 0, 0, 0, 1, 0, 0, 0xfe, 1, 4, 0}, "\xc4Acme\xcbRacker 9000\xc1"+strings.Repeat("\x00", 32)...)
	fake := startFake(t, fakeOptions{handlers: map[types.Command]handlers.HandlerFunc{
		types.CommandGetChassisStatus: fixed(0x04, 0, 0),
		types.CommandGetDeviceID:      fixed(0x20, 0, 0x82, 0x15, 2, 0, 0xa2, 0x02, 0, 0, 1),
		types.CommandReadFRUData: handler(func(request []byte) ([]byte, types.CompletionCode) {
			return append([]byte{request[3]}, inventory[request[1]:][:request[3]]...), types.CodeOK
		}),
		types.CommandSetSessionPrivilegeLevel: handler(func([]byte) ([]byte, types.CompletionCode) { return nil, 0x81 }),
	}})
	found, err := bare(t).Inspect(t.Context(), deviceAt(t, fake.address, nil))
	facts := map[string]string{}
	for _, fact := range found.Facts {
		facts[fact.Name] = fact.Value
	}
	delete(facts, "round trip")
	want := map[string]string{
		"cipher suite": "17", "privilege": "operator", "firmware": "2.15", "BMC": "manufacturer 674 (Dell), product 256", "model": "Acme Racker 9000",
	}
	if !reflect.DeepEqual(facts, want) || err != nil {
		t.Errorf("got %v, %v; want %v", facts, err, want)
	}
	if w := found.Warnings; len(w) != 2 || !strings.Contains(w[0], "interlock") || !strings.Contains(w[1], "may not switch power") {
		t.Errorf("the warnings are %q", w)
	}
}
