package state

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/napctl/napctl/internal/textfile"
)

// maxExportSize is room for some five million journal entries.
const maxExportSize = 1 << 30

// ReadExport reads a file of at most 1 GiB that Export wrote, in this version
// or an earlier one. It refuses whatever it does not fully understand.
func ReadExport(path string) (*Export, error) {
	text, err := textfile.Read(path, maxExportSize)
	if err != nil {
		return nil, err
	}
	e, err := parseExport(text)
	if placed, ok := errors.AsType[*placedError](err); ok {
		return nil, fmt.Errorf("%s:%d: %w", path, 1+bytes.Count(text[:placed.offset], []byte("\n")), err)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return e, nil
}

// placedError is an error at a known byte of the text.
type placedError struct {
	error
	offset int64
}

func parseExport(text []byte) (*Export, error) {
	if err := checkExportHeader(text); err != nil {
		return nil, err
	}
	var document exportDocument
	if err := decodeStrictly(text, &document); err != nil {
		return nil, explainJSON(text, err)
	}
	flaw, flawOffset := document.firstFlaw(), int64(-1)
	err := walkJSON(json.NewDecoder(bytes.NewReader(text)), "", func(path string, offset int64) {
		if flaw != nil && path == flaw.path {
			flawOffset = offset
		}
	})
	switch {
	case err != nil:
		return nil, err
	case flawOffset >= 0:
		return nil, &placedError{flaw, flawOffset}
	case flaw != nil:
		return nil, flaw
	default:
		return &document.Export, nil
	}
}

// checkExportHeader goes first, so that another kind of file is not blamed for its fields.
func checkExportHeader(text []byte) error {
	const remedy = "`napctl state export` writes one"
	if len(bytes.TrimSpace(text)) == 0 {
		return errors.New("the file is empty, not a state export: " + remedy)
	}
	if bytes.HasPrefix(text, []byte("SQLite format 3")) {
		return errors.New("this is a database, not a state export: " + remedy)
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	var header struct {
		Kind          string          `json:"kind"`
		FormatVersion json.RawMessage `json:"format_version"`
	}
	if err := decoder.Decode(&header); err != nil && !is[*json.UnmarshalTypeError](err) {
		return explainJSON(text, err)
	}
	if rest := bytes.TrimSpace(text[decoder.InputOffset():]); len(rest) > 0 {
		return &placedError{errors.New("more text follows the end of the JSON"), int64(bytes.LastIndex(text, rest))}
	}
	version, err := strconv.Atoi(string(header.FormatVersion))
	switch {
	case header.Kind == "":
		return fmt.Errorf(`this is not a state export, which has "kind": %q: %s`, exportKind, remedy)
	case header.Kind != exportKind:
		return fmt.Errorf("this is a %q file, not a state export: %s", header.Kind, remedy)
	case err != nil || version < 1:
		return errors.New(`"format_version" must be a whole number, 1 or more`)
	case version > currentFormat:
		return newerFormat(version)
	default:
		return nil
	}
}

func explainJSON(text []byte, err error) error {
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return &placedError{errors.New("the file is cut short: copy or export it again"), int64(len(bytes.TrimRight(text, "\r\n")))}
	}
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return &placedError{fmt.Errorf("this is not valid JSON: %w", err), max(syntax.Offset-1, 0)}
	}
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		field := mismatch.Field[strings.LastIndex(mismatch.Field, ".")+1:]
		return &placedError{fmt.Errorf("%q cannot be a JSON %s", field, mismatch.Value), mismatch.Offset}
	}
	if parse, ok := errors.AsType[*time.ParseError](err); ok {
		return placeAt(text, strconv.Quote(parse.Value), fmt.Errorf("%q is not a time such as 2026-01-31T18:00:00Z", parse.Value))
	}
	if field, ok := unknownField(err); ok {
		return placeAt(text, field, fmt.Errorf("the field %s is unknown: correct it, or use the napctl that wrote it", field))
	}
	return err
}

// placeAt places err where culprit is, if there is only one such place.
func placeAt(text []byte, culprit string, err error) error {
	if bytes.Count(text, []byte(culprit)) != 1 {
		return err
	}
	return &placedError{err, int64(bytes.Index(text, []byte(culprit)))}
}

// walkJSON visits each value but those within a journal entry, with a path such
// as "ledger.holds[0]". It refuses a repeated key, of which encoding/json would
// keep only the last: a bad merge could lose a list of holds so.
func walkJSON(decoder *json.Decoder, path string, visit func(path string, offset int64)) error {
	if strings.HasPrefix(path, "journal[") {
		var entry json.RawMessage
		err := decoder.Decode(&entry)
		visit(path, decoder.InputOffset()-int64(len(entry)))
		return err
	}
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
			if seen[key] {
				return &placedError{fmt.Errorf("%s is given twice", inner), decoder.InputOffset()}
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
