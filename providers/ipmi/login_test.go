package ipmi

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/bougou/go-ipmi/pkg/bmc"
	"github.com/bougou/go-ipmi/pkg/types"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/testing/peer"
	"github.com/napctl/napctl/providers"
	"github.com/napctl/napctl/providers/internal/testkit"
	"github.com/napctl/napctl/providers/internal/udptest"
	"github.com/napctl/napctl/providers/providertest"
)

func TestBothCipherSuitesWorkUnconfiguredWithNoDiscovery(t *testing.T) {
	t.Parallel()
	pass := udptest.Pass
	ignore17 := func(datagram []byte) [][]byte {
		if kindOf(datagram) == openRequest && datagram[payloadStart+12] == 3 {
			return nil
		}
		return pass(datagram)
	}
	declineLate := onNth(rakp2, 1, func(datagram []byte) [][]byte {
		datagram[payloadStart+1] = 0x11
		return pass(datagram)
	})
	both := fakeOptions{suites: []types.CipherSuiteID{3, 17}}
	for name, test := range map[string]struct {
		options            *fakeOptions
		onRequest, onReply udptest.Filter
		want               []int
	}{
		"only 17":             {&fakeOptions{}, pass, pass, []int{17, 17}},
		"both":                {&both, pass, pass, []int{17, 17}},
		"only 3":              {nil, pass, pass, []int{17, 3, 3}},
		"17 met with silence": {nil, ignore17, pass, []int{17, 3, 3}},
		"17 declined in RAKP": {&both, pass, declineLate, []int{17, 3, 3}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var address string
			if test.options != nil {
				address = startFake(t, *test.options).address
			} else {
				address = startSim(t, peer.BMCOptions{}).Address
			}
			relay, p := udptest.Start(t, address, test.onRequest, test.onReply), bare(t)
			device := deviceAt(t, relay.Address, fleet.Settings{"timeout": testkit.Duration(patient / 4)})
			if err := p.Switch(t.Context(), device, fleet.PowerOn); err != nil {
				t.Fatal(err)
			}
			_ = p.withBMC(t.Context(), device, func(ctx context.Context, b *bmcClient) error {
				b.logout(ctx)
				return nil
			})
			wantState(t, p, device, providers.On)
			if got := suitesAsked(relay); !slices.Equal(got, test.want) {
				t.Errorf("two logins asked for the suites %v, want %v", got, test.want)
			}
		})
	}
}

// The fake BMC shares its cryptography with the provider, so an outsider vouches for it.
func TestIpmitoolAgreesOverCipherSuite17(t *testing.T) {
	t.Parallel()
	fake := startFake(t, fakeOptions{})
	if err := bare(t).Switch(t.Context(), deviceAt(t, fake.address, nil), fleet.PowerOn); err != nil {
		t.Fatal(err)
	}
	host, port, _ := net.SplitHostPort(fake.address)
	output, err := exec.Command(peer.Program(t, "ipmitool"), "-I", "lanplus", "-C", "17", "-H", host, "-p", port,
		"-U", testUser, "-P", testPassword, "chassis", "power", "status").Output()
	if string(output) != "Chassis Power is on\n" {
		t.Errorf("ipmitool printed %q, %v", output, err)
	}
}

func TestAChosenCipherSuiteIsNeverSwapped(t *testing.T) {
	t.Parallel()
	relay := udptest.Start(t, startSim(t, peer.BMCOptions{}).Address, udptest.Pass, udptest.Pass)
	err := wantUnknown(t, bare(t), deviceAt(t, relay.Address, fleet.Settings{"cipher_suite": testkit.Int(17)}), "cipher suite 17 was declined")
	if got := suitesAsked(relay); errors.Is(err, providers.ErrRefused) || !slices.Equal(got, []int{17}) {
		t.Errorf("asked for the suites %v, and got %v", got, err)
	}
}

func TestAnotherSuiteThanAskedForIsTakenOnlyIfItIsAllowed(t *testing.T) {
	t.Parallel()
	sim := startSim(t, peer.BMCOptions{On: true})
	// As pyghmi does, the BMC takes every request to be for suite 3.
	relay := udptest.Start(t, sim.Address, func(datagram []byte) [][]byte {
		if kindOf(datagram) == openRequest {
			datagram[payloadStart+12], datagram[payloadStart+20] = byte(suite3.auth), byte(suite3.integrity)
		}
		return udptest.Pass(datagram)
	}, udptest.Pass)
	wantState(t, bare(t), deviceAt(t, relay.Address, nil), providers.On)
	if got := suitesAsked(relay); !slices.Equal(got, []int{17}) {
		t.Errorf("asked for the suites %v, want the first session to be used", got)
	}
	_ = wantUnknown(t, bare(t), deviceAt(t, relay.Address, fleet.Settings{"cipher_suite": testkit.Int(17)}), "other algorithms")
}

func TestWeakerAlgorithmsThanAskedForAreNotUsed(t *testing.T) {
	t.Parallel()
	relay := udptest.Start(t, startFake(t, fakeOptions{}).address, udptest.Pass, onNth(openResponse, 1, func(datagram []byte) [][]byte {
		datagram[payloadStart+16] = 0
		return udptest.Pass(datagram)
	}))
	_ = wantUnknown(t, bare(t), deviceAt(t, relay.Address, nil), "other algorithms")
	if n := distinct(relay, rakp1); n != 0 {
		t.Errorf("the user name was sent %d times", n)
	}
}

func TestRefusedLoginIsTriedOnceAndLeavesNoSessionOrSecret(t *testing.T) {
	t.Parallel()
	sim := startSim(t, peer.BMCOptions{})
	fake := startFake(t, fakeOptions{suites: []types.CipherSuiteID{3, 17}})
	for _, address := range []string{sim.Address, fake.address} {
		for _, attribute := range []string{"username", "password"} {
			relay := udptest.Start(t, address, udptest.Pass, udptest.Pass)
			p, device := Kind().Open(providers.Env{}), deviceAt(t, relay.Address, fleet.Settings{attribute: testkit.Secret(providertest.Canary)})
			for range 3 {
				if err := wantUnknown(t, p, device, "check username and password"); !errors.Is(err, providers.ErrRefused) {
					t.Errorf("wrong %s: got %v, want ErrRefused", attribute, err)
				}
			}
			if n := distinct(relay, rakp1); n != 1 {
				t.Errorf("wrong %s: %d attempts", attribute, n)
			}
			_ = p.Close()
		}
	}
	wantNoSession(t, sim)
}

func TestLongestAllowedLoginWorks(t *testing.T) {
	t.Parallel()
	options := fakeOptions{username: strings.Repeat("u", 16), password: "0123456789abcdefghij"}
	device := deviceAt(t, startFake(t, options).address, fleet.Settings{
		"username": testkit.Secret(options.username), "password": testkit.Secret(options.password),
	})
	wantState(t, bare(t), device, providers.Off)
}

func TestOperatorAccountIsEnoughByDefault(t *testing.T) {
	t.Parallel()
	fake := startFake(t, fakeOptions{privilege: bmc.PrivilegeLevelOperator})
	if err := bare(t).Switch(t.Context(), deviceAt(t, fake.address, nil), fleet.PowerOn); err != nil {
		t.Error(err)
	}
	err := wantUnknown(t, bare(t), deviceAt(t, fake.address, fleet.Settings{"privilege": testkit.Text("administrator")}), "check that privilege")
	if !errors.Is(err, providers.ErrRefused) {
		t.Errorf("got %v, want ErrRefused", err)
	}
}

func TestABMCWithOnlyVersion15IsExplained(t *testing.T) {
	t.Parallel()
	fake := startFake(t, answering(types.CommandGetChannelAuthCapabilities, types.CodeRequestDataFieldInvalid))
	_ = wantUnknown(t, bare(t), deviceAt(t, fake.address, nil), "only IPMI 1.5")
}

func TestTheBMCKey(t *testing.T) {
	t.Parallel()
	const key = "canary-key"
	fake := startFake(t, fakeOptions{kg: []byte(key + strings.Repeat("\x00", 20-len(key)))})
	withKey := func(address, key string) fleet.Device {
		return deviceAt(t, address, fleet.Settings{"bmc_key": testkit.Secret(key)})
	}
	_ = wantUnknown(t, bare(t), deviceAt(t, fake.address, nil), "set bmc_key")
	_ = wantUnknown(t, bare(t), withKey(fake.address, "canary-other"), "bmc_key is not")
	wantState(t, bare(t), withKey(fake.address, key), providers.Off)
	wantState(t, bare(t), withKey(fake.address, fmt.Sprintf("0x%X", key)), providers.Off)
	// One provider block may serve BMCs with and without a key.
	wantState(t, bare(t), withKey(startFake(t, fakeOptions{}).address, key), providers.Off)

	host, port, _ := net.SplitHostPort(fake.address)
	output, err := exec.Command(peer.Program(t, "ipmitool"), "-I", "lanplus", "-C", "17", "-H", host, "-p", port,
		"-U", testUser, "-P", testPassword, "-k", key, "chassis", "power", "status").Output()
	if string(output) != "Chassis Power is off\n" {
		t.Errorf("with the same key, ipmitool printed %q, %v", output, err)
	}
}

func TestBMCWithNoFreeSessionIsTransient(t *testing.T) {
	t.Parallel()
	fake := startFake(t, fakeOptions{})
	for range fake.Sessions.Cap() {
		other, err := fake.Sessions.Allocate(1, suite17.auth, suite17.integrity, types.CryptAlg_AES_CBC_128, bmc.PrivilegeLevelUser, 1)
		if err != nil {
			t.Fatal(err)
		}
		if err := fake.Sessions.Activate(other.BMCID); err != nil {
			t.Fatal(err)
		}
	}
	if err := wantUnknown(t, bare(t), deviceAt(t, fake.address, nil), "no free session"); !errors.Is(err, providers.ErrTransient) {
		t.Errorf("got %v, want ErrTransient", err)
	}
}
