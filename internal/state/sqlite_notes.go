package state

import (
	"context"
	"database/sql"
	"encoding/json"
)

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

// putNotes deletes the notes whose text is empty.
func putNotes(tx *sql.Tx, texts map[string]string) error {
	object, err := json.Marshal(texts)
	if err != nil || len(texts) == 0 {
		return err
	}
	if _, err := tx.Exec(`DELETE FROM notes WHERE key IN (SELECT key FROM json_each(?) WHERE value = '')`, string(object)); err != nil {
		return err
	}
	_, err = tx.Exec(`INSERT OR REPLACE INTO notes (key, text) SELECT key, value FROM json_each(?) WHERE value <> ''`, string(object))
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
