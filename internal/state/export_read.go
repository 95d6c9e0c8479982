package state

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"
)

// offsetError is an error at a known byte of the text.
type offsetError struct {
	error
	offset int64
}

func (e *offsetError) Unwrap() error { return e.error }

const exportRemedy = "`napctl state export` writes one"

var (
	errCutShort = errors.New("the file is cut short: copy or export it again")
	errEmpty    = errors.New("the file is empty, not a state export: " + exportRemedy)
	errNoKind   = fmt.Errorf(`this is not a state export, which has "kind": %q: %s`, exportKind, exportRemedy)
)

// parseExport takes an export from which the journal's entries and the chunks have been removed.
func parseExport(text []byte) (*exportDocument, error) {
	if err := checkExportHeader(text, exportHeader{}); err != nil {
		return nil, err
	}
	var document exportDocument
	if err := strictDecoder(text).Decode(&document); err != nil {
		return nil, explainJSON(text, err)
	}
	invalid, invalidAt := document.validate(), int64(-1)
	err := walkJSON(json.NewDecoder(bytes.NewReader(text)), "", func(path string, offset int64) {
		if invalid != nil && path == invalid.path {
			invalidAt = offset
		}
	})
	switch {
	case err != nil:
		return nil, err
	case invalidAt >= 0:
		return nil, &offsetError{invalid, invalidAt}
	case invalid != nil:
		return nil, invalid
	default:
		return &document, nil
	}
}

// parseListed takes an item of a streamed list, and the comma or bracket after it.
func parseListed[T any](text []byte, field string) (item T, _ error) {
	decoder := strictDecoder(text)
	if err := decoder.Decode(&item); err != nil {
		if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
			mismatch.Field = cmp.Or(mismatch.Field, field)
		}
		return item, explainJSON(text, err)
	}
	switch after := bytes.TrimLeft(text[decoder.InputOffset():], jsonSpace); {
	case len(after) == 0:
		return item, explainJSON(text, io.ErrUnexpectedEOF)
	case after[0] != ',' && after[0] != ']':
		return item, &offsetError{fmt.Errorf("this is not valid JSON: invalid character %q after array element", after[0]), int64(len(text) - len(after))}
	default:
		return item, nil
	}
}

type exportHeader struct {
	Kind          string          `json:"kind"`
	FormatVersion json.RawMessage `json:"format_version"`
}

// assumedHeader stands in for the fields that may yet follow in a text that is not all read.
func assumedHeader() exportHeader { return exportHeader{exportKind, json.RawMessage("1")} }

// checkExportBeginning refuses a text that cannot become an export, whatever follows.
func checkExportBeginning(text []byte) error {
	err := checkExportHeader(text, exportHeader{})
	switch {
	case !errors.Is(err, errCutShort) && !errors.Is(err, errEmpty):
		return err
	case len(text) >= kindWithin && !bytes.Contains(text[:kindWithin], []byte(exportKind)):
		return errNoKind
	default:
		return nil
	}
}

// checkExportHeader runs first, so that another kind of file gets a clearer error than one about its fields. header has
// the values for fields that the text lacks.
func checkExportHeader(text []byte, header exportHeader) error {
	if len(bytes.TrimSpace(text)) == 0 {
		return errEmpty
	}
	if bytes.HasPrefix(text, []byte("SQLite format 3")) {
		return errors.New("this is a database, not a state export: " + exportRemedy)
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	if err := decoder.Decode(&header); err != nil && !errors.As(err, new(*json.UnmarshalTypeError)) {
		return explainJSON(text, err)
	}
	if rest := bytes.TrimSpace(text[decoder.InputOffset():]); len(rest) > 0 {
		return &offsetError{errors.New("more text follows the end of the JSON"), int64(bytes.LastIndex(text, rest))}
	}
	version, err := strconv.Atoi(string(header.FormatVersion))
	switch {
	case header.Kind == "":
		return errNoKind
	case header.Kind != exportKind:
		return fmt.Errorf("this is a %q file, not a state export: %s", header.Kind, exportRemedy)
	case err != nil || version < 1:
		return errors.New(`"format_version" must be a whole number, 1 or more`)
	case version > currentFormat:
		return newerFormat(version)
	default:
		return nil
	}
}

func explainJSON(text []byte, err error) error {
	if errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF) {
		return &offsetError{errCutShort, int64(len(bytes.TrimRight(text, "\r\n")))}
	}
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return &offsetError{fmt.Errorf("this is not valid JSON: %w", err), max(syntax.Offset-1, 0)}
	}
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		field := mismatch.Field[strings.LastIndex(mismatch.Field, ".")+1:]
		return &offsetError{fmt.Errorf("%q cannot be a JSON %s", field, mismatch.Value), mismatch.Offset}
	}
	if parse, ok := errors.AsType[*time.ParseError](err); ok {
		return errorAt(text, strconv.Quote(parse.Value), fmt.Errorf("%q is not a time such as 2026-01-31T18:00:00Z", parse.Value))
	}
	if field, ok := strings.CutPrefix(err.Error(), "json: unknown field "); ok {
		return errorAt(text, field, fmt.Errorf("the field %s is unknown: correct it, or use the napctl that wrote it", field))
	}
	return err
}

// errorAt gives err the offset of culprit, if that occurs exactly once in text.
func errorAt(text []byte, culprit string, err error) error {
	if bytes.Count(text, []byte(culprit)) != 1 {
		return err
	}
	return &offsetError{err, int64(bytes.Index(text, []byte(culprit)))}
}

// walkJSON visits each value, with a path such as "ledger.holds[0]". It refuses a repeated key, of which encoding/json
// would keep only the last. Otherwise a bad merge could lose a list of holds.
func walkJSON(decoder *json.Decoder, path string, visit func(path string, offset int64)) error {
	token, err := decoder.Token()
	visit(path, decoder.InputOffset())
	opening, nested := token.(json.Delim)
	if !nested {
		return err
	}
	seen := map[json.Token]bool{}
	for i := 0; decoder.More(); i++ {
		inner := fmt.Sprintf("%s[%d]", path, i)
		if opening == '{' {
			key, err := decoder.Token()
			if err != nil {
				return err
			}
			inner = strings.TrimPrefix(fmt.Sprintf("%s.%s", path, key), ".")
			if path == "" {
				key = strings.ToLower(inner) // To encoding/json, "Journal" is a second "journal".
			}
			if seen[key] {
				return &offsetError{fmt.Errorf("%s is given twice", inner), decoder.InputOffset()}
			}
			seen[key] = true
		}
		if err := walkJSON(decoder, inner, visit); err != nil {
			return err
		}
	}
	_, err = decoder.Token()
	return err
}
