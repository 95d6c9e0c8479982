package funcs

import (
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/zclconf/go-cty/cty"

	"github.com/napctl/napctl/internal/config/internal/syntax"
	"github.com/napctl/napctl/internal/util/table"
)

func (env *Environment) csvDecode(args []cty.Value) (cty.Value, error) {
	t, err := table.Parse(args[0].AsString())
	if err == nil {
		err = t.RefuseSummary()
	}
	if err != nil {
		return cty.NilVal, err
	}
	if len(t.Rows) == 0 {
		return cty.EmptyTupleVal, nil
	}
	env.noteCells(t)
	rows := make([]cty.Value, len(t.Rows))
	cells := map[string]cty.Value{}
	for i, row := range t.Rows {
		for column, name := range t.Columns {
			cells[name] = cty.StringVal(row.Cells[column])
		}
		rows[i] = cty.MapVal(cells) // It reads like an object, at half the cost.
	}
	return cty.ListVal(rows), nil
}

// shareType returns v with the type of like, if they are objects of equal
// types. A type of its own would nearly double the size of each row.
func shareType(like, v cty.Value) cty.Value {
	if like == cty.NilVal || !v.Type().IsObjectType() || !v.Type().Equals(like.Type()) {
		return v
	}
	return cty.ListVal([]cty.Value{like, v}).Index(second)
}

var second = cty.NumberIntVal(1)

func jsonDecode(args []cty.Value) (cty.Value, error) { return DecodeJSON(args[0].AsString()) }

// JSONError is a fault in JSON text. It quotes none of it.
type JSONError struct {
	Line    int
	Problem string
}

func (e *JSONError) Error() string { return fmt.Sprintf("line %d %s", e.Line, e.Problem) }

// DecodeJSON reads one JSON value. Unlike go-cty's reader it bounds nesting,
// and refuses a repeated key, which in an inventory would hide a node. Its
// error is a *JSONError.
func DecodeJSON(text string) (cty.Value, error) {
	r := jsonReader{text: text, tokens: json.NewDecoder(strings.NewReader(text))}
	r.tokens.UseNumber()
	if hasTooManyValues(text) {
		return cty.NilVal, r.faultAt(0, "starts a text that "+tooManyValues)
	}
	if !utf8.ValidString(text) {
		valid := strings.IndexRune(text, utf8.RuneError)
		return cty.NilVal, r.faultAt(int64(valid), "is not UTF-8 text: save the file as UTF-8")
	}
	// Only a pass over the whole text tells exactly where a syntax error is.
	if fault, ok := errors.AsType[*json.SyntaxError](json.Unmarshal([]byte(text), new(json.RawMessage))); ok {
		if strings.Contains(fault.Error(), "max depth") {
			return cty.NilVal, r.faultAt(fault.Offset-1, tooDeep)
		}
		return cty.NilVal, r.faultAt(fault.Offset-1, "is not valid JSON: check its commas, quotes and brackets")
	}
	return r.value(1)
}

// maxValues bounds what one text is cut into. A value takes over a hundred bytes, however short its text is.
const maxValues = 10_000_000

var tooManyValues = fmt.Sprintf("is past the limit of %d values: split it", maxValues)

// hasTooManyValues counts the commas and opening brackets of JSON, those in its strings included.
func hasTooManyValues(text string) bool {
	return strings.Count(text, ",")+strings.Count(text, "[")+strings.Count(text, "{") > maxValues
}

var tooDeep = fmt.Sprintf("nests more than %d deep: flatten it", syntax.MaxDepth)

// jsonReader reads text that is known to be valid JSON.
type jsonReader struct {
	text   string
	tokens *json.Decoder
}

func (r jsonReader) faultAt(offset int64, problem string) error {
	return &JSONError{1 + strings.Count(r.text[:max(offset, 0)], "\n"), problem}
}

func (r jsonReader) fault(problem string) error { return r.faultAt(r.tokens.InputOffset(), problem) }

func (r jsonReader) value(depth int) (cty.Value, error) {
	token, _ := r.tokens.Token()
	switch token := token.(type) {
	case string:
		return cty.StringVal(token), nil
	case bool:
		return cty.BoolVal(token), nil
	case json.Number:
		if i, err := strconv.ParseInt(string(token), 10, 64); err == nil {
			return cty.NumberIntVal(i), nil
		}
		number, err := Convert(cty.StringVal(string(token)), cty.Number)
		if err != nil {
			return cty.NilVal, r.fault("has a number that is out of range: put it in double quotes if it is text")
		}
		return number, nil
	case json.Delim:
		if depth > syntax.MaxDepth {
			return cty.NilVal, r.fault(tooDeep)
		}
		if token == '[' {
			return r.array(depth)
		}
		return r.object(depth)
	}
	return cty.NullVal(anyType), nil
}

func (r jsonReader) array(depth int) (cty.Value, error) {
	var items []cty.Value
	var previous cty.Value
	for r.tokens.More() {
		item, err := r.value(depth + 1)
		if err != nil {
			return cty.NilVal, err
		}
		previous = shareType(previous, item)
		items = append(items, previous)
	}
	_, _ = r.tokens.Token()
	return cty.TupleVal(items), nil
}

func (r jsonReader) object(depth int) (cty.Value, error) {
	attributes := map[string]cty.Value{}
	var previous cty.Value
	for r.tokens.More() {
		token, _ := r.tokens.Token()
		key := cty.NormalizeString(token.(string))
		if _, taken := attributes[key]; taken {
			return cty.NilVal, r.fault("repeats a key of its object: remove one of the two")
		}
		item, err := r.value(depth + 1)
		if err != nil {
			return cty.NilVal, err
		}
		previous = shareType(previous, item)
		attributes[key] = previous
	}
	_, _ = r.tokens.Token()
	return cty.ObjectVal(attributes), nil
}
