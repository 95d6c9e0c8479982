package state

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"io"
)

const exportKind = "napctl-state"

// Export is the whole of a state, apart from any store.
type Export struct {
	Snapshot
	// Notes is what providers have saved, by key.
	Notes map[string]string `json:"notes"`
	// Journal is nil if it was left out.
	Journal []Entry `json:"journal,omitzero"`
}

// ExportOptions says what to leave out of an export.
type ExportOptions struct {
	WithoutJournal bool
}

type exportDocument struct {
	FormatVersion int    `json:"format_version"`
	Kind          string `json:"kind"`
	Export
}

// Export writes the state at one instant as JSON. It has let go of the store
// before it writes, so a stalled w holds up nobody.
func (s *Store) Export(ctx context.Context, w io.Writer, options ExportOptions) error {
	e, err := s.backend.export(ctx, options)
	if err != nil {
		return s.failure(err)
	}
	journal := e.Journal
	e.Journal = nil
	text, err := json.MarshalIndent(exportDocument{currentFormat, exportKind, e}, "", "  ")
	if err != nil {
		return err
	}
	out := bufio.NewWriter(w) // It keeps its first error for Flush.
	_, _ = out.Write(bytes.TrimSuffix(text, []byte("\n}")))
	if !options.WithoutJournal {
		if err := writeJournalField(out, journal); err != nil {
			return err
		}
	}
	_, _ = out.WriteString("\n}\n")
	return out.Flush()
}

// writeJournalField puts each entry on one line, for grep, and never holds all of the text.
func writeJournalField(out *bufio.Writer, journal []Entry) error {
	_, _ = out.WriteString(",\n  \"journal\": [")
	separator := "\n    "
	for _, entry := range journal {
		line, err := json.Marshal(entry)
		if err != nil {
			return err
		}
		_, _ = out.WriteString(separator)
		_, _ = out.Write(line)
		separator = ",\n    "
	}
	_, err := out.WriteString("\n  ]")
	return err
}
