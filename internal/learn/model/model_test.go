package model

import (
	"encoding/json"
	"math"
	"os"
	"slices"
	"strings"
	"testing"
)

// sample returns a file that version 1 wrote. It is never rewritten: a new version adds another.
func sample(t testing.TB) string {
	t.Helper()
	text, err := os.ReadFile("testdata/version1.json")
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func mustDecode(t *testing.T, text string) *Model {
	t.Helper()
	m, err := Decode([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return m
}

func TestVersion1StillPredictsByItsEquations(t *testing.T) {
	m := mustDecode(t, sample(t))
	for _, c := range []struct{ load, inlet, want float64 }{
		{0, 20, 100.080362874 + 0.125813008758*20},
		{0.335, 30, 100.080362874 + 0.125813008758*30 + 283.513984634*0.335},
		{0.336, 30, 119.221899681 + 0.947889450258*30 + 188.426616775*0.336},
		{0.6, 27, 95.2926311697 + 3.01516115823*27 + 120.313405898*0.6},
		{1.2, 20, 170.041517998 + 0.50239998669*20 + 100.110540073*1.2},
	} {
		if got := m.Predict([]float64{c.load, c.inlet}); math.Abs(got-c.want) > 1e-9 {
			t.Errorf("%+v: got %v", c, got)
		}
	}
	if text, err := m.Encode(); err != nil || string(text) != sample(t) {
		t.Errorf("the file is written differently, which needs a new version: %v\n%s", err, text)
	}
}

func TestDecodeNamesTheDamage(t *testing.T) {
	for _, c := range []struct{ from, to, want string }{
		{`"format_version": 1`, `"format_version": 2, "kind": {}, "new": 1`, "has format version 2, and this napctl reads up to 1"},
		{`"format_version": 1,`, ``, "is damaged: it has no format_version"},
		{`"napctl model"`, `"plan"`, "is not a model file"},
		{`"tree"`, `"forest"`, "neither tree nor linear"},
		{`"rows": 400,`, `"rows": 400`, "invalid at line 23"},
		{`100.080362874`, `"100"`, "line 47 has a value of the wrong type"},
		{`100.080362874`, `1e999`, "line 47 has a value of the wrong type or size"},
		{`100.080362874`, `null`, "leaf 1 lacks its constant"},
		{`"constant"`, `"konstant"`, `unknown field "konstant"`},
		{`"min": 18,`, ``, "input 2 lacks its min"},
		{`"min": 18`, `"min": 40`, "input 2 needs"},
		{`"name": "inlet celsius"`, `"name": "Utilisation"`, "input 2 needs a name of its own"},
		{`"utilisation": 283`, `"load": 283`, `leaf 1 names "load"`},
		{`"input": "utilisation"`, `"input": "load"`, `leaf 1 names "load"`},
		{`"at_most": 0.335`, `"at_most": 0.3`, "leave a gap"},
		{`"at_most": 27.15`, `"at_most": 28`, "overlap"},
	} {
		_, err := Decode([]byte(strings.Replace(sample(t), c.from, c.to, 1)))
		if err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s as %s: got %v, want %q", c.from, c.to, err, c.want)
		}
	}
}

func TestNoTruncatedFileOrLostLeafPasses(t *testing.T) {
	text := strings.TrimSpace(sample(t))
	for length := range len(text) {
		if _, err := Decode([]byte(text[:length])); err == nil {
			t.Fatalf("the first %d bytes pass for a model", length)
		}
	}
	for i := range mustDecode(t, text).Leaves {
		m := mustDecode(t, text)
		m.Leaves = slices.Delete(m.Leaves, i, i+1)
		damaged, _ := json.Marshal(m)
		if _, err := Decode(damaged); err == nil {
			t.Errorf("leaf %d is not missed", i+1)
		}
	}
}

func TestAnotherFileIsNotQuoted(t *testing.T) {
	for _, text := range []string{"canary", `{"canary": 1}`, `{"format": "canary"}`, `["canary"]`, ""} {
		_, err := Decode([]byte(text))
		if IsFile([]byte(text)) || err == nil || !strings.HasPrefix(err.Error(), "is not a model file") || strings.Contains(err.Error(), "canary") {
			t.Errorf("%s: got %v", text, err)
		}
	}
}

func FuzzDecode(f *testing.F) {
	f.Add(sample(f))
	f.Fuzz(func(t *testing.T, text string) {
		m, err := Decode([]byte(text))
		if err != nil {
			return
		}
		saved, err := m.Encode()
		if err != nil {
			t.Fatal(err)
		}
		origin := make([]float64, len(m.Inputs))
		if got, want := mustDecode(t, string(saved)).Predict(origin), m.Predict(origin); got != want && !math.IsNaN(want) {
			t.Fatalf("saved again, it predicts %v and not %v", got, want)
		}
	})
}
