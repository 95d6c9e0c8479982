package decode

import (
	"math"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/zclconf/go-cty/cty"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config/internal/diag"
	"github.com/napctl/napctl/internal/config/internal/funcs"
	"github.com/napctl/napctl/internal/util/timetext"
)

// Messages here quote no values: the place and the node say enough.

var (
	textType      = &valueType[string]{decode: decodeText}
	labelType     = &valueType[string]{decode: decodeLabel}
	maxStopsType  = &valueType[*int]{decode: decodeMaxStops}
	boolType      = &valueType[bool]{decode: decodeBool}
	countType     = &valueType[int]{decode: decodeCount}
	durationType  = &valueType[time.Duration]{decode: decodeDuration}
	deadlineType  = &valueType[time.Duration]{decode: decodeDeadline}
	wattsType     = &valueType[fleet.Milliwatts]{decode: decodeWatts}
	capacityType  = &valueType[map[string]int64]{decode: decodeResources}
	tagsType      = &valueType[[]string]{decode: decodeTags}
	secretType    = &valueType[fleet.Secret]{decode: decodeSecret, lost: lostSecret}
	secretMapType = &valueType[map[string]fleet.Secret]{decode: decodeSecretMap, lost: lostSecrets}
)

var bareLocal = regexp.MustCompile(`^\s*local\.[\w-]+\s*$`)

func isBareLocal(source string) bool { return bareLocal.MatchString(source) }

// as converts a value that must not be null.
func as(v cty.Value, want cty.Type) (cty.Value, bool) {
	converted, err := funcs.Convert(v, want)
	return converted, err == nil && !v.IsNull()
}

func asText(v cty.Value) (string, bool) {
	if v, ok := as(v, cty.String); ok {
		return v.AsString(), true
	}
	return "", false
}

// asNumeric is as for a type with numbers in it, which the cells of a table may give.
func (s *site) asNumeric(v cty.Value, want cty.Type) (cty.Value, bool) {
	v, err := s.host.ReadCells(v, want)
	if err != nil {
		s.ambiguous = err
		return cty.NilVal, false
	}
	return as(v, want)
}

func (s *site) asInt(v cty.Value) (int, bool) {
	if v, ok := s.asNumeric(v, cty.Number); ok {
		return funcs.Int(v)
	}
	return 0, false
}

func asList[T any](v cty.Value, item func(cty.Value) (T, bool)) ([]T, bool) {
	if !funcs.IsSequence(v.Type()) {
		return nil, false
	}
	items := make([]T, 0, v.LengthInt())
	for _, element := range v.Elements() {
		decoded, ok := item(element)
		if !ok {
			return nil, false
		}
		items = append(items, decoded)
	}
	return items, true
}

func (s *site) asNumber(v cty.Value) (float64, bool) {
	v, ok := s.asNumeric(v, cty.Number)
	if !ok {
		return 0, false
	}
	number, _ := v.AsBigFloat().Float64()
	return number, !math.IsInf(number, 0)
}

func numberType(least, most float64, expected string) *valueType[float64] {
	return &valueType[float64]{decode: func(v cty.Value, at *site) float64 {
		number, ok := at.asNumber(v)
		if !ok || number < least || number > most {
			at.must("be %s", expected)
		}
		return number
	}}
}

func choiceType(choices ...string) *valueType[string] {
	return &valueType[string]{decode: func(v cty.Value, at *site) string {
		text, _ := asText(v)
		if !slices.Contains(choices, text) {
			at.must("be one of: %s", strings.Join(choices, ", "))
		}
		return text
	}}
}

func decodeText(v cty.Value, at *site) string {
	text, ok := asText(v)
	if !ok {
		at.must("be a string")
	}
	return text
}

// decodeLabel reads text that is shown to people.
func decodeLabel(v cty.Value, at *site) string {
	text, _ := asText(v)
	if !printable(text) {
		at.must("be one line of 1 to %d bytes of printable characters", fleet.MaxNameLength)
	}
	return text
}

func decodeBool(v cty.Value, at *site) bool {
	if v.Type() == cty.String {
		v = cty.StringVal(strings.ToLower(v.AsString())) // Spreadsheets write TRUE.
	}
	v, ok := as(v, cty.Bool)
	if !ok {
		at.must("be true or false")
	}
	return ok && v.True()
}

func decodeInt(v cty.Value, at *site) int {
	i, ok := at.asInt(v)
	if !ok {
		at.must("be a whole number")
	}
	return i
}

func decodeCount(v cty.Value, at *site) int {
	i, ok := at.asInt(v)
	if !ok || i < 1 {
		at.must("be a whole number, 1 or more. For no limit, leave it out")
	}
	return i
}

func decodeMaxStops(v cty.Value, at *site) *int {
	i, ok := at.asInt(v)
	if !ok || i < 0 {
		at.must("be a whole number, 0 or more. For no limit, leave it out")
	}
	return &i
}

func decodeTextList(v cty.Value, at *site) []string {
	texts, ok := asList(v, asText)
	if !ok {
		at.must(`be a list of strings, such as ["a", "b"]`)
	}
	return texts
}

func decodeIntList(v cty.Value, at *site) []int {
	numbers, ok := asList(v, at.asInt)
	if !ok {
		at.must("be a list of whole numbers, such as [1, 2]")
	}
	return numbers
}

func decodeTags(v cty.Value, at *site) []string {
	tags := decodeTextList(v, at)
	if slices.ContainsFunc(tags, func(tag string) bool { return !printable(tag) }) {
		at.must("each be 1 to %d bytes of printable characters. compact() drops empty strings", fleet.MaxNameLength)
	}
	if len(tags) == 0 {
		return nil
	}
	slices.Sort(tags)
	return slices.Compact(tags)
}

func decodeSecret(v cty.Value, at *site) fleet.Secret {
	// Converting a number would quietly turn the password 007 into 7.
	if v.Type() != cty.String {
		at.must("be a string. Put it in double quotes")
		return fleet.Secret{}
	}
	return fleet.NewSecret(v.AsString())
}

func decodeSecretMap(v cty.Value, at *site) map[string]fleet.Secret {
	const expected = `be a map of strings, such as { NAME = "value" }, with no = in a key`
	if !funcs.IsMapping(v.Type()) {
		at.must(expected)
		return nil
	}
	secrets := make(map[string]fleet.Secret, v.LengthInt())
	for key, item := range v.Elements() {
		text, ok := asText(item)
		if name := key.AsString(); !ok || !printable(name) || strings.Contains(name, "=") {
			at.must(expected)
			return nil
		}
		secrets[key.AsString()] = fleet.NewSecret(text)
	}
	return secrets
}

// mostPerNode bounds a draw and a capacity, so that a million add up in an int64.
const mostPerNode = 1e9

func decodeWatts(v cty.Value, at *site) fleet.Milliwatts {
	v, ok := at.asNumeric(v, cty.Number)
	if !ok {
		at.must("be a number of watts such as 250 or 12.5, with no unit and no comma")
		return 0
	}
	milliwatts, ok := funcs.Thousandths(v, mostPerNode)
	if v.AsBigFloat().Sign() < 0 {
		at.must("not be negative. Write 0 or more")
	} else if !ok {
		at.must("be at most 1000000000 (1 GW). Check its unit")
	}
	return fleet.Milliwatts(milliwatts)
}

func decodeResources(v cty.Value, at *site) map[string]int64 {
	if !funcs.IsMapping(v.Type()) {
		at.must("be a map of numbers, such as { cores = 64 }")
		return nil
	}
	amounts := make(map[string]int64, v.LengthInt())
	for key, item := range v.Elements() {
		resource := key.AsString()
		if !printable(resource) {
			at.must("name each resource with 1 to %d bytes of printable characters", fleet.MaxNameLength)
			return nil
		}
		if item.IsNull() {
			continue
		}
		number, ok := at.asNumeric(item, cty.Number)
		if ok {
			amounts[resource], ok = funcs.Thousandths(number, mostPerNode)
		}
		if !ok {
			at.must("give %q as a number from 0 to 1000000000", resource)
		}
	}
	return amounts
}

func decodeDuration(v cty.Value, at *site) time.Duration {
	if _, bare := as(v, cty.Number); bare {
		at.must(`have a unit, since a bare number could be seconds or minutes. Write a string such as "90s", "3m" or "2d"`)
		return 0
	}
	text, _ := asText(v)
	d, err := timetext.ParseDuration(text)
	if err != nil {
		at.add(diag.Errorf(at.attribute.Pos, "Invalid "+at.attribute.Name, "%s %v.", at.attribute.Name, err))
	}
	return d
}

// decodeDeadline refuses zero, which could be taken for "at once" or for "never".
func decodeDeadline(v cty.Value, at *site) time.Duration {
	d := decodeDuration(v, at)
	if d == 0 && !at.failed {
		at.must("be longer than zero. For the default, leave it out")
	}
	return d
}
