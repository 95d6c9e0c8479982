// Package planfile reads and writes saved plans. A file holds all that is needed
// to show its plan, and nothing of any device.
package planfile

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/google/renameio/v2"

	"github.com/napctl/napctl/internal/control/propose"
	"github.com/napctl/napctl/internal/util/textfile"
)

const (
	kind          = "napctl-plan"
	formatVersion = 2
	maxBytes      = 256 << 20
)

type envelope struct {
	FormatVersion int    `json:"format_version"`
	Kind          string `json:"kind"`
	// SHA256 is of Plan without its white space, so that a change of line endings is no edit.
	// It catches accidents. What keeps a forged plan safe is that its steps are verified.
	SHA256 string          `json:"sha256"`
	Plan   json.RawMessage `json:"plan"`
}

// Write replaces the file at path, at once, with a proposal that has Saved set.
func Write(path string, p *propose.Proposal) error { return write(path, encode(p)) }

func write(path string, saved savedPlan) error {
	plan, err := json.Marshal(saved)
	if err != nil {
		return err
	}
	text, err := json.MarshalIndent(envelope{formatVersion, kind, checksum(plan), plan}, "", " ")
	if err != nil {
		return err
	}
	if err := renameio.WriteFile(path, append(text, '\n'), 0o666); err != nil {
		return fmt.Errorf("cannot write the plan to %s: %w", path, err)
	}
	return nil
}

func checksum(compact []byte) string { return fmt.Sprintf("%x", sha256.Sum256(compact)) }

// Read returns a saved proposal. Its fleet has only names and draws, so it can be
// shown as it is, and must be refreshed before it is applied.
func Read(path string) (*propose.Proposal, error) {
	text, err := textfile.Read(path, maxBytes)
	if err != nil {
		return nil, err
	}
	p, err := parse(text)
	if err != nil {
		return nil, fmt.Errorf("%s %w", path, err)
	}
	return p, nil
}

func parse(text []byte) (*propose.Proposal, error) {
	var file envelope
	if err := json.Unmarshal(text, &file); err != nil {
		return nil, fmt.Errorf("is cut short, damaged or no saved plan: %w", err)
	}
	if file.Kind != kind {
		return nil, errors.New("is no saved plan; `napctl plan --out FILE` writes one")
	}
	if file.FormatVersion > formatVersion {
		return nil, fmt.Errorf("has plan format %d, and this napctl reads up to %d; use a newer napctl", file.FormatVersion, formatVersion)
	}
	var compact bytes.Buffer
	if json.Compact(&compact, file.Plan) != nil || file.FormatVersion < 1 || checksum(compact.Bytes()) != file.SHA256 {
		return nil, errors.New("has been changed since it was saved: its checksum does not match. Plan again")
	}
	var plan savedPlan
	decoder := json.NewDecoder(&compact)
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&plan); err != nil {
		return nil, fmt.Errorf("has something that this napctl does not know: %w", err)
	}
	p, err := plan.decode()
	if err != nil {
		return nil, fmt.Errorf("is not a valid plan: %w", err)
	}
	return p, nil
}
