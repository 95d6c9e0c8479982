package redfish_test

import (
	"net/http"
	"testing"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/providers"
	"github.com/napctl/napctl/providers/internal/testkit"
	"github.com/napctl/napctl/providers/redfish"
)

func TestHostHasOneSpelling(t *testing.T) {
	r := newRig(t).with("system", text("1"))
	testkit.WantOneSpelling(t, redfish.Kind(), func(host string) fleet.Settings { return r.with("address", text(host)).settings })
}

func TestAMachineIsKnownByTheUUIDOfTheLastRead(t *testing.T) {
	r := newRig(t, "1")
	p := r.provider()
	for uuid, want := range map[string]string{
		`"B11CC600-6D10-11EC-8000-3CECEFC846F8"`: "b11cc600-6d10-11ec-8000-3cecefc846f8",
		`"4c4c4544004c44108058c6c04f443533"`:     "4c4c4544-004c-4410-8058-c6c04f443533",
		`"00000000-0000-0000-0000-000000000000"`: "",
		`"FFFFFFFF-FFFF-FFFF-FFFF-FFFFFFFFFFFF"`: "",
		`"N/A"`:                                  "",
		`null`:                                   "",
		`12`:                                     "",
	} {
		r.answer(getSystem, http.StatusOK, `{"PowerState": "On", "UUID": `+uuid+`}`)
		_, err := p.Read(t.Context(), r.device())
		must(t, err)
		requests := len(r.Requests())
		if got, err := p.(providers.Identifier).Identify(t.Context(), r.device()); got != want || err != nil || len(r.Requests()) != requests {
			t.Errorf("for %s, Identify = %q, %v; want %q and no request", uuid, got, err, want)
		}
	}
	r.answer(getSystem, http.StatusInternalServerError, "")
	_, _ = p.Read(t.Context(), r.device())
	if got, err := p.(providers.Identifier).Identify(t.Context(), r.device()); err == nil {
		t.Errorf("after a failed read, Identify = %q", got)
	}
}

func TestIdentifyReadsADeviceThatHasNotBeenRead(t *testing.T) {
	const want = "4c4c4544-004c-4410-8058-c6c04f443533"
	r := newRig(t, "1")
	r.answer(getSystem, http.StatusOK, `{"PowerState": "On", "UUID": "`+want+`"}`)
	if got, err := r.provider().(providers.Identifier).Identify(t.Context(), r.device()); got != want {
		t.Errorf("Identify = %q, %v", got, err)
	}
}
