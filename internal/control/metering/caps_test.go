package metering

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/sources/caps"
	"github.com/napctl/napctl/internal/state"
	"github.com/napctl/napctl/planner"
)

// Each reading is "measured/counted", two minutes after the last, under a cap of 1,000 W.
func TestHowFarReadingsLowerACap(t *testing.T) {
	for name, c := range map[string]struct{ readings, want string }{
		"by the excess":                      {"1100/1000", "100"},
		"not while shedding is still due":    {"1500/1400 1100/1000 1090/1000", "0 100 100"},
		"further, if that was not enough":    {"1100/1000 1040/900 1010/850", "100 140 150"},
		"no further for a meter that sticks": {"1100/1000 1100/900 1100/900", "100 100 100"},
		"by half at most":                    {"1900/1000 1800/500", "500 500"},
	} {
		var overdraw state.Overdraw
		var got []string
		at := time.Unix(0, 0)
		for reading := range strings.FieldsSeq(c.readings) {
			var measured, counted float64
			if _, err := fmt.Sscanf(reading, "%g/%g", &measured, &counted); err != nil {
				t.Fatal(err)
			}
			at = at.Add(2 * time.Minute)
			d := overdrawn{Window: caps.Window{Cap: planner.Cap{Watts: fleet.FromWatts(1000)}}, at: at, measured: fleet.FromWatts(measured), counted: fleet.FromWatts(counted)}
			overdraw = d.after(overdraw)
			got = append(got, fmt.Sprint(overdraw.Lowers.Watts()))
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%s: it is lowered by %v", name, got)
		}
	}
}
