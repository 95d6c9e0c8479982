package config_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config"
)

// inventory returns a node for each row of a table, with more attributes.
func inventory(t *testing.T, table, attributes string) config.Input {
	t.Helper()
	return files{"nodes.csv": table, "main.hcl": `nodes "n" {
  for_each = { for row in csvdecode(file("nodes.csv")) : row.name => row }
  power "bmc" {
    address  = each.name
    password = lookup(each.value, "password", "")
  }
  ` + attributes + "\n}"}.input(t)
}

func TestACellIsTheNumberThatItsTableMeans(t *testing.T) {
	for table, want := range map[string]fleet.Milliwatts{
		"name,w\na,1.250\nb,300":                1_250,
		"name;w\na;1,250\nb;300":                1_250,
		"name;w\na;1.250\nb;0.5":                1_250,
		"name;w\na;1.250\nb;300,5":              1_250_000,
		"name\tw\na\t1,250\nb\t0.5":             1_250_000,
		"name,w\na,\"1,250.5\"\nb,300":          1_250_500,
		"name;w\na;12,5\nb;300":                 12_500,
		"name;w;password\na;1,250;canary\nb;3;": 1_250,
	} {
		for _, use := range []string{"each.value.w", "each.value.w * 1", "max(0, each.value.w)", `format("%f", each.value.w)`} {
			in := inventory(t, table, "watts = "+use)
			site := mustLoad(t, in)
			capture, stored := storedCapture(t, site)
			accepted, err := capture.Load(in)
			if err != nil {
				t.Fatal(err)
			}
			if got, again := node(t, site, "a").Watts, node(t, accepted, "a").Watts; got != want || again != want || strings.Contains(stored, "canary") {
				t.Errorf("%s of %q is %d, and %d once stored as %s; want %d", use, table, got, again, stored, want)
			}
		}
	}
}

func TestAnAmbiguousCellIsAnErrorAsANumber(t *testing.T) {
	refused := func(in config.Input) {
		t.Helper()
		got := mustFail(t, in)
		if len(got) != 1 || got[0].Summary != "Ambiguous number" || !strings.Contains(got[0].Detail, `under "w", which could be 1.25 or 1250`) {
			t.Errorf("got %v", got)
		}
	}
	const german = "name;w\na;1.250\nb;300"
	for _, attribute := range []string{
		"watts = each.value.w", "cost_per_hour = each.value.w", "capacity = { slots = each.value.w }", "watts = -(-each.value.w)",
		"watts = each.value.w > 1000 ? 2 : 1", "watts = try(tonumber(each.value.w), 0)", "watts = can(ceil(each.value.w)) ? 1 : 2",
		"watts = max([0, each.value.w]...)", `watts = replace(trimspace(each.value.w), ",", ".")`,
		`tags = [format("%.0f", each.value.w)]`, `tags = formatlist("%s%.0f", "w", [each.value.w])`,
	} {
		t.Run(attribute, func(t *testing.T) { refused(inventory(t, german, attribute)) })
	}
	for _, table := range []string{
		"name\tw\na\t1.250", "name|w\na|1.250", "name,w\na,\"1,250\"", "name;w\na;1.250 W", "name;w;version\na;1.250;2.5", "name;w\na;1.250\nb;0.5\nc;0,5",
	} {
		t.Run(table, func(t *testing.T) {
			refused(inventory(t, table, `watts = each.name == "a" ? trimsuffix(each.value.w, " W") : 1`))
		})
	}
	refused(files{"nodes.csv": german, "main.hcl": `variable "rows" {
  type    = list(object({ name = string, w = number }))
  default = csvdecode(file("nodes.csv"))
}` + "\n" + head}.input(t))
}

func TestAnAmbiguousCellStaysText(t *testing.T) {
	site := mustLoad(t, inventory(t, "name;version;w\n1.250;2.100;300", `watts = each.value.version == "2.100" ? each.value.w : 0
tags = [each.value.version, format("v%s-%d", each.value.version, each.value.w)]`))
	if n := node(t, site, "1.250"); n.Watts != 300_000 || strings.Join(n.Tags, " ") != "2.100 v2.100-300" {
		t.Errorf("got %+v", n)
	}
}

func TestAnAmbiguousCellThatWasAcceptedStaysInForce(t *testing.T) {
	in := inventory(t, "name,w\na,1.250", "watts = each.value.w")
	_, stored := storedCapture(t, mustLoad(t, in))
	// Earlier versions accepted this table with semicolons too.
	earlier := strings.Replace(stored, `name,w\na,1.250`, `name;w\na;1.250`, 1)
	var capture config.Capture
	if err := json.Unmarshal([]byte(earlier), &capture); err != nil || earlier == stored {
		t.Fatalf("%v: %s", err, stored)
	}
	site, err := capture.Load(in)
	if err != nil || node(t, site, "a").Watts != 1_250 {
		t.Errorf("got %v", err)
	}
}
