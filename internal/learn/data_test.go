package learn

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
)

const arffHeader = "% A comment\n@RELATION power\n@attribute 'CPU load' real\n@attribute rack {1,2}\n@attribute note string\n@ATTRIBUTE watts NUMERIC\n\n@data\n"

func TestFilesAsPeopleSaveThem(t *testing.T) {
	for _, c := range []struct{ name, text, leftOut string }{
		{"plain", "cpu load,watts\n0.25,1100\n0.5,1250.5\n", ""},
		{"a title", "Power in May\r\n\r\nCPU Load,Watts\r\n0.25, 1100\r\n\r\n.5,1.2505E+03\r\n", ""},
		{"decimal commas", "cpu load;watts\n0,25;1.100\n0,5;1.250,5\n", ""},
		{"formatted cells", "cpu load,watts\n25%,\"1,100\"\n50 %,\"1,250.50\"\n", ""},
		{"idle columns", "host\tcpu load\tfans\tnote\twatts\nn1\t0.25\t4\t\t1100\nn2\t0.5\t4\t\t1250.5\n",
			`{host holds text, such as "n1"} {fans never changes} {note has no value in most rows}`},
		{"serial dates", "Date,cpu load,watts\n46082,0.25,1100\n46083,0.5,1250.5\n", "{date says when the row was logged}"},
		{"a stamped header", "cpu load,watts,08.08.2019;12:24:29010\n0.25,1100\n0.5,1250.5\n",
			"{08.08.2019;12:24:29010 is a time in the header, with no cells below it}"},
		{"ARFF", arffHeader + "0.25,1,'a, \"b\" at 5%',1100 % idle\n% more\n0.5,2,?,1250.5\n",
			"{rack is not a numeric attribute} {note is not a numeric attribute}"},
	} {
		var d data
		err := d.parse(c.text, "Watts", nil)
		if got, want := fmt.Sprint(d.inputs, d.rows, d.LeftOut), "[cpu load] [{[0.25] 1100} {[0.5] 1250.5}] ["+c.leftOut+"]"; err != nil || got != want {
			t.Errorf("%s: got %s, %v; want %s", c.name, got, err, want)
		}
	}
}

func TestOnlyAMissingValueThatMattersCostsARow(t *testing.T) {
	var d data
	err := d.parse("cpu load,other,watts\n1,,10\n,2,20\n3,x,N/A\n4,4,40\n", "watts", []string{"CPU-load"})
	if err != nil || fmt.Sprint(d.rows) != "[{[1] 10} {[4] 40}]" || d.Skipped != 2 || d.FirstSkippedLine != 3 {
		t.Errorf("got %+v, %v", d, err)
	}
}

func TestTheOrderOfColumnsDoesNotMatter(t *testing.T) {
	for _, text := range []string{"a,b,watts\n1,2,3\n4,5,6\n", "watts,b,a\n3,2,1\n6,5,4\n"} {
		for _, inputs := range [][]string{nil, {"B", "a"}} {
			var d data
			if err := d.parse(text, "watts", inputs); err != nil || fmt.Sprint(d.inputs, d.rows) != "[a b] [{[1 2] 3} {[4 5] 6}]" {
				t.Errorf("%q with the inputs %q: got %v, %v, %v", text, inputs, d.inputs, d.rows, err)
			}
		}
	}
}

func TestFaultsNameTheirPlace(t *testing.T) {
	for text, want := range map[string]string{
		"a,watts\n1,10\n2O,20\n3,30\n":                `line 3, column "a": "2O" is not a number`,
		"a,watts\n1,10\n2,inf\n":                      `line 3, column "watts": "inf" is not a number`,
		"a,watts\n1,10\n2,0x10\n":                     `"0x10" is not a number`,
		"a,watts\n1,10\n2,1e999\n":                    `"1e999" is beyond`,
		"a,watts\n1,\"1,100\"\n2,900\n":               `line 2 has "1,100", which could be 1.1 or 1100`,
		"n,a,watts\nx;y;z,1,\"1,100\"\nx;y;z,2,900\n": `"1,100", which could be 1.1 or 1100`,
		"a;watts\n1;1.100\n2;900\n":                   `"1.100", which could be 1.1 or 1100`,
		"a;watts\n0,5;10\n0.25;20\n":                  `line 3 has "0.25", but line 2 has "0,5"`,
		"n,a,watts\nx,1,1\ny,2,2\nTotal,3,3":          "line 4 looks like a total",
		"a,b,watts\n1,10\n2,20\n":                     "line 2 ends after cell 2",
		"a,watts,2019-08-08\n1,10\n2\n":               "line 3 ends after cell 1",
		"a,wats\n1,10\n":                              `did you mean "wats"?`,
		"a,power\n1,10\n":                             `the header has "a", "power"`,
		"Power, May\n\na,watts\n1,10\n":               `the header has "power", "may"`,
		"a b,a_b,watts\n1,2,3\n4,5,6\n":               "count as the same name",
		"a,watts\n1 W,10\n2 W,20\n":                   `no column of numbers to predict "watts" from; "a" holds text, such as "1 W"`,
		"a,watts\n1,\n2,\n":                           `"watts" has no value in any row`,
		"a,watts\n":                                   "there are no rows",
		arffHeader + "1,1,a,10\n2,1,a,x\n":            `line 10, column "watts": "x" is not a number`,
		arffHeader + "{0 1, 3 10}\n":                  "line 9 is a sparse row",
		"@relation r\n@column a real\n":               "line 2 is neither",
		"@relation r\n@attribute a real\n":            "and then @data",
	} {
		if err := new(data).parse(text, "watts", nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func TestLimits(t *testing.T) {
	// The stray quote shows that the length is judged before anything is parsed.
	if err := new(data).parse("a\",watts\n"+strings.Repeat("1,2\n", maxLines), "watts", nil); err == nil || !strings.Contains(err.Error(), "limit of 250000 lines") {
		t.Errorf("too many lines: got %v", err)
	}
	if isTooLong(strings.Repeat("1,2\r\n,\r\n", maxLines)) {
		t.Error("empty rows count towards the limit")
	}
	if err := generated(5000, 1, bent).checkEnough(Options{Folds: 5000, Repeats: 1}); err == nil || !strings.Contains(err.Error(), "over the limit") {
		t.Errorf("too much work: got %v", err)
	}
}

func FuzzData(f *testing.F) {
	for _, text := range []string{
		"a;watts\n25%;1.100\n0,5;1.250,5\n", "a,watts,08.08.2019;12:24\n1,2\n3,n/a\n", arffHeader + "0.25,1,'a, b',1100 % idle\n0.5,2,?,1250.5\n",
	} {
		f.Add(text)
	}
	isWild := func(value float64) bool { return !(math.Abs(value) <= maxMagnitude) }
	f.Fuzz(func(t *testing.T, text string) {
		var d data
		if d.parse(text, "watts", nil) != nil {
			return
		}
		if len(d.rows) == 0 || len(d.inputs) == 0 {
			t.Fatalf("there is nothing to learn from, and no error: %+v", d)
		}
		for _, row := range d.rows {
			if len(row.inputs) != len(d.inputs) || isWild(row.target) || slices.ContainsFunc(row.inputs, isWild) {
				t.Fatalf("%v is a row of %q", row, d.inputs)
			}
		}
	})
}
