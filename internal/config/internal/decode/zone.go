package decode

import (
	"regexp"
	"slices"
	"strings"
	"time"
	_ "time/tzdata" // The host may have no zone files.

	"github.com/zclconf/go-cty/cty"
)

var (
	// zoneName leaves out the other files of a host's zoneinfo, such as localtime.
	zoneName = regexp.MustCompile(`^[A-Z][\w+-]*(?:/[\w+-]+)*$`)
	word     = regexp.MustCompile(`[a-z]+`)
	// winterZones are valid names that people use for places which have summer time.
	winterZones = []string{"EST", "MST"}
)

// Zone is the IANA name of a time zone.
var Zone = NewType(func(v cty.Value, at *Evaluation) *time.Location {
	name, _ := AsText(v)
	name = strings.TrimSpace(name)
	switch lower := strings.ToLower(name); {
	case lower == "utc":
		return time.UTC
	case lower == "local" || lower == "localtime":
		at.Must(`not be the host's zone, which differs between machines. Write a name such as "Europe/Berlin"`)
		return nil
	case slices.Contains(winterZones, name):
		at.Must(`not be %q, which never changes to summer time. Name a place, such as "America/New_York", "America/Denver" or "America/Phoenix"`, name)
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
	at.Must(`be an IANA name such as "Europe/Berlin", "America/New_York" or "UTC". %s`, advice)
	return nil
})
