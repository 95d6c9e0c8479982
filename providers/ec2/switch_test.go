package ec2_test

import (
	"errors"
	"net/http"
	"slices"
	"sync"
	"testing"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/providers"
	"github.com/napctl/napctl/providers/ec2"
	"github.com/napctl/napctl/providers/internal/testkit"
)

func TestFiveHundredStartsFitTheRateLimit(t *testing.T) {
	f := newFake(t, 500, "stopped")
	if err := errors.Join(switchAll(t, open(t), f.devices(t), fleet.PowerOn)...); err != nil {
		t.Fatal(err)
	}
	var started []string
	requests := f.received(startAction)
	for _, request := range requests {
		started = append(started, request.ids...)
	}
	slices.Sort(started)
	if len(requests) > 5 || !slices.Equal(started, f.ids) {
		t.Errorf("%d requests started %d instances, want at most 5 to start each once", len(requests), len(started))
	}
}

func TestStopsOfDifferentKindsShareNoRequest(t *testing.T) {
	cases := []struct {
		op                       fleet.Operation
		setting                  bool
		wantForce, wantHibernate bool
	}{
		{fleet.Shutdown, false, false, false},
		{fleet.Shutdown, true, false, true},
		{fleet.Cut, false, true, false},
		{fleet.Cut, true, true, false},
	}
	f, p := newFake(t, len(cases), "running"), open(t)
	var calls sync.WaitGroup
	for i, device := range f.devices(t) {
		device = changed(t, device, "hibernate", testkit.Bool(cases[i].setting))
		calls.Go(func() {
			if err := p.Switch(t.Context(), device, cases[i].op); err != nil || f.state(f.ids[i]) != "stopped" {
				t.Errorf("%+v: %v", cases[i], err)
			}
		})
	}
	calls.Wait()
	for _, request := range f.received(stopAction) {
		for _, id := range request.ids {
			if tc := cases[slices.Index(f.ids, id)]; request.force != tc.wantForce || request.skipsShutdown != tc.wantForce || request.hibernate != tc.wantHibernate {
				t.Errorf("%+v was sent with Force=%t and Hibernate=%t", tc, request.force, request.hibernate)
			}
		}
	}
}

func TestStopThatWouldDestroyTheInstanceIsNotSent(t *testing.T) {
	for text, description := range map[string]string{
		`Auto Scaling group "web"`: "<tagSet><item><key>aws:autoscaling:groupName</key><value>web</value></item></tagSet>",
		"instance store":           "<rootDeviceType>instance-store</rootDeviceType>",
	} {
		f := newFake(t, 1, "running")
		f.locked(func() { f.extra[f.ids[0]] = description })
		for _, op := range []fleet.Operation{fleet.Shutdown, fleet.Cut} {
			wantError(t, open(t).Switch(t.Context(), f.devices(t)[0], op), nil, text)
		}
		if sent := f.received(stopAction); len(sent) > 0 {
			t.Errorf("%s: sent %v", text, sent)
		}
	}
}

func TestRejectedInstanceFailsAloneWithTheCause(t *testing.T) {
	const bad = "i-00000000000000002"
	for name, tc := range map[string]struct {
		op            fleet.Operation
		status        int
		code, message string
	}{
		"terminated between the read and the act": {fleet.PowerOn, 400, "IncorrectInstanceState", "'" + bad + "' cannot start"},
		"no permission for it":                    {fleet.Shutdown, 403, "UnauthorizedOperation", "not for instance/" + bad + "."},
		"no permission, and not named":            {fleet.PowerOn, 403, "UnauthorizedOperation", "not allowed"},
		"stop protection":                         {fleet.Shutdown, 400, "OperationNotPermitted", bad + " is protected"},
	} {
		t.Run(name, func(t *testing.T) {
			before, after := "running", "stopped"
			if tc.op == fleet.PowerOn {
				before, after = after, before
			}
			f, p := newFake(t, 4, before), open(t)
			f.answer(func(w http.ResponseWriter, call apiCall) bool {
				return call.action != describeAction && slices.Contains(call.ids, bad) && reject(w, tc.status, tc.code, tc.message)
			})
			for i, err := range switchAll(t, p, f.devices(t), tc.op) {
				if f.ids[i] == bad {
					wantError(t, err, nil, tc.code+": "+tc.message)
				} else if err != nil || f.state(f.ids[i]) != after {
					t.Errorf("%s is %s: %v", f.ids[i], f.state(f.ids[i]), err)
				}
			}
			if _, errs := readAll(t, p, f.devices(t)); errors.Join(errs...) != nil {
				t.Errorf("reads afterwards: %v", errs)
			}
		})
	}
}

func TestALackOfCapacityFailsAtOnceSoThatAnotherNodeIsTried(t *testing.T) {
	f := newFake(t, 1, "stopped")
	f.answer(func(w http.ResponseWriter, call apiCall) bool {
		return call.action == startAction && reject(w, http.StatusInternalServerError, "InsufficientInstanceCapacity", "none left")
	})
	wantError(t, open(t).Switch(t.Context(), f.devices(t)[0], fleet.PowerOn), nil, "InsufficientInstanceCapacity: none left")
}

func TestLostAnswerLeavesItToPolling(t *testing.T) {
	f := newFake(t, 1, "running")
	f.answer(func(_ http.ResponseWriter, call apiCall) bool {
		if call.action == stopAction {
			panic(http.ErrAbortHandler)
		}
		return false
	})
	wantError(t, open(t).Switch(t.Context(), f.devices(t)[0], fleet.Shutdown), providers.ErrUnconfirmed, "")
	if requests := len(f.received(stopAction)); requests != 1 {
		t.Errorf("%d requests, want 1", requests)
	}
}

func TestNoCommandFollowsAFailedLook(t *testing.T) {
	f := newFake(t, 1, "running")
	f.answer(func(w http.ResponseWriter, call apiCall) bool {
		return call.action == describeAction && reject(w, http.StatusInternalServerError, "InternalError", "")
	})
	err := ec2.Kind().New(providers.Env{}).Switch(t.Context(), f.devices(t)[0], fleet.Shutdown)
	wantError(t, err, providers.ErrTransient, "InternalError")
	if state := f.state(f.ids[0]); state != "running" {
		t.Errorf("the instance is %s", state)
	}
}
