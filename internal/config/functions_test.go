package config_test

import (
	"strings"
	"testing"
)

func TestExpressions(t *testing.T) {
	for expression, want := range map[string]string{
		`[cidrhost("192.0.2.77/24", 5), cidrhost("10.0.0.0/8", -2)]`:                                     `["192.0.2.5","10.255.255.254"]`,
		`[cidrhost("0.0.0.0/0", 4294967295), cidrhost("192.0.2.9/32", 0), cidrhost("10.1.0.0/16", 258)]`: `["255.255.255.255","192.0.2.9","10.1.1.2"]`,
		`cidrhost("2001:db8::/32", pow(2, 64) + 1)`:                                                      `"2001:db8:0:1::1"`,
		`[env("SITE"), env("UNSET", "x")]`:                                                               `["a=b","x"]`,
		`hosts("n[09-10]")`:                                                                              `["n09","n10"]`,
		`csvdecode("A,b\n1,2")`:                                                                          `[{"a":"1","b":"2"}]`,
		`jsondecode("[{\"a\": 1.5}, {\"a\": 2}, {\"a\": null}, true]")`:                                  `[{"a":1.5},{"a":2},{"a":null},true]`,
		`[range(3), range(2, 0), range(0, 5, 2), range(0)]`:                                              `[[0,1,2],[2,1],[0,2,4],[]]`,
		`[length("né"), length({ a = 1 }), length(range(2000))]`:                                         `[2,1,2000]`,
		`[element(["a", "b"], 3), element(["a", "b"], -2)]`:                                              `["b","a"]`,
		`[lookup({ a = 1 }, "a"), lookup(tomap({ a = 1 }), "b", null)]`:                                  `[1,null]`,
		`[index(["a", "b", "b"], "b"), index([1, 2], 2)]`:                                                `[1,1]`,
		`[contains(["a"], "a"), contains(["1"], 1), contains([1], "1")]`:                                 `[true,false,false]`,
		`[coalesce(null, "", "a"), distinct(["b", "a", "b"])]`:                                           `["a",["b","a"]]`,
		`[setunion(["b"], [1], []), setintersection(["a", "b"], ["b"]), setsubtract([], ["a"])]`:         `[["1","b"],["b"],[]]`,
		`setproduct(["a"], [1, 2])`:                                                                      `[["a",1],["a",2]]`,
		`[replace("a.b", ".", "-"), replace("n01", "/0(.)/", "$1")]`:                                     `["a-b","n1"]`,
		`[format("n%03d", 7), formatlist("%s-ib", ["a"]), join(",", split(" ", "a b"))]`:                 `["n007",["a-ib"],"a,b"]`,
		`[tolist([1, "a", null]), tonumber("1"), tostring(1.5), tobool("true")]`:                         `[["1","a",null],1,"1.5",true]`,
		`[try({}.a, "x"), can({}.a), can(1)]`:                                                            `["x",false,true]`,
		`[7 % 4, 7 / 2, -"2" * 3, 1 < 2, 2 <= 1, null == null, "a" != "a" || !false]`:                    `[3,3.5,-6,true,false,true,true]`,
		`[for each in [{ a = [1, 2] }, { a = [3] }] : [for local in each.a : local + 1 if local != 2]]`:  `[[2],[4]]`,
		`[{ a = [{ b = 1 }] }, { a = [{ b = 2 }] }][*].a[*].b`:                                           `[[1],[2]]`,
		`{ for k, v in { a = 1, b = 1 } : v => k... }`:                                                   `{"1":["a","b"]}`,
		`"%{for n in [1, 2]}${n}%{if n < 2},%{endif}%{endfor}"`:                                          `"1,2"`,
		`merge({ null = 1, ("a") = 2 }, { "b" = max([1, 3]...) })`:                                       `{"a":2,"b":3,"null":1}`,
	} {
		t.Run(expression, func(t *testing.T) {
			in := source(t, showing(expression))
			in.Environ = []string{"SITE=a=b"}
			if got := shown(t, in); got != want {
				t.Errorf("got %s, want %s", got, want)
			}
		})
	}
}

func inLocal(expression string) string { return "locals {\nx = " + expression + "\n}\n" }

func TestFaultyExpressions(t *testing.T) {
	for expression, want := range map[string]string{
		`cidrhost("192.0.2.0/24", 256)`: "Invalid call of cidrhost: The network has only 256 addresses",
		`cidrhost("192.0.2.0", 1)`:      "Invalid call of cidrhost: The first argument must be a network",
		`env("UNSET")`:                  `Invalid call of env: "UNSET" is not set in the environment`,
		`file("gone")`:                  `Invalid call of file: Cannot read "gone": no such file or directory.`,
		`csvdecode("a,b\n1")`:           "Invalid call of csvdecode: Line 2 ends after cell 1",
		`csvdecode("Name\nn1")[0].Name`: `Unknown attribute: This value has no "Name". Did you mean "name"?`,
		`lookup({}, "a")`:               `Invalid call of lookup: The map has no key "a"`,
		`index(["a"], "b")`:             "Invalid call of index: The list does not hold that value.",
		`upper("a", "b")`:               "Invalid call of upper: It takes 1 argument, not 2.",
		`join(",", null)`:               "Invalid call of join: Argument 2 is null",
		`log(-1, 2)`:                    "Invalid call of log: It has no result for these arguments.",
		`range(1, 2, 0)`:                "Invalid call of range: The step must lead",
		`tolist(["a", []])`:             "Invalid call of tolist: Argument 1: the elements must all have the same type.",
		`1 % 0`:                         "Invalid arithmetic: This divides by zero.",
		`null + 1`:                      "Invalid arithmetic: One side is null.",
		`"a${null}"`:                    "Wrong type: A string is required here, and this is null.",
		`"a${[]}"`:                      "Wrong type: A string is required here",
		`"yes" ? 1 : 2`:                 "Invalid condition",
		`{ a = 1, "a" = 2 }`:            "Duplicate key",
		`true ? 1 : var.gone`:           "Unknown variable: There is no var.gone.",
		`locals.y`:                      `Unknown name: A bare word is not a value. Did you mean "local"?`,
	} {
		got := mustFail(t, source(t, inLocal(expression)))
		if len(got) != 1 || got[0].Line != 2 || !strings.HasPrefix(got[0].Summary+": "+got[0].Detail, want) {
			t.Errorf("%s gave %v, want %s", expression, got, want)
		}
	}
}
