package snmp

import (
	"errors"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/gosnmp/gosnmp"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/testing/peer"
	"github.com/napctl/napctl/providers"
	"github.com/napctl/napctl/providers/internal/testkit"
	"github.com/napctl/napctl/providers/internal/udptest"
	"github.com/napctl/napctl/providers/providertest"
)

// startStriped serves outlets of which every third is on.
func startStriped(t *testing.T, n int) *peer.PDU {
	t.Helper()
	pdu := peer.StartPDU(t, peer.PDUOptions{Outlets: peer.APCOutlets(n)})
	for outlet := 3; outlet <= n; outlet += 3 {
		pdu.SetPower(outlet, true)
	}
	return pdu
}

// wantStriped reads the outlets together. Those in broken must fail with text.
func wantStriped(t *testing.T, p providers.Provider, devices []fleet.Device, text string, broken ...int) {
	t.Helper()
	for i, result := range readTogether(t, p, devices) {
		want := providers.Off
		if slices.Contains(broken, i+1) {
			want = providers.Unknown
			wantError(t, result.Err, text)
		} else if (i+1)%3 == 0 {
			want = providers.On
		}
		if result.Value != want {
			t.Errorf("outlet %d is %v, %v; want %v", i+1, result.Value, result.Err, want)
		}
	}
}

func TestReadsThatArriveTogetherSharePackets(t *testing.T) {
	t.Parallel()
	relay := udptest.Start(t, startStriped(t, 48).Address, udptest.Pass, udptest.Pass)
	wantStriped(t, bare(), outletsAt(t, relay.Address, 48), "")
	if n := len(relay.Requests()); n != 3 {
		t.Errorf("48 outlets took %d packets, want 3", n)
	}
}

func TestAMissingOutletFailsAlone(t *testing.T) {
	t.Parallel()
	pdu := startStriped(t, 12)
	pdu.SetState(1, "missing", "")
	pdu.SetState(6, "missing", "")
	for version, packets := range map[string]int{"1": 4, "2c": 1} {
		relay := udptest.Start(t, pdu.Address, udptest.Pass, udptest.Pass)
		wantStriped(t, bare(), outletsAt(t, relay.Address, 13, fleet.Settings{"version": testkit.Text(version)}), "has no .1.3", 1, 6, 13)
		if n := len(relay.Requests()); n != packets {
			t.Errorf("version %s took %d packets, want %d", version, n, packets)
		}
	}
}

func TestAnErrorThatNamesNoOutletIsTracedToOne(t *testing.T) {
	t.Parallel()
	relay := udptest.Start(t, startStriped(t, 12).Address, udptest.Pass, rewriting(t, func(p *gosnmp.SnmpPacket) {
		if slices.ContainsFunc(p.Variables, func(v gosnmp.SnmpPDU) bool { return strings.HasSuffix(v.Name, ".7") }) {
			p.Error, p.ErrorIndex = gosnmp.GenErr, 0
		}
	}))
	wantStriped(t, bare(), outletsAt(t, relay.Address, 12), "GenErr", 7)
}

func TestTooBigShrinksPacketsForGood(t *testing.T) {
	t.Parallel()
	relay := udptest.Start(t, startStriped(t, 24).Address, udptest.Pass, rewriting(t, func(p *gosnmp.SnmpPacket) {
		if len(p.Variables) > 5 {
			p.Error, p.Variables = gosnmp.TooBig, nil
		}
	}))
	p, devices := bare(), outletsAt(t, relay.Address, 24)
	// Packets of 16 and 8 fail, and then each read takes six of 4.
	for _, want := range []int{8, 14} {
		wantStriped(t, p, devices, "")
		if n := len(relay.Requests()); n != want {
			t.Errorf("sent %d packets so far, want %d", n, want)
		}
	}
}

func TestAShuffledOrShortReplyGivesNoOutletAnothersState(t *testing.T) {
	t.Parallel()
	relay := udptest.Start(t, startStriped(t, 12).Address, udptest.Pass, rewriting(t, func(p *gosnmp.SnmpPacket) {
		slices.Reverse(p.Variables)
		p.Variables = slices.DeleteFunc(p.Variables, func(v gosnmp.SnmpPDU) bool { return strings.HasSuffix(v.Name, ".2") })
	}))
	wantStriped(t, bare(), outletsAt(t, relay.Address, 12), "left out", 2)
}

func TestALostPacketIsSentAgain(t *testing.T) {
	t.Parallel()
	lost := false
	relay := udptest.Start(t, startStriped(t, 3).Address, udptest.Pass, func(datagram []byte) [][]byte {
		if !lost {
			lost = true
			return nil
		}
		return udptest.Pass(datagram)
	})
	wantState(t, bare(), deviceAt(t, relay.Address, 3, fleet.Settings{"timeout": testkit.Duration(4 * brief)}), providers.On)
}

func TestDeadPDUCostsOneTimeoutForAllOfItsOutletsAndIsAskedAgainLater(t *testing.T) {
	t.Parallel()
	var (
		alive atomic.Bool
		once  sync.Once
		asked = make(chan struct{})
	)
	relay := udptest.Start(t, startStriped(t, 48).Address, func(datagram []byte) [][]byte {
		once.Do(func() { close(asked) })
		if alive.Load() {
			return udptest.Pass(datagram)
		}
		return nil
	}, udptest.Pass)
	p := bare()
	var calls sync.WaitGroup
	for i, device := range outletsAt(t, relay.Address, 48, fleet.Settings{"timeout": testkit.Duration(brief)}) {
		if i == 40 {
			// The rest miss the first batch.
			<-asked
		}
		calls.Go(func() { wantUnknown(t, p, device, "no answer within 1s") })
	}
	calls.Wait()
	if n := len(relay.Requests()); n > 3 {
		t.Errorf("sent %d packets, want one and its two resends", n)
	}
	alive.Store(true)
	wantState(t, p, deviceAt(t, relay.Address, 3), providers.On)
}

func TestGarbledReplyShowsNoSecret(t *testing.T) {
	t.Parallel()
	relay := udptest.Start(t, startStriped(t, 1).Address, udptest.Pass, func(datagram []byte) [][]byte {
		return udptest.Pass(datagram[:len(datagram)-2])
	})
	_, err := bare().Read(t.Context(), deviceAt(t, relay.Address, 1))
	// The whole text, since the library would give the community in hexadecimal.
	if want := "PDU " + relay.Address + ": its reply could not be understood or verified; check version and the credentials"; err == nil || err.Error() != want {
		t.Errorf("got %v", err)
	}
}

func TestFailedReadSaysWhetherItWasTheNetworkTheLoginOrTheOutlet(t *testing.T) {
	t.Parallel()
	pdu := peer.StartPDU(t, peer.PDUOptions{Users: []peer.SNMPUser{testUser}})
	pdu.SetState(2, "string", "")
	hurry, wrong := fleet.Settings{"timeout": testkit.Duration(brief / 5)}, testkit.Secret(providertest.Canary)
	for _, test := range []struct {
		device fleet.Device
		class  error
		text   string
	}{
		{deviceAt(t, udptest.Unused(t), 1), providers.ErrUnreachable, "nothing listens"},
		{deviceAt(t, udptest.Silent(t).Address, 1, hurry, asUser(testUser)), providers.ErrUnreachable, "no answer"},
		{deviceAt(t, pdu.Address, 1, hurry, fleet.Settings{"community": wrong}), providers.ErrUnreachable, "either it cannot be reached or the login is wrong"},
		{deviceAt(t, pdu.Address, 1, asUser(testUser), fleet.Settings{"auth_password": wrong}), providers.ErrRefused, "auth_password"},
		{deviceAt(t, pdu.Address, 99), providers.ErrNoTarget, "has no"},
		{deviceAt(t, pdu.Address, 99, fleet.Settings{"version": testkit.Text("1")}), providers.ErrNoTarget, "has no"},
		{deviceAt(t, pdu.Address, 2), nil, "blank"},
	} {
		_, err := bare().Read(t.Context(), test.device)
		wantError(t, err, test.text)
		for _, class := range []error{providers.ErrUnreachable, providers.ErrRefused, providers.ErrNoTarget} {
			if errors.Is(err, class) != errors.Is(test.class, class) {
				t.Errorf("got %v, want it to wrap %v alone", err, test.class)
			}
		}
	}
}
