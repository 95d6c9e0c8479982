package config_test

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/napctl/napctl/internal/config"
)

// fuzzFile puts each text in a file that main reads. It is refused with a place, or else the site passes the check.
func fuzzFile(f *testing.F, main string, check func(*testing.T, *config.Site), seeds ...string) {
	for _, text := range seeds {
		f.Add(text)
	}
	in := source(f, main)
	f.Fuzz(func(t *testing.T, text string) {
		if err := os.WriteFile(filepath.Join(in.Dir, "input"), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		site, err := config.Load(in)
		if err == nil {
			check(t, site)
		} else if diagnostics, _ := errors.AsType[config.Diagnostics](err); diagnostics[0].Line == 0 || diagnostics[0].Summary == "Invalid expression" {
			t.Fatal(err)
		}
	})
}

func FuzzMatrix(f *testing.F) {
	fuzzFile(f, racked("")+"thermal {\nslots = [\"n1\", \"n2\"]\nmatrix = file(\"input\")\n}", func(t *testing.T, site *config.Site) {
		for _, slot := range site.Thermal.Slots {
			if len(slot.Rise) != 2 || !(min(slot.Rise[0], slot.Rise[1]) >= 0 && max(slot.Rise[0], slot.Rise[1]) <= 1) {
				t.Fatalf("a row is %v", slot.Rise)
			}
		}
	}, "# K/W\n0.001  0\n.25\t2e-3 # last\n", "0,001;0;\r\n;\r\n0,25;1\r\n", "\"0\",0\n1,1")
}

func FuzzDates(f *testing.F) {
	fuzzFile(f, during(`except = file("input")`), func(t *testing.T, site *config.Site) {
		for _, r := range site.Demands[0].During[0].Except {
			if (r.First.Year == 0) != (r.Last.Year == 0) || r.First.Year > r.Last.Year || min(r.First.Day, r.Last.Day) < 1 {
				t.Fatalf("a range is %v", r)
			}
		}
	}, "2027-03-26..2027-03-29\r\n\r\n02-29\n", "24 Dec - 2 Jan; 28.03.2027")
}

func FuzzJSON(f *testing.F) {
	fuzzFile(f, showing(`jsondecode(file("input"))`), func(t *testing.T, site *config.Site) {
		encoded := node(t, site, "shown").Devices[0].Settings.Get("password").Secret.Reveal()
		if again := shown(t, files{"main.hcl": showing(`jsondecode(file("input"))`), "input": encoded}.input(t)); again != encoded {
			t.Fatalf("%s is read as %s", encoded, again)
		}
	}, `{"n1": {"watts": 1.5e2, "tags": ["a", null]}, "n2": {"watts": 1, "tags": [true]}}`)
}
