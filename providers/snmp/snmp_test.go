package snmp

import (
	"errors"
	"sync"
	"testing"
	"time"

	"github.com/gosnmp/gosnmp"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/testing/peer"
	"github.com/napctl/napctl/providers"
	"github.com/napctl/napctl/providers/internal/testkit"
	"github.com/napctl/napctl/providers/internal/udptest"
	"github.com/napctl/napctl/providers/providertest"
)

func TestConformanceOnSnmpd(t *testing.T) {
	t.Parallel()
	for version, login := range map[string]fleet.Settings{"1": {"version": testkit.Text("1")}, "2c": nil, "3": asUser(testUser)} {
		t.Run("version "+version, func(t *testing.T) {
			t.Parallel()
			pdu := peer.StartPDU(t, peer.PDUOptions{Users: []peer.SNMPUser{testUser}})
			fixture := providertest.Fixture{
				Kind:    Kind(),
				Host:    "127.0.0.1",
				Dead:    settingsFor(udptest.Silent(t).Address, 1, login, fleet.Settings{"timeout": testkit.Duration(200 * time.Millisecond)}),
				Silent:  settingsFor(udptest.Silent(t).Address, 1, login, fleet.Settings{"timeout": testkit.Duration(time.Hour)}),
				Secrets: []string{"canary"},
			}
			if version == "3" {
				fixture.Refused = settingsFor(pdu.Address, 1, login, fleet.Settings{"auth_password": testkit.Secret(providertest.Canary)})
			}
			for outlet := 1; outlet <= 4; outlet++ {
				fixture.Targets = append(fixture.Targets, providertest.Target{
					Settings: settingsFor(pdu.Address, outlet, login),
					IsOn:     func(testing.TB) bool { return pdu.Power(outlet) },
					SetOn:    func(_ testing.TB, on bool) { pdu.SetPower(outlet, on) },
				})
			}
			providertest.Run(t, fixture)
		})
	}
}

func TestIPv6AddressReachesThePDU(t *testing.T) {
	t.Parallel()
	pdu := peer.StartPDU(t, peer.PDUOptions{On: true, IPv6: true})
	wantState(t, bare(), deviceAt(t, pdu.Address, 1), providers.On)
}

func TestRefusedSetIsAnErrorAndDoesNotStopReads(t *testing.T) {
	t.Parallel()
	pdu := peer.StartPDU(t, peer.PDUOptions{On: true})
	for _, version := range []string{"1", "2c"} {
		p, changes := Kind().Open(providers.Env{}), fleet.Settings{"version": testkit.Text(version)}
		readOnly := deviceAt(t, pdu.Address, 1, changes, fleet.Settings{"community": testkit.Secret(pdu.ReadCommunity)})
		for _, device := range []fleet.Device{readOnly, deviceAt(t, pdu.Address, 99, changes)} {
			err := p.Switch(t.Context(), device, fleet.Cut)
			wantError(t, err, "refused to set")
			if errors.Is(err, providers.ErrUnconfirmed) {
				t.Errorf("%v is not in doubt", err)
			}
		}
		wantState(t, p, readOnly, providers.On)
	}
	if got := pdu.Commands(); got != nil {
		t.Errorf("the PDU obeyed %v", got)
	}
}

func TestOddRepliesToASetAreNotSuccess(t *testing.T) {
	t.Parallel()
	pdu := peer.StartPDU(t, peer.PDUOptions{})
	for text, edit := range map[string]func(*gosnmp.SnmpPacket){
		"try again later":          func(p *gosnmp.SnmpPacket) { p.Error = gosnmp.ResourceUnavailable },
		"no answer to the command": func(p *gosnmp.SnmpPacket) { p.Variables[0].Name += ".1" },
		"has no .1.3":              func(p *gosnmp.SnmpPacket) { p.Variables[0].Type = gosnmp.NoSuchInstance },
	} {
		relay := udptest.Start(t, pdu.Address, udptest.Pass, rewriting(t, edit))
		wantError(t, bare().Switch(t.Context(), deviceAt(t, relay.Address, 1), fleet.PowerOn), text)
	}
}

func TestOnlyACommandThatWasSentIsUnconfirmed(t *testing.T) {
	t.Parallel()
	pdu := peer.StartPDU(t, peer.PDUOptions{})
	mute, hurry := udptest.Start(t, pdu.Address, udptest.Pass, udptest.Drop), fleet.Settings{"timeout": testkit.Duration(brief)}
	err := bare().Switch(t.Context(), deviceAt(t, mute.Address, 1, hurry), fleet.PowerOn)
	if !errors.Is(err, providers.ErrUnconfirmed) || errors.Is(err, providers.ErrUnreachable) || !pdu.PowerBySnmpget(1) {
		t.Errorf("got %v with on = %t, want ErrUnconfirmed and on", err, pdu.Power(1))
	}
	for text, device := range map[string]fleet.Device{
		"version 3 is enabled": deviceAt(t, mute.Address, 1, hurry, asUser(testUser)),
		"nothing listens":      deviceAt(t, udptest.Unused(t), 1),
	} {
		err := bare().Switch(t.Context(), device, fleet.PowerOn)
		wantError(t, err, text)
		if errors.Is(err, providers.ErrUnconfirmed) {
			t.Errorf("%v: the command cannot have arrived", err)
		}
	}
}

func TestDeadPDUCostsOneTimeoutForAllOfItsCommands(t *testing.T) {
	t.Parallel()
	dead, p := udptest.Silent(t), bare()
	var calls sync.WaitGroup
	for _, device := range outletsAt(t, dead.Address, 24, fleet.Settings{"timeout": testkit.Duration(brief)}) {
		calls.Go(func() { wantError(t, p.Switch(t.Context(), device, fleet.Cut), "no answer within 1s") })
	}
	calls.Wait()
	if n := len(dead.Requests()); n > 3 {
		t.Errorf("sent %d packets, want one and its two resends", n)
	}
}

func TestFewPacketsAreInFlightToOnePDU(t *testing.T) {
	t.Parallel()
	var users []peer.SNMPUser
	for _, name := range []string{"a", "b", "c", "d", "e", "f"} {
		users = append(users, peer.SNMPUser{Name: name})
	}
	pdu := peer.StartPDU(t, peer.PDUOptions{Outlets: peer.APCOutlets(24), Users: users})
	for logins, want := range map[int]int{1: 1, len(users): 3} {
		var (
			mu             sync.Mutex
			inFlight, most int
		)
		count := func(change int) udptest.Filter {
			return func(datagram []byte) [][]byte {
				mu.Lock()
				defer mu.Unlock()
				inFlight += change
				most = max(most, inFlight)
				return udptest.Pass(datagram)
			}
		}
		relay, p := udptest.Start(t, pdu.Address, count(1), count(-1)), bare()
		var calls sync.WaitGroup
		for i := range 24 {
			device := deviceAt(t, relay.Address, i+1, asUser(users[i%logins]))
			calls.Go(func() {
				err := p.Switch(t.Context(), device, fleet.PowerOn)
				if state, readErr := p.Read(t.Context(), device); err != nil || state != providers.On {
					t.Errorf("outlet %d: %v, then %v, %v", i+1, err, state, readErr)
				}
			})
		}
		calls.Wait()
		mu.Lock()
		if most > want {
			t.Errorf("with %d logins, %d packets were in flight; want at most %d", logins, most, want)
		}
		mu.Unlock()
	}
}

func TestHostHasOneSpelling(t *testing.T) {
	testkit.WantOneSpelling(t, Kind(), func(host string) fleet.Settings { return settingsFor(host, 1) })
}

func TestALostSecretIsNoFaultOfTheBlock(t *testing.T) {
	deviceAt(t, "pdu", 1, fleet.Settings{"community": {Secret: fleet.LostSecret("the file is missing")}})
}
