package ec2_test

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/providers"
	"github.com/napctl/napctl/providers/ec2"
	"github.com/napctl/napctl/providers/internal/testkit"
	"github.com/napctl/napctl/providers/providertest"
)

func TestStates(t *testing.T) {
	cases := []struct {
		name  string
		state providers.State
		class error
		text  string
	}{
		{name: "running", state: providers.On},
		{name: "stopped", state: providers.Off},
		{name: "pending", state: providers.Starting},
		{name: "stopping", state: providers.Stopping},
		{name: "shutting-down", class: providers.ErrGone, text: "terminated"},
		{name: "terminated", class: providers.ErrGone, text: "(Server.SpotInstanceTermination)"},
		{name: "not running", text: "does not know"},
		{name: "", text: "does not know"},
	}
	f := newFake(t, len(cases), "")
	for i, tc := range cases {
		f.set(f.ids[i], tc.name)
		f.locked(func() {
			f.extra[f.ids[i]] = "<stateReason><message>Server.SpotInstanceTermination</message></stateReason>"
		})
	}
	states, errs := readAll(t, open(t), f.devices(t))
	for i, tc := range cases {
		if states[i] != tc.state {
			t.Errorf("%q reads as %v, %v", tc.name, states[i], errs[i])
		}
		if tc.state == providers.Unknown {
			wantError(t, errs[i], tc.class, tc.text)
		}
	}
}

func TestReadsAreBatchedAndPagedAndAMissingInstanceFailsAlone(t *testing.T) {
	f := newFake(t, 1000, "running")
	const missing = 250
	f.locked(func() {
		f.pageSize = 70
		delete(f.states, f.ids[missing])
		for i := 1; i < len(f.ids); i += 2 {
			f.states[f.ids[i]] = "stopped"
		}
	})
	states, errs := readAll(t, open(t), f.devices(t))
	for i, state := range states {
		if want := []providers.State{providers.On, providers.Off}[i%2]; i != missing && state != want {
			t.Fatalf("instance %d reads as %v, %v; want %v", i, state, errs[i], want)
		}
	}
	wantError(t, errs[missing], providers.ErrNoTarget, "lists no instance "+f.ids[missing]+" in us-east-1")
	// Five filters of three pages each, if the reads all meet in one batch.
	if requests := len(f.received(describeAction)); requests > 40 {
		t.Errorf("%d requests", requests)
	}
}

func TestThrottledReadIsRetriedByTheWrapperAlone(t *testing.T) {
	f := newFake(t, 1, "running")
	t.Setenv("AWS_MAX_ATTEMPTS", "10")
	f.answer(func(w http.ResponseWriter, _ apiCall) bool {
		return len(f.calls) <= 2 && reject(w, http.StatusServiceUnavailable, "RequestLimitExceeded", "slow down")
	})
	_, err := ec2.Kind().New(providers.Env{}).Read(t.Context(), f.devices(t)[0])
	wantError(t, err, providers.ErrTransient, "RequestLimitExceeded: slow down")
	if state, err := open(t).Read(t.Context(), f.devices(t)[0]); state != providers.On || len(f.received(describeAction)) != 3 {
		t.Errorf("Read = %v, %v after %d requests; want on after 3", state, err, len(f.received(describeAction)))
	}
}

func TestAnswerThatIsNotEC2sIsNeverOff(t *testing.T) {
	f := newFake(t, 1, "stopped")
	for _, tc := range []struct {
		status int
		body   string
		class  error
		text   string
	}{
		{http.StatusOK, "", nil, "not a list of instances"},
		{http.StatusOK, "<html>stopped</html>", nil, "not a list of instances"},
		{http.StatusOK, "<a><reservationSet><item>", nil, "cannot read from EC2"},
		{http.StatusNotFound, "connection stopped", nil, "HTTP 404"},
		{http.StatusBadGateway, "<html>", providers.ErrTransient, "HTTP 502"},
	} {
		f.answer(func(w http.ResponseWriter, _ apiCall) bool {
			w.WriteHeader(tc.status)
			fmt.Fprint(w, tc.body)
			return true
		})
		_, err := ec2.Kind().New(providers.Env{}).Read(t.Context(), f.devices(t)[0])
		wantError(t, err, tc.class, tc.text)
	}
}

func TestSilentEndpointTimesOutAndSparesOthers(t *testing.T) {
	f := newFake(t, 1, "running")
	silent := changed(t, devicesAt(t, silentEndpoint(t), f.ids)[0], "timeout", testkit.Duration(200*time.Millisecond))
	_, errs := readAll(t, open(t), append(f.devices(t), slices.Repeat([]fleet.Device{silent}, 50)...))
	if errs[0] != nil {
		t.Error(errs[0])
	}
	for _, err := range errs[1:] {
		wantError(t, err, providers.ErrUnreachable, "EC2 cannot be reached: no answer within 200ms")
	}
}

func TestBadSettings(t *testing.T) {
	f := newFake(t, 1, "running")
	for _, tc := range [][2]string{
		{"instance_id", "i-*"},
		{"instance_id", "i-0ABC"},
		{"instance_id", "i-0abc\n"},
		{"region", "eu-west-1a"},
		{"region", "Ireland/"},
		{"endpoint", "127.0.0.1:5000"},
		{"endpoint", "http://user:" + providertest.Canary + "@127.0.0.1"},
		{"role_arn", ""},
		{"role_arn", "arn:aws:iam::123456789012:user/napctl"},
		{"timeout", ""},
	} {
		bad := testkit.With(f.devices(t)[0].Settings, fleet.Settings{tc[0]: testkit.Text(tc[1])})
		if got := testkit.InvalidAttributes(t, ec2.Kind(), bad); !slices.Equal(got, tc[:1]) {
			t.Errorf("%s = %q: faults in %v", tc[0], tc[1], got)
		}
	}
}

func TestIdentityIgnoresHowTheInstanceIsReached(t *testing.T) {
	f := newFake(t, 1, "running")
	device := f.devices(t)[0]
	regional := changed(t, device, "region", testkit.Text("us-east-1"))
	if regional.Identity != device.Identity || regional.Account == device.Account {
		t.Errorf("got %+v and %+v, want one identity and two accounts", device.DeviceInfo, regional.DeviceInfo)
	}
	if _, errs := readAll(t, open(t), []fleet.Device{device, regional}); errors.Join(errs...) != nil {
		t.Error(errs)
	}
}
