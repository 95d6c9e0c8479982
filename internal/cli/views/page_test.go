package views

import "testing"

func TestTextCellIsNoFormula(t *testing.T) {
	for text, want := range map[string]string{
		"gpu-a;b": "gpu-a;b", "=1+1": "'=1+1", "\t@SUM(A1)": "' @SUM(A1)", "-2": "'-2", "a;=1;+2": "a;'=1;'+2", `a;"=1`: `a;'"=1`,
	} {
		if got := textCell(text); got != want {
			t.Errorf("%q is written as %q, want %q", text, got, want)
		}
	}
}
