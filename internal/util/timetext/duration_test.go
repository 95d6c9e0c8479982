package timetext

import (
	"strings"
	"testing"
	"time"
)

func TestParseDuration(t *testing.T) {
	for want, texts := range map[time.Duration][]string{
		0:                       {"0s", "0d"},
		500 * time.Millisecond:  {"500ms", "0.5s", ".5s", "500000µs"},
		90 * time.Minute:        {"90m", "1h30m", "1.5h", " 1h 30m ", "1H30m", "90 min", "1 Hour 30 Minutes", "90\u00a0min", "1h30m0s"},
		144 * time.Minute:       {"0.1d"},
		10*day + 12*time.Hour:   {"1w3d12h", "1.5w", "10.5 days", "1W 3D 12H"},
		3649*day + 1:            {"3649d1ns"},
		longestDays * day:       {"3650d", "87600h"},
		1100 * time.Millisecond: {"1.1s"},
	} {
		for _, text := range texts {
			if got, err := ParseDuration(text); got != want || err != nil {
				t.Errorf("%q gives %v, %v; want %v", text, got, err, want)
			}
		}
	}
}

func TestParseDurationRefuses(t *testing.T) {
	for want, texts := range map[string][]string{
		"must have a unit":         {"0", "30", "1.5", "-5"},
		"must be a duration":       {"", " ", "h", "1d5", "1:30", "1,5h", "1 month", "1y", "1d-5h", "1e3s", "1 000s", "soon"},
		"must not be negative":     {"-1s", "-2d"},
		"must not have the unit M": {"3M"},
		"must be at most 3650d":    {"3651d", "3650d1s", "522w", "9999999999999h", strings.Repeat("9", 400) + "s"},
	} {
		for _, text := range texts {
			if got, err := ParseDuration(text); err == nil || !strings.HasPrefix(err.Error(), want) {
				t.Errorf("%q gives %v, %v; want %q", text, got, err, want)
			}
		}
	}
}
