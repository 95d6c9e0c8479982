package table

import (
	"reflect"
	"strings"
	"testing"
)

func render(t *Table) string {
	lines := []string{strings.Join(t.Columns, "|")}
	for _, row := range t.Rows {
		lines = append(lines, strings.Join(row.Cells, "|"))
	}
	return strings.Join(lines, " / ")
}

func TestParseReadsEverySpellingAlike(t *testing.T) {
	const want = "name|watts|note / n1|250|a, b / n2||"
	for name, text := range map[string]string{
		"commas":                     "name,watts,note\nn1,250,\"a, b\"\nn2,,\n",
		"semicolons":                 "name;watts;note\nn1;250;a, b\nn2;;\n",
		"tabs":                       "name\twatts\tnote\nn1\t250\ta, b\nn2\t\t",
		"CRLF":                       "name;watts;note\r\nn1;250;a, b\r\nn2;;\r\n",
		"CR":                         "name;watts;note\rn1;250;a, b\rn2;;\r",
		"bars":                       "name|watts|note\nn1|250|a, b\nn2||\n",
		"CR, and a last LF":          "name;watts;note\rn1;250;a, b\rn2;;\r\n",
		"a column pasted on to CRLF": "name;watts\r;note\nn1;250\r;a, b\nn2;\r;\n",
		"CR before each CRLF":        "name;watts;note\r\r\nn1;250;a, b\r\r\nn2;;\r\r\n",
		"empty rows":                 "\nname;watts;note\n\nn1;250;a, b\n;;\n \nn2;;\n;;\n",
		"title":                      "Inventory\nname;watts;note\nn1;250;a, b\nn2;;\n",
		"padded title":               "Inventory;;\n;;\nname;watts;note\nn1;250;a, b\nn2;;\n",
		"title with a comma":         "Inventory, May\n\nname;watts;note\nn1;250;a, b\nn2;;\n",
		"title with a separator":     "Inventory; May\n\nname;watts;note\nn1;250;a, b\nn2;;\n",
		"separator line":             "sep=;\nname;watts;note\nn1;250;a, b\nn2;;\n",
		"case and padding":           " Name , WATTS ,Note\nn1 , 250 , \"a, b\"\nn2, ,\n",
		"empty columns":              ";name;watts;note;\n;n1;250;a, b;\n;n2;;\n",
	} {
		if table, err := Parse(text); err != nil {
			t.Errorf("%s: %v", name, err)
		} else if got := render(table); got != want {
			t.Errorf("%s: got %s", name, got)
		}
	}
}

func TestParseKeepsLineNumbers(t *testing.T) {
	got, err := Parse("name\n\n\"a\nb\"\nc\n")
	want := &Table{HeaderLine: 1, Columns: []string{"name"}, Rows: []Row{{3, []string{"a\nb"}}, {5, []string{"c"}}}, Separator: ','}
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestParseRefuses(t *testing.T) {
	for text, want := range map[string]string{
		"\n":                          "the table is empty",
		"a,b\n1,2\n3\n":               "line 3 ends after cell 1, but the header on line 1 has 2",
		"a,b\n1,2,3\n4,5,6\n":         "line 2 has a cell in column 3, which the header on line 1 does not name",
		"a,b,A\n1,2,3\n":              "line 1 is the header, and gives columns 1 and 3 the same name",
		"a,b\n1,2\nA,B\n":             "line 3 repeats the header",
		"a,b\n1,\"2\n3,4\n":           "line 2 has a misplaced double quote",
		"a,b;c\n1,2;3\n":              "line 1 could be separated by commas or by semicolons",
		"a,b\n1,\xe9\n":               "line 2 is not UTF-8 text",
		"name\nn1\nn[2,3]\n":          "line 3 has more cells than the lines above it",
		"name;tags\nn1;a,b\nn2;c,d;e": "line 3 has a cell in column 3",
		"PK\x03\x04\x14\x00":          "this is a workbook",
		// Each of these has a last row that could pass for a header below a title.
		"name,tags\nn1\n\nn2,a;b\n":         "line 2 ends after cell 1",
		"name,tags\nn1\n\nn2,a;b\nn3,c;d\n": "line 2 ends after cell 1",
		"name\nn1\n\nn[2,3]\n":              "line 4 has more cells than the lines above it",

		"a,b\n" + strings.Repeat(",", maxRowBytes+1):        "line 2 starts a row that is longer than the limit of 4 MiB",
		"a,b\n1,2\n\"" + strings.Repeat("x\n", maxRowBytes): "line 3 starts a row that is longer than the limit of 4 MiB",
		strings.Repeat("a,", maxColumns+1):                  "line 1 is the header, and has more columns than the limit",
		strings.Repeat("a\n", maxRows+2):                    "line 2000002 is past the limit of 2000000 rows",
		strings.Repeat("a", MaxBytes+1):                     "the table is larger than the limit of 64 MiB",
	} {
		if _, err := Parse(text); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%.40q gave %v, want %s", text, err, want)
		}
	}
}

func TestRefuseSummary(t *testing.T) {
	for text, isSummary := range map[string]bool{
		"name,watts\nn1,5\nTotal,5\n":  true,
		"watts,note\n5,\n5,Mean:\n":    true,
		"name,rule\nn1,max\nn2,sum\n":  false,
		"rule,watts\nmean,1\nmean,2\n": false,
	} {
		table, err := Parse(text)
		if err != nil {
			t.Fatal(err)
		}
		if err := table.RefuseSummary(); (err != nil) != isSummary {
			t.Errorf("%q gave %v", text, err)
		}
	}
}
