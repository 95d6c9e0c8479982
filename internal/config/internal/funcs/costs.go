package funcs

import (
	"errors"
	"io"
	"math"
	"regexp"
	"regexp/syntax"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/zclconf/go-cty/cty"
)

// Costs are floats so that a product cannot overflow.

func bytesOf(text cty.Value) float64 { return float64(len(text.AsString())) }

func countOf(v cty.Value) float64 {
	if !IsSequence(v.Type()) {
		return 1
	}
	return float64(v.LengthInt())
}

func productCost(args []cty.Value) float64 {
	product := 1.0
	for _, arg := range args {
		product *= max(countOf(arg), 1)
	}
	// Each combination is a tuple, which costs more than its elements.
	return product * float64(4+2*len(args))
}

func indentCost(args []cty.Value) float64 {
	spaces, _ := args[0].AsBigFloat().Float64()
	return max(spaces, 0) * float64(1+strings.Count(args[1].AsString(), "\n")) / BytesPerValue
}

func joinCost(args []cty.Value) float64 {
	count := 0.0
	for _, list := range args[1:] {
		count += countOf(list)
	}
	return count * bytesOf(args[0]) / BytesPerValue
}

func splitCost(args []cty.Value) float64 {
	parts := strings.Count(args[1].AsString(), args[0].AsString())
	if parts > maxValues {
		return math.Inf(1) // A large file raises the allowance of work past what memory holds.
	}
	return float64(parts)
}

// separatorCost bounds the values that a table or JSON text holds.
func separatorCost(args []cty.Value) float64 {
	count := 0
	for _, separator := range ",;\t|\r\n[{" {
		count += strings.Count(args[0].AsString(), string(separator))
	}
	return float64(count)
}

func parseIntCost(args []cty.Value) float64 {
	if args[0].Type() != cty.String {
		return 0
	}
	return math.Pow(bytesOf(args[0])/BytesPerValue, 2)
}

func replaceCost(args []cty.Value) float64 {
	text, replacement := args[0].AsString(), args[2].AsString()
	pattern, isRegex := betweenSlashes(args[1].AsString())
	if !isRegex {
		return float64(strings.Count(text, pattern)) * float64(len(replacement)) / BytesPerValue
	}
	// At worst every position matches. That also covers groups such as $0.
	return float64(len(text)+1)*float64(len(replacement))/BytesPerValue + searchCost(pattern, text, true)
}

// formatVerb captures a verb's width, precision, argument number and letter.
var formatVerb = regexp.MustCompile(`%[-+# 0]*(\d*)(?:\.(\d*))?(?:\[(\d+)\])?([a-zA-Z%])`)

// verb is one of a format string. padding is its width plus its precision.
type verb struct {
	argument  int
	padding   float64
	isNumeric bool
}

func verbsOf(format string) (verbs []verb) {
	next := 1
	for _, parts := range formatVerb.FindAllStringSubmatch(format, -1) {
		if parts[4] == "%" {
			continue
		}
		width, _ := strconv.ParseFloat(parts[1], 64)
		precision, _ := strconv.ParseFloat(parts[2], 64)
		if chosen, err := strconv.Atoi(parts[3]); err == nil {
			next = chosen
		}
		verbs = append(verbs, verb{next, width + precision, !strings.ContainsAny(parts[4], "svqt")})
		next++
	}
	return verbs
}

func formatCost(args []cty.Value) float64 {
	cost := bytesOf(args[0])
	for _, v := range verbsOf(args[0].AsString()) {
		cost += v.padding
		if 0 < v.argument && v.argument < len(args) {
			cost += printedBytes(args[v.argument], v.isNumeric)
		}
	}
	return cost / BytesPerValue
}

// formatReads takes as a number, or as a list of numbers, the argument of a verb such as %d.
func formatReads(args []cty.Value, position int) cty.Type {
	format, _ := args[0].Unmark()
	switch {
	case !slices.ContainsFunc(verbsOf(format.AsString()), func(v verb) bool { return v.argument == position && v.isNumeric }):
		return anyType
	case IsSequence(args[position].Type()):
		return cty.List(cty.Number)
	}
	return cty.Number
}

// formatListCost counts the arguments once, since each row takes one element
// of a list, and everything else once for each row.
func formatListCost(args []cty.Value) float64 {
	rows := 1.0
	scalars := make([]cty.Value, len(args))
	for i, arg := range args {
		scalars[i] = arg
		if IsSequence(arg.Type()) {
			rows, scalars[i] = max(rows, countOf(arg)), cty.StringVal("")
		}
	}
	return formatCost(args) + rows*formatCost(scalars)
}

// printedBytes is roughly the length of v as text. A string that is read as a
// number may be far longer when printed.
func printedBytes(v cty.Value, asNumber bool) float64 {
	switch {
	case v.IsNull() || v.Type() == cty.Bool:
		return BytesPerValue
	case v.Type() == cty.String:
		if asNumber {
			if _, err := Convert(v, cty.Number); errors.Is(err, errNumberRange) {
				return math.Inf(1)
			}
		}
		return bytesOf(v)
	case v.CanIterateElements():
		total := 0.0
		for _, item := range v.Elements() {
			total += 1 + printedBytes(item, asNumber)
		}
		return total
	}
	return 30 * BytesPerValue // A number is short, but slow to print.
}

func encodeCost(args []cty.Value) float64 { return printedBytes(args[0], false) / BytesPerValue }

// A step of a search is one instruction of a pattern applied to one character.
// One search is linear in the text, but finding every match need not be: with
// "a*b|a", each match in a run of a's is known only at the end of the run.
const (
	maxSearchSteps = 100_000_000
	stepsPerValue  = 64
	// A search that cannot take more steps than this is not worth a trial run.
	fewSteps = 100_000
)

func regexCost(args []cty.Value) float64 {
	return searchCost(args[0].AsString(), args[1].AsString(), false)
}

func regexAllCost(args []cty.Value) float64 {
	pattern := args[0].AsString()
	results := bytesOf(args[1]) * float64(1+strings.Count(pattern, "(")) / 2
	return results + searchCost(pattern, args[1].AsString(), true)
}

// searchCost prices finding the first match or all of them. It is infinite
// beyond maxSearchSteps, and zero for a faulty pattern, which the call reports.
func searchCost(pattern, text string, all bool) float64 {
	parsed, err := syntax.Parse(pattern, syntax.Perl)
	if err != nil {
		return 0
	}
	program, err := syntax.Compile(parsed.Simplify())
	if err != nil {
		return 0
	}
	// Each step may copy the positions of all groups.
	size := float64(len(program.Inst)) * (1 + float64(program.NumCap)/64)
	reads := float64(len(text) + 1)
	if all && reads*reads*size > fewSteps {
		reads = countSearchReads(parsed, text, int(maxSearchSteps/size))
	}
	if reads*size > maxSearchSteps {
		return math.Inf(1)
	}
	return reads * size / stepsPerValue
}

// countSearchReads counts the characters that are read in finding every match, and returns infinity at most. Package
// regexp can be stopped only through a reader, and finds only one match at a time with a reader.
func countSearchReads(pattern *syntax.Regexp, text string, most int) float64 {
	search, errFirst := regexp.Compile("(" + pattern.String() + ")")
	// Later searches start a character early, so that ^ and \b see what precedes.
	later, errLater := regexp.Compile(`\A(?s:.+?)(` + pattern.String() + ")")
	if errFirst != nil || errLater != nil {
		return math.Inf(1)
	}
	reader := &limitedRuneReader{left: most}
	for start := 0; ; search = later {
		reader.rest = text[start:]
		match := search.FindReaderSubmatchIndex(reader)
		if reader.left == 0 {
			return math.Inf(1)
		}
		if match == nil || start+match[3] == len(text) {
			return float64(most - reader.left)
		}
		// After an empty match, the next character is passed over.
		start += match[3]
		if match[2] < match[3] {
			_, width := utf8.DecodeLastRuneInString(text[:start])
			start -= width
		}
	}
}

// limitedRuneReader ends after left characters.
type limitedRuneReader struct {
	rest string
	left int
}

func (r *limitedRuneReader) ReadRune() (rune, int, error) {
	if r.rest == "" || r.left == 0 {
		return 0, 0, io.EOF
	}
	c, width := utf8.DecodeRuneInString(r.rest)
	r.rest, r.left = r.rest[width:], r.left-1
	return c, width, nil
}
