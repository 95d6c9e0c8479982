package importer

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/napctl/napctl/internal/config"
	"github.com/napctl/napctl/internal/util/collect"
	"github.com/napctl/napctl/providers/all"
)

// A wrong formula would send one node's command to another, so every node is read back.
func TestFoldingKeepsEveryNodesText(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(from ...string) string { return from[random.IntN(len(from))] }
	odd := func() string {
		return pick("", "", "10.0.0.", "$", "$$", "${", "$${", "$$${", "%{", "%%{", "%", "{", `"`, `\`, "'; rm ", "\n", "é", "0")
	}
	nodes, blocks := 0, 0
	for range 150 {
		s, want := newSite(), map[string][]string{}
		for range 3 {
			name := pick("n%d", "n%03d", "r1n%d", "r2n%d", "r%dn1", "n%d-ib", "%d", `a"${x}%d`, "$%d$")
			address := strings.ReplaceAll(odd(), "%", "%%") + pick("%d", "%02d", "%03d")
			first, offset, before, after := random.IntN(12), random.IntN(3)*random.IntN(100), odd(), odd()
			for i := range 8 {
				n := fmt.Sprintf(name, first+i)
				if random.IntN(10) == 0 {
					offset = random.IntN(100) - first
				}
				if want[n] != nil {
					continue
				}
				want[n] = []string{"stop", fmt.Sprintf(address, first+i+offset) + after, before + n + after}
				s.add(Place{"input", i + 1}, n).power = []*power{{kind: "reported"}, {"exec", []attribute{{"off", list(collect.Map(want[n], text))}}}}
			}
		}
		result, err := s.finish("input")
		if err != nil {
			t.Fatalf("%q: %v", want, err)
		}
		got := stopCommands(t, result.HCL)
		for name, arguments := range want {
			if len(got) != len(want) || !slices.Equal(got[name], arguments) {
				t.Fatalf("%s is stopped by %q, want %q:\n%s", name, got[name], arguments, result.HCL)
			}
		}
		nodes, blocks = nodes+len(want), blocks+strings.Count(result.HCL, `power "reported"`)
	}
	if blocks > nodes/2 {
		t.Errorf("%d nodes took %d blocks", nodes, blocks)
	}
}

func stopCommands(t *testing.T, hcl string) map[string][]string {
	t.Helper()
	in := config.Input{Dir: t.TempDir()}
	for _, kind := range all.Kinds() {
		in.Kinds = append(in.Kinds, kind.ProviderKind)
	}
	if err := os.WriteFile(filepath.Join(in.Dir, "main.hcl"), []byte(hcl), 0o600); err != nil {
		t.Fatal(err)
	}
	loaded, err := config.Load(in)
	if err != nil {
		t.Fatal(err)
	}
	commands := map[string][]string{}
	for _, n := range loaded.Fleet.Nodes {
		commands[n.Name] = n.Devices[1].Settings.Get("off").TextList
	}
	return commands
}
