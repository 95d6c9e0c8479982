package state

import (
	"context"
	"database/sql"
	"errors"
	"iter"
	"time"

	"github.com/napctl/napctl/internal/state/internal/etcdlog"
)

// Pruning goes in rounds, so that a first one on a long history keeps no other writer waiting.
const selectPrunable = `
	SELECT id FROM journal AS old WHERE time < ?1 AND (power = 0 OR id <> (
		SELECT id FROM journal WHERE power <> 0 AND node = old.node AND time < ?1 ORDER BY time DESC, id DESC LIMIT 1
	)) LIMIT 10000`

func insertEntries(tx *sql.Tx, entries iter.Seq2[Entry, error]) error {
	insert, err := tx.Prepare(`INSERT INTO journal (time, user, command, node, action, event, detail, power, ordered) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)`)
	if err != nil {
		return err
	}
	defer insert.Close()
	for e, err := range entries {
		if err != nil {
			return err
		}
		if _, err := insert.Exec(nanoseconds(e.Time), e.User, e.Command, e.Node, string(e.Action), string(e.Event), e.Detail, int64(e.Power), e.Ordered); err != nil {
			return err
		}
	}
	return nil
}

func (d *sqliteBackend) prune(ctx context.Context, before time.Time) error {
	for {
		var prunable bool
		err := d.read(ctx, func(tx *sql.Tx) error {
			return tx.QueryRow(`SELECT EXISTS (`+selectPrunable+`)`, nanoseconds(before)).Scan(&prunable)
		})
		if err != nil || !prunable {
			return err
		}
		err = d.write(ctx, func(tx *sql.Tx) error {
			_, err := tx.Exec(`DELETE FROM journal WHERE id IN (`+selectPrunable+`)`, nanoseconds(before))
			return err
		})
		if err != nil {
			return err
		}
	}
}

// While a process reads the database no other can commit, since it has a
// rollback journal. So the journal is read in pages, each in a transaction of
// its own that takes a few milliseconds.
const (
	pageRows  = 2000
	pageBytes = 1 << 20
	// pageKeys is for a page of an index alone, whose rows cost less.
	pageKeys = 10 * pageRows
	// seekKeys is what one search of an index costs, counted in keys.
	seekKeys = 20
)

// journalReader reads the entries that the journal had at one instant, except for any that are pruned meanwhile.
type journalReader struct {
	d   *sqliteBackend
	ctx context.Context
	// lastID is the highest id at that instant.
	lastID, edition int64
}

func (d *sqliteBackend) newJournalReader(ctx context.Context, tx *sql.Tx) (journalReader, error) {
	r := journalReader{d: d, ctx: ctx}
	err := tx.QueryRow(`SELECT (SELECT coalesce(max(id), 0) FROM journal), number FROM journal_edition`).Scan(&r.lastID, &r.edition)
	return r, err
}

func (d *sqliteBackend) openJournal(ctx context.Context) (r journalReader, err error) {
	err = d.read(ctx, func(tx *sql.Tx) (err error) {
		r, err = d.newJournalReader(ctx, tx)
		return err
	})
	return r, err
}

// page runs one short transaction.
func (r journalReader) page(do txFunc) error {
	return r.d.read(r.ctx, func(tx *sql.Tx) error {
		var edition int64
		if err := tx.QueryRow(`SELECT number FROM journal_edition`).Scan(&edition); err != nil {
			return err
		}
		if edition != r.edition {
			return etcdlog.ErrJournalReplaced
		}
		return do(tx)
	})
}

// journalRow is an entry with its id.
type journalRow struct {
	id int64
	Entry
}

var errPageFull = errors.New("the page is full")

// readPage runs a statement that selects the columns which it is given. It stops
// once the rows have pageBytes of text, and then reports that the page is cut short.
func (r journalReader) readPage(withoutText bool, statement func(columns string) string, args ...any) (page []journalRow, cutShort bool, err error) {
	var (
		row   journalRow
		nanos int64
		size  int
	)
	columns, into := `id, time, node, power`, []any{&row.id, &nanos, &row.Node, (*uint8)(&row.Power)}
	if !withoutText {
		columns += `, user, command, action, event, detail, ordered`
		into = append(into, &row.User, &row.Command, (*string)(&row.Action), (*string)(&row.Event), &row.Detail, &row.Ordered)
	}
	err = r.page(func(tx *sql.Tx) error {
		return eachRow(tx, func(rows *sql.Rows) error {
			if err := rows.Scan(into...); err != nil {
				return err
			}
			row.Time = time.Unix(0, nanos).UTC()
			page = append(page, row)
			size += len(row.Detail)
			if size >= pageBytes {
				return errPageFull
			}
			return nil
		}, statement(columns), args...)
	})
	if errors.Is(err, errPageFull) {
		return page, true, nil
	}
	return page, false, err
}

func visitRows(page []journalRow, visit func(Entry) error) error {
	for _, row := range page {
		if err := visit(row.Entry); err != nil {
			return err
		}
	}
	return nil
}

// position is a place in the order of time and id.
type position struct{ time, id int64 }

// afterPosition selects up to ?4 rows after the position (?1, ?2) and before the time ?3, in order. The
// columns must begin with id and time. With `(time, id) > (?1, ?2)`, SQLite would step through all rows of the time ?1.
func afterPosition(columns, condition string) string {
	from := `SELECT ` + columns + ` FROM journal WHERE ` + condition + ` AND time < ?3 AND `
	return from + `time = ?1 AND id > ?2 UNION ALL ` + from + `time > ?1 ORDER BY 2, 1 LIMIT ?4`
}
