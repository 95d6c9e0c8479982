package energy

import (
	"regexp"
	"slices"
	"strings"
	"time"
	_ "time/tzdata" // The host may have no zones.
)

var (
	utcPattern = regexp.MustCompile(`(?:^|\PL|time|date|stamp|start)(?:utc|gmt)(?: ?([-+])(\d\d?)(?::?(\d\d))?)?(?:\PL|$)`)
	// zonePattern leaves out abbreviations that are also words, such as "west" and "ist".
	zonePattern = words(`(utc|gmt|ces?t|ees?t|bst|[ecmp][sd]t|a[ecw][sd]t|nz[sd]t|jst|` +
		`(?:africa|america|asia|atlantic|australia|europe|pacific)/[a-z_/]+)`)
	zoneColumnNames = regexp.MustCompile(`^(?:time[ _-]?zone|tz|(?:utc[ _-]?)?offset)$`)

	// europeanZone matches the zones that ENTSO-E names, as in "CET/CEST". Its oldest exports write "CET" all year.
	europeanZone   = words(`([cew]et)(/[cew]est)?`)
	europeanPlaces = map[string]string{"wet": "Europe/Lisbon", "cet": "Europe/Brussels", "eet": "Europe/Athens"}
	// markOffsets has the marks that may follow a time in brackets, to say on which side of a change of the clocks it is.
	markOffsets = map[string]string{
		"UTC)": "Z", "WET)": "Z", "WEST)": "+01:00", "CET)": "+01:00", "CEST)": "+02:00", "EET)": "+02:00", "EEST)": "+03:00",
	}
)

// withOffset turns "02:00 (CEST)" into "02:00 +02:00".
func withOffset(cell string) string {
	if clock, mark, _ := strings.Cut(cell, "("); markOffsets[strings.ToUpper(mark)] != "" {
		return clock + markOffsets[strings.ToUpper(mark)]
	}
	return cell
}

// zone returns the zone of times that have no offset: the UTC or the European zone
// that their column names, or else the local one, unless the file speaks of another.
func (s *sheet) zone(when timeColumns, local *time.Location) (zone *time.Location, assumed bool, err error) {
	name := s.Columns[when.start]
	if when.clock != none {
		name += " " + s.Columns[when.clock]
	}
	if match := utcPattern.FindStringSubmatch(name); match != nil {
		return time.FixedZone("", number(match[1]+"1")*(number(match[2])*3600+number(match[3])*60)), false, nil
	}
	if match := europeanZone.FindStringSubmatch(name); match != nil {
		// A bare "EET" may also be the local zone of Cairo or Beirut, whose clocks change on other days.
		if match[2] != "" || marketTimeUnit.MatchString(name) || !hasAbbreviation(local, match[1]) {
			zone, err = time.LoadLocation(europeanPlaces[match[1]])
			return zone, false, err
		}
	}
	if strings.Contains(name, "local") {
		return local, false, nil
	}
	mentioned := s.cellsUnder(zoneColumnNames)
	for _, match := range zonePattern.FindAllStringSubmatch(name+"\n"+strings.ToLower(s.Title), -1) {
		mentioned = append(mentioned, match[1])
	}
	for _, other := range mentioned {
		if !hasAbbreviation(local, other) {
			return nil, false, errorAt(s.HeaderLine, "is the header of times with no offset, and the file mentions %.40q, which is not the local zone: "+
				`name their column "time (UTC)", or "time (local)" and run with their zone in TZ, as in TZ=Europe/Berlin`, strings.ToUpper(other))
		}
	}
	return local, len(mentioned) == 0, nil
}

// hasAbbreviation reports whether the zone has that abbreviation, in winter or in summer.
func hasAbbreviation(zone *time.Location, name string) bool {
	return slices.ContainsFunc([]time.Month{time.January, time.July}, func(month time.Month) bool {
		abbreviation, _ := time.Date(2025, month, 1, 0, 0, 0, 0, zone).Zone()
		return strings.EqualFold(abbreviation, name)
	})
}
