package model

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
)

const (
	fileFormat  = "napctl model"
	fileVersion = 1
)

// fileHeader has the fields that every version of the file has.
type fileHeader struct {
	Format  string `json:"format"`
	Version int    `json:"format_version"`
}

// fields is Model without its MarshalJSON.
type fields Model

type file struct {
	fileHeader
	*fields
}

// MarshalJSON gives the content of the model's file.
func (m *Model) MarshalJSON() ([]byte, error) {
	return json.Marshal(file{fileHeader{fileFormat, fileVersion}, (*fields)(m)})
}

// Encode returns the model's file.
func (m *Model) Encode() ([]byte, error) {
	text, err := json.MarshalIndent(m, "", "  ")
	return append(text, '\n'), err
}

// IsFile reports whether text is a model file of any version.
func IsFile(text []byte) bool {
	var l fileHeader
	return json.Unmarshal(text, &l) == nil && l.Format == fileFormat
}

// Decode reads a model file. Its error continues a sentence that starts with the
// file's name. It quotes nothing of a file that is no model, which may be a secret.
func Decode(text []byte) (*Model, error) {
	var l fileHeader
	err := json.Unmarshal(text, &l)
	switch {
	case l.Format != fileFormat && (err == nil || !bytes.Contains(text, []byte(`"`+fileFormat+`"`))):
		return nil, errors.New("is not a model file: make one with `napctl learn FILE --target COLUMN --out MODEL`")
	case l.Version > fileVersion:
		return nil, fmt.Errorf("has format version %d, and this napctl reads up to %d: upgrade napctl, or learn the model again", l.Version, fileVersion)
	case err == nil && l.Version < 1:
		err = errors.New("it has no format_version")
	}
	m := &Model{}
	if err == nil {
		err = m.read(text)
	}
	if err != nil {
		return nil, fmt.Errorf("is damaged: %s. Restore it, or learn the model again", explain(err, text))
	}
	return m, nil
}

func (m *Model) read(text []byte) error {
	// A misspelt field would otherwise pass for a zero, and so would a missing one.
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&file{fields: (*fields)(m)}); err != nil {
		return err
	}
	var given struct {
		Inputs []struct{ Min, Max *float64 }
		Leaves []struct{ Constant *float64 }
	}
	if err := json.Unmarshal(text, &given); err != nil {
		return err
	}
	for i, input := range given.Inputs {
		if input.Min == nil || input.Max == nil {
			return fmt.Errorf("input %d lacks its min or its max", i+1)
		}
	}
	for i, leaf := range given.Leaves {
		if leaf.Constant == nil || m.Leaves[i].Coefficients == nil {
			return fmt.Errorf("leaf %d lacks its constant or its coefficients", i+1)
		}
	}
	if !slices.Contains([]Kind{Tree, Linear}, m.Kind) {
		return errors.New("its kind is neither tree nor linear")
	}
	return m.Compile()
}

func explain(err error, text []byte) string {
	line := func(offset int64) int { return 1 + bytes.Count(text[:max(offset-1, 0)], []byte("\n")) }
	if fault, ok := errors.AsType[*json.SyntaxError](err); ok {
		return fmt.Sprintf("its JSON is cut short or invalid at line %d", line(fault.Offset))
	}
	if fault, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return fmt.Sprintf("line %d has a value of the wrong type or size", line(fault.Offset))
	}
	return fmt.Sprintf("%.200s", strings.Replace(err.Error(), "json: ", "it has the ", 1))
}
