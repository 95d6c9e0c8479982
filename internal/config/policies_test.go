package config_test

import (
	"strings"
	"testing"
)

func managed(class, policy string) string {
	return "node \"n\" { always_on = true }\nmo_class \"c\" {\n" + class + "\n}\npolicy \"p\" {\n" + policy + "\n}\n"
}

func TestAForecastIsANumberLikeAnyOther(t *testing.T) {
	for policy, want := range map[string]string{
		`do = keep_awake(forecast("1h") + 1)`:                     "call keep_awake, call +, call forecast",
		`do = keep_awake(max(forecast("1h"), 2))`:                 "call keep_awake, call max, call forecast",
		`do = keep_awake(0)` + "\n" + `when = forecast("1h") < 1`: "call <, call forecast",
	} {
		var parts []string
		for e := range mustLoad(t, source(t, managed("", policy))).Management.Policies["p"].Parts() {
			parts = append(parts, string(e.Op)+" "+e.Name)
		}
		if got := strings.Join(parts, ", "); !strings.HasPrefix(got, want) {
			t.Errorf("%s is %s", policy, got)
		}
	}
}

func TestWhatCouldNotRunIsRefused(t *testing.T) {
	const idle = "do = keep_awake(0)"
	for text, want := range map[string]string{
		managed("", "do = keep_awake(1e320)"):                                 "Number out of range",
		managed("properties = { spares = 1e320 }", idle):                      "Invalid properties",
		managed(`sensor "s" { exec = ["x", mo.name, forecast("1h")] }`, idle): "forecast cannot be used in this attribute",
		managed("sensor \"s\" {\nprometheus = null\nquery = \"up\"\n}", idle): "prometheus must not be null",
	} {
		if got := mustFail(t, source(t, text)); len(got) != 1 || !strings.Contains(got[0].String(), want) {
			t.Errorf("%s\ngave %v, want %q", text, got, want)
		}
	}
}
