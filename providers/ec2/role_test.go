package ec2_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/testing/peer"
	"github.com/napctl/napctl/providers"
	"github.com/napctl/napctl/providers/ec2"
	"github.com/napctl/napctl/providers/internal/testkit"
	"github.com/napctl/napctl/providers/providertest"
)

const (
	assumeAction = "AssumeRole"
	otherRole    = "arn:aws:iam::210987654321:role/ops/napctl"
)

func withRole(t *testing.T, device fleet.Device) fleet.Device {
	return changed(t, changed(t, device, "role_arn", testkit.Text(otherRole)), "profile", testkit.Text("outdated"))
}

func roleOnMoto(t *testing.T, moto *peer.EC2) {
	device := devicesAt(t, moto.Endpoint, moto.Create(t, 1))[0]
	p := open(t)
	own := changed(t, device, "role_arn", testkit.Text("arn:aws:iam::123456789012:role/napctl"))
	if state, err := p.Read(t.Context(), own); state != providers.Off {
		t.Errorf("a role in the instance's account read %v, %v", state, err)
	}
	_, err := p.Read(t.Context(), changed(t, device, "role_arn", testkit.Text(otherRole)))
	wantError(t, err, providers.ErrNoTarget, "lists no instance")
}

func TestRoleIsAssumedOnceWithTheProfileAtTheEndpoint(t *testing.T) {
	f := newFake(t, 2, "stopped")
	t.Setenv("AWS_ENDPOINT_URL", "http://"+peer.ReserveAddress(t))
	writeProfiles(t, outdatedProfile)
	f.answer(func(w http.ResponseWriter, call apiCall) bool {
		if call.action == assumeAction {
			fmt.Fprint(w, "<AssumeRoleResponse><AssumeRoleResult><Credentials><AccessKeyId>role-key</AccessKeyId>"+
				"<SecretAccessKey>s</SecretAccessKey><SessionToken>t</SessionToken><Expiration>2200-01-01T00:00:00Z</Expiration>"+
				"</Credentials></AssumeRoleResult></AssumeRoleResponse>")
		}
		return call.action == assumeAction
	})
	p := open(t)
	for _, device := range f.devices(t) {
		if err := p.Switch(t.Context(), withRole(t, device), fleet.PowerOn); err != nil {
			t.Fatal(err)
		}
	}
	if got := f.received(assumeAction); len(got) != 1 || !strings.Contains(got[0].header.Get("Authorization"), "outdated-key") {
		t.Errorf("STS received %v", got)
	}
	for _, call := range f.received(describeAction, startAction) {
		if !strings.Contains(call.header.Get("Authorization"), "role-key") {
			t.Errorf("%s was not signed by the role", call.action)
		}
	}
}

func TestRoleThatCannotBeAssumedNeverFallsBackOnTheProfile(t *testing.T) {
	for _, tc := range []struct {
		status int
		code   string
		class  error
	}{{403, "AccessDenied", providers.ErrRefused}, {400, "Throttling", providers.ErrTransient}, {400, "InvalidAction", nil}} {
		f := newFake(t, 1, "running")
		writeProfiles(t, outdatedProfile)
		f.answer(func(w http.ResponseWriter, _ apiCall) bool {
			w.WriteHeader(tc.status)
			fmt.Fprintf(w, "<ErrorResponse><Error><Code>%s</Code><Message>%s</Message></Error></ErrorResponse>", tc.code, providertest.Canary)
			return true
		})
		err := ec2.Kind().New(providers.Env{}).Switch(t.Context(), withRole(t, f.devices(t)[0]), fleet.Shutdown)
		wantError(t, err, tc.class, "STS answered "+tc.code)
		if asked, sent := f.received(assumeAction), f.received(describeAction, stopAction); len(asked) != 1 || len(sent) != 0 {
			t.Errorf("%s: STS received %d requests and EC2 %d", tc.code, len(asked), len(sent))
		}
	}
}

func TestRoleIsPartOfTheAccount(t *testing.T) {
	device := exampleAt(t, "http://127.0.0.1")
	if assumed := changed(t, device, "role_arn", testkit.Text(otherRole)); assumed.Account == device.Account || assumed.Identity != device.Identity {
		t.Errorf("got %+v and %+v, want one identity and two accounts", device.DeviceInfo, assumed.DeviceInfo)
	}
}

func TestClosedPortIsUnreachable(t *testing.T) {
	endpoint := "http://" + peer.ReserveAddress(t)
	peer.IsolateAWS(t, endpoint)
	writeProfiles(t, outdatedProfile)
	device := exampleAt(t, endpoint)
	for text, device := range map[string]fleet.Device{"EC2 cannot be reached": device, "STS cannot be reached": withRole(t, device)} {
		_, err := open(t).Read(t.Context(), device)
		wantError(t, err, providers.ErrUnreachable, text)
	}
}
