package state

import (
	"context"
	"encoding/json"
	"maps"
	"sync"
	"time"
)

// Failover is what an emergency needs in order to go on whatever becomes of the state.
type Failover struct {
	// Patience is how long a call waits for the state.
	Patience time.Duration
	// Last is the ledger to go on from if none can be read.
	Last *Ledger
	// Failed is told once why the state was given up on, and whether the local pause could be left.
	Failed func(cause, pausing error)
}

// WithFailover returns a store whose calls do not fail for the state's sake. Once one has, it pauses the site locally,
// and keeps the rest in memory. Close then tries once more to write the journal. It takes over a store, or the error of
// opening the one whose local directory is dir. It has no history, and neither exports nor imports.
func WithFailover(store *Store, unopened error, dir string, options Failover) *Store {
	f := &failover{Failover: options, dir: dir, memory: Snapshot{Ledger: options.Last, Nodes: map[string]Record{}}, texts: map[string]string{}}
	if store != nil {
		f.backend, f.isReadable = store.backend, true
	} else {
		f.giveUp(unopened)
	}
	return assemble(dir, f)
}

type failover struct {
	// backend is nil if it could not be opened.
	backend
	Failover
	dir string

	mu                    sync.Mutex
	hasFailed, isReadable bool
	memory                Snapshot
	texts                 map[string]string
	unwritten             []Change
}

func (f *failover) giveUp(cause error) {
	if !f.hasFailed {
		f.hasFailed = true
		f.Failed(cause, pauseLocally(f.dir))
	}
}

// try makes a call of the state, unless that has been given up on, and reports whether it worked. The caller holds mu.
func (f *failover) try(ctx context.Context, mayTry bool, call func(context.Context) error) bool {
	if !mayTry {
		return false
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), f.Patience)
	defer cancel()
	err := call(ctx)
	if err != nil {
		f.giveUp(f.backend.failure(err))
	}
	return err == nil
}

// read is try for what only this run writes, which can still be read from a state that takes no writes.
func (f *failover) read(ctx context.Context, call func(context.Context) error) bool {
	f.isReadable = f.try(ctx, f.isReadable, call)
	return f.isReadable
}

func (f *failover) ledger(ctx context.Context) (*Ledger, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	var ledger *Ledger
	if f.try(ctx, !f.hasFailed, func(ctx context.Context) (err error) { ledger, err = f.backend.ledger(ctx); return err }) {
		f.memory.Ledger = ledger
	}
	return f.memory.Ledger, nil
}

func (f *failover) snapshot(ctx context.Context) (Snapshot, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	var stored Snapshot
	if f.read(ctx, func(ctx context.Context) (err error) { stored, err = f.backend.snapshot(ctx); return err }) {
		f.memory.Nodes = stored.Nodes
		if !f.hasFailed {
			f.memory.Ledger = stored.Ledger
		}
	}
	return Snapshot{Ledger: copyOf(f.memory.Ledger), Nodes: maps.Clone(f.memory.Nodes)}, nil
}

func copyOf(ledger *Ledger) (copied *Ledger) {
	text, _ := json.Marshal(ledger) // A ledger always has a JSON form.
	_ = json.Unmarshal(text, &copied)
	return copied
}

func (f *failover) amend(ctx context.Context, edit func(*Ledger) ([]Change, error)) (refusal error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	var ledger *Ledger
	var changes []Change
	if f.try(ctx, !f.hasFailed, func(ctx context.Context) error {
		err := f.backend.amend(ctx, func(stored *Ledger) ([]Change, error) {
			changes, refusal = edit(stored)
			ledger = copyOf(stored)
			return changes, refusal
		})
		if refusal != nil {
			return nil //nolint:nilerr // A refusal is the caller's, and no failure of the state.
		}
		return err
	}) {
		changes = nil
	} else {
		ledger = copyOf(f.memory.Ledger)
		changes, refusal = edit(ledger)
	}
	if refusal == nil {
		f.memory.Ledger, f.unwritten = ledger, append(f.unwritten, changes...)
	}
	return refusal
}

func (f *failover) commit(ctx context.Context, changes []Change) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if !f.try(ctx, !f.hasFailed, func(ctx context.Context) error { return f.backend.commit(ctx, changes) }) {
		f.unwritten = append(f.unwritten, changes...)
	}
	return nil
}

func (f *failover) record(_ context.Context, node string) (Record, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.memory.Nodes[node], nil
}

func (f *failover) notes(ctx context.Context, keys []string) ([]string, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.readNotes(ctx, keys), nil
}

func (f *failover) readNotes(ctx context.Context, keys []string) (texts []string) {
	if !f.read(ctx, func(ctx context.Context) (err error) { texts, err = f.backend.notes(ctx, keys); return err }) {
		texts = make([]string, len(keys))
	}
	for i, key := range keys {
		if text, isNewer := f.texts[key]; isNewer {
			texts[i] = text
		}
	}
	return texts
}

func (f *failover) setNotes(ctx context.Context, texts map[string]string) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.writeNotes(ctx, texts)
	return nil
}

func (f *failover) writeNotes(ctx context.Context, texts map[string]string) {
	if !f.try(ctx, !f.hasFailed, func(ctx context.Context) error { return f.backend.setNotes(ctx, texts) }) {
		maps.Copy(f.texts, texts)
	}
}

func (f *failover) editNote(ctx context.Context, key string, edit func(string) (string, error)) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	text, err := edit(f.readNotes(ctx, []string{key})[0])
	if err == nil {
		f.writeNotes(ctx, map[string]string{key: text})
	}
	return err
}

// lock goes on without the lock where that cannot be had for any reason but another holder.
func (f *failover) lock(ctx context.Context, holder string, patience time.Duration) (func() error, error) {
	if f.backend != nil {
		ctx, cancel := context.WithTimeout(ctx, patience+f.Patience)
		defer cancel()
		if unlock, err := f.backend.lock(ctx, holder, patience); err == nil || is[*LockedError](err) {
			return unlock, err
		}
	}
	return func() error { return nil }, nil
}

func (f *failover) home(ctx context.Context) (home Home, _ error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if !f.read(ctx, func(ctx context.Context) (err error) { home, err = f.backend.home(ctx); return err }) {
		home = f.memory.Ledger.Home
	}
	return home, nil
}

func (f *failover) failure(err error) error { return err }

func (f *failover) close() error {
	if f.backend == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), f.Patience)
	defer cancel()
	// The user has been told that this may be lost.
	if f.hasFailed && f.backend.amend(ctx, func(*Ledger) ([]Change, error) { return f.unwritten, nil }) == nil {
		_ = f.backend.setNotes(ctx, f.texts)
	}
	return f.backend.close()
}
