package state

import (
	"context"
	"database/sql"
	"errors"
	"iter"
	"time"
)

func (d *sqliteBackend) addChunk(ctx context.Context, chunk Chunk) error {
	return d.write(ctx, func(tx *sql.Tx) error { return insertChunks(tx, sequenceOf([]Chunk{chunk})) })
}

func insertChunks(tx *sql.Tx, chunks iter.Seq2[Chunk, error]) error {
	for chunk, err := range chunks {
		if err != nil {
			return err
		}
		if _, err := tx.Exec(`INSERT INTO chunks (tier, time, data) VALUES (?, ?, ?)`, string(chunk.Tier), nanoseconds(chunk.Time), chunk.Data); err != nil {
			return err
		}
	}
	return nil
}

func (d *sqliteBackend) pruneChunks(ctx context.Context, tier Tier, before time.Time) error {
	return d.write(ctx, func(tx *sql.Tx) error {
		_, err := tx.Exec(`DELETE FROM chunks WHERE tier = ? AND time < ?`, string(tier), nanoseconds(before))
		return err
	})
}

func (d *sqliteBackend) eachChunk(ctx context.Context, tier Tier, since, until time.Time, visit func(Chunk) error) error {
	r, err := d.openJournal(ctx)
	if err != nil {
		return err
	}
	return r.eachChunk(tier, since, until, visit)
}

// everyChunk is for an export.
func (r journalReader) everyChunk(visit func(Chunk) error) error {
	for _, tier := range tiers {
		if err := r.eachChunk(tier, time.Time{}, time.Time{}, visit); err != nil {
			return err
		}
	}
	return nil
}

func (r journalReader) eachChunk(tier Tier, since, until time.Time, visit func(Chunk) error) error {
	for after, isCutShort := int64(0), true; isCutShort; {
		var page []Chunk
		size := 0
		err := r.page(func(tx *sql.Tx) error {
			return eachRow(tx, func(rows *sql.Rows) error {
				var (
					nanos int64
					data  []byte
				)
				if err := rows.Scan(&after, &nanos, &data); err != nil {
					return err
				}
				page, size = append(page, Chunk{tier, time.Unix(0, nanos).UTC(), data}), size+len(data)
				if size >= pageBytes || len(page) == pageRows {
					return errPageFull
				}
				return nil
			}, `SELECT id, time, data FROM chunks WHERE id > ? AND tier = ? AND time >= ? AND time < ? ORDER BY id`,
				after, string(tier), nanoseconds(since), upperBound(until))
		})
		isCutShort = errors.Is(err, errPageFull)
		if err != nil && !isCutShort {
			return err
		}
		for _, chunk := range page {
			if err := visit(chunk); err != nil {
				return err
			}
		}
	}
	return nil
}
