package suggest

import (
	"slices"
	"testing"
)

func TestClosest(t *testing.T) {
	candidates := []string{"head", "watts", "run_needs", "on_needs", "n01", "n2", "leaf1", "leaf2", "a", "ipmi"}
	for given, want := range map[string]string{
		"hed":       "head",
		"haed":      "head",
		"HEAD":      "head",
		"wats":      "watts",
		"runneed":   "run_needs",
		"impi":      "ipmi",
		"n1":        "n01",
		"leaf3":     "leaf1",
		"A":         "a",
		"b":         "",
		"":          "",
		"tail":      "",
		"something": "",
	} {
		for range 2 {
			slices.Reverse(candidates)
			if got, found := Closest(given, slices.Values(candidates)); got != want || found != (want != "") {
				t.Errorf("Closest(%q) = %q, %t; want %q", given, got, found, want)
			}
		}
	}
}
