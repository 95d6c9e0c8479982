package nodeset

import (
	"strings"
	"testing"

	"github.com/napctl/napctl/fleet"
)

func labelledFleet(t *testing.T) *fleet.Fleet {
	t.Helper()
	f, err := fleet.New([]fleet.Node{
		{Name: "a", Tags: []string{"gpu", "old"}, Rack: "r1"},
		{Name: "b", Tags: []string{"gpu"}, Rack: "r2"},
		{Name: "c", Tags: []string{"rack:r1"}, Rack: "Row 3"},
		{Name: "tag:old"},
	})
	if err != nil {
		t.Fatal(err)
	}
	return f
}

func TestFindAndSelectAgreeOnSelectors(t *testing.T) {
	f := labelledFleet(t)
	for list, want := range map[string]string{
		"tag:gpu":            "a b",
		"c, tag:gpu,a":       "a b c",
		"rack:r[1-2]":        "a b",
		"rack:Row 3":         "c",
		"rack:Row 3,rack:r2": "b c",
		"tag:rack:r1":        "c",
		"tag:old":            "tag:old",
		"b,tag:old":          "b tag:old",
	} {
		ids, err := Find(f, list)
		if got := strings.Join(f.Names(ids), " "); err != nil || got != want {
			t.Errorf("Find(%q) = %q, %v, want %q", list, got, err, want)
		}
		items, err := Expand([]string{list})
		if got := strings.Join(Resolver{Fleet: f}.Select(items), " "); err != nil || got != want {
			t.Errorf("Select(%q) = %q, %v, want %q", list, got, err, want)
		}
	}
}

func TestASelectorWithNoNodeIsAnError(t *testing.T) {
	f := labelledFleet(t)
	for list, want := range map[string]string{
		"a,tag:gpus":  `no node has the tag "gpus"; did you mean tag:gpu?`,
		"tag:r2":      "did you mean rack:r2?",
		"rack:cellar": `no node is in the rack "cellar"; the nodes have Row 3, r1, r2`,
		"rack:":       `no node is in the rack ""`,
		"rack:r[1-3]": `no node is in the rack "r3"`,
		"tag:gpu c":   `no node has the tag "gpu c"`,
		"rack:Row 3,": "remove the extra comma",
	} {
		if ids, err := Find(f, list); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Find(%q) = %v, %v, want %q", list, ids, err, want)
		}
	}
}

func TestAPoolIsFirstABareTag(t *testing.T) {
	f := labelledFleet(t)
	for pool, want := range map[string]string{"gpu": "a b", "tag:gpu": "a b", "rack:r2": "b", "rack:r1": "c"} {
		ids, err := FindPool(f, pool)
		if got := strings.Join(f.Names(ids), " "); err != nil || got != want {
			t.Errorf("FindPool(%q) = %q, %v, want %q", pool, got, err, want)
		}
	}
}
