package state

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"iter"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/napctl/napctl/internal/state/internal/etcdlog"
	"github.com/napctl/napctl/internal/util/batch"
)

// batchWindow is how long a write waits for others, so that a burst of writes shares one transaction.
const batchWindow = 2 * time.Millisecond

// Store is the state of one site. It is safe for concurrent use, by goroutines and by processes.
type Store struct {
	dir     string
	backend backend
	// Calls that arrive together share a transaction, and so one wait for the disk.
	commits     batch.Batcher[[]Change, struct{}]
	noteWrites  batch.Batcher[note, struct{}]
	noteReads   batch.Batcher[string, string]
	ledgerReads batch.Batcher[struct{}, *Ledger]
	key         func() ([]byte, error)
}

// backend is a way to store a state. The methods of Store document what each of its methods must do.
type backend interface {
	// ledger is called by one goroutine at a time.
	ledger(context.Context) (*Ledger, error)
	amend(context.Context, func(*Ledger) ([]Change, error)) error
	commit(context.Context, []Change) error
	snapshot(context.Context) (Snapshot, error)
	record(ctx context.Context, node string) (Record, error)
	notes(ctx context.Context, keys []string) ([]string, error)
	setNotes(context.Context, map[string]string) error
	editNote(ctx context.Context, key string, edit func(string) (string, error)) error
	journal(context.Context, JournalQuery) iter.Seq2[Entry, error]
	prune(ctx context.Context, before time.Time) error
	addChunk(context.Context, Chunk) error
	eachChunk(ctx context.Context, tier Tier, since, until time.Time, visit func(Chunk) error) error
	pruneChunks(ctx context.Context, tier Tier, before time.Time) error
	// export returns a Journal that is read later, but shows the same instant as the rest of the export.
	export(context.Context, ExportOptions) (Export, error)
	restore(ctx context.Context, e *Export, replace bool) error
	home(context.Context) (Home, error)
	// lock passes its errors through explain itself.
	lock(ctx context.Context, holder string, timeout time.Duration) (unlock func() error, err error)
	// explain names the store in an error, and adds what to do about it.
	explain(error) error
	close() error
}

func newStore(dir string, b backend) *Store { return newBatchingStore(dir, withLocalPause{b, dir}) }

func newBatchingStore(dir string, b backend) *Store {
	s := &Store{dir: dir, backend: b}
	s.commits.Run, s.noteWrites.Run, s.noteReads.Run = s.commitTogether, s.writeNotes, s.readNotes
	s.ledgerReads.Run = s.readLedgerOnce
	s.commits.Window, s.noteWrites.Window = batchWindow, batchWindow
	s.key = sync.OnceValues(s.loadKey)
	return s
}

// inBatch adds an item to a batch. The wait for the previous batch counts towards etcd's timeout.
func inBatch[In, Out any](ctx context.Context, b *batch.Batcher[In, Out], item In) (Out, error) {
	return b.Do(etcdlog.WithStart(ctx), item)
}

func (s *Store) explain(err error) error { return s.backend.explain(err) }

// Close releases the store.
func (s *Store) Close() error { return s.backend.close() }

func newLedger() *Ledger { return &Ledger{Site: strings.ToLower(rand.Text()[:16])} }

// Ledger reads the ledger. It is cheap enough to poll while nothing changes. The caller must not modify the result.
func (s *Store) Ledger(ctx context.Context) (*Ledger, error) {
	ledger, err := inBatch(ctx, &s.ledgerReads, struct{}{})
	return ledger, s.explain(err)
}

// Amend calls edit on the ledger, and stores the ledger and the changes that edit returns in one transaction. An error
// from edit is returned as it is. edit may be called more than once, and must not use the store.
func (s *Store) Amend(ctx context.Context, edit func(*Ledger) ([]Change, error)) error {
	var editErr error
	err := s.backend.amend(ctx, func(ledger *Ledger) (changes []Change, _ error) {
		changes, editErr = edit(ledger)
		return changes, editErr
	})
	if editErr != nil {
		return editErr
	}
	return s.explain(err)
}

func (s *Store) readLedgerOnce(ctx context.Context, calls []struct{}) []batch.Result[*Ledger] {
	ledger, err := s.backend.ledger(ctx)
	results := batch.All[*Ledger](len(calls), err)
	for i := 0; err == nil && i < len(results); i++ {
		results[i].Value = ledger
	}
	return results
}

// Change is an edit to a node's record, a journal entry, or both.
type Change struct {
	Node string
	// Edit is given the stored record, and may be called more than once. A record that it leaves zero is removed.
	Edit func(*Record)
	// Entry is read after every Edit has run, so that an Edit may fill it in. An entry with no Action is left out.
	Entry *Entry
}

// Commit makes all of the changes, in order, or none. They are on disk when it returns.
func (s *Store) Commit(ctx context.Context, changes ...Change) error {
	if len(changes) == 0 {
		return nil
	}
	_, err := inBatch(ctx, &s.commits, changes)
	return s.explain(err)
}

func (s *Store) commitTogether(ctx context.Context, commits [][]Change) []batch.Result[struct{}] {
	return batch.All[struct{}](len(commits), s.backend.commit(ctx, slices.Concat(commits...)))
}

func editsByNode(changes []Change) map[string][]func(*Record) {
	edits := map[string][]func(*Record){}
	for _, change := range changes {
		if change.Edit != nil {
			edits[change.Node] = append(edits[change.Node], change.Edit)
		}
	}
	return edits
}

func entriesOf(changes []Change) (entries []Entry) {
	for _, change := range changes {
		if change.Entry != nil && change.Entry.Action != "" {
			entries = append(entries, *change.Entry)
		}
	}
	return entries
}

// Snapshot is the state at one instant.
type Snapshot struct {
	Ledger *Ledger `json:"ledger"`
	// Nodes is by node name.
	Nodes map[string]Record `json:"nodes"`
}

// Snapshot reads the ledger and all records, and verifies their checksums. Its cost does not grow with the journal.
func (s *Store) Snapshot(ctx context.Context) (Snapshot, error) {
	snapshot, err := s.backend.snapshot(ctx)
	return snapshot, s.explain(err)
}

// Record reads what is remembered of one node.
func (s *Store) Record(ctx context.Context, node string) (Record, error) {
	record, err := s.backend.record(ctx, node)
	return record, s.explain(err)
}

// Note returns the text that was saved under key, or "".
func (s *Store) Note(ctx context.Context, key string) (string, error) {
	text, err := inBatch(ctx, &s.noteReads, key)
	return text, s.explain(err)
}

// SetNote saves text under key. The providers and the controller keep notes.
func (s *Store) SetNote(ctx context.Context, key, text string) error {
	_, err := inBatch(ctx, &s.noteWrites, note{key, text})
	return s.explain(err)
}

// EditNote saves what edit makes of the text under key, with no other process's write in between.
// It may call edit more than once, and saves nothing if that fails.
func (s *Store) EditNote(ctx context.Context, key string, edit func(text string) (string, error)) error {
	return s.explain(s.backend.editNote(ctx, key, edit))
}

type note struct{ key, text string }

func (s *Store) writeNotes(ctx context.Context, notes []note) []batch.Result[struct{}] {
	texts := make(map[string]string, len(notes))
	for _, n := range notes {
		texts[n.key] = n.text
	}
	return batch.All[struct{}](len(notes), s.backend.setNotes(ctx, texts))
}

func (s *Store) readNotes(ctx context.Context, keys []string) []batch.Result[string] {
	texts, err := s.backend.notes(ctx, keys)
	results := batch.All[string](len(keys), err)
	for i := 0; err == nil && i < len(results); i++ {
		results[i].Value = texts[i]
	}
	return results
}

// LockedError says that another run holds the run lock.
type LockedError struct {
	// Holder is that run's description of itself.
	Holder string
}

func (e *LockedError) Error() string { return "another run holds the lock: " + e.Holder }

// Lock takes the run lock, which a run must hold to switch nodes. It waits at most timeout. holder tells other runs who
// has the lock. The kernel frees the lock however the process ends. In etcd the lock expires once its holder has been
// out of touch for TTL, and every write until unlock then fails with ErrLockLost.
func (s *Store) Lock(ctx context.Context, holder string, timeout time.Duration) (unlock func() error, err error) {
	return s.backend.lock(ctx, holder, timeout)
}

// Home returns the identity of the store.
func (s *Store) Home(ctx context.Context) (Home, error) {
	home, err := s.backend.home(ctx)
	return home, s.explain(err)
}

// IsSameStore reports whether two identities are of one store, even if its database was renamed or has another path.
func (h Home) IsSameStore(other Home) bool {
	return h.File == other.File && (h.File != 0 || h.Place == other.Place)
}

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
