package config_test

import "testing"

const needNodes = `
variable "ha" { default = true }
locals { fabric = any_of("a1", "a2") }
node "a[1-3]" {
  always_on = true
  tags      = ["t"]
  capacity  = { cores = each.number * 1.5 }
}
node "b,c" { always_on = true }
`

func TestNeeds(t *testing.T) {
	for need, want := range map[string]string{
		`"b"`:                                "1(b)",
		`"a[1-2],b"`:                         "3(a1 a2 b)",
		`[]`:                                 "nil",
		`all_of()`:                           "nil",
		`hosts("")`:                          "nil",
		`tagged("t")`:                        "3(a1 a2 a3)",
		`["b", local.fabric, ["c", "b"]]`:    "3(b 1(a1 a2) c)",
		`any_of("a[1-2]", all_of("b", "c"))`: "1(a1 a2 2(b c))",
		`any_of(["b", "c"], [])`:             "1(b c)",
		`any_of(["b", "c"]...)`:              "1(b c)",
		`any_of("b", all_of())`:              "1(b 0())",
		`at_least(2, "a1", tagged("t"), "a[2-3]")`:    "2(a1 a2 a3)",
		`at_least(2, all_of("b"), all_of("b"))`:       "2(1(b) 1(b))",
		`capacity("cores", 4.25, tagged("t"))`:        "4250cores(a1*1500 a2*3000 a3*4500)",
		`var.ha ? any_of("b", "c") : "b"`:             "1(b c)",
		`!var.ha ? any_of("b", "c") : "b"`:            "1(b)",
		`var.ha ? "b" : any_of("b", "c")`:             "1(b)",
		`!var.ha ? "b" : any_of("b", "c")`:            "1(b c)",
		`var.ha ? ["b", "c"] : local.fabric`:          "2(b c)",
		`var.ha ? ["b", local.fabric] : "c"`:          "2(b 1(a1 a2))",
		`any_of(var.ha ? "a[1-2]" : all_of("b"))`:     "1(a1 a2)",
		`concat(tagged("t"), [any_of("b", "c")])`:     "4(a1 a2 a3 1(b c))",
		`setsubtract(tagged("t"), ["a2"])`:            "2(a1 a3)",
		`[for n in ["b", "c"] : any_of(n, "a1")]`:     "2(1(b a1) 1(c a1))",
		`at_least(length(tagged("t")) - 1, "a[1-3]")`: "2(a1 a2 a3)",
	} {
		t.Run(need, func(t *testing.T) {
			site := mustLoad(t, source(t, `demand "d" { needs = `+need+" }"+needNodes))
			if got := render(site.Fleet, site.Demands[0].Needs); got != want {
				t.Errorf("got %s, want %s", got, want)
			}
		})
	}
}

func TestFaultyNeeds(t *testing.T) {
	for need, want := range map[string]string{
		`at_least(5, "a[1-3]", "b", "b")`:    "1:22: Impossible need: at_least asks for 5 of only 4, so it can never hold.",
		`at_least(5, "a[1-3]", "zz[1-2]")`:   "1:44: Unknown node: There are no nodes named zz[1-2].",
		`at_least(1.5, "b", "c")`:            "1:22: Invalid call of at_least: The count must be a whole number, 0 or more.",
		`any_of([])`:                         "1:22: Impossible need: any_of has no alternatives",
		`any_of()`:                           "1:22: Invalid call of any_of: It takes 1 or more arguments, not 0.",
		`capacity("cores", 9.001, "a[1-3]")`: `1:22: Impossible need: capacity asks for 9.001 "cores", but its nodes have only 9.`,
		`capacity("core", 1, "a1")`:          `1:22: Unknown resource: There is no "core" in the capacity of a1. Did you mean "cores"?`,
		`capacity("cores", 1, "a1,b,c")`:     `1:22: Unknown resource: There is no "cores" in the capacity of b,c.`,
		`capacity("cores", 1, local.fabric)`: "1:22: Invalid call of capacity: capacity adds up nodes",
		`capacity("cores", -1, "a1")`:        "1:22: Invalid call of capacity: The amount must be",
		`tagged("T")`:                        `1:22: Invalid call of tagged: No node has the tag "T". Did you mean "t"?`,
		`"a[3-1]"`:                           `1:22: Invalid host list: Host list "a[3-1]": the range 3-1 is reversed: write 1-3.`,
		`""`:                                 "1:22: Invalid host list: An empty string names no node.",
		`["b", null]`:                        "1:14: Invalid needs: needs must name nodes, but null names no node",
		`null`:                               "1:14: Invalid needs: needs must not be null.",
		`3`:                                  "1:14: Invalid needs: needs must name nodes, but a value of type number names no node",
		`b`:                                  "1:22: Unknown name: A bare word is not a value. Put text in double quotes",
		`anyof("b")`:                         `1:22: Unknown function: There is no function named "anyof". Did you mean "any_of"?`,
		`local.fabrik`:                       `1:22: Unknown local: There is no local.fabrik. Did you mean "fabric"?`,
		`each.name`:                          "1:22: No each here",
	} {
		t.Run(need, func(t *testing.T) { expectErrors(t, source(t, `demand "d" { needs = `+need+" }"+needNodes), want) })
	}
}

func TestEqualNeedsAreOneValue(t *testing.T) {
	site := mustLoad(t, source(t, needNodes+`
node "x[1-2]" {
  run_needs = ["b", any_of("a${each.number}", "a${3 - each.number}")]
  on_needs  = ["b", local.fabric]
  power "plug" {}
}
demand "d" { needs = any_of("a[1-2]") }`))
	x1, x2 := node(t, site, "x1"), node(t, site, "x2")
	if x1.RunNeeds != x1.OnNeeds || x1.OnNeeds != x2.OnNeeds || x1.RunNeeds.Parts[1].Need != site.Demands[0].Needs {
		t.Error("equal needs are separate values")
	}
	if got := render(site.Fleet, x2.RunNeeds); got != "2(b 1(a2 a1))" {
		t.Errorf("x2 needs %s", got)
	}
}

func TestDeviceDoesNotNeedItsOwnNode(t *testing.T) {
	site := mustLoad(t, source(t, `provider "bmc" { via = "n1" }
node "n[1-2]" {
  power "bmc" { address = each.name }
}`))
	n1, n2 := node(t, site, "n1"), node(t, site, "n2")
	if n1.OnNeeds != nil || n1.OffNeeds != nil || n2.OnNeeds != n2.OffNeeds || render(site.Fleet, n2.OnNeeds) != "1(n1)" {
		t.Errorf("n1 needs %s, and n2 %s", render(site.Fleet, n1.OnNeeds), render(site.Fleet, n2.OnNeeds))
	}
}
