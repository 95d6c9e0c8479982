package decode

import (
	"fmt"
	"maps"
	"math"
	"math/big"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"
	_ "time/tzdata" // The host may have no zone files.
	"unicode"

	"github.com/zclconf/go-cty/cty"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config/internal/funcs"
	"github.com/napctl/napctl/internal/util/collect"
	"github.com/napctl/napctl/internal/util/timetext"
)

// The messages in this file quote no values, since a value may be sensitive.

// As converts a value to a type, and fails for null.
func As(v cty.Value, want cty.Type) (cty.Value, bool) {
	converted, err := funcs.Convert(v, want)
	return converted, err == nil && !v.IsNull()
}

// AsText converts a value to a string.
func AsText(v cty.Value) (string, bool) {
	if v, ok := As(v, cty.String); ok {
		return v.AsString(), true
	}
	return "", false
}

// AsList converts a list, a tuple or a set, and fails if item fails for an element.
func AsList[T any](v cty.Value, item func(cty.Value) (T, bool)) ([]T, bool) {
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

// AsTexts takes a list of strings, or one string for a list of one.
func AsTexts(v cty.Value) ([]string, bool) {
	if v.Type() == cty.String {
		return []string{v.AsString()}, true
	}
	return AsList(v, AsText)
}

// Number is a number in a range. expected completes the message "NAME must be ...".
func Number(least, most float64, expected string) *Type[float64] {
	return Checked("be "+expected, func(v cty.Value, at *Evaluation) (float64, bool) {
		number, ok := at.AsNumber(v)
		return number, ok && least <= number && number <= most
	})
}

// IntBetween is a whole number in a range. expected completes the message "NAME must be ...".
func IntBetween(least, most int, expected string) *Type[int] {
	return Checked("be "+expected, func(v cty.Value, at *Evaluation) (int, bool) {
		i, ok := at.AsInt(v)
		return i, ok && least <= i && i <= most
	})
}

// Choice is one of some words.
func Choice[T ~string](choices ...T) *Type[T] {
	return Checked("be one of: "+strings.Join(collect.Strings(choices), ", "), func(v cty.Value, _ *Evaluation) (T, bool) {
		text, _ := AsText(v)
		return T(text), slices.Contains(choices, T(text))
	})
}

// Text is any string.
var Text = Checked("be a string", func(v cty.Value, _ *Evaluation) (string, bool) { return AsText(v) })

// Label is one line of text that is shown to people.
var Label = Checked(fmt.Sprintf("be one line of 1 to %d bytes of printable characters", fleet.MaxNameLength), func(v cty.Value, _ *Evaluation) (string, bool) {
	text, _ := AsText(v)
	return text, IsPrintable(text)
})

// Bool is true or false, also as a string in any letter case.
var Bool = Checked("be true or false", func(v cty.Value, _ *Evaluation) (bool, bool) {
	if v.Type() == cty.String {
		v = cty.StringVal(strings.ToLower(v.AsString())) // Spreadsheets write TRUE.
	}
	v, ok := As(v, cty.Bool)
	return ok && v.True(), ok
})

// Int is any whole number.
var Int = Checked("be a whole number", func(v cty.Value, at *Evaluation) (int, bool) { return at.AsInt(v) })

// Count is a whole number, 1 or more.
var Count = IntBetween(1, math.MaxInt, "a whole number, 1 or more. For no limit, leave it out")

// MaxStops is a whole number, 0 or more. It is a pointer so that 0 differs from unset.
var MaxStops = Checked("be a whole number, 0 or more. For no limit, leave it out", func(v cty.Value, at *Evaluation) (*int, bool) {
	i, ok := at.AsInt(v)
	return &i, ok && i >= 0
})

// Priority reads the priority of a demand under a cap.
var Priority = IntBetween(-1_000_000, 1_000_000, "a whole number from -1000000 to 1000000. The higher is served first, and the default is 0")

// TextList is a list of strings.
var TextList = Checked(`be a list of strings, such as ["a", "b"]`, func(v cty.Value, _ *Evaluation) ([]string, bool) { return AsList(v, AsText) })

// IntList is a list of whole numbers.
var IntList = Checked("be a list of whole numbers, such as [1, 2]", func(v cty.Value, at *Evaluation) ([]int, bool) { return AsList(v, at.AsInt) })

// Tags is a list of labels. The result is sorted, and has no duplicates.
var Tags = NewType(func(v cty.Value, at *Evaluation) []string {
	tags := TextList.Decode(v, at)
	if slices.ContainsFunc(tags, func(tag string) bool { return !IsPrintable(tag) }) {
		at.Must("each be 1 to %d bytes of printable characters. compact() drops empty strings", fleet.MaxNameLength)
	}
	if len(tags) == 0 {
		return nil
	}
	slices.Sort(tags)
	return slices.Compact(tags)
})

// Secret is a string that may be sensitive, and is never shown or stored.
var Secret = newSecretType(lostSecret, func(v cty.Value, at *Evaluation) fleet.Secret {
	// Converting a number would quietly turn the password 007 into 7.
	if v.Type() != cty.String {
		at.Must("be a string. Put it in double quotes")
		return fleet.Secret{}
	}
	return fleet.NewSecret(v.AsString())
})

// SecretMap is a map of secrets, such as the environment of a command.
var SecretMap = newSecretType(lostSecrets, func(v cty.Value, at *Evaluation) map[string]fleet.Secret {
	const expected = `be a map of strings, such as { NAME = "value" }, with no = in a key`
	if !funcs.IsMapping(v.Type()) {
		at.Must(expected)
		return nil
	}
	secrets := make(map[string]fleet.Secret, v.LengthInt())
	for key, item := range v.Elements() {
		text, ok := AsText(item)
		if name := key.AsString(); !ok || !IsPrintable(name) || strings.Contains(name, "=") {
			at.Must(expected)
			return nil
		}
		secrets[key.AsString()] = fleet.NewSecret(text)
	}
	return secrets
})

// mostPerNode bounds a draw and a capacity, so that the sum over a million nodes fits in an int64.
const mostPerNode = 1e9

// Watts is a power draw.
var Watts = NewType(func(v cty.Value, at *Evaluation) fleet.Milliwatts {
	v, ok := at.AsNumeric(v, cty.Number)
	if !ok {
		at.Must("be a number of watts such as 250 or 12.5, with no unit and no comma")
		return 0
	}
	milliwatts, ok := funcs.Thousandths(v, mostPerNode)
	if v.AsBigFloat().Sign() < 0 {
		at.Must("not be negative. Write 0 or more")
	} else if !ok {
		at.Must("be at most 1000000000 (1 GW). Check its unit")
	}
	return fleet.Milliwatts(milliwatts)
})

// Resources is a map such as { cores = 64 }. The result is in thousandths.
var Resources = NewType(func(v cty.Value, at *Evaluation) map[string]int64 {
	if !funcs.IsMapping(v.Type()) {
		at.Must("be a map of numbers, such as { cores = 64 }")
		return nil
	}
	amounts := make(map[string]int64, v.LengthInt())
	for key, item := range v.Elements() {
		resource := key.AsString()
		if !IsPrintable(resource) {
			at.Must("name each resource with 1 to %d bytes of printable characters", fleet.MaxNameLength)
			return nil
		}
		if item.IsNull() {
			continue
		}
		number, ok := at.AsNumeric(item, cty.Number)
		if ok {
			amounts[resource], ok = funcs.Thousandths(number, mostPerNode)
		}
		if !ok {
			at.Must("give %q as a number from 0 to 1000000000", resource)
		}
	}
	return amounts
})

// Duration is a string such as "90s" or "2d".
var Duration = NewType(func(v cty.Value, at *Evaluation) time.Duration {
	if _, bare := As(v, cty.Number); bare {
		at.Must(`have a unit, since a bare number could be seconds or minutes. Write a string such as "90s", "3m" or "2d"`)
		return 0
	}
	text, _ := AsText(v)
	d, err := timetext.ParseDuration(text)
	if err != nil {
		at.Errorf("Invalid "+at.Attribute.Name, "%s %v.", at.Attribute.Name, err)
	}
	return d
})

// PositiveDuration refuses zero, which could be taken for "at once" or for "never".
var PositiveDuration = DurationThat("be longer than zero. For the default, leave it out", func(d time.Duration) bool { return d != 0 })

// DurationThat is a Duration that isValid accepts. clause completes the message "NAME must ...".
func DurationThat(clause string, isValid func(time.Duration) bool) *Type[time.Duration] {
	return Checked(clause, func(v cty.Value, at *Evaluation) (time.Duration, bool) {
		d := Duration.Decode(v, at)
		return d, at.Failed || isValid(d)
	})
}

// Path is the path of a file or a directory.
var Path = NewType(func(v cty.Value, at *Evaluation) string {
	path, _ := AsText(v)
	switch {
	case strings.TrimSpace(path) == "" || strings.ContainsFunc(path, unicode.IsControl):
		at.Must("be a path, on one line. For the default, leave it out")
	case strings.HasPrefix(path, "~"):
		at.Must("not start with ~, which would differ between users. Write the path in full")
	}
	return path
})

// Command is a program and its arguments.
var Command = Checked(`be a list of a program and its arguments, such as ["test", "-e", "/run/ready"]. No shell splits it`,
	func(v cty.Value, _ *Evaluation) ([]string, bool) {
		command, _ := AsList(v, AsText)
		return command, len(command) > 0 && command[0] != ""
	})

// URL is an http or https URL. It is a secret, since it may contain a token.
var URL = newSecretType(lostSecret, func(v cty.Value, at *Evaluation) fleet.Secret {
	text, _ := AsText(v)
	if strings.TrimSpace(text) != text {
		at.Must("not start or end with a space or a line break. trimspace() drops the line break that ends a file")
	} else if u, err := url.Parse(text); err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" {
		at.Must(`be an http or https URL, such as "http://n1:8080/health"`)
	}
	return fleet.NewSecret(text)
})

// headerName is a token of RFC 9110.
var headerName = regexp.MustCompile("^[\\w!#$%&'*+.^`|~-]+$")

// Headers is a map of HTTP headers, whose values are secrets.
var Headers = newSecretType(lostSecrets, func(v cty.Value, at *Evaluation) map[string]fleet.Secret {
	headers := SecretMap.Decode(v, at)
	seen := map[string]bool{}
	for _, name := range slices.Sorted(maps.Keys(headers)) {
		switch {
		case !headerName.MatchString(name):
			at.Must(`have names such as "Authorization" or "X-Token", with no space or colon`)
		case seen[strings.ToLower(name)]:
			at.Must("not have two names that differ only in their capitals")
		case strings.ContainsFunc(headers[name].Reveal(), func(r rune) bool { return r != '\t' && unicode.IsControl(r) }):
			at.Must("have no line break or other control character in a value. trimspace() drops the line break that ends a file")
		}
		seen[strings.ToLower(name)] = true
	}
	return headers
})

const (
	// CurrencyUnit is the fleet.Money of one whole unit of currency.
	CurrencyUnit = 1_000_000_000
	// MoneyLimit bounds every amount and every sum, in whole units. An int64 has room to add several such sums.
	MoneyLimit = 1_000_000_000
)

// Money is an amount in the currency of the site.
var Money = NewType(func(v cty.Value, at *Evaluation) fleet.Money {
	v, ok := at.AsNumeric(v, cty.Number)
	if !ok {
		at.Must("be a number such as 0.25, with no currency sign and no comma")
		return 0
	}
	switch amount := v.AsBigFloat(); {
	case amount.Sign() < 0:
		at.Must("not be negative. Write 0 or more")
	case amount.Cmp(big.NewFloat(MoneyLimit)) >= 0:
		at.Must("be less than %d. Use a larger unit of currency", MoneyLimit)
	case amount.Cmp(big.NewFloat(0.1/CurrencyUnit)) > 0:
		// A float64 has too few digits for billionths of a large amount.
		scaled := new(big.Float).SetPrec(128).Mul(amount, big.NewFloat(CurrencyUnit))
		billionths, _ := scaled.Add(scaled, big.NewFloat(0.5)).Int64()
		return fleet.Money(billionths)
	}
	return 0
})

// Share is a number from 0 to 1.
var Share = Number(0, 1, "a share from 0 to 1")

// StripComments removes from each line of a text whatever follows a #.
func StripComments(text string) string { return comment.ReplaceAllString(text, "") }

var comment = regexp.MustCompile(`#[^\r\n]*`)

var (
	// zoneName leaves out the other files of a host's zoneinfo, such as localtime.
	zoneName = regexp.MustCompile(`^[A-Z][\w+-]*(?:/[\w+-]+)*$`)
	word     = regexp.MustCompile(`[a-z]+`)
	// winterZones are valid names that people use for places which have summer time.
	winterZones = []string{"EST", "MST"}
)

// Zone is the IANA name of a time zone.
var Zone = NewType(func(v cty.Value, at *Evaluation) *time.Location {
	name, _ := AsText(v)
	name = strings.TrimSpace(name)
	switch lower := strings.ToLower(name); {
	case lower == "utc":
		return time.UTC
	case lower == "local" || lower == "localtime":
		at.Must(`not be the host's zone, which differs between machines. Write a name such as "Europe/Berlin"`)
		return nil
	case slices.Contains(winterZones, name):
		at.Must(`not be %q, which never changes to summer time. Name a place, such as "America/New_York", "America/Denver" or "America/Phoenix"`, name)
		return nil
	}
	if zone, err := time.LoadLocation(name); err == nil && zoneName.MatchString(name) {
		return zone
	}
	advice := "Check its spelling and its capitals"
	respelled := word.ReplaceAllStringFunc(strings.ToLower(strings.ReplaceAll(name, " ", "_")), func(w string) string { return strings.ToUpper(w[:1]) + w[1:] })
	if _, err := time.LoadLocation(respelled); err == nil && zoneName.MatchString(respelled) {
		advice = `Write "` + respelled + `"`
	}
	at.Must(`be an IANA name such as "Europe/Berlin", "America/New_York" or "UTC". %s`, advice)
	return nil
})
