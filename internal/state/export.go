package state

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"iter"
)

const exportKind = "napctl-state"

// Export is the whole of a state, apart from any store.
type Export struct {
	Snapshot
	// Notes is what providers have saved, by key.
	Notes map[string]string `json:"notes"`
	// Journal reads the entries in the order of writing, and is nil if they were
	// left out. An error ends the sequence. Import may range over it more than once.
	Journal iter.Seq2[Entry, error] `json:"-"`
}

// ExportOptions says what to leave out of an export.
type ExportOptions struct {
	WithoutJournal bool
}

// exportDocument is an export's JSON without the journal's entries, which are streamed.
type exportDocument struct {
	FormatVersion int    `json:"format_version"`
	Kind          string `json:"kind"`
	Export
	// JournalField is empty, or nil if the export has no journal.
	JournalField []json.RawMessage `json:"journal,omitzero"`
}

// Export writes the state at one instant as JSON. It reads the journal as
// Entries does, so neither a long journal nor a stalled w holds up a writer.
func (s *Store) Export(ctx context.Context, w io.Writer, options ExportOptions) error {
	e, err := s.backend.export(ctx, options)
	if err != nil {
		return s.explain(err)
	}
	text, err := json.MarshalIndent(exportDocument{FormatVersion: currentFormat, Kind: exportKind, Export: e}, "", "  ")
	if err != nil {
		return err
	}
	if len(text)+len(emptyJournal) > maxExportPart {
		return s.explain(fmt.Errorf("no import would take its export: %w", tooLarge(outsideJournal, maxExportPart)))
	}
	out := bufio.NewWriterSize(w, bufferBytes) // It keeps its first error for Flush.
	_, _ = out.Write(bytes.TrimSuffix(text, []byte("\n}")))
	if e.Journal != nil {
		if err := writeJournalField(out, s.explainAll(e.Journal)); err != nil {
			return err
		}
	}
	_, _ = out.WriteString("\n}\n")
	return out.Flush()
}

const (
	journalOpening = ",\n  \"journal\": ["
	emptyJournal   = journalOpening + "]\n"
)

// writeJournalField puts each entry on one line, for grep.
func writeJournalField(out *bufio.Writer, journal iter.Seq2[Entry, error]) error {
	_, _ = out.WriteString(journalOpening)
	separator := "\n    "
	for entry, err := range journal {
		if err != nil {
			return err
		}
		line, err := json.Marshal(entry)
		if err != nil {
			return err
		}
		_, _ = out.WriteString(separator)
		if _, err := out.Write(line); err != nil {
			return err
		}
		separator = ",\n    "
	}
	_, err := out.WriteString("\n  ]")
	return err
}
