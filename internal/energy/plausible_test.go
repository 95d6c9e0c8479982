package energy

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

func TestImplausibleSeriesGetAWarning(t *testing.T) {
	for _, c := range []struct{ heading, prices, currency, want string }{
		{"price", "0.25 -0.01 4", "", ""},
		{"price", "0 0 0", "", ""},
		{"price (EUR/MWh)", "0.01 80 4000", "", ""},
		{"price (HUF/MWh)", "40000 50000 60000", "", ""},
		{"price", "25 30 35", "JPY", ""},
		{"price", "1400 1500 1600", "IDR", ""},
		{"price", "80 90 100", "", "median price of 90, which is implausibly high"},
		{"price", "25 30 35", "€", "implausibly high for a kWh in €"},
		{"price (EUR/kWh)", "80 90 100", "JPY", "implausibly high for a kWh in EUR"},
		{"price (EUR/MWh)", "0.2 0.25 0.3", "", "median price of 0.00025, which is implausibly low"},
		{"price", "0.25 25 0.3", "", "a price of 25 from 2027-01-04 01:00 UTC to 2027-01-04 02:00 UTC"},
	} {
		text := "time," + c.heading + "\n"
		for hour, value := range strings.Fields(c.prices) {
			text += fmt.Sprintf("2027-01-04T%02d:00Z,%s\n", hour, value)
		}
		rates, err := Tariff{Price: Source{SeriesPath: fileOf(t, text)}, Currency: c.currency, Zone: time.UTC}.Load()
		if err != nil || !strings.Contains(rates.Warning, c.want) || c.want == "" && rates.Warning != "" {
			t.Errorf("%v: got %q, %v", c, rates.Warning, err)
		}
	}
}
