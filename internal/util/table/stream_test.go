package table

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

func scoreID(cells []string, _ rune) int {
	if slices.Contains(cells, "id") {
		return len(cells)
	}
	return 0
}

func TestStream(t *testing.T) {
	for _, c := range []struct{ name, text, title, want string }{
		{"blanks", "A title\n\n id  x\n\n1\t 2 3\n", "A title\n\n", "3:id/x 5:1/2/3"},
		{"bars keep quotes", "id|x|\r1|\"a|\r", "", `1:id/x/ 2:1/"a/`},
		{"quoted bars", "\"id\"|x\n1|\"a|b\"\n", "", "1:id/x 2:1/a|b"},
		{"the best separator", "id,x,y z\n", "", "1:id/x/y z"},
		{"a row after a fault", "t\nid;x\n1;a\"\n2;\"b;\"\n", "t\n", "2:id/x line 3 has 4:2/b;"},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := Find(c.text, scoreID)
			var rows []string
			for row, err := range s.Rows() {
				if err != nil {
					rows = append(rows, err.Error()[:len("line 3 has")])
				} else {
					rows = append(rows, fmt.Sprint(row.Line, ":", strings.Join(row.Cells, "/")))
				}
			}
			if got := strings.Join(rows, " "); got != c.want || s.Title != c.title {
				t.Errorf("got %q below %q, want %q below %q", got, s.Title, c.want, c.title)
			}
		})
	}
}

func TestFindGivesUp(t *testing.T) {
	for _, text := range []string{"", "a,b\n", strings.Repeat("a\n", maxTitleLines) + "id,x\n", "id," + strings.Repeat("x", maxFirstRow)} {
		if s := Find(text, scoreID); s != nil {
			t.Errorf("%.20q has a table at line %d", text, s.First.Line)
		}
	}
}

func TestStreamEndsAtARowThatIsTooLong(t *testing.T) {
	for _, separator := range []string{",", " "} {
		var faults []string
		for _, err := range Find("id"+separator+"x\n"+strings.Repeat("1"+separator, maxRowBytes)+"\n\"\n", scoreID).Rows() {
			if err != nil {
				faults = append(faults, err.Error())
			}
		}
		if len(faults) != 1 || !strings.HasPrefix(faults[0], "line 2 starts a row that is longer") {
			t.Errorf("separated by %q: %q", separator, faults)
		}
	}
}
