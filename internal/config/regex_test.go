package config_test

import (
	"strings"
	"testing"
)

func withText(text, expression string) files {
	return files{"text": text, "main.hcl": "locals { text = file(\"text\") }\n" + showing(expression)}
}

func TestSlowSearchesAreRefused(t *testing.T) {
	if testing.Short() {
		t.Skip("each search runs until its budget is spent")
	}
	for _, expression := range []string{
		`regexall("a*b|a", local.text)`,
		`regexall("^a|a*b|a", local.text)`,
		`regexall("a*b|", local.text)`,
		`replace(local.text, "/a*b|a/", "")`,
		`regex("[ab]{1000}[ac]{1000}d", local.text)`,
	} {
		got := mustFail(t, withText(strings.Repeat("a", 100_000), expression).input(t))
		if len(got) != 1 || got[0].Summary != "Expression too large" {
			t.Errorf("%s gives %v", expression, got)
		}
	}
}

func TestLongTextsCanBeSearched(t *testing.T) {
	text := strings.Repeat("nœud7 up\n", 10_000)
	for expression, want := range map[string]string{
		`length(regexall("(?m)^(\\S+) (up|down)$", local.text))`: "10000",
		`length(regexall("\\Qup", local.text))`:                  "10000",
		`length(regexall("x*", local.text))`:                     "90001",
		`length(replace(local.text, "/\\bup\\b/", ""))`:          "70000",
		`regex("\\d+", local.text)`:                              `"7"`,
	} {
		if got := shown(t, withText(text, expression).input(t)); got != want {
			t.Errorf("%s gives %s, want %s", expression, got, want)
		}
	}
}
