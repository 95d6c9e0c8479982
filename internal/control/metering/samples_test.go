package metering

import (
	"errors"
	"fmt"
	"testing"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/accounts"
	"github.com/napctl/napctl/internal/config"
	"github.com/napctl/napctl/internal/managers/policy"
	"github.com/napctl/napctl/internal/util/phrase"
	"github.com/napctl/napctl/providers"
)

// a has a sensor that reads 150 W, b and c have none, and d is off.
func TestAMeterIsDividedAmongItsNodesThatHaveNoReading(t *testing.T) {
	f, err := fleet.New([]fleet.Node{{Name: "a"}, {Name: "b", Watts: 100_000}, {Name: "c", Watts: 300_000}, {Name: "d", Watts: 100_000, StandbyWatts: 10_000}})
	if err != nil {
		t.Fatal(err)
	}
	type meter struct {
		nodes []fleet.NodeID
		// watts is -1 for a meter that fails.
		watts fleet.Milliwatts
	}
	all := []fleet.NodeID{0, 1, 2, 3}
	for name, c := range map[string]struct {
		meters []meter
		// A star marks a share that is not used for calibration.
		want string
	}{
		"one rack":                 {[]meter{{all, 960}}, "[150 200* 600* 0]"},
		"two feeds":                {[]meter{{all, 500}, {all, 460}}, "[150 200* 600* 0]"},
		"a feed that fails":        {[]meter{{all, 500}, {all, -1}}, "[150 0 0 0]"},
		"a feed that reads 0":      {[]meter{{all, 960}, {all, 0}}, "[150 200* 600* 0]"},
		"stuck at 0":               {[]meter{{all, 0}}, "[150 0 0 0] refused"},
		"a scale that is too high": {[]meter{{[]fleet.NodeID{1, 2}, 9600}}, "[150 0 0 0] refused"},
		"a bank in a rack":         {[]meter{{all, 960}, {[]fleet.NodeID{1}, 350}}, "[150 350 450* 0]"},
		"less than the sensors":    {[]meter{{all, 100}}, "[150 0 0 0]"},
		"no nodes":                 {[]meter{{nil, 5000}}, "[150 0 0 0]"},
	} {
		site := &config.Site{Fleet: f}
		readings := &Readings{Nodes: []providers.Measurement{{Draw: new(fleet.Milliwatts(150_000))}, {}, {}, {Draw: new(fleet.Milliwatts(99_000))}}}
		for i, m := range c.meters {
			reading := MeterReading{Draw: 1000 * m.watts}
			if m.watts < 0 {
				reading.Err = errors.New("no answer")
			}
			site.Meters, readings.Meters = append(site.Meters, config.Meter{Sensor: &policy.Sensor{Name: fmt.Sprint(i)}, Nodes: m.nodes}), append(readings.Meters, reading)
		}
		statuses := []accounts.Status{accounts.IsOn, accounts.IsOn, accounts.IsOn, accounts.IsOff}
		readings.refuseMisfits(site, statuses)
		samples := samplesOf(site, readings, statuses)
		apportion(site, readings, samples, statuses)
		var got []string
		for id, draw := range samples.Milliwatts {
			got = append(got, fmt.Sprint(draw/1000, map[bool]string{true: "*"}[statuses[id]&accounts.IsApportioned != 0]))
		}
		if text := fmt.Sprint(got) + phrase.If(readings.Meters[0].Err != nil, " refused"); text != c.want {
			t.Errorf("%s: got %s, want %s", name, text, c.want)
		}
	}
}
