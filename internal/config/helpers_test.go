package config_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config"
)

// kinds holds "plug", which needs no settings, and "bmc", which has one of each type.
var kinds = []fleet.ProviderKind{
	{
		Name: "plug",
		Describe: func(fleet.Settings) (fleet.DeviceInfo, error) {
			return fleet.DeviceInfo{Operations: []fleet.Operation{fleet.PowerOn, fleet.Cut}}, nil
		},
	},
	{
		Name: "bmc", DiscoveredBy: "address", ExampleID: "i-0",
		Hypervisor: &fleet.ProviderKind{
			Name: "bmc", Attributes: []fleet.Attribute{{Name: "uri", Type: fleet.TypeText, Required: true}},
			Describe: func(s fleet.Settings) (fleet.DeviceInfo, error) {
				return fleet.DeviceInfo{Identity: s.Get("uri").Text}, nil
			},
		},
		Attributes: []fleet.Attribute{
			{Name: "address", Type: fleet.TypeText, Required: true},
			{Name: "password", Type: fleet.TypeSecret},
			{Name: "port", Type: fleet.TypeInt},
			{Name: "secure", Type: fleet.TypeBool},
			{Name: "delay", Type: fleet.TypeDuration},
			{Name: "args", Type: fleet.TypeTextList},
			{Name: "codes", Type: fleet.TypeIntList},
			{Name: "env", Type: fleet.TypeSecretMap},
			{Name: "via", Type: fleet.TypeText},
		},
		Describe: func(s fleet.Settings) (fleet.DeviceInfo, error) {
			info := fleet.DeviceInfo{Identity: s.Get("address").Text, Operations: []fleet.Operation{fleet.PowerOn, fleet.Shutdown}}
			if s.Has("via") {
				info.Needs = []string{s.Get("via").Text}
			}
			if s.Get("port").Int < 0 {
				return info, errors.Join(&fleet.SettingError{Attribute: "port", Problem: "must be positive"})
			}
			return info, nil
		},
	},
}

type files map[string]string

func (f files) input(t testing.TB) config.Input {
	t.Helper()
	dir := t.TempDir()
	for name, text := range f {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return config.Input{Dir: dir, Kinds: kinds}
}

func source(t testing.TB, text string) config.Input {
	t.Helper()
	return files{"main.hcl": text}.input(t)
}

func mustLoad(t testing.TB, in config.Input) *config.Site {
	t.Helper()
	site, err := config.Load(in)
	if err != nil {
		t.Fatal(err)
	}
	return site
}

func mustFail(t testing.TB, in config.Input) config.Diagnostics {
	t.Helper()
	site, err := config.Load(in)
	diagnostics, ok := errors.AsType[config.Diagnostics](err)
	if !ok || site != nil {
		t.Fatalf("Load gave %v, %v; want diagnostics", site, err)
	}
	return diagnostics
}

// expectErrors checks that each diagnostic starts with its line of want.
func expectErrors(t testing.TB, in config.Input, want ...string) {
	t.Helper()
	got := mustFail(t, in)
	matches := len(got) == len(want)
	for i := 0; matches && i < len(want); i++ {
		matches = strings.HasPrefix(strings.TrimPrefix(got[i].String(), "main.hcl:"), want[i])
	}
	if !matches {
		t.Errorf("got:\n%v\nwant:\n%s", got, strings.Join(want, "\n"))
	}
}

func node(t testing.TB, site *config.Site, name string) *fleet.Node {
	t.Helper()
	id, found := site.Fleet.Lookup(name)
	if !found {
		t.Fatalf("there is no node %s", name)
	}
	return &site.Fleet.Nodes[id]
}

// render writes a need as its threshold, its resource and its parts: 2(a 1(b c)).
func render(f *fleet.Fleet, need *fleet.Need) string {
	if need == nil {
		return "nil"
	}
	parts := make([]string, len(need.Parts))
	for i, part := range need.Parts {
		if part.Need != nil {
			parts[i] = render(f, part.Need)
		} else {
			parts[i] = f.Nodes[part.Node].Name
		}
		if part.Weight != 1 {
			parts[i] += fmt.Sprint("*", part.Weight)
		}
	}
	return fmt.Sprintf("%d%s(%s)", need.Threshold, need.Resource, strings.Join(parts, " "))
}

// showing returns a node whose password is an expression in JSON. shown reads it back.
func showing(expression string) string {
	return "node \"shown\" {\n power \"bmc\" {\n address = \"x\"\n password = jsonencode(" + expression + ")\n}\n}\n"
}

func shown(t testing.TB, in config.Input) string {
	t.Helper()
	return node(t, mustLoad(t, in), "shown").Devices[0].Settings.Get("password").Secret.Reveal()
}
