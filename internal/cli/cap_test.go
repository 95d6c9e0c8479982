package cli

import (
	"testing"
	"time"
)

func TestAPowerIsReadAsPeopleTypeItOrRefused(t *testing.T) {
	for text, want := range map[string]float64{
		"60kW": 60e3, "60 kW": 60e3, "60KW": 60e3, "60kw": 60e3, "60k": 60e3, "60000": 60e3, "60000 W": 60e3, "17.5kW": 17500, "1.5MW": 1.5e6, " 900 watts ": 900, "0": 0,
		"": -1, "60,000": -1, "17,5kW": -1, "60mW": -1, "60kWh": -1, "60kVA": -1, "-5kW": -1, "80%": -1, "2000MW": -1, "60 70": -1, "NaN": -1,
	} {
		if got, err := parsePower(text); (err != nil) != (want < 0) || err == nil && got.Watts() != want {
			t.Errorf("%q is %g W, %v", text, got.Watts(), err)
		}
	}
}

func TestATimeOfDayMeansTodayUnlessThatWindowHasEnded(t *testing.T) {
	now := time.Date(2027, 1, 4, 17, 0, 0, 0, time.Local)
	day := func(at time.Time) string {
		if at.IsZero() {
			return "-"
		}
		return at.Format("2 15:04")
	}
	for _, c := range []struct {
		from, until string
		length      time.Duration
		want        string
	}{
		{"16:00", "19:00", 0, "4 16:00, 4 19:00"},
		{"4:00pm", "7:00 PM", 0, "4 16:00, 4 19:00"},
		{"12:00", "14:00", 0, "5 12:00, 5 14:00"},
		{"22:00", "06:00", 0, "4 22:00, 5 06:00"},
		{"20:00", "18:00", 0, "4 20:00, 5 18:00"},
		{"18:00", "", 24 * time.Hour, "4 18:00, 5 18:00"},
		{"18:00", "18:00", 0, "4 18:00, 5 18:00"},
		{"09:00", "", 0, "refused"},
		{"09:00", "", 24 * time.Hour, "refused"},
		{"2027-01-04 09:00", "", 0, "4 09:00, -"},
		{"16:00", "", 3 * time.Hour, "4 16:00, 4 19:00"},
		{"18:00", "", 48 * time.Hour, "4 18:00, 6 18:00"},
		{"18:00", "2027-01-08 12:00", 0, "4 18:00, 8 12:00"},
		{"16:58", "", 0, "4 16:58, -"},
		{"17:00", "", 0, "4 17:00, -"},
		{"", "16:00", 0, "-, 5 16:00"},
		{"", "", time.Hour, "-, 4 18:00"},
		{"2027-01-09 16:00", "19:00", 0, "9 16:00, 9 19:00"},
	} {
		from, until, err := parseWindow(c.from, c.until, c.length, now)
		if got := day(from) + ", " + day(until); (err != nil) != (c.want == "refused") || err == nil && got != c.want {
			t.Errorf("%+v gives %s, %v", c, got, err)
		}
	}
}
