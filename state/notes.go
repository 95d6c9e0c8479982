package state

import (
	"context"
	"database/sql"
	"encoding/json"

	"github.com/napctl/napctl/internal/batch"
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

func (d *database) setNotes(ctx context.Context, texts map[string]string) error {
	return d.write(ctx, func(tx *sql.Tx) error { return putNotes(tx, texts) })
}

func (d *database) editNote(ctx context.Context, key string, edit func(string) (string, error)) error {
	return d.write(ctx, func(tx *sql.Tx) (err error) {
		var text string
		if err := tx.QueryRow(`SELECT coalesce((SELECT text FROM notes WHERE key = ?), '')`, key).Scan(&text); err != nil {
			return err
		}
		if text, err = edit(text); err != nil {
			return err
		}
		return putNotes(tx, map[string]string{key: text})
	})
}

func putNotes(tx *sql.Tx, texts map[string]string) error {
	object, err := json.Marshal(texts)
	if err == nil && len(texts) > 0 {
		_, err = tx.Exec(`INSERT OR REPLACE INTO notes (key, text) SELECT key, value FROM json_each(?)`, string(object))
	}
	return err
}

func readAllNotes(tx *sql.Tx) (map[string]string, error) {
	texts := map[string]string{}
	err := eachRow(tx, func(rows *sql.Rows) error {
		var n note
		err := rows.Scan(&n.key, &n.text)
		texts[n.key] = n.text
		return err
	}, `SELECT key, text FROM notes`)
	return texts, err
}

func (s *Store) readNotes(ctx context.Context, keys []string) []batch.Result[string] {
	texts, err := s.backend.notes(ctx, keys)
	results := batch.All[string](len(keys), err)
	for i := 0; err == nil && i < len(results); i++ {
		results[i].Value = texts[i]
	}
	return results
}

func (d *database) notes(ctx context.Context, keys []string) ([]string, error) {
	texts := make([]string, len(keys))
	return texts, d.read(ctx, func(tx *sql.Tx) error {
		list, err := json.Marshal(keys)
		if err != nil {
			return err
		}
		return eachRow(tx, func(rows *sql.Rows) error {
			var (
				position int
				text     string
			)
			err := rows.Scan(&position, &text)
			texts[position] = text
			return err
		}, `SELECT asked.key, text FROM json_each(?) AS asked JOIN notes ON notes.key = asked.value`, string(list))
	})
}
