package config_test

import (
	"slices"
	"testing"

	"github.com/napctl/napctl/fleet"
)

// ratedSite has 12 lines.
const ratedSite = `node "core" {
  always_on  = true
  peak_watts = 300
}
node "n[1-2]" {
  standby_watts = 10
  watts         = 100
  peak_watts    = 400
  power "plug" {}
}
signal "x" { exec = ["true"] }
settings { co2_series = "co2.csv" }
`

func flexibleDemand(during, flexible string) string {
	return "demand \"d\" {\nneeds = \"n1\"\n" + during + "\nflexible {\n" + flexible + "\n}\n}"
}

func TestCapsAndFlexibleDemandsThatCannotWorkAreRefused(t *testing.T) {
	const night = "during {\nfrom = \"22:00\"\nto = \"02:00\"\ntimezone = \"UTC\"\n}"
	for text, want := range map[string]string{
		"cap \"c\" {\nwatts = 319\n}":                                                "14:1: Cap too low",
		"cap \"c\" {\nnodes = \"n1\"\nwatts = 9\n}":                                  "15:1: Cap too low",
		"cap \"c\" { watts = 900 }\nnode \"new\" {\nwatts = 5\npower \"plug\" {}\n}": "13:1: Missing peak_watts",
		"cap \"c\" {\nwatts = -1\n}":                                                 "14:1: Invalid watts",
		"cap \"c\" {\nwatts = signal.x > 60 ? 8000 : signal.x > 30 ? 4 : 900\n}":     "14:1: Cap too low",
		"cap \"c\" {}": "13:1: Missing watts",
		"cap \"c\" {\nwatts = 900\nrelease_after = \"1m\"\n}":              "15:1: Invalid release_after",
		"demand \"d\" {\nneeds = \"n1\"\npriority = 1.5\n}":                "15:1: Invalid priority",
		flexibleDemand(night, "run_for = \"241m\"\nminimise = \"carbon\""): "21:1: Invalid run_for",
		flexibleDemand(night, "run_for = \"4h\"\nminimise = \"co2\""):      "22:1: Invalid minimise",
		flexibleDemand("", "run_for = \"4h\"\nminimise = \"carbon\""):      "16:1: Missing during",
	} {
		expectErrors(t, source(t, ratedSite+text), want)
	}
	// The warning about the time zone must not hide the error.
	expectErrors(t, source(t, ratedSite+"cap \"c\" {\nwatts = 319\nduring { days = [\"mon\"] }\n}"), "14:1: Cap too low", "15:1: warning: No timezone")
	mustLoad(t, source(t, ratedSite+"cap \"c\" { watts = 320 }\n"+flexibleDemand(night, "run_for = \"4h\"\nminimise = \"carbon\"")))
}

func TestACapOnTheWholeSiteLeavesOutCloudInstances(t *testing.T) {
	site := mustLoad(t, source(t, ratedSite+`
cap "c" { watts = 900 }
node "cloud" {
  cost_per_hour = 1
  power "plug" {}
}`))
	if got := site.Fleet.Names(site.Caps[0].Nodes); !slices.Equal(got, []string{"core", "n1", "n2"}) {
		t.Errorf("the cap has %v", got)
	}
}

func TestOnlyAtLeastAndCapacityArePools(t *testing.T) {
	for needs, want := range map[string]bool{
		`at_least(2, "n[1-2]")`: true, `[at_least(1, "n[1-2]")]`: true, `"n[1-2]"`: false, `any_of("n[1-2]")`: false, `["core", at_least(1, "n[1-2]")]`: false,
	} {
		if got := mustLoad(t, source(t, ratedSite+"demand \"d\" { needs = "+needs+" }")).Demands[0].IsPool; got != want {
			t.Errorf("%s is a pool: %t", needs, got)
		}
	}
}

func TestANodeCountsAtItsHighestLevel(t *testing.T) {
	site := mustLoad(t, source(t, "node \"n\" {\npower \"plug\" {}\n"+level("1", "100", "200")+level("2", "150", "350")+"}\ncap \"c\" { watts = 0 }"))
	if got := node(t, site, "n").HighestWatts(); got != fleet.FromWatts(350) {
		t.Errorf("it counts at %s", got.Describe())
	}
}
