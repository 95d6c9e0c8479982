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
	// Chunks is like Journal. It is nil without a Journal, and in an export from before format 3.
	Chunks iter.Seq2[Chunk, error] `json:"-"`
}

// ExportOptions says what to leave out of an export.
type ExportOptions struct {
	WithoutJournal bool
}

// exportDocument is an export's JSON without the journal's entries and the chunks, which are streamed.
type exportDocument struct {
	FormatVersion int    `json:"format_version"`
	Kind          string `json:"kind"`
	Export
	// JournalField is empty, or nil if the export has no journal.
	JournalField []json.RawMessage `json:"journal,omitzero"`
	ChunksField  []json.RawMessage `json:"energy,omitzero"`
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
	if len(text)+len(emptyLists) > maxExportPart {
		return s.explain(fmt.Errorf("no import would take its export: %w", tooLarge(outsideJournal, maxExportPart)))
	}
	out := bufio.NewWriterSize(w, bufferBytes) // It keeps its first error for Flush.
	_, _ = out.Write(bytes.TrimSuffix(text, []byte("\n}")))
	if e.Journal != nil {
		if err := writeList(out, chunksField, explainAll(s, e.Chunks)); err != nil {
			return err
		}
		if err := writeList(out, journalField, explainAll(s, e.Journal)); err != nil {
			return err
		}
	}
	_, _ = out.WriteString("\n}\n")
	return out.Flush()
}

const (
	journalField, chunksField = "journal", "energy"
	emptyLists                = ",\n  \"" + chunksField + "\": [],\n  \"" + journalField + "\": []\n"
)

// writeList puts each item on one line, for grep.
func writeList[T any](out *bufio.Writer, field string, list iter.Seq2[T, error]) error {
	_, _ = fmt.Fprintf(out, ",\n  %q: [", field)
	separator := "\n    "
	for item, err := range list {
		if err != nil {
			return err
		}
		line, err := json.Marshal(item)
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
