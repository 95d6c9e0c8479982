package timetext

import (
	"errors"
	"strings"
	"testing"
	"time"
	_ "time/tzdata"
)

func zone(t testing.TB, name string) *time.Location {
	t.Helper()
	z, err := time.LoadLocation(name)
	if err != nil {
		t.Fatal(err)
	}
	return z
}

func TestParseInstant(t *testing.T) {
	berlin := zone(t, "Europe/Berlin")
	for want, texts := range map[string][]string{
		"2027-03-28T12:30:00Z": {
			"2027-03-28T12:30:00Z", "2027-03-28t12:30z", "2027-03-28 14:30", " 2027/3/28  14:30:00 ", "2027-03-28 12:30 UTC",
			"2027-03-28T18:00+05:30", "2027-03-28 07:30:00 -0500", "2027-03-28 13:30+01", "28.03.2027 14:30", "3/28/2027 2:30 PM",
			"28 Mar 2027 12:30 GMT", "March 28, 2027, 2:30\u202fpm", "28-Mar-2027 14:30",
		},
		"2027-03-28T12:30:00.25Z": {"2027-03-28T12:30:00.250Z", "2027-03-28 14:30:00,25"},
		"2027-03-27T23:00:00Z":    {"2027-03-28", "28/03/2027", "2027-03-28 12:00 AM"},
		"2027-04-03T22:00:00Z":    {"04/04/2027"},
		"2027-03-28T00:59:00Z":    {"2027-03-28 01:59"},
		"2027-03-28T01:00:00Z":    {"2027-03-28 03:00"},
		"2027-10-31T00:30:00Z":    {"2027-10-31 02:30+02:00"},
		"2027-10-31T02:00:00Z":    {"2027-10-31 03:00"},
	} {
		for _, text := range texts {
			if got, err := ParseInstant(text, berlin); err != nil || got.UTC().Format(time.RFC3339Nano) != want {
				t.Errorf("%q gives %v, %v; want %s", text, got, err, want)
			}
		}
	}
}

func TestDateStandsForItsFirstInstant(t *testing.T) {
	for _, c := range []struct {
		zone       *time.Location
		date, want string
	}{
		{nil, "2027-03-28", "2027-03-28T00:00:00Z"},
		{zone(t, "America/Sao_Paulo"), "2018-11-04", "2018-11-04T01:00:00-02:00"}, // Midnight is skipped.
		{zone(t, "America/Havana"), "2023-11-05", "2023-11-05T00:00:00-04:00"},    // It is repeated.
	} {
		if got, err := ParseInstant(c.date, c.zone); err != nil || got.Format(time.RFC3339) != c.want {
			t.Errorf("%s gives %v, %v; want %s", c.date, got, err, c.want)
		}
	}
}

func TestParseInstantDoesNotGuess(t *testing.T) {
	for _, c := range []struct {
		zone, text string
		cause      error
		advice     string
	}{
		{"Europe/Berlin", "2027-03-28 02:30", ErrSkipped, "in Europe/Berlin: add an offset, +01:00 or +02:00"},
		{"Europe/Berlin", "2027-10-31 02:00", ErrRepeated, "in Europe/Berlin: add an offset, +02:00 or +01:00"},
		{"Pacific/Apia", "2011-12-30", ErrSkipped, "-10:00 or +14:00"},
		{"UTC", "01/02/2027 08:00", ErrAmbiguousDate, "write 2027-02-01 or 2027-01-02"},
	} {
		if got, err := ParseInstant(c.text, zone(t, c.zone)); !errors.Is(err, c.cause) || !strings.HasSuffix(err.Error(), c.advice) {
			t.Errorf("%s gives %v, %v", c.text, got, err)
		}
	}
}

func TestParseInstantRefuses(t *testing.T) {
	for want, texts := range map[string][]string{
		"must be a date or a time": {"", "now", "14:30", "2027-02-30", "13/13/2027", "28/03/27", "1806233400", "2027-03-28 14:30 CEST"},
		"must have a time of day":  {"2027-03-28 24:00", "2027-03-28 14:60", "2027-03-28 14:30 PM"},
		"must have an offset":      {"2027-03-28 14:30+99:00"},
	} {
		for _, text := range texts {
			if got, err := ParseInstant(text, nil); err == nil || !strings.HasPrefix(err.Error(), want) {
				t.Errorf("%q gives %v, %v; want %q", text, got, err, want)
			}
		}
	}
}
