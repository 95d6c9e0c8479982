package funcs

import (
	"io"
	"math"
	"regexp"
	"regexp/syntax"
	"strings"
	"unicode/utf8"

	"github.com/zclconf/go-cty/cty"
)

// A step of a search is one instruction of a pattern applied to one character.
// One search is linear in the text, but finding every match need not be: with
// "a*b|a", each match in a run of a's is known only at the end of the run.
const (
	maxSearchSteps = 100_000_000
	stepsPerValue  = 64
	// A search that cannot take more steps than this is not worth rehearsing.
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
		reads = rehearse(parsed, text, int(maxSearchSteps/size))
	}
	if reads*size > maxSearchSteps {
		return math.Inf(1)
	}
	return reads * size / stepsPerValue
}

// rehearse counts the characters that are read in finding every match, and
// gives infinity once that is the most allowed. Package regexp can be stopped
// only through a reader, which it takes for one match at a time.
func rehearse(pattern *syntax.Regexp, text string, most int) float64 {
	search, errFirst := regexp.Compile("(" + pattern.String() + ")")
	// Later searches start a character early, so that ^ and \b see what precedes.
	later, errLater := regexp.Compile(`\A(?s:.+?)(` + pattern.String() + ")")
	if errFirst != nil || errLater != nil {
		return math.Inf(1)
	}
	reader := &rationedReader{left: most}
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

// rationedReader ends early, when it has no characters left to give.
type rationedReader struct {
	rest string
	left int
}

func (r *rationedReader) ReadRune() (rune, int, error) {
	if r.rest == "" || r.left == 0 {
		return 0, 0, io.EOF
	}
	c, width := utf8.DecodeRuneInString(r.rest)
	r.rest, r.left = r.rest[width:], r.left-1
	return c, width, nil
}
