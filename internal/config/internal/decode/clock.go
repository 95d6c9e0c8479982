package decode

import (
	"regexp"
	"slices"
	"strings"
	"time"
	_ "time/tzdata" // The host may have no zones.

	"github.com/zclconf/go-cty/cty"
)

var (
	clockType = &valueType[time.Duration]{decode: decodeClock}
	zoneType  = &valueType[*time.Location]{decode: decodeZone}
)

func decodeClock(v cty.Value, at *site) time.Duration {
	text, _ := asText(v)
	text = strings.ToUpper(strings.Join(strings.Fields(text), ""))
	if text == "24:00" || text == "24:00:00" {
		return day
	}
	for _, layout := range []string{"15:04", "15:04:05", "3PM", "3:04PM", "3:04:05PM"} {
		if t, err := time.Parse(layout, text); err == nil && t.Second()+t.Nanosecond() == 0 {
			return time.Duration(t.Hour()*60+t.Minute()) * time.Minute
		}
	}
	at.must(`be a time of day in hours and minutes, such as "08:00", "18:30" or "24:00"`)
	return 0
}

var (
	// zoneName leaves out the other files of a host's zoneinfo, such as localtime.
	zoneName = regexp.MustCompile(`^[A-Z][\w+-]*(?:/[\w+-]+)*$`)
	word     = regexp.MustCompile(`[a-z]+`)
	// winterZones are valid names that people use for places which have summer time.
	winterZones = []string{"EST", "MST"}
)

func decodeZone(v cty.Value, at *site) *time.Location {
	name, _ := asText(v)
	name = strings.TrimSpace(name)
	switch lower := strings.ToLower(name); {
	case lower == "utc":
		return time.UTC
	case lower == "local" || lower == "localtime":
		at.must(`not be the host's zone, which differs between machines. Write a name such as "Europe/Berlin"`)
		return nil
	case slices.Contains(winterZones, name):
		at.must(`not be %q, which never changes to summer time. Name a place, such as "America/New_York", "America/Denver" or "America/Phoenix"`, name)
		return nil
	}
	if zone, err := time.LoadLocation(name); err == nil && zoneName.MatchString(name) {
		return zone
	}
	advice := "Check its spelling and its capitals"
	respelled := word.ReplaceAllStringFunc(strings.ToLower(strings.ReplaceAll(name, " ", "_")), func(w string) string { return strings.ToUpper(w[:1]) + w[1:] })
	if _, err := time.LoadLocation(respelled); err == nil && zoneName.MatchString(respelled) {
		advice = `Write "` + respelled + `"`
	}
	at.must(`be an IANA name such as "Europe/Berlin", "America/New_York" or "UTC". %s`, advice)
	return nil
}
