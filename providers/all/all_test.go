package all_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/napctl/napctl/internal/testing/peer"
	"github.com/napctl/napctl/providers"
	"github.com/napctl/napctl/providers/all"
)

func TestEveryProviderIsListedOnceInOrder(t *testing.T) {
	peer.IsolateAWS(t, "http://127.0.0.1:1")
	listed, previous := map[string]bool{"all": true, "internal": true, "providertest": true}, ""
	for _, kind := range all.Kinds() {
		if kind.Name <= previous {
			t.Errorf("%q follows %q", kind.Name, previous)
		}
		if err := kind.Open(providers.Env{}).Close(); err != nil {
			t.Errorf("closing an unused %s: %v", kind.Name, err)
		}
		if _, err := os.Stat(filepath.Join("..", "..", "docs", "reference", "providers", kind.Name+".md")); err != nil {
			t.Errorf("%s has no page: %v", kind.Name, err)
		}
		listed[kind.Name], previous = true, kind.Name
	}
	entries, err := os.ReadDir("..")
	if err != nil {
		t.Fatal(err)
	}
	for _, entry := range entries {
		if entry.IsDir() && !listed[entry.Name()] {
			t.Errorf("providers/%s is not in Kinds", entry.Name())
		}
	}
}
