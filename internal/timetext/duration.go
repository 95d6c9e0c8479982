// Package timetext reads durations and instants as people type them and as
// spreadsheets save them.
//
// An error is a clause that follows the name of whatever held the text, as in
// "--for must not be negative". It does not quote the text.
package timetext

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
)

const (
	day         = 24 * time.Hour
	longestDays = 3650
)

var (
	// weeksAndDays matches the units that time.ParseDuration lacks.
	weeksAndDays = regexp.MustCompile(`^(?:(\d+(?:\.\d+)?)w)?(?:(\d+(?:\.\d+)?)d)?`)
	bareNumber   = regexp.MustCompile(`^[-+]?\d+(?:\.\d+)?$`)
)

// ParseDuration reads what time.ParseDuration does, after any weeks and days:
// "90s", "1h30m", "2d", "1w3d12h". A day is 24 hours. The result is from zero
// to 3650 days.
func ParseDuration(text string) (time.Duration, error) {
	text = strings.TrimSpace(text)
	if bareNumber.MatchString(text) {
		return 0, errors.New(`must have a unit, since a bare number could be seconds or minutes: write "90s", "3m" or "2d"`)
	}
	text, negative := strings.CutPrefix(text, "-")
	var days float64
	if match := weeksAndDays.FindStringSubmatch(text); match[0] != "" {
		weeks, _ := strconv.ParseFloat(match[1], 64)
		days, _ = strconv.ParseFloat(match[2], 64)
		days += 7 * weeks
		text = cmp.Or(text[len(match[0]):], "0s")
	}
	rest, err := time.ParseDuration(text)
	switch {
	case err != nil:
		return 0, errors.New(`must be a duration such as "90s", "3m", "1h30m", "2d" or "1w"`)
	case negative || rest < 0:
		return 0, errors.New("must not be negative")
	case days+rest.Hours()/24 > longestDays:
		return 0, fmt.Errorf("must be at most %dd", longestDays)
	}
	return time.Duration(days*float64(day)) + rest, nil
}
