package workload

import (
	"slices"
	"strings"
	"testing"
	"time"
)

var goodRequests = []struct {
	name, text string
	want       []float64
	warning    string
}{
	{"gaps, repeats and disorder", "3\t5\n1\t2\n3\t4\n", []float64{0, 2, 0, 9}, ""},
	{"header", "Host,Requests,Second\na,1.5,0\nb,7,1.9\n", []float64{1.5, 7}, ""},
	{"title of two words", "World Cup\n0 1\n", []float64{1}, ""},
	{"comment", "# 1998\n0 1\n", []float64{1}, ""},
	{"dates", "time;requests\n2027-01-14 08:00:02;4\n2027-01-14 08:00:00;3\n", []float64{3, 0, 4}, ""},
	{"Unix times", "1798761600 3\n1798761601 4\n", []float64{3, 4}, ""},
	{"corrupt row", "0 30\n1 50\n2 190000000\n", []float64{30, 50, 0}, "its 190000000 requests are over 1000 times the 99th percentile, 50."},
	{"flash crowd", "0 3\n1 5\n2 900000\n", []float64{3, 5, 900000}, ""},
	{"large site", "0 2000000\n1 9000000\n", []float64{2e6, 9e6}, ""},
}

func TestRequests(t *testing.T) {
	for _, c := range goodRequests {
		texts := map[string]string{"clean": c.text}
		for name, save := range savings {
			texts[name] = save(c.text)
		}
		for name, text := range texts {
			got, err := ReadRequests(saved(t, text))
			if err != nil {
				t.Errorf("%s, %s: %v", c.name, name, err)
				continue
			}
			warnings := strings.Join(got.Warnings, "\n")
			if !slices.Equal(got.PerSecond, c.want) || !strings.HasSuffix(warnings, c.warning) || (warnings == "") != (c.warning == "") {
				t.Errorf("%s, %s: got %+v, want %v and %q", c.name, name, got, c.want, c.warning)
			}
		}
	}
}

func TestManyCorruptRowsGiveFewWarnings(t *testing.T) {
	got, err := parseRequests("f", strings.Repeat("0 1\n", 1000)+strings.Repeat("1 1e9\n", 9))
	if err != nil {
		t.Fatal(err)
	}
	if !slices.Equal(got.PerSecond, []float64{1000, 0}) || len(got.Warnings) != 6 || !strings.HasPrefix(got.Warnings[0], "Line 1001 of f ") {
		t.Errorf("got %+v", got)
	}
}

var badRequests = []struct{ text, want string }{
	{"", "f: the file has no requests"},
	{"0 0\n", "no requests to replay"},
	{"minute,requests\n0,5\n", "line 1: the row must be two numbers, or the header second,requests"},
	{"\t29\n1\t5\n", "line 1: the row must be two numbers"},
	{"#DIV/0!\t29\n1\t5\n", "line 1: the row must be two numbers"},
	{"second,time\n0,5\n", "the header must name the columns second and requests"},
	{"0 5 6\n", "line 1: the row has 3 cells"},
	{"0 5\n1 -5\n", `line 2: the request count "-5" must be from 0`},
	{"0 5\n1 Inf\n", `"Inf" must be a number`},
	{"0 5\n1 1.490\n", "thousands separator"},
	{"-1 5\n", "must not be negative"},
	{"0 5\n8640000 5\n", "line 2: the requests last longer than the limit of 100 days"},
	{"time,requests\n2027-09-01,1\n2027-01-01,1\n", "line 3: the requests last longer"},
}

func TestBadRequests(t *testing.T) {
	for _, c := range badRequests {
		if _, err := parseRequests("f", c.text); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%q gives %v\nwant %s", c.text, err, c.want)
		}
	}
}

func FuzzRequests(f *testing.F) {
	for _, c := range goodRequests {
		f.Add(c.text)
	}
	for _, c := range badRequests {
		f.Add(c.text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		got, err := parseRequests("f", text)
		if err != nil {
			if !strings.HasPrefix(err.Error(), "f: ") {
				t.Fatalf("the error does not name the file: %v", err)
			}
			return
		}
		low, high := slices.Min(got.PerSecond), slices.Max(got.PerSecond)
		if len(got.PerSecond) > int(MaxRequestLength/time.Second) || !(low >= 0 && high > 0 && high < 1e30) {
			t.Fatalf("%d seconds, of %g to %g requests", len(got.PerSecond), low, high)
		}
	})
}
