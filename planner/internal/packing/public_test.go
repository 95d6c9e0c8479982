//go:build !race

// These searches are too slow under the race detector, so .ci/run runs them without it.

package packing

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"testing"
)

// readVectorPacking gives each item a bin of its own to choose, at a cost of one.
func readVectorPacking(t *testing.T, path string) Problem {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	reader := bytes.NewReader(text)
	read := func(count int64) []int64 {
		numbers := make([]int64, count)
		for i := range numbers {
			if _, err := fmt.Fscan(reader, &numbers[i]); err != nil {
				t.Fatalf("%s: %v", path, err)
			}
		}
		return numbers
	}
	var p Problem
	dimensions := read(1)[0]
	capacity := read(dimensions)
	for range read(1)[0] {
		size := read(dimensions)
		for range read(1)[0] {
			p.VMs = append(p.VMs, VM{Size: size, Host: Nowhere})
			p.Hosts = append(p.Hosts, Host{Fill: capacity, Limit: capacity, Cost: 1})
		}
	}
	return p
}

func TestPublicVectorPacking(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes several seconds to pack the instances")
	}
	data := os.Getenv("NAPCTL_DATA")
	if data == "" {
		t.Skip("NAPCTL_DATA does not name a folder with Vectorpack's instances in packing/")
	}
	optima, totals := 0, map[Algorithm]int{}
	compared := []Algorithm{Default, AntColony, FirstFitDecreasing}
	for _, c := range []struct {
		name    string
		optimum int
	}{
		{"panigrahy_class1_60", 17}, {"panigrahy_class1_120", 30}, {"panigrahy_class6_120", 51},
		{"triplet_classC_60", 20}, {"triplet_classC_120", 40},
	} {
		p := readVectorPacking(t, filepath.Join(data, "packing", c.name+"_3_0.vbp"))
		hosts := map[Algorithm]int{}
		for _, a := range compared {
			s, w := solved(t, c.name, p.by(a))
			if w.outcome().unplaced > 0 || s.LowerBound > float64(c.optimum) {
				t.Errorf("%s by %s: %+v, with a bound of %v", c.name, a, w.outcome(), s.LowerBound)
			}
			hosts[a] = w.outcome().hosts
			totals[a] += hosts[a]
		}
		optima += c.optimum
		t.Logf("%s: optimum %d, bound %v, %v", c.name, c.optimum, Bound(p), hosts)
		if hosts[Default] != c.optimum || hosts[Default] > min(hosts[AntColony], hosts[FirstFitDecreasing]) {
			t.Errorf("%s: the default is not at the optimum", c.name)
		}
	}
	for _, a := range compared {
		t.Logf("%s: %d hosts, %.1f%% fewer than first fit decreasing, %.1f%% above the optimum", a, totals[a],
			100-100*float64(totals[a])/float64(totals[FirstFitDecreasing]), 100*float64(totals[a])/float64(optima)-100)
	}
}
