package config_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/napctl/napctl/internal/config"
)

func expectOnly(t *testing.T, in config.Input, want string) {
	t.Helper()
	if got := mustFail(t, in); len(got) != 1 || !strings.Contains(got.Error(), want) {
		t.Errorf("got %.500v, want one error with %q", got, want)
	}
}

func TestDeepNestingIsRefused(t *testing.T) {
	const depth = 2000
	wrap := func(open, shut string) string { return strings.Repeat(open, depth) + "1" + strings.Repeat(shut, depth) }
	for _, expression := range []string{
		wrap("[", "]"), wrap("(", ")"), wrap("{a=", "}"), wrap("all_of(", ")"), wrap(`"${`, `}"`), wrap("[", ""), wrap("(]", ""),
		`"` + wrap("%{if true}", "%{endif}") + `"`, wrap("!", ""), wrap("-", ""), wrap("true ? 1 : ", ""), wrap("1 + ", ""),
		"[]" + wrap("[*]", ""), "(" + wrap("!\n", "") + ")", "{\nfor a in [] : a => " + wrap("-\n", "") + "}", wrap("! /**/ ", ""),
	} {
		t.Run(expression[:16], func(t *testing.T) {
			expectOnly(t, source(t, inLocal(expression)), "Nested too deeply")

			in := files{"main.hcl": `variable "v" { type = any }`, "v.vars": "v = " + expression}.input(t)
			in.VarFiles = []string{"v.vars"}
			expectOnly(t, in, "Nested too deeply")
			in.VarFiles, in.Vars = nil, []string{"v=" + expression}
			expectOnly(t, in, "Nested too deeply")
		})
	}
	expectOnly(t, source(t, strings.Repeat("a {\n", depth)), "Nested too deeply")
	for _, depth := range []int{101, 20_000} {
		text := strings.Repeat("[", depth) + strings.Repeat("]", depth)
		expectOnly(t, source(t, inLocal(`jsondecode("`+text+`")`)), "nests more than 100 deep")
	}
}

func TestLongFlatInputIsNotDeep(t *testing.T) {
	var text strings.Builder
	text.WriteString("locals {\n")
	for i := range 1100 {
		fmt.Fprintf(&text, "l%d = local.l%d + 1 # comment\n", i, i+1)
	}
	text.WriteString("l1100 = length([" + strings.Repeat("-1, ", 1100) + "])\n")
	text.WriteString("deep = " + strings.Repeat("(", 99) + `"x"` + strings.Repeat(")", 99) + "\n")
	text.WriteString(`text = "` + strings.Repeat("%{if true}${-1}%{endif}", 1100) + "\"\n}\n")
	if got := shown(t, source(t, text.String()+showing("[local.l0, local.deep, length(local.text)]"))); got != `[2200,"x",2200]` {
		t.Errorf("got %s", got)
	}
}

// chain defines locals that each wrap the one before, which step calls PREVIOUS.
func chain(length int, step string) string {
	text := "node \"a\" { always_on = true }\nlocals {\nl0 = \"a\"\n"
	for i := range length {
		text += fmt.Sprintf("l%d = %s\n", i+1, strings.ReplaceAll(step, "PREVIOUS", fmt.Sprint("local.l", i)))
	}
	return text + fmt.Sprintf("}\ndemand \"d\" { needs = local.l%d }\n", length)
}

func TestGrowthThroughLocalsIsRefused(t *testing.T) {
	mustLoad(t, source(t, chain(100, "all_of(PREVIOUS)")))
	expectOnly(t, source(t, chain(101, "all_of(PREVIOUS)")), "Needs may nest at most 100 deep")
	expectOnly(t, source(t, chain(200, "[PREVIOUS]")), "A value may nest at most 100 deep")
	expectOnly(t, source(t, chain(90, "any_of(PREVIOUS, PREVIOUS)")), "Need too large")
	expectOnly(t, source(t, chain(90, `"${PREVIOUS}${PREVIOUS}"`)), "Expression too large")
}

func TestSmallInputCannotRunAway(t *testing.T) {
	const tooLarge = "Expression too large"
	for expression, want := range map[string]string{
		`range(1e15)`:                                                      "more than a million numbers",
		`hosts("r[1-9999]n[1-9999]")`:                                      "more than a million names",
		`setproduct(range(999), range(999), range(999))`:                   tooLarge,
		`format("%999999999999d", 1)`:                                      tooLarge,
		`format("%.999999999f", 1)`:                                        tooLarge,
		`format("%d", "1e99999999")`:                                       tooLarge,
		`formatlist("%999999s", range(9999))`:                              tooLarge,
		`indent(1e12, "a\nb")`:                                             tooLarge,
		`join(format("%999999s", ""), range(9999))`:                        tooLarge,
		`replace(format("%99999s", ""), " ", format("%99999s", ""))`:       tooLarge,
		`[for s in [format("%9999999s", "")] : [for i in range(999) : s]]`: tooLarge,
		`[for a in range(9999) : [for b in range(9999) : false ? [` + strings.Repeat("a, b, ", 200) + `] : 0]]`: tooLarge,
		`"n${1e99999999}"`: "Number out of range",
		`"1e99999999" % 7`: "Wrong type",
		`1e300 * 1e300`:    "Invalid arithmetic",
		`pow(10, 999)`:     "Invalid call of pow",
	} {
		t.Run(fmt.Sprintf("%.40s", expression), func(t *testing.T) { expectOnly(t, source(t, inLocal(expression)), want) })
	}
}

func TestFleetHasAtMostAMillionNodes(t *testing.T) {
	expectErrors(t, source(t, "node \"a\" { always_on = true }\nnode \"n[1-1000000]\" { always_on = true }\nnode \"z\" {}\n"), "2:1: Too many nodes")
}

// A quadratic evaluation of these would exceed the allowance of work.
func TestLookupsInAnInventoryAreNotQuadratic(t *testing.T) {
	site := mustLoad(t, source(t, `
locals {
  names = hosts("n[1-5000]")
  rows  = { for i, name in local.names : name => { watts = i } }
  wide  = hosts("s[1-5000]")
}
node "s[1-5000]" { always_on = true }
nodes "n" {
  for_each  = local.rows
  watts     = lookup(local.rows, each.name).watts + index(local.names, each.name) + length(keys(local.rows))
  tags      = contains(local.names, each.name) ? [element(local.names, each.index)] : []
  run_needs = each.index < 10 ? "s1" : local.wide
  on_needs  = [any_of(local.wide), "s${each.index + 1}"]
  power "plug" {}
}`))
	n := node(t, site, "n5000")
	if n.Watts != (4999+4999+5000)*1000 || n.Tags[0] != "n5000" || len(n.RunNeeds.Parts) != 5000 || n.RunNeeds != node(t, site, "n11").RunNeeds {
		t.Errorf("n5000 draws %d, has the tags %v and needs %d nodes", n.Watts, n.Tags, len(n.RunNeeds.Parts))
	}
}

func TestAGiantLineIsRefusedUnparsed(t *testing.T) {
	expectErrors(t, source(t, "\n"+strings.Repeat(",", 4<<20+1)), "2: Line too long")
}

func TestDenseInputIsRefusedUnparsed(t *testing.T) {
	numbers := "[" + strings.Repeat("1,", 10_000_000) + "1]"
	for text, want := range map[string]string{
		inLocal(`jsondecode(file("data"))`):                             "past the limit of 10000000 values",
		inLocal(`predict("data", { a = 1 })`):                           "past the limit of 10000000 values",
		inLocal(`split("", file("data"))`):                              "Expression too large",
		inLocal("[" + strings.Repeat("1,\n", 2e6) + "]"):                "Block too large",
		during(`except = replace(format("%200001s", ""), " ", "1-1,")`): "at most 200000 dates",
	} {
		expectOnly(t, files{"main.hcl": text, "data": numbers}.input(t), want)
	}
}
