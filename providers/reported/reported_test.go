package reported_test

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/providers"
	"github.com/napctl/napctl/providers/internal/testkit"
	"github.com/napctl/napctl/providers/providertest"
	"github.com/napctl/napctl/providers/reported"
)

func report(t testing.TB, env providers.Env, device fleet.Device, power fleet.Power) {
	t.Helper()
	if err := reported.Kind().Open(env).(providers.Recipient).Report(t.Context(), device, power); err != nil {
		t.Fatal(err)
	}
}

func TestConformance(t *testing.T) {
	env := providers.Env{Notes: &providertest.Notes{}}
	fixture := providertest.Fixture{Kind: reported.Kind(), Env: env, Anonymous: true, StatusOnly: true, Dead: fleet.Settings{}}
	for i := range 3 {
		device := providertest.Device(t, fixture.Kind, providertest.NodeName(i), nil)
		fixture.Targets = append(fixture.Targets, providertest.Target{
			IsOn: func(t testing.TB) bool {
				note, _ := env.Notes.Note(t.Context(), "reported/"+device.Node)
				return strings.HasPrefix(note, "on ")
			},
			SetOn: func(t testing.TB, on bool) {
				report(t, env, device, map[bool]fleet.Power{true: fleet.On, false: fleet.Off}[on])
			},
		})
	}
	providertest.Run(t, fixture)
}

func TestAReportThatIsMissingOldOrWithdrawnIsUnknown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		env := providers.Env{Notes: &providertest.Notes{}}
		device := providertest.Device(t, reported.Kind(), "raid", fleet.Settings{"max_age": testkit.Duration(time.Hour)})
		want := func(state providers.State, cause string) {
			t.Helper()
			got, err := reported.Kind().New(env).Read(t.Context(), device)
			if got != state || err != nil && !strings.Contains(err.Error(), cause) {
				t.Errorf("Read = %v, %v; want %v, %s", got, err, state, cause)
			}
		}
		want(providers.Unknown, "napctl mark")
		report(t, env, device, fleet.Off)
		time.Sleep(time.Hour)
		want(providers.Off, "")
		time.Sleep(time.Second)
		want(providers.Unknown, "max_age")
		report(t, env, device, fleet.On)
		want(providers.On, "")
		report(t, env, device, fleet.Unknown)
		want(providers.Unknown, "napctl mark")
	})
}

func TestWithoutAStoreThePowerIsUnknown(t *testing.T) {
	p, device := reported.Kind().Open(providers.Env{}), fleet.Device{Node: "n1"}
	if err := p.(providers.Recipient).Report(t.Context(), device, fleet.Off); err == nil {
		t.Error("a report was taken")
	}
	if state, err := p.Read(t.Context(), device); state != providers.Unknown || err == nil {
		t.Errorf("Read = %v, %v", state, err)
	}
}
