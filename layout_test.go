package napctl_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/napctl/napctl/"

// layers lists every package from the bottom up. Each, with the sub-packages that are not listed themselves, may import
// only those of earlier layers.
var layers = [][]string{
	{"fleet"},
	internal("util problem"),
	{"providers"},
	// Helpers, which know nothing of a whole configuration, a plan, a provider or a store.
	internal("api/dashboard api/metrics cli/starter cli/wrappers config/calibration config/devicelist config/pacing config/placement ha/etcdconn ha/groups learn/model managers/forecast testing"),
	internal("control/check energy ha/cluster learn managers/policy simulate/workload steering"),
	internal("sensor simulate/scenario"),
	append(internal("config state"), "planner"),
	// The engine is here so that a manager can reach neither the executor nor the controller, and so switches nothing.
	append(internal("accounts cli/importer cli/reformat config/accepted control/executor control/infer managers/engine notify testing/fleetgen"), "config", "state"),
	internal("control/internal"),
	// The controller's stages, in the order in which a plan passes through them. A source comes before anything that can switch a node.
	internal("control/workspace"),
	internal("control/internal/nodestate sources"),
	internal("control/observe"),
	internal("control/diagnose control/history control/propose"),
	internal("control/ledger"),
	internal("control/metering control/planfile control/run control/virtual"),
	internal("control"),
	internal("daemon managers/supervisor simulate"),
	internal("cli/views"),
	internal("api"),
	internal("api/server"),
	internal("cli"),
	{"napctl.go"},
	{"cmd", "examples"},
}

// pure lists the packages that, with their sub-packages, have no I/O and no clock, so that a simulation can run them.
var pure = append(internal("accounts control/executor control/infer managers/engine managers/forecast managers/policy steering"), "fleet", "planner")

func internal(names string) (paths []string) {
	for name := range strings.FieldsSeq(names) {
		paths = append(paths, "internal/"+name)
	}
	return paths
}

func isUnder(path, root string) bool { return path == root || strings.HasPrefix(path, root+"/") }

// layerOf finds the longest entry of layers that path is under. The layer is -1 if there is none.
func layerOf(path string) (root string, layer int) {
	layer = -1
	for i, roots := range layers {
		for _, candidate := range roots {
			if isUnder(path, candidate) && len(candidate) > len(root) {
				root, layer = candidate, i
			}
		}
	}
	return root, layer
}

// forEachSource parses the files itself, since the cache of test results would not notice what `go list` reads.
func forEachSource(t *testing.T, check func(path string, imports []string, file *ast.File)) {
	t.Helper()
	err := filepath.WalkDir(".", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && path != "." && (entry.Name() == "testdata" || strings.HasPrefix(entry.Name(), ".")):
			return filepath.SkipDir
		case !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go"):
			return nil
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
		if err != nil {
			return err
		}
		var imports []string
		for _, spec := range file.Imports {
			imports = append(imports, strings.Trim(spec.Path.Value, `"`))
		}
		check(filepath.ToSlash(path), imports, file)
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
}

func TestImportsFollowTheLayers(t *testing.T) {
	forEachSource(t, func(path string, imports []string, _ *ast.File) {
		root, layer := layerOf(path)
		if layer < 0 {
			t.Errorf("%s is in no layer", path)
			return
		}
		for _, imported := range imports {
			imported, isOurs := strings.CutPrefix(imported, module)
			if otherRoot, other := layerOf(imported); isOurs && other >= layer && otherRoot != root {
				t.Errorf("%s imports %s, which is in no earlier layer", path, imported)
			}
		}
	})
}

func TestPurePackagesHaveNoIOAndNoClock(t *testing.T) {
	outside := []string{"os", "net", "syscall", "crypto/rand", "database", "log", module + "internal/util/process", module + "internal/util/wait", module + "internal/util/web"}
	clock := []string{"Now", "Since", "Until", "Sleep", "After", "AfterFunc", "Tick", "NewTicker", "NewTimer"}
	forEachSource(t, func(path string, imports []string, file *ast.File) {
		if !slices.ContainsFunc(pure, func(root string) bool { return isUnder(path, root) }) {
			return
		}
		for _, imported := range imports {
			if slices.ContainsFunc(outside, func(root string) bool { return isUnder(imported, root) }) {
				t.Errorf("%s imports %s", path, imported)
			}
		}
		for node := range ast.Preorder(file) {
			if use, isSelector := node.(*ast.SelectorExpr); isSelector && types.ExprString(use.X) == "time" && slices.Contains(clock, use.Sel.Name) {
				t.Errorf("%s uses time.%s", path, use.Sel.Name)
			}
		}
	})
}

// A reader takes the header of an if or a switch for a test. It may declare variables, or set err and test that.
func TestNoHeaderChangesAnything(t *testing.T) {
	forEachSource(t, func(path string, _ []string, file *ast.File) {
		for node := range ast.Preorder(file) {
			var first ast.Stmt
			switch header := node.(type) {
			case *ast.IfStmt:
				first = header.Init
			case *ast.SwitchStmt:
				first = header.Init
			}
			assignment, isAssignment := first.(*ast.AssignStmt)
			if first != nil && (!isAssignment || assignment.Tok != token.DEFINE && types.ExprString(assignment.Lhs[len(assignment.Lhs)-1]) != "err") {
				t.Errorf("%s changes something in the header at byte %d; give that statement its own line", path, first.Pos())
			}
		}
	})
}
