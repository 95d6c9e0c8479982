package config_test

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config"
	"github.com/napctl/napctl/providers/exec"
	"github.com/napctl/napctl/providers/ipmi"
	"github.com/napctl/napctl/providers/snmp"
)

const secretSources = `variable "pw" { sensitive = true }
variable "pws" {
  type      = map(string)
  sensitive = true
  default   = {}
}
variable "plain" {
  type    = string
  default = env("PW")
}
locals {
  pw     = trimspace(file("pw.txt"))
  logins = jsondecode(file("logins.json"))
  maybe  = jsondecode(try(file("logins.json"), "{}"))
}
`

// loadBothWays loads text as someone who has the secrets, and as someone who
// has none, and checks that the sites differ in nothing else.
func loadBothWays(t *testing.T, text string) *config.Site {
	t.Helper()
	in := files{"main.hcl": secretSources + text, "pw.txt": "canary-file\n", "logins.json": `{"n1": "canary-1", "n2": "canary-2"}`}.input(t)
	in.Kinds = append(in.Kinds, ipmi.Kind().ProviderKind, snmp.Kind().ProviderKind, exec.Kind().ProviderKind)
	in.Vars, in.Environ = []string{"pw=canary-var", `pws={n1="canary-1", n2="canary-2"}`}, []string{"PW=canary-env", "URL=https://n1/canary"}
	full := mustLoad(t, in)

	in.WithoutSecrets = true
	unasked := mustLoad(t, in)
	in.Vars, in.Environ = nil, nil
	for _, name := range []string{"pw.txt", "logins.json"} {
		if err := os.Remove(filepath.Join(in.Dir, name)); err != nil {
			t.Fatal(err)
		}
	}
	bare := mustLoad(t, in)
	if full.WithoutSecrets || !bare.WithoutSecrets || !meanTheSame(bare, unasked) {
		t.Errorf("a site that is loaded without secrets depends on whether they are at hand")
	}
	if !reflect.DeepEqual(bare.Digest(), full.Digest()) {
		t.Errorf("without secrets, %v", bare.Digest().Changes(full.Digest()))
	}
	for i, n := range full.Fleet.Nodes {
		for j, device := range n.Devices {
			if got := bare.Fleet.Nodes[i].Devices[j].DeviceInfo; !reflect.DeepEqual(got, device.DeviceInfo) {
				t.Errorf("the device of %s is %+v, want %+v", n.Name, got, device.DeviceInfo)
			}
		}
	}
	return bare
}

func TestWithoutSecretsNeedsNoSourceOfACredential(t *testing.T) {
	for _, password := range []string{
		`"literal"`, `var.pw`, `"x${var.pw}"`, `upper(var.pw)`, `var.pws[each.name]`, `lookup(var.pws, each.name)`, `var.plain`,
		`local.pw`, `sensitive(local.pw)`, `local.logins[each.name]`, `local.maybe[each.name]`, `file("pw.txt")`, `env("PW")`,
		`env("PW", "")`, `try(env("PW"), null)`, `try(env("OTHER"), env("PW"))`, `var.pw == "" ? null : var.pw`,
	} {
		t.Run(password, func(t *testing.T) {
			site := loadBothWays(t, "node \"n[1-2]\" {\npower \"ipmi\" {\naddress = each.name\nusername = \"u\"\npassword = "+password+"\n}\n}")
			if settings := node(t, site, "n2").Devices[0].Settings; len(settings) != 1 || settings.Get("address").Text != "n2" {
				t.Errorf("the settings are %v, want the address alone", settings)
			}
		})
	}
}

func TestWithoutSecretsKeepsTheRestOfAnInventory(t *testing.T) {
	for _, secret := range []string{`var.pw`, `local.pw`, `var.pws.n1`} {
		for _, rows := range []string{
			`{ n1 = ROW }`, `{ for n in hosts("n[1-2]") : n => ROW }`, `{ n1 = merge({ watts = 1 }, ROW) }`, `merge({ n1 = ROW }, {})`,
			`zipmap(["n1"], [ROW])`, `{ for row in flatten([[ROW]]) : "n1" => row }`, `{ for row in concat([ROW], []) : "n1" => row }`,
			`{ n1 = values({ a = ROW })[0] }`, `{ n1 = element([ROW], 0) }`, `tomap({ n1 = ROW })`, `{ n1 = tomap(ROW) }`,
			`try({ n1 = ROW }, {})`, `{ n1 = coalesce(null, ROW) }`, `{ n1 = lookup({ a = ROW }, "a") }`, `{ n1 = tolist([ROW])[0] }`,
		} {
			rows = strings.ReplaceAll(rows, "ROW", "{ watts = 5, pw = "+secret+" }")
			t.Run(rows, func(t *testing.T) {
				site := loadBothWays(t, "locals { rows = "+rows+` }
nodes "n" {
  for_each = local.rows
  watts    = lookup(each.value, "watts")
  tags     = ["w${each.value.watts}"]
  power "bmc" {
    address  = each.name
    password = each.value.pw
  }
}
demand "d" { needs = tagged("w5") }`)
				if got := node(t, site, "n1").Watts; got != 5000 {
					t.Errorf("n1 draws %d", got)
				}
			})
		}
	}
}

func TestWithoutSecretsLeavesOutEveryKindOfSecret(t *testing.T) {
	site := loadBothWays(t, `nodes "outlets" {
  for_each = { v2 = { community = var.pw, user = null }, v3 = { community = null, user = "u" } }
  power "snmp" {
    address       = each.name
    model         = "raritan-px"
    outlet        = 1
    community     = each.value.community
    username      = each.value.user
    auth_password = local.pw
  }
}
node "n1" {
  power "exec" {
    status    = ["status"]
    off_codes = [3]
    on        = ["on"]
    off       = ["off"]
    env       = var.pws
    stdin     = local.pw
  }
  ready "http" { url = env("URL") }
  idle "exec" {
    command = ["idle"]
    env     = { PW = var.pw }
    stdin   = "literal"
  }
}
notify "webhook" {
  url     = env("URL")
  headers = { Authorization = "Bearer ${local.pw}" }
}`)
	n, hook, none := node(t, site, "n1"), site.Notifiers[0], fleet.Secret{}
	if settings := n.Devices[0].Settings; settings.Has("env") || settings.Has("stdin") ||
		n.Ready[0].URL != none || n.Idle[0].Env != nil || n.Idle[0].Stdin != none || hook.URL != none || hook.Headers != nil {
		t.Errorf("a secret is left in %+v or %+v", n, hook)
	}
}

func TestWithoutSecretsStillFindsOtherErrors(t *testing.T) {
	const pw = "\nvariable \"pw\" { sensitive = true }"
	for text, want := range map[string]string{
		`variable "count" {}`: "1:1: No value for a variable",
		`nodes "n" { for_each = csvdecode(file("nodes.csv")) }`:                         `1:34: Invalid call of file: Cannot read "nodes.csv"`,
		`nodes "n" { for_each = [env("NAME")] }`:                                        `1:25: Invalid call of env: "NAME" is not set`,
		`locals { a = env("A") }|demand "d" { needs = any_of([local.a]) }`:              `1:14: Invalid call of env: "A" is not set`,
		`locals { a = env("A") }|settings { changes_need_apply = can(local.a) }`:        `1:14: Invalid call of env`,
		`locals { a = [env("A")] }|settings { currency = contains(local.a, "x") }`:      `1:15: Invalid call of env`,
		`variable "a" { default = env("A") }|settings { currency = var.a }`:             `1:26: Invalid call of env`,
		`nodes "n" {|for_each = { n = file("w") }|watts = each.value|power "plug" {}|}`: `2:18: Invalid call of file`,
		`settings { currency = try({}.a, env("B")) }`:                                   `1:33: Invalid call of env: "B"`,
		`settings { currency = "x${var.pw}" }` + pw:                                     "1:12: Sensitive value in currency",
		`notify "exec" { command = ["a", var.pw] }` + pw:                                "1:17: Sensitive value in command",
		`nodes "n" { for_each = { (var.pw) = 1 } }` + pw:                                "1:13: Sensitive value in for_each",
		`provider "bmc" { password = var.pv }` + pw:                                     "1:29: Unknown variable",
		`node "n[1-2]" {|power "bmc" {|address = "a"|password = var.pw|}|}` + pw:        "2:1: Two nodes on one device",
	} {
		t.Run(text, func(t *testing.T) {
			in := source(t, strings.ReplaceAll(text, "|", "\n"))
			in.WithoutSecrets = true
			expectErrors(t, in, want)
		})
	}
}

func TestWithoutSecretsTakesTheSameFallbacks(t *testing.T) {
	site := loadBothWays(t, head+`settings {
  currency           = try(file("absent"), env("ABSENT"), "EUR")
  changes_need_apply = !can(env("ABSENT"))
}`)
	if site.Settings.Currency != "EUR" || !*site.Settings.ChangesNeedApply {
		t.Errorf("the settings are %+v", site.Settings)
	}
}
