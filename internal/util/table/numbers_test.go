package table

import (
	"fmt"
	"strings"
	"testing"
)

func TestOneDecimalMarkServesAColumn(t *testing.T) {
	for text, want := range map[string]string{
		"a,b\n1.250,x\n2,y":                  "1.25 2 ",
		"a;b\n1,250;x\n2;y":                  "1.25 2 ",
		"a;b\n1,250;x\n0.5;y":                "1250 0.5 ",
		"a\tb\n1.250\tx\n0,5\t0.5":           "1250 0.5 ",
		"a;b\n\u22121\u00a0250,5;x\n1'000;y": "-1250.5 1000 ",
		"a,b\n2E-3,x\n1e999,y":               "0.002 +Inf ",
		"a,b\nNaN,x\n0x10,y\n1_0,z\n1 2,z":   "none none none none ",
		"a;b\n1.250;x\n2;y":                  `line 2 has "1.250", which could be 1.25 or 1250`,
		"a\tb\n1.250\tx\n2\ty":               `line 2 has "1.250", which could be`,
		"a|b\n1.250|x\n2|y":                  `line 2 has "1.250", which could be`,
		"a\n1.250\n2":                        `line 2 has "1.250", which could be`,
		"a\tb\n1.250\tx\n0.5\ty":             "1.25 0.5 ",
		"a;b\n0,5;x\n0.5;y":                  `line 3 has "0.5", but line 2 has "0,5"`,
	} {
		table, err := Parse(text)
		if err != nil {
			t.Fatal(err)
		}
		var got strings.Builder
		mark, err := table.DecimalMark([]int{0}, nil)
		if err != nil {
			got.WriteString(err.Error())
			table.Rows = nil
		}
		for _, row := range table.Rows {
			if value, ok := mark.Number(row.Cells[0]); ok {
				fmt.Fprint(&got, value, " ")
			} else {
				got.WriteString("none ")
			}
		}
		if !strings.HasPrefix(got.String(), want) {
			t.Errorf("%q gave %q, want %q", text, &got, want)
		}
	}
}
