package config_test

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/napctl/napctl/internal/config"
)

const mutationSeed = `variable "pw" {
  sensitive = true
  default   = "x"
}
locals {
  fabric = any_of("s1", "s2")
  rows   = { for i in range(2) : "n${i}" => { watts = i + 1, tags = ["t"] } }
}
provider "bmc" { password = var.pw }
node "s[1-2]" {
  always_on = true
  capacity  = { cores = each.number }
}
nodes "n" {
  for_each  = local.rows
  watts     = lookup(each.value, "watts")
  tags      = each.value.tags[*]
  run_needs = each.index > 0 ? [local.fabric, "n0"] : capacity("cores", 2, "s[1-2]")
  power "bmc" { address = cidrhost("192.0.2.0/24", each.index) }
  ready "tcp" { address = "${each.name}:22" }
}
demand "d" { needs = at_least(1, tagged("t")) }
`

// Many errors are kept quiet as following from another. If there were no other,
// a node would silently lack a device or a demand its need.
func TestMutatedConfigurationFailsWithAPlaceOrLoadsWhole(t *testing.T) {
	words := regexp.MustCompile(`"[^"$]*"|[\w.]+|\s+|.`).FindAllString(mutationSeed, -1)
	spares := append([]string{"", "null", "{}", `""`, "-1", "var.pw", "each.value"}, words...)
	random := rand.New(rand.NewPCG(3, 3))
	in := source(t, "")
	mutations := 1500
	if testing.Short() {
		mutations = 150
	}
	for range mutations {
		mutated := slices.Clone(words)
		spare := spares[random.IntN(len(spares))]
		if random.IntN(2) == 0 {
			spare = spares[random.IntN(7)]
		}
		mutated[random.IntN(len(mutated))] = spare
		text := strings.Join(mutated, "")
		if err := os.WriteFile(filepath.Join(in.Dir, "main.hcl"), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		site, err := config.Load(in)
		if err != nil {
			for _, d := range mustFail(t, in) {
				if d.File != "main.hcl" || d.Line == 0 || d.Detail == "" || strings.HasPrefix(d.Detail, "This cannot be evaluated") {
					t.Fatalf("%v\n%s", d, text)
				}
			}
			continue
		}
		for _, n := range site.Fleet.Nodes {
			if !n.AlwaysOn && len(n.Devices) == 0 {
				t.Fatalf("%s has no device:\n%s", n.Name, text)
			}
		}
		if len(site.Demands) != 1 || site.Demands[0].Needs == nil {
			t.Fatalf("the demand is lost:\n%s", text)
		}
	}
}
