package pbs

import (
	"bufio"
	"io"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// record is a vnode, a job or a reservation: its name, and its attributes.
type record struct {
	name   string
	values map[string]string
}

func lineScanner(text io.Reader) *bufio.Scanner {
	lines := bufio.NewScanner(text)
	lines.Buffer(make([]byte, 64<<10), math.MaxInt32)
	return lines
}

// cutAttribute reads a line such as "    name = value", which begins with at least the given indent.
func cutAttribute(line, indent string) (name, value string, isAttribute bool) {
	if !strings.HasPrefix(line, indent) {
		return "", "", false
	}
	name, rest, _ := strings.Cut(strings.TrimLeft(line, " "), " ")
	value, isAttribute = strings.CutPrefix(rest, "=")
	return name, strings.TrimPrefix(value, " "), isAttribute && !strings.HasPrefix(name, "\t")
}

// scanRecords reads the text of qstat -f or pbs_rstat -f, and hands over each record with the attributes that are
// wanted. A tab continues a value. The line breaks in a value are printed as they are, so other lines are passed over.
// isUnderstood is false for a text that is not blank and has no record.
func scanRecords(text io.Reader, heading, indent string, isWanted func(string) bool, take func(record)) (isUnderstood bool, err error) {
	var (
		current record
		key     string
		value   strings.Builder // A large job's exec_host has thousands of lines.
		hasText bool
	)
	lines := lineScanner(text)
	for lines.Scan() {
		line := strings.TrimPrefix(lines.Text(), "\ufeff")
		hasText = hasText || strings.TrimSpace(line) != ""
		if rest, continues := strings.CutPrefix(line, "\t"); continues {
			if key != "" {
				value.WriteString(rest)
				current.values[key] = strings.TrimSpace(value.String())
			}
			continue
		}
		key = ""
		if name, isHeading := strings.CutPrefix(line, heading); isHeading {
			if current.values != nil {
				take(current)
			}
			current = record{strings.TrimSpace(name), map[string]string{}}
		} else if name, first, isAttribute := cutAttribute(line, indent); isAttribute && current.values != nil && isWanted(name) {
			// A second line of the same name is a part of some value, such as a script in Variable_List.
			if _, isRepeated := current.values[name]; !isRepeated {
				key, current.values[name] = name, strings.TrimSpace(first)
				value.Reset()
				value.WriteString(first)
			}
		}
	}
	if current.values != nil {
		take(current)
	}
	return current.values != nil || !hasText, lines.Err()
}

// These bounds keep the product of a count and an amount from overflowing.
const (
	mostCount  = 1 << 20
	mostAmount = 1 << 40
)

// count is zero for what is no whole number.
func count(text string) int {
	n, _ := strconv.Atoi(strings.TrimSpace(text))
	return min(max(n, 0), mostCount)
}

var quantityText = regexp.MustCompile(`^(\d+(?:\.\d*)?|\.\d+)(?i:([kmgtp]?)([bw]?))$`)

// quantity is the value of a numeric resource. A size is in MiB.
type quantity struct {
	value  float64
	isSize bool
}

// parseQuantity reads "4", "0.5", "16gb" or "2mw". If the resource is known to be a size, a bare number is of bytes.
func parseQuantity(text string, isSize bool) (q quantity, isNumber bool) {
	match := quantityText.FindStringSubmatch(text)
	if match == nil {
		return q, false
	}
	q.value, _ = strconv.ParseFloat(match[1], 64)
	prefix, unit := strings.ToLower(match[2]), strings.ToLower(match[3])
	q.isSize = isSize || prefix+unit != ""
	if prefix != "" {
		q.value = math.Ldexp(q.value, 10*(1+strings.Index("kmgtp", prefix)))
	}
	if unit == "w" {
		q.value *= 8
	}
	if q.isSize {
		q.value /= 1 << 20
	}
	q.value = min(q.value, mostAmount)
	return q, true
}

func (q quantity) up() int64   { return int64(math.Ceil(q.value)) }
func (q quantity) down() int64 { return int64(q.value) }

// parseBoolean knows the spellings that PBS takes.
func parseBoolean(text string) (value, isBoolean bool) {
	switch strings.ToLower(text) {
	case "true", "t", "y", "1":
		return true, true
	case "false", "f", "n", "0":
		return false, true
	}
	return false, false
}

// parseDuration reads "[[hours:]minutes:]seconds[.fraction]", and Moab's days before those. It is zero for anything else.
func parseDuration(text string) time.Duration {
	text, _, _ = strings.Cut(text, ".")
	fields, units, seconds := strings.Split(text, ":"), []int64{86400, 3600, 60, 1}, int64(0)
	if len(fields) > len(units) {
		return 0
	}
	for i, field := range fields {
		n, err := strconv.ParseUint(field, 10, 32)
		if err != nil {
			return 0
		}
		seconds += int64(n) * units[len(units)-len(fields)+i]
	}
	return time.Duration(min(seconds, math.MaxUint32)) * time.Second
}

// parseTime reads a date as the commands print it, in the local time zone. It is zero for anything else.
func parseTime(text string) time.Time {
	if text == "" {
		return time.Time{}
	}
	when, _ := time.ParseInLocation(time.ANSIC, strings.TrimSpace(text), time.Local)
	return when
}

// splitOutsideQuotes cuts a select statement, in which a quoted string may have the separator.
func splitOutsideQuotes(text string, separator rune) []string {
	var quote rune
	return strings.FieldsFunc(text, func(r rune) bool {
		switch {
		case r == quote:
			quote = 0
		case quote == 0 && (r == '"' || r == '\''):
			quote = r
		}
		return quote == 0 && r == separator
	})
}
