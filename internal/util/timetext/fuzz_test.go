package timetext

import (
	"testing"
	"time"
)

func FuzzParseDuration(f *testing.F) {
	for _, text := range []string{"90s", "1h 30m", "1.5 days", "1w3d", "3650d", ".5µs", "10"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		d, err := ParseDuration(text)
		if err != nil {
			return
		}
		if d < 0 || d > longestDays*day {
			t.Fatalf("it is %v", d)
		}
		// A float64 holds the seconds of ten years to some tens of nanoseconds.
		if standard, err := time.ParseDuration(text); err == nil && (standard-d).Abs() > time.Microsecond {
			t.Fatalf("it is %v, and to package time %v", d, standard)
		}
		if again, err := ParseDuration(d.String()); err != nil || again != d {
			t.Fatalf("%v is read as %v, %v", d, again, err)
		}
	})
}

func FuzzParseInstant(f *testing.F) {
	for _, text := range []string{"2027-03-28T14:30:00.25+02:00", "2027-10-31 02:30", "28.03.2027", "March 28, 2027, 2:30 pm", "3/28/2027 12:30 GMT"} {
		f.Add(text)
	}
	berlin := zone(f, "Europe/Berlin")
	f.Fuzz(func(t *testing.T, text string) {
		got, err := ParseInstant(text, berlin)
		if year := got.UTC().Year(); err != nil || year < 0 || year > 9999 {
			return
		}
		if standard, err := time.Parse(time.RFC3339, text); err == nil && !standard.Equal(got) {
			t.Fatalf("it is %v, and to package time %v", got, standard)
		}
		if again, err := ParseInstant(got.UTC().Format(time.RFC3339Nano), berlin); err != nil || !again.Equal(got) {
			t.Fatalf("%v is read as %v, %v", got, again, err)
		}
	})
}
