package config_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/napctl/napctl/config"
	"github.com/napctl/napctl/fleet"
)

var kinds = []fleet.ProviderKind{{
	Name: "plug",
	Describe: func(fleet.Settings) (fleet.DeviceInfo, error) {
		return fleet.DeviceInfo{Operations: []fleet.Operation{fleet.PowerOn, fleet.Cut}}, nil
	},
}}

func writeFiles(t *testing.T, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	for name, text := range files {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func TestLoadTakesEveryInputAndReturnsDemandsAndWarnings(t *testing.T) {
	dir := writeFiles(t, map[string]string{"site.json": `{"wanted": "a"}`, "main.hcl": `variable "wanted" {}
node "a,b" {
  power "plug" {}
}
demand "d" { needs = var.wanted }
limit "l" { nodes = env("LIMITED") }
`})
	site, err := config.Load(config.Input{Dir: dir, VarFiles: []string{"site.json"}, Environ: []string{"LIMITED=a,b"}, Kinds: kinds})
	if err != nil {
		t.Fatal(err)
	}
	if len(site.Demands) != 1 || site.Demands[0].Name != "d" {
		t.Errorf("the demands are %v", site.Demands)
	}
	if got := site.Warnings.Error(); !strings.HasPrefix(got, "main.hcl:6:1: warning: Limit has no effect: ") {
		t.Errorf("the warnings are %q", got)
	}
}

func TestTheErrorOfLoadIsADiagnostics(t *testing.T) {
	_, err := config.Load(config.Input{Dir: writeFiles(t, map[string]string{"main.hcl": "settings {\n  max_stop = 1\n}\n"})})
	want := config.Diagnostic{
		Summary: "Unknown attribute", Detail: `A settings block has no attribute "max_stop". Did you mean "max_stops"?`, File: "main.hcl", Line: 2, Column: 3,
	}
	if got, _ := errors.AsType[config.Diagnostics](err); len(got) != 1 || got[0] != want {
		t.Errorf("got %#v, want %#v", err, want)
	}
}
