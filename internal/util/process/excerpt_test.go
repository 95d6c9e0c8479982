package process

import (
	"strings"
	"testing"
)

func excerptOf(output string, secrets ...string) string {
	var stderr tail
	_, _ = stderr.Write([]byte(output))
	return stderr.excerpt(secrets)
}

func TestExcerpt(t *testing.T) {
	for name, tc := range map[string]struct {
		output  string
		secrets []string
		want    string
	}{
		"lines are joined":      {"a\r\n\tb\n", []string{""}, "a b"},
		"terminal codes go":     {"\x1b[1;31mred\x1b[0m\a\x1b\u202e\xff é", nil, "red é"},
		"every mention":         {"hunter2 or hunter2", []string{"hunter2\n"}, "(sensitive) or (sensitive)"},
		"overlapping secrets":   {"<abcdef>", []string{"abcd", "cdef"}, "<(sensitive)>"},
		"split by a control":    {"hun\x00ter2", []string{"hunter2"}, "(sensitive)"},
		"holding a control":     {"<hun\tter2>", []string{"hun\tter2"}, "<(sensitive)>"},
		"one line of several":   {"bad: second", []string{"first\nsecond\n"}, "bad: (sensitive)"},
		"the value of a key":    {"hunter2 is wrong", []string{"password=hunter2\n"}, "(sensitive) is wrong"},
		"cut by the kept bytes": {"hunter2" + strings.Repeat(" ", keptBytes-4), []string{"hunter2"}, "(sensitive)"},
	} {
		if got := excerptOf(tc.output, tc.secrets...); got != tc.want {
			t.Errorf("%s: got %q, want %q", name, got, tc.want)
		}
	}
}

func TestSecretCutByTheExcerptDoesNotShow(t *testing.T) {
	for padding := range excerptRunes + 10 {
		if got := excerptOf("XYZXYZ"+strings.Repeat("a", padding), "XYZXYZ"); strings.ContainsAny(got, "XYZ") {
			t.Fatalf("got %q", got)
		}
	}
}

func TestFloodIsBoundedAndItsEndIsKept(t *testing.T) {
	var stderr tail
	for range 1000 {
		_, _ = stderr.Write([]byte(strings.Repeat("noise ", 1000)))
	}
	_, _ = stderr.Write([]byte("the reason"))
	got := stderr.excerpt(nil)
	if cap(stderr.kept) > 4*keptBytes || len(got) > excerptRunes+3 || !strings.HasSuffix(got, "the reason") {
		t.Errorf("kept %d bytes, and shows %q", cap(stderr.kept), got)
	}
}
