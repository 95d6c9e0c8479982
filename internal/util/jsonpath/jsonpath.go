// Package jsonpath picks one value out of a JSON document, by a path such as relays[0].ison.
package jsonpath

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// step matches .name, [0], ["name"] or ['name'].
var step = regexp.MustCompile(`^(?:\.([^.\[\]*]+)|\[(\d+)\]|\["([^"]+)"\]|\['([^']+)'\])`)

// Path is the names and the positions that lead to a value. The empty one leads to the whole document.
type Path []string

// Parse takes a path with or without a leading "$". Its error is a clause.
func Parse(text string) (Path, error) {
	text = strings.TrimSpace(text)
	if strings.HasPrefix(text, "$") {
		text = text[1:]
	} else if !strings.HasPrefix(text, ".") && !strings.HasPrefix(text, "[") {
		text = "." + text
	}
	var path Path
	for text != "" {
		match := step.FindStringSubmatch(text)
		if match == nil {
			return nil, errors.New(`must be names and positions that lead to one value, such as "relays[0].ison"`)
		}
		path, text = append(path, cmp.Or(match[1:]...)), text[len(match[0]):]
	}
	return path, nil
}

// Find returns the text, number or boolean at the path, without quotes. Its errors quote names from the document, and no value.
func (p Path) Find(document []byte) (string, error) {
	value, at := json.RawMessage(bytes.TrimSpace(document)), "the answer"
	if !json.Valid(value) {
		return "", errors.New("the answer is not JSON")
	}
	for i, name := range p {
		var (
			object map[string]json.RawMessage
			list   []json.RawMessage
		)
		switch position, err := strconv.Atoi(name); {
		case json.Unmarshal(value, &object) == nil && object != nil:
			value = object[name]
			if value == nil {
				return "", fmt.Errorf("%s has no %q, only %q", at, name, slices.Sorted(maps.Keys(object)))
			}
		case json.Unmarshal(value, &list) == nil && err == nil && position >= 0 && position < len(list):
			value = list[position]
		default:
			return "", fmt.Errorf("%s has no %q", at, name)
		}
		at = strconv.Quote(strings.Join(p[:i+1], "."))
	}
	var text string
	switch value[0] {
	case '{', '[':
		return "", fmt.Errorf("%s is an object or a list, and not one value", at)
	case 'n':
		return "", fmt.Errorf("%s is null", at)
	case '"':
		err := json.Unmarshal(value, &text)
		return text, err
	}
	return string(value), nil
}
