package workload

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/napctl/napctl/internal/util/table"
	"github.com/napctl/napctl/internal/util/timetext"
)

// record reads the values of one row. It keeps the first error, after which the values mean nothing.
type record struct {
	sheet *sheet
	line  int
	cells []string
	err   error
}

func (r *record) text(c column) string {
	if !c.present() {
		return ""
	}
	return r.cells[c.number-1]
}

// fail records an error. The message is a clause that follows the column's name and its value.
func (r *record) fail(c column, format string, args ...any) {
	if r.err == nil {
		r.err = fmt.Errorf("%s %s %w", c.label, quote(r.text(c)), fmt.Errorf(format, args...))
	}
}

func quote(cell string) string {
	const longest = 40
	if len(cell) > longest {
		cell = strings.ToValidUTF8(cell[:longest], "") + "…"
	}
	return strconv.Quote(cell)
}

func startsWithDigit(text string) bool { return text != "" && text[0] >= '0' && text[0] <= '9' }

// looksNumeric leaves out NaN, Inf and hexadecimal, which strconv would take.
func looksNumeric(text string) bool {
	digits := false
	for i, c := range []byte(text) {
		switch {
		case c >= '0' && c <= '9':
			digits = true
		case c == '.' || c == ',':
		case (c == 'e' || c == 'E') && digits:
		case (c == '-' || c == '+') && (i == 0 || text[i-1] == 'e' || text[i-1] == 'E'):
		default:
			return false
		}
	}
	return digits
}

// parse reads text, which is c's cell or a part of it, as a finite number.
func (r *record) parse(c column, text string) float64 {
	if whole, err := strconv.Atoi(text); err == nil {
		return float64(whole) // Nearly every cell of a long log, at a fraction of the cost.
	}
	if table.ReadsTwoWays(text) && (strings.Contains(text, ",") || r.sheet.pointsMayGroup()) {
		r.fail(c, "could have a decimal mark or a thousands separator: write no separator, or one more decimal")
		return 0
	}
	value, err := strconv.ParseFloat(strings.Replace(text, ",", ".", 1), 64)
	if err != nil || !looksNumeric(text) {
		r.fail(c, "must be a number such as 1500 or 2.5")
		return 0
	}
	return value
}

func (r *record) number(c column) float64 { return r.parse(c, r.text(c)) }

// size checks that value is a number of nodes or CPUs.
func (r *record) size(c column, value float64) int {
	if value < 0 || value > maxSize || value != math.Trunc(value) {
		r.fail(c, "must be a whole number from 0 to %d", maxSize)
		return 0
	}
	return int(value)
}

// count reads a number of nodes or CPUs.
func (r *record) count(c column) int { return r.size(c, r.number(c)) }

// gigabytes checks that value is an amount of memory.
func (r *record) gigabytes(c column, value float64) float64 {
	if value < 0 || value > maxSize {
		r.fail(c, "must be from 0 to %d GB", maxSize)
		return 0
	}
	return value
}

// seconds checks that value is a duration in seconds.
func (r *record) seconds(c column, value float64) time.Duration {
	switch {
	case value < 0:
		r.fail(c, "must not be negative")
	case value > MaxLength.Seconds():
		r.fail(c, "is past the limit of %d days", MaxLength/day)
	default:
		whole, fraction := math.Modf(value)
		return time.Duration(whole)*time.Second + time.Duration(math.Round(fraction*1e6))*time.Microsecond
	}
	return 0
}

var clock = regexp.MustCompile(`^(?:(\d{1,9})-)?(?:(\d{1,9}):)?(\d{1,9}):([0-5]\d(?:\.\d+)?)$`)

// clock reads Slurm's [D-][HH:]MM:SS.
func (r *record) clock(c column) time.Duration {
	match := clock.FindStringSubmatch(r.text(c))
	if match == nil {
		r.fail(c, "must be a duration such as 1-02:30:00 or 02:30:00")
		return 0
	}
	total := 0.0
	for i, unit := range []float64{86400, 3600, 60, 1} {
		part, _ := strconv.ParseFloat(match[i+1], 64) // One that is left out is 0.
		total += part * unit
	}
	return r.seconds(c, total)
}

// duration reads seconds, H:MM:SS, or numbers with units.
func (r *record) duration(c column) time.Duration {
	text := r.text(c)
	switch colons := strings.Count(text, ":"); {
	case looksNumeric(text):
		return r.seconds(c, r.number(c))
	case colons == 1 && clock.MatchString(text):
		r.fail(c, "could be hours and minutes or minutes and seconds: write H:MM:SS")
		return 0
	case colons > 1:
		return r.clock(c)
	}
	d, err := timetext.ParseDuration(text)
	if err != nil {
		r.fail(c, `must be a number of seconds, or a duration such as "1:30:00" or "1h30m", of at most %d days`, MaxLength/day)
	}
	return d
}

// Numbers in this range, from 1990 to 2200, are Unix times: none could be an arrival within MaxLength.
const firstUnixTime, lastUnixTime = 631_152_000, 7_258_118_400

var unixEpoch = time.Unix(0, 0)

// instant reads a date and time, or a Unix time.
func (r *record) instant(c column) time.Time {
	if looksNumeric(r.text(c)) {
		value := r.number(c)
		if value < firstUnixTime || value > lastUnixTime {
			r.fail(c, "must be a date and time, or a Unix time in seconds")
			return time.Time{}
		}
		return time.UnixMicro(int64(math.Round(value * 1e6)))
	}
	t, err := timetext.ParseInstant(r.text(c), r.sheet.zone)
	if err != nil {
		r.fail(c, "%w", err)
	} else if t.Before(unixEpoch) || t.Unix() > lastUnixTime {
		r.fail(c, "must be from 1970 to 2199")
	}
	return t
}

// timeline reads a column that has either seconds from time 0 or instants, as its first row does.
type timeline struct {
	column
	firstLine int
	dated     bool
	// isPlainlySeconds is set by a number that is no spreadsheet's date, and hasFraction by one that has a fraction.
	isPlainlySeconds, hasFraction bool
}

// A spreadsheet numbers the days of the years 2000 to 2049 with these.
const firstDayNumber, lastDayNumber = 36526 * time.Second, 54789 * time.Second

// checkNotDays refuses a column in which a spreadsheet has saved dates as numbers of days, since those read as seconds.
// The column's name asSeconds says that they are seconds.
func (t *timeline) checkNotDays(s *sheet, asSeconds string) error {
	if !t.hasFraction || t.isPlainlySeconds || strings.EqualFold(t.label, asSeconds) {
		return nil
	}
	return s.errorAt(t.firstLine, "the times could be a spreadsheet's day numbers: save them as dates, or name the column %q if they are seconds", asSeconds)
}

// read gives an instant as the time since the Unix epoch.
func (t *timeline) read(r *record) time.Duration {
	text := r.text(t.column)
	dated := !looksNumeric(text) || r.number(t.column) >= firstUnixTime
	var at time.Duration
	if !dated {
		at = r.seconds(t.column, r.number(t.column))
		t.isPlainlySeconds, t.hasFraction = t.isPlainlySeconds || at < firstDayNumber || at >= lastDayNumber, t.hasFraction || at%time.Second != 0
	} else {
		at = r.instant(t.column).Sub(unixEpoch)
	}
	if dated && r.err != nil && t.firstLine > 0 && !t.dated {
		r.err = nil
		r.fail(t.column, "must be a number of seconds, as on line %d", t.firstLine)
	}
	switch {
	case r.err != nil:
	case t.firstLine == 0:
		t.firstLine, t.dated = r.line, dated
	case dated != t.dated:
		r.fail(t.column, "is not of the same kind as on line %d: use only seconds from 0, or only dates", t.firstLine)
	}
	return at
}
