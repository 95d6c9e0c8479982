package energy

import (
	"regexp"
	"slices"
	"strings"
	"time"
)

var (
	utcPattern = regexp.MustCompile(`(?:^|\PL|time|date|stamp|start)(?:utc|gmt)(?: ?([-+])(\d\d?)(?::?(\d\d))?)?(?:\PL|$)`)
	// zonePattern leaves out abbreviations that are also words, such as "west" and "ist".
	zonePattern = words(`(utc|gmt|ces?t|ees?t|bst|[ecmp][sd]t|a[ecw][sd]t|nz[sd]t|jst|` +
		`(?:africa|america|asia|atlantic|australia|europe|pacific)/[a-z_/]+)`)
	zoneColumnNames = regexp.MustCompile(`^(?:time[ _-]?zone|tz|(?:utc[ _-]?)?offset)$`)
)

// zone returns the zone of times that have no offset: the UTC that their
// column names, or else the local one, unless the file speaks of another.
func (s *sheet) zone(when timeColumns, local *time.Location) (zone *time.Location, assumed bool, err error) {
	name := s.Columns[when.start]
	if when.clock != none {
		name += " " + s.Columns[when.clock]
	}
	if match := utcPattern.FindStringSubmatch(name); match != nil {
		return time.FixedZone("", number(match[1]+"1")*(number(match[2])*3600+number(match[3])*60)), false, nil
	}
	if strings.Contains(name, "local") {
		return local, false, nil
	}
	mentioned := s.cellsUnder(zoneColumnNames)
	for _, match := range zonePattern.FindAllStringSubmatch(name+"\n"+strings.ToLower(s.Title), -1) {
		mentioned = append(mentioned, match[1])
	}
	for _, other := range mentioned {
		if !goesBy(local, other) {
			return nil, false, faultAt(s.HeaderLine, "is the header of times with no offset, and the file mentions %.40q, which is not the local zone: "+
				`name their column "time (UTC)", or "time (local)" and run with their zone in TZ, as in TZ=Europe/Berlin`, strings.ToUpper(other))
		}
	}
	return local, len(mentioned) == 0, nil
}

// goesBy says whether the zone has that abbreviation, in winter or in summer.
func goesBy(zone *time.Location, name string) bool {
	return slices.ContainsFunc([]time.Month{time.January, time.July}, func(month time.Month) bool {
		abbreviation, _ := time.Date(2025, month, 1, 0, 0, 0, 0, zone).Zone()
		return strings.EqualFold(abbreviation, name)
	})
}
