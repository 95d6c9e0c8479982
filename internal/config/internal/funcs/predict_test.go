package funcs

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/zclconf/go-cty/cty"
)

func TestAModelIsReadOnce(t *testing.T) {
	const text = `{"format": "napctl model", "format_version": 1, "kind": "linear",
		"inputs": [{"name": "x", "min": 0, "max": 40}], "leaves": [{"constant": 0.3, "coefficients": {"x": 0.1}}]}`
	host := NewEnvironment(t.TempDir(), nil)
	host.Texts = map[string][]byte{}
	predict := func(path string) (cty.Value, error) {
		return host.predict([]cty.Value{cty.StringVal(path), cty.ObjectVal(map[string]cty.Value{"x": cty.NumberIntVal(29)})})
	}
	if _, err := predict("m.json"); !errors.As(err, new(UnreadableError)) {
		t.Errorf("a missing file gave %v", err)
	}
	path := filepath.Join(host.Dir, "m.json")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, spelling := range []string{"m.json", "./m.json", path} {
		if got, err := predict(spelling); err != nil || !got.RawEquals(cty.NumberFloatVal(3.2)) {
			t.Errorf("%s: got %#v, %v", spelling, got, err)
		}
	}
	if host.BytesRead != len(text) {
		t.Errorf("read %d bytes of a file of %d", host.BytesRead, len(text))
	}
}
