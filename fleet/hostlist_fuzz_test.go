package fleet_test

import (
	"slices"
	"testing"

	"github.com/napctl/napctl/fleet"
)

func FuzzHostLists(f *testing.F) {
	for _, list := range []string{"head, r[1-2]n[01-04,09]-ib", "s01,s3,s[9-10],s010", "[0-1][0-1]", "é[99-100]x7", "n[1-", "n9223372036854775807,n9223372036854775808"} {
		f.Add(list)
	}
	f.Fuzz(func(t *testing.T, list string) {
		hosts, err := fleet.ExpandHosts(list)
		if err != nil {
			return
		}
		if len(hosts) == 0 || len(hosts) > fleet.MaxHosts {
			t.Fatalf("there are %d names", len(hosts))
		}
		var names []string
		for _, host := range hosts[:min(len(hosts), 2000)] {
			if alone := expandedNames(t, host.Name); len(alone) != 1 || alone[0] != host.Name {
				t.Fatalf("the name %q stands for %q", host.Name, alone)
			}
			names = append(names, host.Name)
		}
		folded := fleet.FoldHosts(names)
		again := slices.SortedFunc(slices.Values(expandedNames(t, folded)), fleet.CompareNames)
		slices.SortFunc(names, fleet.CompareNames)
		if !slices.Equal(again, slices.Compact(names)) {
			t.Fatalf("folded as %q, the names are %q", folded, again)
		}
	})
}
