package config_test

import (
	"reflect"
	"testing"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config"
)

const head = "node \"head\" { always_on = true }\n"

func TestSettings(t *testing.T) {
	for text, want := range map[string]config.Settings{
		``:                                     {},
		`settings {}`:                          {},
		`settings { minimise = "watts" }`:      {},
		`settings { minimise = null }`:         {},
		`settings { min_saving_watts = 12.5 }`: {MinSaving: 12_500},
		`settings { price_per_kwh = "0.3" }`:   {PricePerKWh: 300_000_000},
		"settings {\nminimise = \"cost\"\nprice_per_kwh = 0\n}": {MinimiseCost: true},
		"locals { pence = 7 }\nsettings {\nminimise = \"cost\"\nprice_per_kwh = local.pence / 100\nmin_saving_watts = 50\n}": {
			MinimiseCost: true, PricePerKWh: 70_000_000, MinSaving: 50_000,
		},
	} {
		want.DefaultLease, want.LeaseWarning, want.ManualGrace, want.CapMargin = 8*time.Hour, 30*time.Minute, 2*time.Hour, 5*time.Minute
		want.HistoryRetention, want.StateDir = 400*24*time.Hour, ".napctl"
		if site := mustLoad(t, source(t, head+text)); site.Settings != want || len(site.Warnings) > 0 {
			t.Errorf("%s gives %+v and %v, want %+v", text, site.Settings, site.Warnings, want)
		}
	}
}

func TestSettingsForUnattendedRuns(t *testing.T) {
	got := mustLoad(t, source(t, head+`settings {
  max_stops          = 0
  changes_need_apply = true
  start_margin       = "5m"
  default_lease      = "1d"
  max_lease          = "2w"
  lease_warning      = "0s"
  admin_group        = 10
  state_dir          = "/var/lib/napctl"
  history_retention  = "30d"
  co2_grams_per_kwh  = 380.5
  price_series       = "prices.csv"
  co2_series         = "co2.csv"
  currency           = "€"
}`)).Settings
	const day = 24 * time.Hour
	want := config.Settings{
		MaxStops: new(0), ChangesNeedApply: new(true), ManualGrace: 2 * time.Hour, StartMargin: 5 * time.Minute, CapMargin: 5 * time.Minute,
		DefaultLease: day, MaxLease: 14 * day, AdminGroup: "10", StateDir: "/var/lib/napctl", HistoryRetention: 30 * day,
		CO2PerKWh: 380.5, PriceSeries: "prices.csv", CO2Series: "co2.csv", Currency: "€",
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestDefaultLeaseStaysWithinTheLongest(t *testing.T) {
	if got := mustLoad(t, source(t, head+`settings { max_lease = "2h" }`)).Settings.DefaultLease; got != 2*time.Hour {
		t.Errorf("got %v", got)
	}
}

func TestCostPerHour(t *testing.T) {
	for text, want := range map[string]fleet.Money{
		`null`:                0,
		`0.0416`:              41_600_000,
		`"1.5"`:               1_500_000_000,
		`each.number / 3`:     666_666_667,
		`0.0000000004`:        0,
		`0.0000000006`:        1,
		`999999999.999999999`: 999_999_999_999_999_999,
	} {
		site := mustLoad(t, source(t, "node \"n[2]\" {\nalways_on = true\ncost_per_hour = "+text+"\n}"))
		if got := node(t, site, "n2").CostPerHour; got != want {
			t.Errorf("%s gives %d, want %d", text, got, want)
		}
	}
	if got := fleet.Money(41_600_000).Amount(); got != 0.0416 {
		t.Errorf("the amount is %v", got)
	}
}

func TestSettingsErrors(t *testing.T) {
	nodes := func(hosts, attribute string) string {
		return "node \"" + hosts + "\" {\nalways_on = true\n" + attribute + "\n}\n"
	}
	for text, want := range map[string]string{
		`settings { minimize = "cost" }`:     `1:12: Unknown attribute: A settings block has no attribute "minimize". Did you mean "minimise"?`,
		`settings { minimise = "costs" }`:    `1:12: Invalid minimise: minimise must be "watts", "total_watts" or "cost". Did you mean "cost"?`,
		`settings { minimise = ["cost"] }`:   `1:12: Invalid minimise`,
		`settings { minimise = "cost" }`:     `1:1: Missing price_per_kwh`,
		`settings "main" {}`:                 `1:1: Wrong number of labels`,
		`settings { price_per_kwh = -1 }`:    `1:12: Invalid price_per_kwh: price_per_kwh must not be negative`,
		`settings { price_per_kwh = 1e9 }`:   `1:12: Invalid price_per_kwh: price_per_kwh must be less than 1000000000`,
		`settings { min_saving_watts = -1 }`: `1:12: Invalid min_saving_watts`,

		`settings { max_stops = -1 }`:              `1:12: Invalid max_stops`,
		`settings { max_stops = "10%" }`:           `1:12: Invalid max_stops`,
		`settings { changes_need_apply = "yes" }`:  `1:12: Invalid changes_need_apply`,
		`settings { max_lease = "0s" }`:            `1:12: Invalid max_lease: max_lease must be longer than zero`,
		`settings { default_lease = 8 }`:           `1:12: Invalid default_lease: default_lease must have a unit`,
		`settings { admin_group = "a,b" }`:         `1:12: Invalid admin_group`,
		`settings { admin_group = -1 }`:            `1:12: Invalid admin_group`,
		`settings { state_dir = "" }`:              `1:12: Invalid state_dir`,
		`settings { state_dir = "~/state" }`:       `1:12: Invalid state_dir: state_dir must not start with ~`,
		`settings { history_retention = "6m" }`:    `1:12: Invalid history_retention: history_retention must be at least "1d"`,
		`settings { co2_grams_per_kwh = "380,5" }`: `1:12: Invalid co2_grams_per_kwh`,

		"settings {\nmax_lease = \"1h\"\ndefault_lease = \"2h\"\n}":  `3:1: Invalid default_lease: default_lease is longer`,
		"settings {\nminimise = \"cost\"\nprice_per_kwh = null\n}":   `3:1: Missing price_per_kwh`,
		"settings {\nminimise = \"cost\"\nprice_per_kwh = \"$1\"\n}": `3:1: Invalid price_per_kwh: price_per_kwh must be a number`,
		"settings {\nminimise = \"cost\"\nprice_per_kWh = 1\n}":      `3:1: Unknown attribute`,
		"settings {\nprice_per_kwh = 1e6\nmin_saving_watts = 1e6\n}": `3:1: Invalid min_saving_watts: At price_per_kwh`,

		nodes("n", "cost_per_hour = -0.1"): `3:1: Invalid cost_per_hour`,
		// The sum wraps round to a small positive number in an int64.
		nodes("n[1-37]", "cost_per_hour = 5e8"):                              `3:1: Costs too large`,
		nodes("n[1-2]", "cost_per_hour = 5e8"):                               `3:1: Costs too large`,
		nodes("n", "watts = 1e9") + "settings { price_per_kwh = 1000 }":      `5:1: Costs too large`,
		nodes("n", "watts = 1e9") + "settings { price_per_kwh = 999999999 }": `5:1: Costs too large`,

		nodes("n", "watts = 1e9\ncost_per_hour = 5e8") + "settings { price_per_kwh = 500 }": `6:1: Costs too large`,
	} {
		t.Run(text, func(t *testing.T) { expectErrors(t, source(t, text+"\n"+head), want) })
	}
	mustLoad(t, source(t, nodes("n", "watts = 1e9")+"settings { price_per_kwh = 999.999 }"))
}

func TestSecondSettingsBlock(t *testing.T) {
	in := files{"a.hcl": head + "settings {}", "main.hcl": "settings {}"}.input(t)
	expectErrors(t, in, "1:1: Duplicate settings: There is already a settings block at a.hcl:2.")
}

func TestSavingAtNoPriceIsAWarning(t *testing.T) {
	site := mustLoad(t, source(t, head+"settings {\nminimise = \"cost\"\nprice_per_kwh = 0\nmin_saving_watts = 5\n}"))
	if len(site.Warnings) != 1 || site.Warnings[0].Summary != "min_saving_watts has no effect" {
		t.Errorf("the warnings are %v", site.Warnings)
	}
}
