package state

import (
	"bytes"
	"encoding/json"
	"fmt"
)

func decodeStored[T Ledger | Record](what string, text []byte, into *T) error {
	if err := strictDecoder(text).Decode(into); err != nil {
		return fmt.Errorf("%s is from another version (%w): %s", what, err, useNewer)
	}
	return nil
}

func strictDecoder(text []byte) *json.Decoder {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	return decoder
}

const useNewer = "use a newer napctl"

func newerFormat(version int) error {
	return fmt.Errorf("it has format %d, and this napctl reads up to %d: %s", version, currentFormat, useNewer)
}

// recordText is empty for the zero record, which has no row.
func recordText(record Record) (string, error) {
	text, err := json.Marshal(record)
	if string(text) == "{}" {
		return "", nil
	}
	return string(text), err
}
