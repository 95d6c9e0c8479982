package ec2_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/providers"
	"github.com/napctl/napctl/providers/internal/testkit"
)

const (
	byUser = "Client.UserInitiatedShutdown: User initiated shutdown"
	noKey  = "Client.InvalidKMSKey.InvalidState: the key cannot be used"
)

func (f *fake) describeAs(state, reason string) {
	f.locked(func() {
		f.states[f.ids[0]], f.extra[f.ids[0]] = state, "<stateReason><message>"+reason+"</message></stateReason>"
	})
}

func TestAStartThatFallsBackHasEC2sReason(t *testing.T) {
	type description struct{ state, reason string }
	for name, c := range map[string]struct {
		before string
		after  []description
		want   string
	}{
		"seen pending":            {byUser, []description{{"pending", ""}, {"stopped", noKey}}, "kms:CreateGrant"},
		"between two polls":       {byUser, []description{{"stopped", noKey}}, noKey},
		"for a second time":       {noKey, []description{{"pending", ""}, {"stopped", noKey}}, noKey},
		"not yet shown":           {noKey, []description{{"stopped", noKey}}, ""},
		"a stale answer":          {byUser, []description{{"pending", ""}, {"stopped", byUser}}, ""},
		"stopped after it worked": {byUser, []description{{"running", ""}, {"stopped", noKey}}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			f, p := newFake(t, 1, "stopped"), open(t)
			device := f.devices(t)[0]
			f.describeAs("stopped", c.before)
			if err := p.Switch(t.Context(), device, fleet.PowerOn); err != nil {
				t.Fatal(err)
			}
			for _, d := range c.after {
				f.describeAs(d.state, d.reason)
				if _, err := p.Read(t.Context(), device); err != nil {
					t.Fatal(err)
				}
			}
			if got := p.(providers.StartWatcher).StartFailure(t.Context(), device); !strings.Contains(got, c.want) || (got == "") != (c.want == "") {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func TestInspectWarnsOfWhatWillFail(t *testing.T) {
	f := newFake(t, 1, "stopped")
	f.describeAs("stopped", noKey)
	f.answer(func(w http.ResponseWriter, call apiCall) bool {
		if call.action == "DescribeInstanceAttribute" {
			fmt.Fprint(w, "<DescribeInstanceAttributeResponse><disableApiStop><value>true</value></disableApiStop></DescribeInstanceAttributeResponse>")
		}
		return call.action == "DescribeInstanceAttribute"
	})
	found, err := open(t).(providers.Inspector).Inspect(t.Context(), changed(t, f.devices(t)[0], "hibernate", testkit.Bool(true)))
	for _, want := range []string{noKey, "hibernation", "stop protection"} {
		if err != nil || !strings.Contains(strings.Join(found.Warnings, "\n"), want) {
			t.Errorf("got %q, %v; want a warning of %q", found.Warnings, err, want)
		}
	}
	if sent := f.received(startAction, stopAction); len(sent) > 0 {
		t.Errorf("EC2 received %v", sent)
	}
}
