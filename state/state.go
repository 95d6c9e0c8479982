// Package state opens the directory in which napctl keeps a site's state. It gives access to the adoption of nodes,
// and to the notes that providers save. The stored format is private: `napctl state export` writes all of it as JSON.
package state

import (
	"context"

	"github.com/napctl/napctl/internal/state"
)

// Store is the state of one site. It is safe for concurrent use, by goroutines and by processes.
// It implements providers.Notes.
type Store struct{ store *state.Store }

// Open opens the state in dir, and creates the directory and the state if they are missing.
func Open(ctx context.Context, dir string) (*Store, error) {
	store, err := state.Open(ctx, dir)
	if err != nil {
		return nil, err
	}
	return &Store{store}, nil
}

// Close releases the store.
func (s *Store) Close() error { return s.store.Close() }

// Record is the public part of what napctl remembers about one node.
type Record struct {
	// Adopted says that napctl may stop the node, as long as the identity of its device is still AdoptedDevice.
	Adopted       bool
	AdoptedDevice string
}

func publicRecord(stored state.Record) Record { return Record{stored.Adopted, stored.AdoptedDevice} }

// Record reads the record of a node. A node that has never been seen has the zero record.
func (s *Store) Record(ctx context.Context, node string) (Record, error) {
	stored, err := s.store.Record(ctx, node)
	return publicRecord(stored), err
}

// Change is an edit of one node's record.
type Change struct {
	Node string
	// Edit is given the current record, and may be called more than once.
	// The stored fields that Record does not show keep their values.
	Edit func(*Record)
}

// Commit makes all of the changes, in order, or none of them. They are on disk when it returns.
func (s *Store) Commit(ctx context.Context, changes ...Change) error {
	var edits []state.Change
	for _, change := range changes {
		if change.Edit == nil {
			continue
		}
		edits = append(edits, state.Change{Node: change.Node, Edit: func(stored *state.Record) {
			record := publicRecord(*stored)
			change.Edit(&record)
			stored.Adopted, stored.AdoptedDevice = record.Adopted, record.AdoptedDevice
		}})
	}
	return s.store.Commit(ctx, edits...)
}

// Note returns the text that a provider saved under key, or "".
func (s *Store) Note(ctx context.Context, key string) (string, error) { return s.store.Note(ctx, key) }

// SetNote saves a provider's text under key.
func (s *Store) SetNote(ctx context.Context, key, text string) error {
	return s.store.SetNote(ctx, key, text)
}

// EditNote replaces the text under key with the result of edit, with no other write in between.
// It may call edit more than once, and saves nothing if edit fails.
func (s *Store) EditNote(ctx context.Context, key string, edit func(text string) (string, error)) error {
	return s.store.EditNote(ctx, key, edit)
}
