package state

import (
	"context"

	"github.com/napctl/napctl/internal/util/batch"
)

// Note returns the text that a provider saved under key, or "".
func (s *Store) Note(ctx context.Context, key string) (string, error) {
	text, err := inBatch(ctx, &s.noteReads, key)
	return text, s.failure(err)
}

// SetNote saves a provider's text under key.
func (s *Store) SetNote(ctx context.Context, key, text string) error {
	_, err := inBatch(ctx, &s.noteWrites, note{key, text})
	return s.failure(err)
}

// EditNote saves what edit makes of the text under key, with no other process's write in between.
// It may call edit more than once, and saves nothing if that fails.
func (s *Store) EditNote(ctx context.Context, key string, edit func(text string) (string, error)) error {
	return s.failure(s.backend.editNote(ctx, key, edit))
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
