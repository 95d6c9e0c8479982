package config_test

import (
	"strings"
	"testing"
)

func TestAllErrorsComeInOneGo(t *testing.T) {
	got := mustFail(t, source(t, `node "head" { always_on = true }
node "head" { always_on = true }
node "a" {
  run_needs = ["b", "haed"]
  power "plug" {}
}
node "b" {
  powered_by = "a"
  power "plug" {}
}
node "x[9-1]" { always_on = true }
node "n[0001-1000]" {
  watts    = -each.number
  on_needs = ["x3", "hed"]
  power "bmc" { address = "bmc${min(each.number, 998)}" }
}
node "lost" {}
demand "d" { needs = at_least(5, "n[0001-0004]") }
`))
	const want = `main.hcl:2:1: Duplicate node: For head: A node of this name is already declared at main.hcl:1. Rename or remove one.
main.hcl:4:3: Cycle in run_needs: For a: Each node needs the next to run: a -> b -> a. Remove one of these needs, or move it to on_needs.
main.hcl:4:21: Unknown node: There is no node named "haed". Did you mean "head"?
main.hcl:11:1: Invalid host list: Host list "x[9-1]": the range 9-1 is reversed: write 1-9.
main.hcl:13:3: Invalid watts: For n0001: watts must not be negative. Write 0 or more. The same line is at fault for n[0002-1000].
main.hcl:14:21: Unknown node: There is no node named "hed". Did you mean "head"?
main.hcl:15:3: Two nodes on one device: For n0999: Its device, bmc998, also belongs to n0998 (main.hcl:12), so switching one would switch the other. Give each node its own. The same line is at fault for n1000.
main.hcl:17:1: No way to switch a node: For lost: It has neither a power block nor always_on. Add a power block, or set always_on = true if napctl must never switch it.
main.hcl:18:22: Impossible need: at_least asks for 5 of only 4, so it can never hold. Lower the count or name more nodes; a repeated name counts once.`
	if got.Error() != want {
		t.Errorf("got:\n%v", got)
	}
}

func TestFaultyNodeAttributes(t *testing.T) {
	for line, want := range map[string]string{
		`wats = 1`:              `2:1: Unknown attribute: A node has no attribute "wats". Did you mean "watts"?`,
		`watts = "250 W"`:       "2:1: Invalid watts: watts must be a number of watts",
		`watts = 1000000000.5`:  "2:1: Invalid watts: watts must be at most 1000000000 (1 GW).",
		`standby_watts = 1`:     "2:1: Invalid standby_watts: For n1: standby_watts (1) is above watts (0).",
		`timeout = 30`:          "2:1: Invalid timeout: timeout must have a unit, since a bare number",
		`timeout = "1d5"`:       "2:1: Invalid timeout: timeout must be a duration",
		`timeout = "99999999d"`: "2:1: Invalid timeout: timeout must be at most 3650d.",
		`force_after = "0s"`:    "2:1: Invalid force_after: force_after must be longer than zero.",
		`stop_takes = "-1s"`:    "2:1: Invalid stop_takes: stop_takes must not be negative.",
		`always_on = "yes"`:     "2:1: Invalid always_on: always_on must be true or false.",
		`tags = "a"`:            "2:1: Invalid tags: tags must be a list of strings",
		`tags = tagged("a")`:    "2:8: Tags depend on tagged()",
		`capacity = { a = -1 }`: `2:1: Invalid capacity: capacity must give "a" as a number from 0`,
		`capacity { a = 1 }`:    "2:1: Attribute expected",
		`ready = "tcp"`:         "2:1: Block expected",
		`watts = each.value`:    "2:9: No each.value here: For n1: Only a nodes block",
		`watts = each.numer`:    `2:9: Unknown attribute: each has no "numer". Did you mean "number"?`,
		`off_needs = each.name`: "2:1: Cycle in off_needs: For n1: It names itself: n1 -> n1. Leave it out of its own need. The same line is at fault for n[2-9].",
		`run_needs = "n[1-9]"`:  "2:1: Cycle in run_needs: For n1: It names itself",
		`min_on = 5`:            "2:1: Invalid min_on: min_on must have a unit",
		`linger = "-1d"`:        "2:1: Invalid linger: linger must not be negative.",
		`settle = "soon"`:       "2:1: Invalid settle",
		`max_stops = 1`:         "2:1: Unknown attribute",
		`wants = any_of("n")`:   "2:1: Invalid wants: wants must be names",
		`ready "tpc" {}`:        `2:1: Unknown kind: The ready block has no kind "tpc". Did you mean "tcp"?`,
		`idle "tcp" {}`:         `2:1: Unknown kind: The idle block has no kind "tcp". Use one of: exec, nagios, ssh.`,
		`ready "tcp" {}`:        "2:1: Missing address",
		`ready {}`:              "2:1: Wrong number of labels",

		`run_needs = "m${each.number}"`:   `2:1: Unknown node: For n1: There is no node named "m1". Did you mean "n1"? The same line is at fault for n[2-9].`,
		`ready "tcp" { address = "n1" }`:  "2:15: Invalid address: address must be a host and a port",
		`ready "tcp" { address = null }`:  "2:15: Missing address",
		`ready "http" { url = "n1/up" }`:  "2:16: Invalid url",
		`idle "exec" { command = "a b" }`: "2:15: Invalid command: command must be a list",
	} {
		t.Run(line, func(t *testing.T) {
			expectErrors(t, source(t, "node \"n[1-9]\" {\n"+line+"\npower \"plug\" {}\n}\n"), want)
		})
	}
}

// Each case has one mistake, and more that would follow from it. "|" is a new line.
func TestOneMistakeGivesOneError(t *testing.T) {
	const (
		user  = `|node "u[1-3]" {|power "bmc" {}|}`
		needy = `|demand "d" { needs = "a" }`
	)
	for text, want := range map[string]string{
		`nod "a" { always_on = true }` + needy:                                                    `1:1: Unknown block: A configuration has no block "nod". Did you mean "node"?`,
		`node "a" { alwayson = true }`:                                                            "1:12: Unknown attribute",
		`node "a" {|powr "plug" {}|}`:                                                             `2:1: Unknown block: A node has no block "powr". Did you mean "power"?`,
		`node "a" {|power "plag" { x = 1 }|}`:                                                     `2:1: Unknown provider: napctl has no provider "plag". Did you mean "plug"?`,
		`node "a" {|always_on = tru e|}` + needy:                                                  "2:17: Missing newline after argument",
		`node "a" {|tags = ["x]|watts = 1|}` + needy:                                              "2:12: Invalid multi-line string",
		`node "a" {|for_each = ["a"]|power "plug" {}|}`:                                           "1:1: for_each in a node block",
		`nodes "a" { always_on = true }` + needy:                                                  "1:1: Missing for_each",
		`nodes "a" { for_each = [{ name = "a" }] }` + needy:                                       "1:13: Invalid for_each: for_each must be a map, a list of names or a host list.",
		`nodes "a" { for_each = { "a[1-2]" = 1 } }`:                                               "1:13: Invalid for_each: for_each must have one node's name in each key",
		`node "a[1,1]" { always_on = true }`:                                                      "1:1: Duplicate node: For a1",
		`provider "bnc" { address = each.name }` + user:                                           "1:1: Unknown provider",
		`provider "bmc" { addr_ess = each.name }` + user:                                          `1:18: Unknown attribute: The bmc provider has no attribute "addr_ess". Did you mean "address"?`,
		`provider "bmc" { address = [] }` + user:                                                  "1:18: Invalid address: address must be a string.",
		`provider "bmc" { address = "one" }` + user:                                               "3:1: Two nodes on one device: For u2",
		`provider "bmc" {}` + user:                                                                `3:1: Missing address: This power block requires address. Set it here, or in a provider "bmc" block.`,
		`provider "bmc" {}|provider "bmc" {}` + user:                                              "2:1: Duplicate provider",
		`provider "bmc" { password = 007 }`:                                                       "1:18: Invalid password: password must be a string.",
		`provider "bmc" {|address = each.name|port = -1|}` + user:                                 "3:1: Invalid port: For u1: port must be positive.",
		`provider "bmc" {|address = each.name|via = "u01"|}` + user:                               `3:1: Unknown node: For u1: There is no node named "u01". Did you mean "u1"?`,
		`locals {|a = local.b|b = [local.a]|c = local.a|}`:                                        "2:1: Cycle in locals: Each is defined by the next: local.a -> local.b -> local.a.",
		`locals { a = 1 }|locals { a = 2 }`:                                                       "2:10: Duplicate local",
		`locals { x = ["nope"] }|demand "d" { needs = local.x }|demand "e" { needs = [local.x] }`: "1:15: Unknown node",
		`node "a" {|always_on = true|capacity = 3|}|demand "d" { needs = capacity("c", 1, "a") }`: "3:1: Invalid capacity",
		`node "a" {|always_on = true|tag = ["t"]|}|demand "d" { needs = tagged("t") }`:            "3:1: Unknown attribute",
		`demand "d" {}`:            "1:1: Missing needs",
		`demand "d" { need = [] }`: "1:14: Unknown attribute",
		`demand "d" { needs = [] }|demand "d" { needs = [] }`: `2:1: Duplicate demand: There is already a demand "d" at main.hcl:1.`,
		`demand "\u001b" { needs = [] }`:                      "1:1: Invalid label",
		`limit "l" {|nodes = []|max_starting = 0|}`:           "3:1: Invalid max_starting",
		`limit "l" {|nodes = all_of()|stagger = "1s"|}`:       "2:1: Invalid nodes: nodes must be names, host lists or tagged(), and not a need.",
		"# note\rnode \"a\" {}\r":                             "2:1: No way to switch a node",
		`a = 1|b = 2`:                                         "1:1: Attribute outside a block",
	} {
		t.Run(text, func(t *testing.T) { expectErrors(t, source(t, strings.ReplaceAll(text, "|", "\n")), want) })
	}
}

func TestSyntaxErrorHidesNoOtherBlock(t *testing.T) {
	expectErrors(t, files{
		"main.hcl":  "locals {\n a = 1 1\n}\nnode \"n\" {\n always_on = 3\n}\nlocals {\n b = ,\n}\n",
		"other.hcl": "demand \"d\" {\n",
	}.input(t), "2:8: Missing newline", "5:2: Invalid always_on", "8:6: Invalid expression", "other.hcl:1:12: Unclosed")
}
