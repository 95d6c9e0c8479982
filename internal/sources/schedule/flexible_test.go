package schedule

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config"
	"github.com/napctl/napctl/internal/energy"
	"github.com/napctl/napctl/internal/state"
)

var midnight = time.Date(2027, 1, 4, 0, 0, 0, 0, time.UTC)

// hourlyPrices has a digit for each hour from midnight.
func hourlyPrices(t *testing.T, digits string) *energy.Rates {
	t.Helper()
	path, text := filepath.Join(t.TempDir(), "prices.csv"), "time,price\n"
	for hour, digit := range digits {
		text += fmt.Sprintf("%s,0.%c\n", midnight.Add(time.Duration(hour)*time.Hour).Format(time.RFC3339), digit)
	}
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	rates, err := energy.Tariff{Price: energy.Source{SeriesPath: path}, Zone: time.UTC}.Load()
	if err != nil {
		t.Fatal(err)
	}
	return &rates
}

func TestAFlexibleDemandTakesTheBestStretchThatIsAhead(t *testing.T) {
	site := &config.Site{
		Fleet:    &fleet.Fleet{},
		Demands:  []fleet.Demand{{Name: "d", During: fleet.Schedule{{From: time.Hour, To: 9 * time.Hour}}}},
		Flexible: map[string]config.Flexible{"d": {RunFor: 2 * time.Hour, Minimise: energy.Price}},
	}
	// Each run has its time and the prices then, or "x" if they cannot be read. want has the hour that is chosen after each.
	for runs, want := range map[string]string{
		"0h:1991199991":                  "03:00",
		"0h:1999999911":                  "07:00",
		"0h:5555555555":                  "01:00",
		"0h:x":                           "01:00?",
		"0h:x 30m:9999119999":            "01:00? 04:00",
		"0h:9999119999 2h:9119999119":    "04:00 07:00",
		"0h:9999119999 2h:x":             "04:00 04:00",
		"0h:9991199999 3h5m:9999991199":  "03:00 03:00",
		"3h:9991199999 4h30m:9999991199": "03:00 03:00",
		"0h:9911999229 5h:9911999229":    "02:00 07:00",
		"0h:9911999229 8h:9911999229":    "02:00 02:00",
		"0h:999919":                      "03:00",
	} {
		var chosen map[string][]state.Stretch
		var got []string
		for run := range strings.FieldsSeq(runs) {
			after, prices, _ := strings.Cut(run, ":")
			offset, _ := time.ParseDuration(after)
			var rates *energy.Rates
			if prices != "x" {
				rates = hourlyPrices(t, prices)
			}
			chosen = Choose(site, chosen, rates, midnight.Add(offset), midnight.Add(offset))
			first := chosen["d"][0]
			got = append(got, first.From.Format("15:04")+map[bool]string{true: "?"}[first.Mean == nil])
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s: got %s, want %s", runs, got, want)
		}
	}
}
