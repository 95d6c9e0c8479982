package config_test

import (
	"strings"
	"testing"
)

func TestTerraformHabitsAreToldWhatToWrite(t *testing.T) {
	inNode := func(text string) string { return "node \"a\" {\nalways_on = true\n" + text + "\n}" }
	for _, test := range []struct{ habit, text, advice string }{
		{"resource", `resource "aws_instance" "web" { ami = "x" }`, `node "NAME"`},
		{"data", `data "aws_instances" "dev" {}`, "discover block"},
		{"module", `module "rack" { source = "./rack" }`, "*.hcl file"},
		{"output", `output "name" { value = 1 }`, "napctl status --json"},
		{"terraform", "terraform {\nbackend \"s3\" {}\n}", `state "etcd"`},
		{"backend", `backend "s3" {}`, "state_dir"},
		{"import", `import { id = "i-1" }`, "napctl adopt"},
		{"removed", `removed { from = "a" }`, "Delete the node block"},
		{"lifecycle", inNode("lifecycle { prevent_destroy = true }"), "always_on = true"},
		{"provisioner", inNode(`provisioner "local-exec" {}`), `power "exec"`},
		{"connection", inNode("connection {}"), "run ssh"},
		{"timeouts", inNode(`timeouts { create = "1h" }`), `timeout = "15m"`},
		{"dynamic", inNode(`dynamic "ready" {}`), "each nested block"},
		{"validation", "variable \"v\" {\ndefault = 1\nvalidation {}\n}", "set type"},
		{"depends_on", inNode("depends_on = [node.b]"), "run_needs"},
		{"count", inNode("count = 3"), `node "worker[1-4]"`},
		{"for_each", inNode(`for_each = ["x"]`), `nodes "LABEL"`},
		{"for_each", "demand \"d\" {\nneeds = []\nfor_each = []\n}", "nodes and vms blocks"},
		{"provider", inNode("provider = aws.west"), "power block"},
		{"alias", `provider "bmc" { alias = "west" }`, "power block"},
		{"count", inNode("watts = count.index"), "each.index"},
		{"self", inNode("rack = self.name"), "each.name"},
		{"data", inNode("rack = data.x.y.rack"), `file("NAME")`},
		{"module", inNode("rack = module.x.rack"), "local.NAME"},
		{"path", `locals { x = file("${path.module}/x") }`, "relative path"},
		{"terraform", "locals { x = terraform.workspace }", "directory of its own"},
	} {
		t.Run(test.habit, func(t *testing.T) {
			got := mustFail(t, source(t, test.text))
			if len(got) != 1 {
				t.Fatalf("want one error, got:\n%v", got)
			}
			for _, want := range []string{test.habit, test.advice, "docs/guides/coming-from-terraform.md"} {
				if !strings.Contains(got[0].Detail, want) {
					t.Errorf("%q lacks %q", got[0].Detail, want)
				}
			}
		})
	}
}

func TestTerraformNamesWorkWhereNapctlHasThem(t *testing.T) {
	site := mustLoad(t, source(t, `nodes "n" {
  for_each  = [for data in [{ name = "a" }] : data.name]
  always_on = true
}
simulation {
  system "hpc" {
    nodes = "a"
    jobs { count = 3 }
  }
}`))
	if got := site.Simulation.Systems[0].Jobs.Count; got != 3 {
		t.Errorf("the count of jobs is %d", got)
	}
}
