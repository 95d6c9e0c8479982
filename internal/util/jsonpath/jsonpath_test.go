package jsonpath

import "testing"

func TestFind(t *testing.T) {
	const document = ` {"relays": [{"ison": true}, {"ison": null}], "switch:0": {"apower": 12.50}, "a.b": "O\u004E"} `
	for path, want := range map[string]string{
		"relays[0].ison": "true", "$.relays.0.ison": "true", ".relays[0]['ison']": "true", "switch:0.apower": "12.50", `["a.b"]`: "ON",
		"relays[1].ison": `"relays.1.ison" is null`, "relays[2]": `"relays" has no "2"`, "relays.-1": `"relays" has no "-1"`,
		"relays":  `"relays" is an object or a list, and not one value`,
		"Relays":  `the answer has no "Relays", only ["a.b" "relays" "switch:0"]`,
		"a.b.c.d": `the answer has no "a", only ["a.b" "relays" "switch:0"]`,
	} {
		parsed, err := Parse(path)
		if err != nil {
			t.Fatalf("%s: %v", path, err)
		}
		got, err := parsed.Find([]byte(document))
		if err != nil {
			got = err.Error()
		}
		if got != want {
			t.Errorf("%s gives %s, want %s", path, got, want)
		}
	}
	for _, document := range []string{"", "ON", `{"a": 1`} {
		if got, err := (Path{"a"}).Find([]byte(document)); err == nil {
			t.Errorf("%q gives %q", document, got)
		}
	}
}

func TestAPathToSeveralValuesOrNoneIsRefused(t *testing.T) {
	for _, path := range []string{"", "a..b", "relays[*].ison", "relays.*", "relays[0", "$a"} {
		if parsed, err := Parse(path); err == nil {
			t.Errorf("%q is %q", path, parsed)
		}
	}
}
