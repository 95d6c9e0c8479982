// Package timetext reads durations and instants as people type them and as
// spreadsheets save them.
//
// An error is a clause that follows the name of whatever held the text, as in
// "--for must not be negative". It does not quote the text.
package timetext

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	day         = 24 * time.Hour
	longestDays = 3650
)

var (
	term       = regexp.MustCompile(`^(\d+\.?\d*|\.\d+) ?(\pL+) ?`)
	bareNumber = regexp.MustCompile(`^[-+]?\d+(?:\.\d+)?$`)

	units = map[time.Duration][]string{
		time.Nanosecond:  {"ns"},
		time.Microsecond: {"us", "µs", "μs"},
		time.Millisecond: {"ms"},
		time.Second:      {"s", "sec", "secs", "second", "seconds"},
		time.Minute:      {"m", "min", "mins", "minute", "minutes"},
		time.Hour:        {"h", "hr", "hrs", "hour", "hours"},
		day:              {"d", "day", "days"},
		7 * day:          {"w", "week", "weeks"},
	}

	errNoDuration = errors.New(`must be a duration such as "90s", "3m", "1h30m", "2d" or "1w"`)
)

// ParseDuration reads numbers with units, which may be spelled out: "90s",
// "1h 30m", "1.5 days", "1w3d". A day is 24 hours. The result is from zero to
// 3650 days.
func ParseDuration(text string) (time.Duration, error) {
	text = singleSpaced(text)
	switch {
	case text == "":
		return 0, errNoDuration
	case bareNumber.MatchString(text):
		return 0, errors.New(`must have a unit, since a bare number could be seconds or minutes: write "90s", "3m" or "2d"`)
	case text[0] == '-':
		return 0, errors.New("must not be negative")
	}
	var total time.Duration
	for text != "" {
		match := term.FindStringSubmatch(text)
		if match == nil {
			return 0, errNoDuration
		}
		unit, err := parseUnit(match[2])
		if err != nil {
			return 0, err
		}
		count, _ := strconv.ParseFloat(match[1], 64)
		if float64(total)+count*float64(unit) > float64(longestDays*day) {
			return 0, fmt.Errorf("must be at most %dd", longestDays)
		}
		// Apart, since a float64 cannot hold a year to the nanosecond.
		whole, fraction := math.Modf(count)
		total += time.Duration(whole)*unit + time.Duration(math.Round(fraction*float64(unit)))
		text = text[len(match[0]):]
	}
	return total, nil
}

func parseUnit(name string) (time.Duration, error) {
	if name == "M" {
		return 0, errors.New(`must not have the unit M, which could be minutes or months: write "m", or a number of days`)
	}
	for unit, names := range units {
		if slices.Contains(names, strings.ToLower(name)) {
			return unit, nil
		}
	}
	return 0, errNoDuration
}
