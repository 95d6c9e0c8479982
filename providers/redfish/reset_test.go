package redfish_test

import (
	"encoding/json"
	"errors"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/providers"
)

func TestAConflictIsSuccessOnlyIfTheSystemIsThere(t *testing.T) {
	r := newRig(t, "1")
	r.answer(postReset, http.StatusConflict, `{"error": {"message": "An update is running."}}`)
	wantError(t, r.send(fleet.PowerOn), providers.ErrTransient, "On got 409 Conflict: An update is running")
	r.Handle(postReset, func(w http.ResponseWriter, _ *http.Request) {
		r.SetPower("1", "On") // Somebody else was quicker.
		w.WriteHeader(http.StatusConflict)
	})
	must(t, r.send(fleet.PowerOn))
}

func TestAResetAcceptedAsATaskIsPolled(t *testing.T) {
	r := newRig(t, "1")
	r.point(postReset, http.StatusAccepted, "/task")
	must(t, r.send(fleet.PowerOn)) // Its monitor has expired.

	thenAnswer := func(status int, body string) {
		r.Handle("GET /task", func(w http.ResponseWriter, _ *http.Request) {
			r.answer("GET /task", status, body)
			w.WriteHeader(http.StatusAccepted)
		})
	}
	thenAnswer(http.StatusNoContent, "")
	must(t, r.send(fleet.PowerOn))
	thenAnswer(http.StatusOK, `{"TaskState": "Exception", "Messages": [{"Message": "No power budget"}]}`)
	wantError(t, r.send(fleet.PowerOn), nil, "No power budget")
	r.answer("GET /task", http.StatusAccepted, `{"TaskState": "Running"}`)
	must(t, r.send(fleet.PowerOn))
}

func TestFailedResetsAreSorted(t *testing.T) {
	r := newRig(t, "1")
	r.Handle(postReset, func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	wantError(t, r.send(fleet.PowerOn), providers.ErrUnconfirmed, "no answer")
	if got, want := r.Requests(), []string{getSystems, getSystem, postReset}; !slices.Equal(got, want) {
		t.Errorf("the requests were %q, want %q", got, want)
	}
	// An account that may only read is still good for reading.
	for status, verdict := range map[int]error{403: nil, 429: providers.ErrTransient, 504: providers.ErrUnconfirmed} {
		r.answer(postReset, status, "")
		wantError(t, r.send(fleet.PowerOn), verdict, http.StatusText(status))
	}
	r.answer(postReset, http.StatusForbidden, "")
	wantError(t, r.send(fleet.PowerOn), nil, "the account may not switch power")
}

func TestOnlyAnAdvertisedTypeIsSentAndNeverAForcedOne(t *testing.T) {
	const target, info = `"target": "` + resetURL + `"`, `, "@Redfish.ActionInfo": "/info"`
	r := newRig(t, "1")
	r.offer(target + `, "ResetType@Redfish.AllowableValues": ["On", "ForceOff", "PushPowerButton"]`)
	wantError(t, r.with("shutdown_reset_type", text("GracefulShutdown")).send(fleet.Shutdown), nil, "On, ForceOff, PushPowerButton, and not GracefulShutdown")
	r.offer(target + info)
	r.answer("GET /info", 200, `{"Parameters": [{"Name": "ResetType", "AllowableValues": ["ForceOff"]}]}`)
	wantError(t, r.send(fleet.Shutdown), nil, "ForceOff, and not GracefulShutdown")
	r.wantResets()

	must(t, r.send(fleet.Cut))
	r.offer(target)
	must(t, r.send(fleet.Shutdown))
	r.wantResets("1 ForceOff", "1 GracefulShutdown")
}

func TestTheButtonIsPushedOnlyFromACertainState(t *testing.T) {
	r := newRig(t, "1").with("shutdown_reset_type", text("PushPowerButton")).with("on_reset_type", text("PushPowerButton"))
	for _, op := range []fleet.Operation{fleet.Shutdown, fleet.PowerOn, fleet.PowerOn, fleet.Shutdown, fleet.Shutdown} {
		must(t, r.send(op))
	}
	r.SetPower("1", "PoweringOn")
	wantError(t, r.send(fleet.Shutdown), nil, "either way")
	r.SetPower("1", "PoweringOff")
	must(t, r.send(fleet.Shutdown))
	must(t, r.send(fleet.Cut))
	r.wantResets("1 PushPowerButton", "1 PushPowerButton", "1 ForceOff")
}

func TestVendorsReplies(t *testing.T) {
	data := os.Getenv("NAPCTL_DATA")
	if data == "" {
		t.Skip("NAPCTL_DATA is not set")
	}
	files, _ := filepath.Glob(filepath.Join(data, "redfish", "*.json"))
	if len(files) == 0 {
		t.Fatalf("%s has no Redfish samples", data)
	}
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) {
			sample, err := os.ReadFile(file)
			must(t, err)
			var document map[string]any
			must(t, json.Unmarshal(sample, &document))
			url := document["@odata.id"].(string)
			id := path.Base(url)
			r := newRig(t, id)
			r.answer("GET "+url, 200, string(sample))
			if filepath.Base(file) == "supermicro-2.json" {
				// Only this one has no inline list. The other Supermicro must manage with its fused one.
				r.answer("GET "+url+"/ResetActionInfo", 200,
					`{"Parameters": [{"Name": "ResetType", "AllowableValues": ["On", "ForceOff", "GracefulShutdown"]}]}`)
			}
			if state, err := r.read(); state != providers.On {
				t.Errorf("Read = %v, %v", state, err)
			}
			for _, op := range []fleet.Operation{fleet.Shutdown, fleet.Cut} {
				r.SetPower(id, "On")
				must(t, r.send(op))
			}
			document["PowerState"] = "Off"
			off, err := json.Marshal(document)
			must(t, err)
			r.answer("GET "+url, 200, string(off))
			must(t, r.send(fleet.PowerOn))
			r.wantResets(id+" GracefulShutdown", id+" ForceOff", id+" On")

			r.answer("GET /redfish/v1/Chassis/"+id, 200, `{"EnvironmentMetrics": {"@odata.id": "/metrics"}}`)
			r.answer("GET /metrics", 200, `{"PowerWatts": {"Reading": 12}}`)
			r.wantMeasurement("12000 mW")
		})
	}
}

func TestARefusedShutdownIsTheDevicesOwnAndGivesItsReason(t *testing.T) {
	refusing := func(status int, body string) func(rig) {
		return func(r rig) { r.answer(postReset, status, `{"error": {"message": `+body+`}}`) }
	}
	for reason, refuse := range map[string]func(rig){
		"not GracefulShutdown": func(r rig) {
			r.offer(`"target": "` + resetURL + `", "ResetType@Redfish.AllowableValues": ["On", "ForceOff"]`)
		},
		"not ready":        refusing(400, `"The system is not ready"`),
		"still starting":   refusing(503, `"See below", "@Message.ExtendedInfo": [{"Message": "Failed."}, {"Message": "It is still starting"}]`),
		"InvalidOperation": refusing(409, `"See below", "@Message.ExtendedInfo": [{"MessageId": "iLO.2.14.InvalidOperationForSystemState"}]`),
	} {
		r := newRig(t, "1")
		r.SetPower("1", "On")
		refuse(r)
		err := r.send(fleet.Shutdown)
		if err == nil || !strings.Contains(err.Error(), reason) || errors.Is(err, providers.ErrLocal) || errors.Is(err, providers.ErrRefused) {
			t.Errorf("got %v, want a refusal with %q", err, reason)
		}
	}
}
