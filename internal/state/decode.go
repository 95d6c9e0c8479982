package state

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
)

func decodeStored[T Ledger | Record](what string, text []byte, into *T) error {
	if err := decodeStrictly(text, into); err != nil {
		return fmt.Errorf("%s is from another version (%w): %s", what, err, useNewer)
	}
	return nil
}

func decodeStrictly[T Ledger | Record | exportDocument](text []byte, into *T) error {
	return strictDecoder(text).Decode(into)
}

func strictDecoder(text []byte) *json.Decoder {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	return decoder
}

// unknownField returns the quoted name of the field that decodeStrictly refused.
func unknownField(err error) (string, bool) {
	return strings.CutPrefix(err.Error(), "json: unknown field ")
}

const useNewer = "use a newer napctl"

func newerFormat(version int) error {
	return fmt.Errorf("it has format %d, and this napctl reads up to %d: %s", version, currentFormat, useNewer)
}

func is[E error](err error) bool {
	_, ok := errors.AsType[E](err)
	return ok
}
