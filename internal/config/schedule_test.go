package config_test

import (
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"
)

// during returns a demand whose window starts at 1:1 of line 3, with its
// attributes from line 4. "|" is a new line. The zone is UTC unless it is given.
func during(attributes string) string {
	if !strings.Contains(attributes, "timezone") {
		attributes += `|timezone = "UTC"`
	}
	return strings.ReplaceAll(`demand "d" {|needs = "head"|during {|`+attributes+"|}|}|", "|", "\n") + head
}

func TestDuringAsPeopleTypeIt(t *testing.T) {
	for want, spellings := range map[string][]string{
		"{[Monday Tuesday Wednesday Thursday Friday] [] [] [] 0s 0s UTC}": {
			`days = ["mon-fri"]`, `days = "Mon–Fri"`, `days = "MO - FR"`, `days = "Monday to Friday"`, `days = "mon..fri"`,
			`days = ["fri", "Tues", "mon-thurs"]`, `days = "mon, tue,wed-fri,"`,
		},
		"{[Monday] [{Thursday 1} {Friday -1}] [] [] 0s 0s UTC}": {`days = ["mon", "thu#1", "fri#last"]`, `days = "Friday #Last, Thu#1, mon, thu#1"`},
		"{[Sunday Monday Saturday] [] [] [] 0s 0s UTC}":         {`days = "sat-mon"`},
		"{[] [] [] [] 8h0m0s 18h30m0s UTC}": {
			`from = "08:00"|to = "18:30"`, `from = " 8:00"|to = "18:30:00"`, `from = "8am"|to = "6:30 PM"`,
		},
		"{[] [] [] [] 22h0m0s 6h0m0s UTC}": {`from = "22:00"|to = "06:00"`},
		"{[] [] [] [] 18h0m0s 0s UTC}":     {`from = "18:00"|to = "24:00"`, `from = "18:00"|to = "00:00"`, `from = "6pm"|to = "12am"`},
		"{[] [] [] [] 0s 0s UTC}":          {``, `from = "00:00"|to = "24:00"`, `timezone = "utc"`, `except = []`, `except = ""`, `days = null`},
		"{[] [] [] [] 0s 0s Asia/Kolkata}": {`timezone = "Asia/Kolkata"`, `timezone = " Asia/Kolkata "`},
		"{[] [] [{{0 December 24} {0 January 2}}] [] 0s 0s UTC}": {
			`dates = ["12-24..01-02"]`, `dates = "12-24 .. 1-2"`, `dates = "Dec 24 to Jan 2"`, `dates = "24 december - 2 january"`,
		},
		"{[] [] [] [{{2027 March 26} {2027 March 29}} {{0 February 29} {0 February 29}}] 0s 0s UTC}": {
			`except = ["2027-03-26..2027-03-29", "02-29"]`, `except = "2027/3/26..2027.03.29, 2-29"`,
			`except = ["26.03.2027..29 Mar 2027", "29 Feb"]`, `except = file("holidays.txt")`, `except = split("\n", file("holidays.txt"))`,
			`except = "# Easter, and more\n2027-03-26..2027-03-29 # 2027-04-01\n02-29#leap"`,
		},
	} {
		for _, text := range spellings {
			site := mustLoad(t, files{"main.hcl": during(text), "holidays.txt": "\ufeff2027-03-26..2027-03-29\r\n\r\n02-29 \r\n"}.input(t))
			if got := fmt.Sprint(site.Demands[0].During[0]); got != want || len(site.Warnings) > 0 {
				t.Errorf("%s gives %s and %v, want %s", text, got, site.Warnings, want)
			}
		}
	}
}

func TestFaultyDuring(t *testing.T) {
	for want, texts := range map[string][]string{
		`4:1: Invalid days: days must name days`: {`days = []`, `days = ""`, `days = { mon = true }`},
		`4:1: Invalid days: days must hold days`: {
			`days = "s"`, `days = "mon-"`, `days = "mon-wed-fri"`, `days = [1, 5]`, `days = "weekdays"`, `days = "mon wed"`,
			`days = "thu#0"`, `days = "thu#6"`, `days = "thu#"`, `days = "mon-fri#1"`, `days = "#1"`,
		},
		`4:1: Invalid to: to must be a time of day`: {
			`to = 8`, `to = "0800"`, `to = "8.30"`, `to = "24:01"`, `to = "25:00"`, `to = "08:60"`, `to = "08:00:30"`, `to = "13pm"`, `to = "08:00Z"`,
		},
		`3:1: Missing to`:                            {`from = "08:00"`, `from = "08:00"|to = null`},
		`3:1: Missing from`:                          {`to = "08:00"`},
		`4:1: Invalid from: from must be before`:     {`from = "24:00"|to = "06:00"`},
		`5:1: Invalid to: to must differ`:            {`from = "08:00"|to = "8am"`},
		`5:1: Unknown attribute`:                     {`from = "08:00"|too = "09:00"`},
		`4:1: Invalid dates: dates must not be`:      {`dates = []`, `dates = "\n"`},
		`4:1: Invalid except: except must hold`:      {`except = "24-12"`, `except = "2027-02-29"`, `except = "0000-01-01"`, `except = "12-24.."`, `except = "1.5."`, `except = "Dec 24, 2027"`},
		`4:1: Invalid except: except must be a list`: {`except = 2027-12-24`},
		`4:1: Invalid dates: dates must have a y`:    {`dates = "2027-12-24..01-02"`},
		`4:1: Invalid dates: dates must have the`:    {`dates = "2027-12-24..2027-01-02"`},
		`3:1: Window is never open`:                  {`days = "mon"|dates = "2027-03-28"`, `dates = "05-01"|except = "04-01..06-01"`, `except = "01-01..12-31"`, `days = "thu#1"|dates = "05-08..05-31"`},

		`4:1: Invalid except: "01.05.2027" must have its year first, since the day and the month could be either way round: write 2027-05-01 or 2027-01-05.`: {`except = "01.05.2027"`},

		`4:1: Invalid timezone: timezone must not be the host's`: {`timezone = "Local"`, `timezone = "localtime"`},
		`4:1: Invalid timezone: timezone must not be "EST"`:      {`timezone = "EST"`},
		`4:1: Invalid timezone: timezone must be an IANA name`:   {`timezone = ""`, `timezone = "Berlin"`, `timezone = "CEST"`, `timezone = "+02:00"`, `timezone = "posixrules"`, `timezone = "Europe"`},

		`4:1: Invalid timezone: timezone must be an IANA name such as "Europe/Berlin", "America/New_York" or "UTC". Write "America/Los_Angeles".`: {`timezone = "america/los angeles"`},
	} {
		for _, text := range texts {
			t.Run(text, func(t *testing.T) { expectErrors(t, source(t, during(text)), want) })
		}
	}
}

func TestRareWindowsAreNotTakenForNone(t *testing.T) {
	for text, opens := range map[string]string{
		`days = "thu#1"`:                                     "2027-01-07",
		`days = "thu#1"|dates = "04-01..04-30"`:              "2027-04-01",
		`days = "fri#last"|dates = "04-01..04-30"`:           "2027-04-30",
		`days = "tue#last"|dates = "2028-02-01..2028-03-01"`: "2028-02-29",
		`days = "mon#5"`:                                     "2027-03-29",
		`days = "mon"|dates = "02-29"`:                       "2044-02-29",
		`dates = "05-01"|except = "2000-01-01..2030-01-01"`:  "2030-05-01",
		`days = "mon"|dates = "2027-03-23..2027-03-29"`:      "2027-03-29",
	} {
		now := time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)
		if got, _ := mustLoad(t, source(t, during(text))).Demands[0].During.NextChange(now, now.AddDate(30, 0, 0)); got.Format(time.DateOnly) != opens {
			t.Errorf("%s opens at %v, want %s", text, got, opens)
		}
	}
}

func TestDoubtfulDuringIsAWarning(t *testing.T) {
	for text, want := range map[string]string{`timezone = null`: "No timezone", `from = "08:00"|to = "23:59"`: "Window closes before midnight"} {
		if got := mustLoad(t, source(t, during(text))).Warnings; len(got) != 1 || got[0].Summary != want {
			t.Errorf("%s gives %v, want %s", text, got, want)
		}
	}
}

func TestOfficeHoursFollowTheirOwnZone(t *testing.T) {
	site := mustLoad(t, source(t, during(`days = "mon-fri"|from = "08:00"|to = "18:00"|except = "12-25..01-02"|timezone = "Pacific/Auckland"`)))
	for text, want := range map[string]bool{
		"2027-01-03T18:59:59Z": false, "2027-01-03T19:00:00Z": true, // Sunday in UTC
		"2027-01-08T20:00:00Z": false,                               // Friday in UTC
		"2027-07-04T19:30:00Z": false, "2027-07-04T20:00:00Z": true, // Winter
		"2026-12-31T20:00:00Z": false, // A holiday
	} {
		at, err := time.Parse(time.RFC3339, text)
		if got := site.Demands[0].During.IsOpen(at); got != want || err != nil {
			t.Errorf("at %s, IsOpen is %v (%v)", text, got, err)
		}
	}
}

// Loading a zone would not tell: it finds the files of the host, or of Go itself.
func TestZonesAreBuiltIn(t *testing.T) {
	imports, err := exec.CommandContext(t.Context(), "go", "list", "-deps", ".").Output()
	if err != nil || !slices.Contains(strings.Fields(string(imports)), "time/tzdata") {
		t.Errorf("config does not import time/tzdata (%v)", err)
	}
}

func TestFreezes(t *testing.T) {
	freeze := func(label, reason, dates string) string {
		return fmt.Sprintf("freeze %s {\nreason = %s\nduring {\ndates = %q\ntimezone = \"UTC\"\n}\n}\n", label, reason, dates)
	}
	blocks := []string{head, freeze(`"exams"`, `"finals"`, "07-01"), freeze("", "null", "12-24"), freeze("", "null", "01-01")}
	const want = "[{  [{[] [] [{{0 December 24} {0 December 24}}] [] 0s 0s UTC}]} {  [{[] [] [{{0 January 1} {0 January 1}}] [] 0s 0s UTC}]} " +
		"{exams finals [{[] [] [{{0 July 1} {0 July 1}}] [] 0s 0s UTC}]}]"
	for range 2 {
		if got := fmt.Sprint(mustLoad(t, source(t, strings.Join(blocks, ""))).Freezes); got != want {
			t.Errorf("got %s", got)
		}
		slices.Reverse(blocks)
	}
	for want, text := range map[string]string{
		"1:1: Missing during":         `freeze {}`,
		"1:10: Block expected":        `freeze { during = "12-24" }`,
		"1:1: Wrong number of labels": freeze(`"a" "b"`, "null", "01-01"),
		"2:1: Invalid reason":         freeze("", `"a\nb"`, "01-01"),
		"8:1: Duplicate freeze":       freeze(`"a"`, "null", "01-01") + freeze(`"a"`, "null", "01-02"),
	} {
		expectErrors(t, source(t, text), want)
	}
}

func TestTimersAndMaxStops(t *testing.T) {
	site := mustLoad(t, source(t, `node "n[1-2]" {
  min_on  = "1h"
  min_off = "${each.number * 5}m"
  linger  = "1 day"
  power "plug" {}
}
limit "none" {
  nodes     = "n1"
  max_stops = 0
}
limit "paced" {
  nodes   = "n2"
  stagger = "1s"
}`))
	if n := node(t, site, "n2"); n.MinOn != time.Hour || n.MinOff != 10*time.Minute || n.Linger != 24*time.Hour {
		t.Errorf("got %+v", n)
	}
	if none, paced := site.Limits[0].MaxStops, site.Limits[1].MaxStops; none == nil || *none != 0 || paced != nil || len(site.Warnings) > 0 {
		t.Errorf("got %+v and %v", site.Limits, site.Warnings)
	}
}
