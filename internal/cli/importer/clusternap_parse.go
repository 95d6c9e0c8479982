package importer

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// definition is a node, a command or a type of ClusterNap's.
type definition struct {
	kind   string
	at     Place
	fields map[string]line
}

var (
	opening      = regexp.MustCompile(`^[^:]*?define[\s_]*(\w*)\s*\{`)
	continuation = regexp.MustCompile(`\n\s*`)
	bracket      = regexp.MustCompile(`\[[^\]]+\]`)
	span         = regexp.MustCompile(`^(\d+)\s*-\s*(\d+)$`)
	keyName      = regexp.MustCompile(`^\w+$`)
)

// definitions parses the lines of a file, and expands the ranges in its definitions.
func (s *site) definitions(lines []line) (all []definition) {
	var open *definition
	for _, l := range lines {
		l.text = continuation.ReplaceAllString(l.text, "")
		if head := opening.FindStringSubmatch(l.text); head != nil {
			if open != nil {
				s.reject(open.at, `this definition is not closed: add its "}"`)
			}
			open = &definition{head[1], l.at, map[string]line{}}
			l.text = strings.TrimSpace(l.text[len(head[0]):])
			if l.text == "" {
				continue
			}
		}
		if open == nil {
			s.note(l.at, "", "this line is outside any definition, and is not carried over")
			continue
		}
		// A brace that pairs with one in the value, as in ${HOME}, closes nothing.
		closes := strings.HasSuffix(l.text, "}") && strings.Count(l.text, "}") > strings.Count(l.text, "{")
		if closes {
			l.text = l.text[:len(l.text)-1]
		}
		key, value, isField := strings.Cut(l.text, ":")
		key = strings.TrimSpace(key)
		earlier, repeated := open.fields[key]
		switch {
		case l.text == "":
		case !isField || !keyName.MatchString(key):
			s.reject(l.at, `this line is not "key: value": correct it, or end the line above with "\"`)
		case repeated:
			s.reject(l.at, "%s is already set on line %d: remove one", key, earlier.at.Line)
		default:
			open.fields[key] = line{l.at, strings.TrimSpace(value)}
		}
		if closes {
			all, open = append(all, s.expandRanges(*open)...), nil
		}
	}
	if open != nil {
		s.reject(open.at, `this definition is not closed: add its "}"`)
	}
	return all
}

// expandRanges returns one definition for each name in a range such as n[1-3]. The nth
// definition takes the nth item of every bracket, in every field.
func (s *site) expandRanges(d definition) []definition {
	name := d.fields["name"]
	if name.text == "" {
		s.reject(d.at, "this definition has no name: add one")
		return nil
	}
	count := 1
	if first := bracket.FindString(name.text); first != "" {
		count = len(s.items(name.at, first))
	}
	for _, field := range d.fields {
		s.countBytes(d.at, count*(len(field.text)+64))
	}
	if count == 0 || s.isOverLimit() {
		return nil
	}
	all := make([]definition, count)
	for i := range all {
		all[i] = definition{d.kind, d.at, map[string]line{}}
	}
	for _, key := range sortedKeys(d.fields) {
		field, items := d.fields[key], map[string][]string{}
		for _, b := range bracket.FindAllString(field.text, -1) {
			items[b] = s.items(field.at, b)
			if len(items[b]) != 1 && len(items[b]) != count {
				s.reject(field.at, "a bracket in %s has %d items, but the name has %d: make them equal", key, len(items[b]), count)
				return nil
			}
		}
		for i := range all {
			all[i].fields[key] = line{field.at, bracket.ReplaceAllStringFunc(field.text, func(b string) string { return items[b][i%len(items[b])] })}
		}
	}
	return all
}

// items returns the items of a bracket. Unlike in Slurm, a range's numbers are padded to the width of its upper bound.
func (s *site) items(at Place, b string) (items []string) {
	for item := range strings.SplitSeq(b[1:len(b)-1], ",") {
		bounds := span.FindStringSubmatch(strings.TrimSpace(item))
		if bounds == nil {
			items = append(items, strings.TrimSpace(item))
			continue
		}
		low, _ := strconv.Atoi(bounds[1]) // One that overflows is the largest int.
		high, err := strconv.Atoi(bounds[2])
		switch {
		case low > high:
			s.reject(at, "a range is reversed: put its lower bound first")
			return nil
		case err != nil || high-low >= maxNodes-len(items):
			s.tooMany(at)
			return nil
		}
		s.countBytes(at, (high-low+1)*len(bounds[2]))
		if s.isOverLimit() {
			return nil
		}
		for i := range high - low + 1 {
			items = append(items, fmt.Sprintf("%0*d", len(bounds[2]), low+i))
		}
	}
	return items
}
