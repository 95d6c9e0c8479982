package state

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"sync"
	"time"
)

// Failover has the options with which an emergency shutdown continues when the state fails.
type Failover struct {
	// Patience is how long a call waits for the state.
	Patience time.Duration
	// Last is the ledger to use if none can be read.
	Last *Ledger
	// Failed is called once, with the state's error and with the error, if any, of pausing the site locally.
	Failed func(cause, pausing error)
}

// WithFailover wraps a store so that its calls do not fail when the state does. After the first failure it pauses the
// site locally, and keeps changes in memory. Close then tries once more to write them. If the store in dir could not be
// opened, store is nil and unopened is the error. The result must not be used for history, export or import.
func WithFailover(store *Store, unopened error, dir string, options Failover) *Store {
	f := &failoverBackend{Failover: options, dir: dir, memory: Snapshot{Ledger: options.Last, Nodes: map[string]Record{}}, texts: map[string]string{}}
	if store != nil {
		f.backend, f.isReadable = store.backend, true
	} else {
		f.giveUp(unopened)
	}
	return newBatchingStore(dir, f)
}

type failoverBackend struct {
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

func (f *failoverBackend) giveUp(cause error) {
	if !f.hasFailed {
		f.hasFailed = true
		f.Failed(cause, pauseLocally(f.dir))
	}
}

// try calls the backend if mayTry, and reports whether the call worked. The caller holds mu.
func (f *failoverBackend) try(ctx context.Context, mayTry bool, call func(context.Context) error) bool {
	if !mayTry {
		return false
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), f.Patience)
	defer cancel()
	err := call(ctx)
	if err != nil {
		f.giveUp(f.backend.explain(err))
	}
	return err == nil
}

// read is try for data that only this run writes. That can still be read from a state that refuses writes.
func (f *failoverBackend) read(ctx context.Context, call func(context.Context) error) {
	f.isReadable = f.try(ctx, f.isReadable, call)
}

func (f *failoverBackend) ledger(ctx context.Context) (*Ledger, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	var ledger *Ledger
	ok := f.try(ctx, !f.hasFailed, func(ctx context.Context) (err error) { ledger, err = f.backend.ledger(ctx); return err })
	if ok {
		f.memory.Ledger = ledger
	}
	return f.memory.Ledger, nil
}

func (f *failoverBackend) snapshot(ctx context.Context) (Snapshot, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	var stored Snapshot
	f.read(ctx, func(ctx context.Context) (err error) { stored, err = f.backend.snapshot(ctx); return err })
	if f.isReadable {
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

func (f *failoverBackend) amend(ctx context.Context, edit func(*Ledger) ([]Change, error)) (editErr error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	var ledger *Ledger
	var changes []Change
	written := f.try(ctx, !f.hasFailed, func(ctx context.Context) error {
		err := f.backend.amend(ctx, func(stored *Ledger) ([]Change, error) {
			changes, editErr = edit(stored)
			ledger = copyOf(stored)
			return changes, editErr
		})
		if editErr != nil {
			return nil //nolint:nilerr // An error of edit is not a failure of the state.
		}
		return err
	})
	if written {
		changes = nil
	} else {
		ledger = copyOf(f.memory.Ledger)
		changes, editErr = edit(ledger)
	}
	if editErr == nil {
		f.memory.Ledger, f.unwritten = ledger, append(f.unwritten, changes...)
	}
	return editErr
}

func (f *failoverBackend) commit(ctx context.Context, changes []Change) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	written := f.try(ctx, !f.hasFailed, func(ctx context.Context) error { return f.backend.commit(ctx, changes) })
	if !written {
		f.unwritten = append(f.unwritten, changes...)
	}
	return nil
}

func (f *failoverBackend) record(_ context.Context, node string) (Record, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.memory.Nodes[node], nil
}

func (f *failoverBackend) notes(ctx context.Context, keys []string) ([]string, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.readNotes(ctx, keys), nil
}

func (f *failoverBackend) readNotes(ctx context.Context, keys []string) (texts []string) {
	f.read(ctx, func(ctx context.Context) (err error) { texts, err = f.backend.notes(ctx, keys); return err })
	if !f.isReadable {
		texts = make([]string, len(keys))
	}
	for i, key := range keys {
		if text, isNewer := f.texts[key]; isNewer {
			texts[i] = text
		}
	}
	return texts
}

func (f *failoverBackend) setNotes(ctx context.Context, texts map[string]string) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.writeNotes(ctx, texts)
	return nil
}

func (f *failoverBackend) writeNotes(ctx context.Context, texts map[string]string) {
	written := f.try(ctx, !f.hasFailed, func(ctx context.Context) error { return f.backend.setNotes(ctx, texts) })
	if !written {
		maps.Copy(f.texts, texts)
	}
}

func (f *failoverBackend) editNote(ctx context.Context, key string, edit func(string) (string, error)) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	text, err := edit(f.readNotes(ctx, []string{key})[0])
	if err == nil {
		f.writeNotes(ctx, map[string]string{key: text})
	}
	return err
}

// lock continues without the lock after any failure, unless another run holds the lock.
func (f *failoverBackend) lock(ctx context.Context, holder string, timeout time.Duration) (func() error, error) {
	if f.backend != nil {
		ctx, cancel := context.WithTimeout(ctx, timeout+f.Patience)
		defer cancel()
		unlock, err := f.backend.lock(ctx, holder, timeout)
		if err == nil || errors.As(err, new(*LockedError)) {
			return unlock, err
		}
	}
	return func() error { return nil }, nil
}

func (f *failoverBackend) home(ctx context.Context) (home Home, _ error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.read(ctx, func(ctx context.Context) (err error) { home, err = f.backend.home(ctx); return err })
	if !f.isReadable {
		home = f.memory.Ledger.Home
	}
	return home, nil
}

func (f *failoverBackend) explain(err error) error { return err }

func (f *failoverBackend) close() error {
	if f.backend == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), f.Patience)
	defer cancel()
	// Errors are ignored here, since the user has been told that these changes may be lost.
	if f.hasFailed {
		err := f.backend.amend(ctx, func(*Ledger) ([]Change, error) { return f.unwritten, nil })
		if err == nil {
			_ = f.backend.setNotes(ctx, f.texts)
		}
	}
	return f.backend.close()
}
