package config_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/napctl/napctl/internal/config"
)

const canary = "canary"

func withSecret(t *testing.T, body string) config.Input {
	t.Helper()
	in := source(t, `variable "pw" { sensitive = true }
locals {
  pw   = "x${var.pw}"
  rows = { n = { pw = var.pw, watts = 5 } }
}
nodes "n" {
  for_each = local.rows
`+body+"\n}\n")
	in.Vars = []string{"pw=" + canary}
	return in
}

func expectNoCanary(t *testing.T, in config.Input) {
	t.Helper()
	if got := mustFail(t, in); strings.Contains(strings.ToLower(got.Error()), canary) {
		t.Errorf("the secret shows: %v", got)
	}
}

func TestSensitiveValuesReachSecretAttributes(t *testing.T) {
	n := node(t, mustLoad(t, withSecret(t, `watts = each.value.watts
power "bmc" {
  address  = "a"
  password = each.value.pw
  env      = { PW = local.pw }
}
ready "http" { url = "http://u:${var.pw}@n/" }
idle "exec" {
  command = ["idle"]
  env     = { PW = var.pw }
  stdin   = upper(var.pw)
}`)), "n")
	settings := n.Devices[0].Settings
	got := fmt.Sprintln(n.Watts, settings.Get("password").Secret.Reveal(), settings.Get("env").SecretMap["PW"].Reveal(),
		n.Ready[0].URL.Reveal(), n.Idle[0].Env["PW"].Reveal(), n.Idle[0].Stdin.Reveal())
	if got != "5000 canary xcanary http://u:canary@n/ canary CANARY\n" {
		t.Errorf("got %s", got)
	}
}

func TestSensitiveValuesAreRefusedElsewhere(t *testing.T) {
	bodies := []string{
		`tags = [var.pw]`, `run_needs = var.pw`, `run_needs = ["n", any_of(var.pw)]`, `capacity = { (var.pw) = 1 }`,
		"power \"bmc\" {\naddress = \"a\"\nargs = [\"-P\", var.pw]\n}", "power \"bmc\" {\naddress = var.pw\n}",
	}
	for _, derived := range []string{
		`var.pw`, `local.pw`, `each.value.pw`, `sensitive("canary")`, `true ? var.pw : ""`, `var.pw == "" ? "a" : "b"`,
		`lookup(each.value, "pw")`, `element([var.pw], 0)`, `coalesce("", var.pw)`, `try(var.pw, "")`, `tostring(var.pw)`,
		`format("%s", var.pw)`, `formatlist("%s", [var.pw])[0]`, `jsonencode(local.rows)`, `replace(var.pw, "x", "")`,
		`join("", [for c in split("", var.pw) : c])`, `"%{for c in split("", var.pw)}${c}%{endfor}"`, `"%{for c in [var.pw]}${c}%{endfor}"`,
		`tolist(toset([var.pw]))[0]`, `keys({ (var.pw) = 1 })[0]`, `(values(local.rows)[*].pw)[0]`, `format(["%s", var.pw]...)`,
		`keys({ for p in [var.pw] : p => 1 })[0]`, `keys(zipmap([var.pw], [1]))[0]`, `flatten([[var.pw]])[0]`, `distinct([var.pw])[0]`,
		`merge(sensitive({ a = "canary" }), {}).a`, `concat(split(",", var.pw), [])[0]`, `slice(split(",", var.pw), 0, 1)[0]`,
		`reverse(split(",", var.pw))[0]`, `values(sensitive({ a = "canary" }))[0]`, `chunklist(split(",", var.pw), 1)[0][0]`,
		`coalescelist(split(",", var.pw))[0]`, `element(split(",", var.pw), 0)`, `tomap({ a = var.pw }).a`, `sort([var.pw])[0]`,
	} {
		bodies = append(bodies, `idle "exec" { command = ["idle", `+derived+`] }`)
	}
	for _, body := range bodies {
		t.Run(body, func(t *testing.T) {
			in := withSecret(t, "always_on = true\n"+body)
			expectNoCanary(t, in)
			expectOnly(t, in, "Sensitive value in")
		})
	}
	for _, forEach := range []string{`sensitive("canary")`, `[sensitive("canary")]`, `{ (sensitive("canary")) = 1 }`} {
		expectErrors(t, source(t, `nodes "n" { for_each = `+forEach+" }"), "1:13: Sensitive value in for_each")
	}
}

func TestErrorsShowNoSensitiveValue(t *testing.T) {
	for _, expression := range []string{
		`tonumber(var.pw)`, `file(var.pw)`, `env(local.pw)`, `tagged(each.value.pw)`, `hosts("${var.pw}[")`,
		`parseint(var.pw, 2)`, `regex("(${var.pw}", "")`, `lookup({}, var.pw)`, `timeadd(var.pw, var.pw)`, `var.pw + 1`,
		`[for p in split(",", var.pw) : lookup({}, p)]`, `{ for p in [var.pw, var.pw] : p => 1 }`,
		`{ (var.pw) = 1 }.canari`, `local.rows[var.pw]`, `tomap({ (var.pw) = [], b = 1 })`,
	} {
		t.Run(expression, func(t *testing.T) { expectNoCanary(t, withSecret(t, "always_on = true\nwatts = "+expression)) })
	}
}

func TestErrorsShowNoLiteralPassword(t *testing.T) {
	for _, password := range []string{
		`canary`, `canary.x`, `canary()`, `canary::x()`, `'canary'`, `“canary”`, `"canary`, `"a"canary"`, `"${canary}"`,
		`"%{canary}"`, `"canary\q"`, `"canary${"`, `<<canary`, `["canary"]`, `parseint("canary", 2)`, `lookup({}, "canary")`,
		`{ for p in ["canary", "canary"] : p => 1 }`, `"canary" "canary"`, "\"a\"\ncanary = 1\ncanary = 2", `"canary"` + "\xff",
	} {
		t.Run(password, func(t *testing.T) { expectNoCanary(t, source(t, "provider \"bmc\" {\npassword = "+password+"\n}\n")) })
	}
}

func TestErrorsShowNoGivenValue(t *testing.T) {
	contents := files{
		"main.hcl": "variable \"pw\" {\ntype = map(number)\nsensitive = true\n}\n",
		"a.vars":   "pw = canary", "b.vars": `pw = { canary = "canary" }`, "c.json": `{"pw": canary}`, "d.json": `{"pw": {"canary": 1, "canary": 2}}`,
	}
	for _, flag := range []string{"canary", "canary==", "can ary canary=x", "pw=canary", "pw=canary(", `pw={canary="canary"}`, "other=canary"} {
		in := contents.input(t)
		in.Vars = []string{flag}
		expectNoCanary(t, in)
	}
	for _, file := range []string{"a.vars", "b.vars", "c.json", "d.json"} {
		in := contents.input(t)
		in.VarFiles = []string{file}
		expectNoCanary(t, in)
	}
}
