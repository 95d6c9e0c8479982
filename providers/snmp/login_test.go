package snmp

import (
	"bytes"
	"errors"
	"fmt"
	"testing"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/testing/peer"
	"github.com/napctl/napctl/providers"
	"github.com/napctl/napctl/providers/internal/testkit"
	"github.com/napctl/napctl/providers/internal/udptest"
	"github.com/napctl/napctl/providers/providertest"
)

func TestEverySecurityLevelAndProtocolWorks(t *testing.T) {
	t.Parallel()
	var users []peer.SNMPUser
	for i, protocols := range [][2]string{
		{"", ""}, {"MD5", ""}, {"SHA-224", ""}, {"SHA-384", ""}, {"MD5", "DES"}, {"SHA", "AES"}, {"SHA-512", "AES"},
		// SHA's key is too short for these, and each pair stretches it differently.
		{"SHA", "AES-192"}, {"SHA", "AES-192-C"}, {"SHA", "AES-256"}, {"SHA", "AES-256-C"}, {"SHA-256", "AES-256"},
	} {
		user := peer.SNMPUser{Name: fmt.Sprint("user", i), AuthProtocol: protocols[0], PrivProtocol: protocols[1]}
		if user.AuthProtocol != "" {
			user.AuthPassword = testUser.AuthPassword
		}
		if user.PrivProtocol != "" {
			user.PrivPassword = testUser.PrivPassword
		}
		users = append(users, user)
	}
	pdu := peer.StartPDU(t, peer.PDUOptions{Users: users})
	for _, user := range users {
		t.Run(user.AuthProtocol+"+"+user.PrivProtocol, func(t *testing.T) {
			wantCycle(t, pdu, 2, deviceAt(t, pdu.Address, 2, asUser(user)))
		})
	}
}

func TestContextNameIsEntered(t *testing.T) {
	t.Parallel()
	user := testUser
	user.Context = "rack2"
	pdu := peer.StartPDU(t, peer.PDUOptions{Users: []peer.SNMPUser{user}})
	wantState(t, bare(), deviceAt(t, pdu.Address, 1, asUser(user), fleet.Settings{"context_name": testkit.Text("rack2")}), providers.Off)
	wantUnknown(t, bare(), deviceAt(t, pdu.Address, 1, asUser(user)), "may not read")
}

func TestRefusedLoginIsTriedOnceForAllOutletsAndShowsNoSecret(t *testing.T) {
	t.Parallel()
	signer := peer.SNMPUser{Name: "canary-signer", AuthProtocol: "SHA", AuthPassword: testUser.AuthPassword}
	pdu := peer.StartPDU(t, peer.PDUOptions{On: true, Users: []peer.SNMPUser{testUser, signer}})
	for text, wrong := range map[string]fleet.Settings{
		"check username":       {"username": testkit.Secret(providertest.Canary)},
		"check auth_password":  {"auth_password": testkit.Secret(providertest.Canary)},
		"and auth_protocol":    {"auth_protocol": testkit.Text("SHA-256")},
		"check security_level": {"username": testkit.Secret(signer.Name)},
		"and security_level":   {"security_level": testkit.Text("authNoPriv")},
	} {
		relay, p := udptest.Start(t, pdu.Address, udptest.Pass, udptest.Pass), bare()
		devices := outletsAt(t, relay.Address, 40, asUser(testUser), wrong)
		var errs []error
		for _, result := range readTogether(t, p, devices) {
			errs = append(errs, result.Err)
		}
		for _, err := range append(errs, p.Switch(t.Context(), devices[0], fleet.Cut)) {
			wantError(t, err, text)
			if !errors.Is(err, providers.ErrRefused) {
				t.Fatalf("got %v, want ErrRefused", err)
			}
		}
		attempts := 0
		for _, datagram := range relay.Requests() {
			// Discovery carries no user name.
			if bytes.Contains(datagram, []byte("canary")) {
				attempts++
			}
		}
		if attempts != 1 {
			t.Errorf("%s: %d attempts", text, attempts)
		}
	}
}

func TestSilenceNamesTheCredentialsThatCauseIt(t *testing.T) {
	t.Parallel()
	pdu := peer.StartPDU(t, peer.PDUOptions{Users: []peer.SNMPUser{testUser}})
	hurry := fleet.Settings{"timeout": testkit.Duration(brief)}
	wantUnknown(t, bare(), deviceAt(t, pdu.Address, 1, hurry, fleet.Settings{"community": testkit.Secret(providertest.Canary)}), "a wrong community looks the same")
	hurry["timeout"] = testkit.Duration(3 * brief)
	wantUnknown(t, bare(), deviceAt(t, pdu.Address, 1, hurry, asUser(testUser), fleet.Settings{"priv_password": testkit.Secret(providertest.Canary)}), "priv_password")
}
