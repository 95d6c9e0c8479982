package state

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

var (
	epoch = time.Date(2026, 1, 2, 3, 4, 5, 6, time.UTC)
	// unstorable fails late, when it is turned into JSON.
	unstorable = Record{Updated: epoch.AddDate(10000, 0, 0)}
)

func open(t *testing.T, dir string) *Store {
	t.Helper()
	s, err := Open(t.Context(), dir)
	must(t, err)
	t.Cleanup(func() { s.Close() })
	return s
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got %v, want an error with %q", err, part)
		}
	}
}

func markApplied(ledger *Ledger) ([]Change, error) {
	ledger.Applied = true
	return nil, nil
}

func adopt(node string) Change { return Change{Node: node, Edit: func(r *Record) { r.Adopted = true }} }

// wholeState is an Export with its journal in memory, so that two can be compared.
type wholeState struct {
	Snapshot
	Notes   map[string]string
	Journal []Entry
	Chunks  []Chunk
}

func (w *wholeState) export() *Export {
	e := &Export{Snapshot: w.Snapshot, Notes: w.Notes}
	if w.Journal != nil {
		e.Journal = sequenceOf(w.Journal)
		e.Chunks = sequenceOf(w.Chunks)
	}
	return e
}

func wholeOf(t *testing.T, e *Export) *wholeState {
	t.Helper()
	w := &wholeState{Snapshot: e.Snapshot, Notes: e.Notes}
	if e.Journal != nil {
		w.Journal = []Entry{}
		for entry, err := range e.Journal {
			must(t, err)
			w.Journal = append(w.Journal, entry)
		}
	}
	if e.Chunks != nil {
		for chunk, err := range e.Chunks {
			must(t, err)
			w.Chunks = append(w.Chunks, chunk)
		}
	}
	return w
}

func writeBackup(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "backup.json")
	must(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func readWhole(t *testing.T, path string) *wholeState {
	t.Helper()
	e, err := ReadExport(path)
	must(t, err)
	return wholeOf(t, e)
}

// populate stores e as it is, without Import.
func populate(t *testing.T, s *Store, e *wholeState) {
	t.Helper()
	var changes []Change
	for name, record := range e.Nodes {
		changes = append(changes, Change{Node: name, Edit: func(r *Record) { *r = record }})
	}
	for _, entry := range e.Journal {
		changes = append(changes, Change{Entry: &entry})
	}
	must(t, s.Amend(t.Context(), func(l *Ledger) ([]Change, error) {
		*l = *e.Ledger
		return changes, nil
	}))
	for _, chunk := range e.Chunks {
		must(t, s.AddChunk(t.Context(), chunk))
	}
	for key, text := range e.Notes {
		must(t, s.SetNote(t.Context(), key, text))
	}
}

func snapshotOf(t testing.TB, s *Store) Snapshot {
	t.Helper()
	snapshot, err := s.Snapshot(t.Context())
	must(t, err)
	return snapshot
}

func ledgerOf(t testing.TB, s *Store) *Ledger {
	t.Helper()
	ledger, err := s.Ledger(t.Context())
	must(t, err)
	return ledger
}

func journalOf(t testing.TB, s *Store, query JournalQuery) []Entry {
	t.Helper()
	entries, err := s.Journal(t.Context(), query)
	must(t, err)
	return entries
}

func exportText(t *testing.T, s *Store, options ExportOptions) []byte {
	t.Helper()
	var text bytes.Buffer
	must(t, s.Export(t.Context(), &text, options))
	return text.Bytes()
}

func exportOf(t *testing.T, s *Store, options ExportOptions) *wholeState {
	t.Helper()
	return readWhole(t, writeBackup(t, string(exportText(t, s, options))))
}

// contend makes updates that build on what is stored, so that a lost one shows.
func contend(ctx context.Context, s *Store) error {
	count := Change{Node: "n", Edit: func(r *Record) { r.FailedStart.Count++ }, Entry: &Entry{Time: epoch, Action: "on"}}
	return errors.Join(s.Commit(ctx, count), s.Amend(ctx, func(l *Ledger) ([]Change, error) {
		l.LastLease++
		l.Leases = append(l.Leases, Lease{ID: l.LastLease, Owner: "user1", Nodes: []string{"n"}, Until: epoch})
		return []Change{count}, nil
	}))
}

func wantContenders(t *testing.T, s *Store, n int) {
	t.Helper()
	e := exportOf(t, s, ExportOptions{})
	same(t, []int{e.Ledger.LastLease, len(e.Ledger.Leases), e.Nodes["n"].FailedStart.Count, len(e.Journal)}, []int{n, n, 2 * n, 2 * n})
}
