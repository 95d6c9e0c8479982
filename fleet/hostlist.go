package fleet

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	// MaxHosts is the most names that a host list may stand for.
	MaxHosts = 1_000_000
	// MaxNameLength is the length of the longest name, in bytes. It is that of
	// a DNS name.
	MaxNameLength = 253
	// maxBrackets bounds the memory of each Host. Only 19 brackets can vary
	// within MaxHosts, so FoldHosts never needs more.
	maxBrackets = 20
)

// Host is one name of a host list.
type Host struct {
	Name string
	// Numbers holds the value that each bracket took, from left to right.
	Numbers []int
}

// span is one item of a bracket: low to high, padded with zeros to width.
type span struct{ low, high, width int }

// hostPattern is one item of a host list. Its texts surround its brackets, so there is one more text than there are
// brackets.
type hostPattern struct {
	texts    []string
	brackets [][]span
	count    int
}

// ExpandHosts returns the names of a host list in Slurm's syntax, such as
// "head,r[1-2]n[01-04,09]-ib", in the order written and with any repeats. A
// range is padded to the width of its lower bound, and the last bracket varies
// fastest. Spaces may surround a comma.
//
// A name is at most MaxNameLength bytes of printable characters other than
// spaces, commas and brackets. An empty list is an error, and so is one of more
// than MaxHosts names, which is refused before any is made.
func ExpandHosts(list string) ([]Host, error) {
	if strings.TrimSpace(list) == "" {
		return nil, errors.New("the host list is empty: name at least one node")
	}
	var patterns []hostPattern
	total := 0
	for rest, more := list, true; more; {
		var item string
		item, rest, more = cutHostItem(rest)
		pattern, err := parseHostPattern(strings.TrimSpace(item))
		total += pattern.count
		if err == nil && total > MaxHosts {
			err = errTooManyHosts
		}
		if err != nil {
			return nil, fmt.Errorf("host list %s: %w", quoteStart(list), err)
		}
		patterns = append(patterns, pattern)
	}
	hosts := make([]Host, 0, total)
	for _, pattern := range patterns {
		hosts = pattern.appendHosts(hosts)
	}
	return hosts, nil
}

var errTooManyHosts = errors.New("it stands for more than a million names: check its ranges")

// cutHostItem cuts list at the first comma outside brackets.
func cutHostItem(list string) (item, rest string, found bool) {
	inside := false
	for i := range len(list) {
		switch c := list[i]; {
		case c == '[' || c == ']':
			inside = c == '['
		case c == ',' && !inside:
			return list[:i], list[i+1:], true
		}
	}
	return list, "", false
}

func parseHostPattern(item string) (hostPattern, error) {
	if item == "" {
		return hostPattern{}, errors.New("a name is empty: remove the extra comma")
	}
	pattern := hostPattern{count: 1}
	longest := 0
	for {
		text, rest, opened := strings.Cut(item, "[")
		if err := checkNameText(text); err != nil {
			return hostPattern{}, err
		}
		pattern.texts = append(pattern.texts, text)
		longest += len(text)
		if longest > MaxNameLength {
			return hostPattern{}, fmt.Errorf("a name is longer than %d bytes: shorten it", MaxNameLength)
		}
		if !opened {
			return pattern, nil
		}
		if len(pattern.brackets) == maxBrackets {
			return hostPattern{}, fmt.Errorf("a name has more than %d brackets: write out those with one number", maxBrackets)
		}
		inside, rest, closed := strings.Cut(rest, "]")
		if !closed || strings.Contains(inside, "[") {
			return hostPattern{}, errors.New(`a "[" is not closed: add its "]"`)
		}
		var spans []span
		count, width := 0, 0
		for text := range strings.SplitSeq(inside, ",") {
			s, err := parseSpan(strings.TrimSpace(text))
			if err != nil {
				return hostPattern{}, err
			}
			if s.high-s.low >= MaxHosts-count {
				return hostPattern{}, errTooManyHosts
			}
			count += s.high - s.low + 1
			width = max(width, s.width, len(strconv.Itoa(s.high)))
			spans = append(spans, s)
		}
		if count > MaxHosts/pattern.count {
			return hostPattern{}, errTooManyHosts
		}
		pattern.count *= count
		pattern.brackets = append(pattern.brackets, spans)
		longest += width
		item = rest
	}
}

func checkNameText(text string) error {
	for _, r := range text {
		switch {
		case r == ']':
			return errors.New(`a "]" has no "[": add one or remove it`)
		case r == ' ':
			return errors.New("a name holds a space: separate names with commas")
		case r == utf8.RuneError || !unicode.IsPrint(r):
			return fmt.Errorf("a name holds the unprintable character %U: remove it", r)
		}
	}
	return nil
}

func parseSpan(text string) (span, error) {
	first, last, isRange := strings.Cut(text, "-")
	if !isRange {
		last = first
	}
	if first == "" || last == "" || leadingDigits(first) != first || leadingDigits(last) != last {
		return span{}, fmt.Errorf("%s is not a number or a range: write brackets like [1-4,7]", quoteStart(text))
	}
	low, lowErr := strconv.Atoi(first)
	high, highErr := strconv.Atoi(last)
	switch {
	case lowErr != nil || highErr != nil:
		return span{}, fmt.Errorf("a number in %s is too large: use fewer digits", quoteStart(text))
	case low > high:
		return span{}, fmt.Errorf("the range %s is reversed: write %s-%s", text, last, first)
	}
	return span{low: low, high: high, width: len(first)}, nil
}

func (p hostPattern) appendHosts(hosts []Host) []Host {
	depth := len(p.brackets)
	if depth == 0 {
		return append(hosts, Host{Name: p.texts[0]})
	}
	current := make([]int, depth)
	numbers := make([]int, 0, depth*p.count)
	var fill func(name []byte, level int)
	fill = func(name []byte, level int) {
		name = append(name, p.texts[level]...)
		if level == depth {
			start := len(numbers)
			numbers = append(numbers, current...)
			hosts = append(hosts, Host{Name: string(name), Numbers: numbers[start:len(numbers):len(numbers)]})
			return
		}
		for _, s := range p.brackets[level] {
			for offset := range s.high - s.low + 1 {
				current[level] = s.low + offset
				fill(appendPadded(name, current[level], s.width), level+1)
			}
		}
	}
	fill(make([]byte, 0, MaxNameLength), 0)
	return hosts
}

func appendPadded(text []byte, number, width int) []byte {
	var buffer [20]byte
	digits := strconv.AppendInt(buffer[:0], int64(number), 10)
	for range width - len(digits) {
		text = append(text, '0')
	}
	return append(text, digits...)
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

func leadingDigits(text string) string {
	end := 0
	for end < len(text) && isDigit(text[end]) {
		end++
	}
	return text[:end]
}

// quoteStart quotes as much of text as suits a message.
func quoteStart(text string) string {
	const shown = 60
	if utf8.RuneCountInString(text) > shown {
		return fmt.Sprintf("%.*q...", shown, text)
	}
	return strconv.Quote(text)
}
