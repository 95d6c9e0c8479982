package napctl_test

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/napctl/napctl/"

// layers lists the packages from the bottom up. Each, with its sub-packages,
// may import only those of earlier layers. A package that is not listed is a
// leaf helper, which anything may import and which imports no more than fleet.
var layers = [][]string{
	{"fleet"},
	{"config", "planner", "providers", "state"},
	{"internal/executor", "internal/importer", "internal/notify", "internal/queue", "internal/reformat"},
	{"internal/reconcile"},
	{"internal/manage"},
	{"internal/simulate"},
	{"internal/daemon", "internal/planfile", "internal/views"},
	{"internal/server"},
	{"internal/cli"},
	{"cmd"},
}

func layerOf(path string) (root string, layer int) {
	for layer, roots := range layers {
		for _, root := range roots {
			if path == root || strings.HasPrefix(path, root+"/") {
				return root, layer
			}
		}
	}
	return "", -1
}

func TestImportsFollowTheLayers(t *testing.T) {
	out, err := exec.Command("go", "list", "-f", `{{.ImportPath}} {{join .Imports " "}}`, "./...").Output()
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(out)) {
		paths := strings.Fields(line)
		importer := strings.TrimPrefix(paths[0], module)
		root, layer := layerOf(importer)
		for _, path := range slices.DeleteFunc(paths[1:], func(p string) bool { return !strings.HasPrefix(p, module) }) {
			path = strings.TrimPrefix(path, module)
			if otherRoot, other := layerOf(path); other > 0 && other >= layer && otherRoot != root {
				t.Errorf("%s imports %s", importer, path)
			}
		}
	}
}
