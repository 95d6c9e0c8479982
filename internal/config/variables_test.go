package config_test

import "testing"

func TestVariablePrecedence(t *testing.T) {
	in := files{
		"main.hcl": `variable "a" { default = "default" }
variable "b" { default = "default" }
variable "c" { default = "default" }
variable "d" { default = "default" }
variable "e" { type = string }
` + showing("[var.a, var.b, var.c, var.d, var.e]"),
		"first.hcl":   "c = \"first\"\nd = \"first\"\nbb = 1\n",
		"second.json": `{"d": "second", "e": "second"}`,
	}.input(t)
	in.Environ = []string{"NAPCTL_VAR_b=env", "NAPCTL_VAR_c=env", "NAPCTL_VAR_other=env"}
	in.VarFiles = []string{"./first.hcl", in.Dir + "/second.json"}
	in.Vars = []string{"e=early", "e=x=y"}
	if got := shown(t, in); got != `["default","env","first","second","x=y"]` {
		t.Errorf("got %s", got)
	}
	const warning = `./first.hcl:3:1: warning: Unknown variable: This file sets "bb", which is not declared. Did you mean "b"?`
	if got := mustLoad(t, in).Warnings.Error(); got != warning {
		t.Errorf("warned %s", got)
	}
}

func TestVariableFromText(t *testing.T) {
	for _, c := range []struct{ declaration, text, want string }{
		{``, `[007]`, `"[007]"`},
		{`type = string`, `007`, `"007"`},
		{`type = number`, `2.5`, `2.5`},
		{`type = bool`, `false`, `false`},
		{`type = list(string)`, `["a", 1]`, `["a","1"]`},
		{`type = set(string)`, `["b", "a", "b"]`, `["a","b"]`},
		{`type = map(number)`, `{ a = "1" }`, `{"a":1}`},
		{`type = object({ a = optional(number, 3) })`, `{}`, `{"a":3}`},
		{`default = true`, `false`, `false`},
		{`default = 4`, `many`, `"many"`},
		{`default = ["a"]`, `["b"]`, `["b"]`},
		{`default = ["a"]`, `n[1-2]`, `"n[1-2]"`},
	} {
		in := source(t, `variable "v" { `+c.declaration+" }\n"+showing("var.v"))
		in.Vars = []string{"v=" + c.text}
		if got := shown(t, in); got != c.want {
			t.Errorf("%s with %s gave %s, want %s", c.declaration, c.text, got, c.want)
		}
	}
}

func TestFaultyVariables(t *testing.T) {
	for _, c := range []struct{ declaration, flag, file, text, want string }{
		{want: "1:1: No value for a variable: var.size has no default. Set NAPCTL_VAR_size, or pass"},
		{flag: "sise=1", want: `Unknown variable: --var sets "sise", which is not declared. Did you mean "size"?`},
		{flag: "size", want: "Invalid --var: --var number 1 does not set a declared variable."},
		{declaration: "type = number", flag: "size=x", want: "1:1: Invalid value for var.size: --var size is not of type number: a number is required."},
		{declaration: "type = list(string)", flag: "size=[", want: "--var size:1:2: Missing expression"},
		{declaration: `type = "number"`, want: "1:19: Invalid type"},
		{declaration: "default = local.x", want: "1:29: Reference not allowed here"},
		{declaration: "defaults = 1", want: `1:19: Unknown attribute: A variable has no attribute "defaults". Did you mean "default"?`},
		{declaration: "type = bool", file: "v.vars", text: "\nsize = []", want: "v.vars:2:1: Invalid value for var.size"},
		{file: "v.vars", text: "size = ", want: "v.vars:1:8: Missing expression"},
		{file: "v.vars", text: "size {}", want: "v.vars:1:1: Block in a variables file"},
		{file: "v.json", text: "{\n\"size\": 1,\n}", want: "v.json:3: Invalid variables file: This line is not valid JSON"},
		{file: "v.json", text: "{\"size\": 1,\n\"size\": 2}", want: "v.json:2: Invalid variables file: This line repeats a key"},
		{file: "v.json", text: "null", want: "v.json:1: Invalid variables file: It must hold one object."},
		{file: "v.json", want: "v.json:1: Invalid variables file: This line is not valid JSON"},
	} {
		contents := files{"main.hcl": `variable "size" { ` + c.declaration + " }\n" + showing("var.size")}
		if c.file != "" {
			contents[c.file] = c.text
		}
		in := contents.input(t)
		if c.file != "" {
			in.VarFiles = []string{c.file}
		}
		if c.flag != "" {
			in.Vars = []string{c.flag}
		}
		expectErrors(t, in, c.want)
	}
}
