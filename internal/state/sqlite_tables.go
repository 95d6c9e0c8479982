package state

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"database/sql"
	"encoding/binary"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/napctl/napctl/internal/state/internal/etcdlog"
)

func (d *sqliteBackend) amend(ctx context.Context, edit func(*Ledger) ([]Change, error)) error {
	var (
		writes  int64
		editErr error
	)
	err := d.write(ctx, func(tx *sql.Tx) error {
		ledger, err := readLedger(tx)
		if err != nil {
			return err
		}
		isBackup, err := d.catchUpWrites(tx)
		if err != nil {
			return err
		}
		if isBackup {
			ledger.Home.File = 0
			if err := writeLedger(tx, ledger); err != nil {
				return err
			}
		}
		// If edit fails, the transaction still commits, to keep the record that this database is a backup.
		var changes []Change
		changes, editErr = edit(ledger)
		if editErr != nil {
			return nil //nolint:nilerr // It is returned below.
		}
		if err := writeLedger(tx, ledger); err != nil {
			return err
		}
		if err := tx.QueryRow(`SELECT number FROM ledger_writes`).Scan(&writes); err != nil {
			return err
		}
		return makeChanges(tx, changes)
	})
	if err == nil && writes > 0 {
		d.markWrites(writes)
	}
	return cmp.Or(editErr, err)
}

func readLedger(tx *sql.Tx) (*Ledger, error) {
	var (
		stored row
		ledger Ledger
	)
	if err := tx.QueryRow(`SELECT checksum, ledger FROM site`).Scan(&stored.checksum, &stored.text); err != nil {
		return nil, err
	}
	if err := decodeRow("the ledger", stored, &ledger); err != nil {
		return nil, err
	}
	return &ledger, nil
}

func writeLedger(tx *sql.Tx, ledger *Ledger) error {
	text, err := json.Marshal(ledger)
	if err != nil {
		return err
	}
	if _, err := tx.Exec(`UPDATE site SET checksum = ?1, ledger = ?2 WHERE ledger <> ?2`, checksum("", text), string(text)); err != nil {
		return err
	}
	_, err = tx.Exec(`UPDATE ledger_writes SET number = number + 1 WHERE changes() > 0`)
	return err
}

// ledgerCache is the ledger as it was last read.
type ledgerCache struct {
	checksum int64
	ledger   *Ledger
}

func (d *sqliteBackend) ledger(ctx context.Context) (*Ledger, error) {
	err := d.read(ctx, func(tx *sql.Tx) error {
		var sum int64
		if err := tx.QueryRow(`SELECT checksum FROM site`).Scan(&sum); err != nil {
			return err
		}
		if d.cached.ledger != nil && sum == d.cached.checksum {
			return nil
		}
		ledger, err := readLedger(tx)
		d.cached = ledgerCache{sum, ledger}
		return err
	})
	return d.cached.ledger, err
}

const selectRecord = `SELECT checksum, record FROM nodes WHERE name = ?`

func (d *sqliteBackend) record(ctx context.Context, node string) (record Record, err error) {
	err = d.read(ctx, func(tx *sql.Tx) error {
		record, _, err = scanRecord(node, tx.QueryRow(selectRecord, node))
		return err
	})
	return record, err
}

// scanRecord gives a node that has no row the zero record, and the checksum 0.
func scanRecord(node string, result *sql.Row) (record Record, sum int64, err error) {
	stored := row{name: node}
	err = result.Scan(&stored.checksum, &stored.text)
	if errors.Is(err, sql.ErrNoRows) {
		return Record{}, 0, nil
	}
	if err == nil {
		record, err = decodeRecord(stored)
	}
	return record, stored.checksum, err
}

func decodeRecord(stored row) (record Record, err error) {
	err = decodeRow("the record of "+strconv.Quote(stored.name), stored, &record)
	return record, err
}

// recordCache saves a daemon from decoding unchanged rows again, which is most of a snapshot's cost.
type recordCache struct {
	mu      sync.Mutex
	decoded map[string]*decodedRow
}

type decodedRow struct {
	row
	record Record
}

func (c *recordCache) readAll(tx *sql.Tx) (map[string]Record, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	var unaccounted int64
	if err := tx.QueryRow(`SELECT checksum FROM nodes_total`).Scan(&unaccounted); err != nil {
		return nil, err
	}
	records, decoded := make(map[string]Record, len(c.decoded)), make(map[string]*decodedRow, len(c.decoded))
	err := eachRow(tx, func(rows *sql.Rows) (err error) {
		var stored row
		if err := rows.Scan(&stored.name, &stored.checksum, &stored.text); err != nil {
			return err
		}
		unaccounted -= stored.checksum
		known := c.decoded[stored.name]
		if known == nil || known.checksum != stored.checksum || !bytes.Equal(known.text, stored.text) {
			known = &decodedRow{row: stored}
			if known.record, err = decodeRecord(stored); err != nil {
				return err
			}
		}
		records[known.name], decoded[known.name] = known.record, known
		return nil
	}, `SELECT name, checksum, record FROM nodes`)
	c.decoded = decoded
	if err == nil && unaccounted != 0 {
		err = etcdlog.CorruptionError("a node's record is missing, or is not the latest")
	}
	return records, err
}

func editRecords(tx *sql.Tx, changes []Change) error {
	edits := editsByNode(changes)
	if len(edits) == 0 {
		return nil
	}
	editor, err := newRecordEditor(tx)
	if err != nil {
		return err
	}
	for _, node := range slices.Sorted(maps.Keys(edits)) {
		if err := editor.edit(node, edits[node]); err != nil {
			return err
		}
	}
	_, err = tx.Exec(`UPDATE nodes_total SET checksum = ?1 WHERE checksum <> ?1`, editor.total)
	return err
}

// recordEditor keeps the total of the checksums in step with the records.
type recordEditor struct {
	// These are closed with the transaction.
	get, put, remove *sql.Stmt
	total            int64
}

func newRecordEditor(tx *sql.Tx) (e *recordEditor, err error) {
	e = &recordEditor{}
	if e.get, err = tx.Prepare(selectRecord); err != nil {
		return nil, err
	}
	if e.put, err = tx.Prepare(`INSERT OR REPLACE INTO nodes (name, checksum, record) VALUES (?, ?, ?)`); err != nil {
		return nil, err
	}
	if e.remove, err = tx.Prepare(`DELETE FROM nodes WHERE name = ?`); err != nil {
		return nil, err
	}
	return e, tx.QueryRow(`SELECT checksum FROM nodes_total`).Scan(&e.total)
}

func (e *recordEditor) edit(node string, edits []func(*Record)) error {
	record, oldSum, err := scanRecord(node, e.get.QueryRow(node))
	if err != nil {
		return err
	}
	for _, edit := range edits {
		edit(&record)
	}
	text, err := recordText(record)
	if err != nil {
		return err
	}
	switch sum := checksum(node, []byte(text)); {
	case text == "":
		e.total -= oldSum
		_, err = e.remove.Exec(node)
	case sum != oldSum:
		e.total += sum - oldSum
		_, err = e.put.Exec(node, sum, text)
	}
	return err
}

func (d *sqliteBackend) commit(ctx context.Context, changes []Change) error {
	return d.write(ctx, func(tx *sql.Tx) error { return makeChanges(tx, changes) })
}

func makeChanges(tx *sql.Tx, changes []Change) error {
	if err := editRecords(tx, changes); err != nil {
		return err
	}
	return insertEntries(tx, sequenceOf(entriesOf(changes)))
}

func (d *sqliteBackend) snapshot(ctx context.Context) (snapshot Snapshot, err error) {
	err = d.read(ctx, func(tx *sql.Tx) error {
		snapshot, err = d.readSnapshot(tx)
		return err
	})
	return snapshot, err
}

func (d *sqliteBackend) readSnapshot(tx *sql.Tx) (Snapshot, error) {
	// Checksums cannot see damage that hides a row only from a search by its name.
	var verdict string
	if err := tx.QueryRow(`PRAGMA integrity_check(nodes)`).Scan(&verdict); err != nil {
		return Snapshot{}, err
	}
	if verdict != "ok" {
		complaint, _, _ := strings.Cut(strings.TrimPrefix(verdict, "*** in database main ***\n"), "\n")
		return Snapshot{}, etcdlog.CorruptionError(complaint)
	}
	ledger, err := readLedger(tx)
	if err != nil {
		return Snapshot{}, err
	}
	nodes, err := d.records.readAll(tx)
	if err != nil {
		return Snapshot{}, err
	}
	return Snapshot{Ledger: ledger, Nodes: nodes}, nil
}

// checksum covers a stored text and its name. SQLite checks the structure of its pages, but not the values in them.
func checksum(name string, text []byte) int64 {
	sum := sha256.Sum256(append([]byte(name+"\x00"), text...))
	return int64(binary.BigEndian.Uint64(sum[:]))
}

// row is the ledger, which has no name, or a node's record, as it is stored.
type row struct {
	name     string
	text     []byte
	checksum int64
}

func decodeRow[T Ledger | Record](what string, r row, into *T) error {
	if checksum(r.name, r.text) != r.checksum {
		return etcdlog.CorruptionError(what + " does not match its checksum")
	}
	return decodeStored(what, r.text, into)
}

func (d *sqliteBackend) notes(ctx context.Context, keys []string) ([]string, error) {
	texts := make([]string, len(keys))
	return texts, d.read(ctx, func(tx *sql.Tx) error {
		list, _ := json.Marshal(keys) // Strings cannot fail.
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

func (d *sqliteBackend) setNotes(ctx context.Context, texts map[string]string) error {
	return d.write(ctx, func(tx *sql.Tx) error { return putNotes(tx, texts) })
}

func (d *sqliteBackend) editNote(ctx context.Context, key string, edit func(string) (string, error)) error {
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

func (d *sqliteBackend) export(ctx context.Context, options ExportOptions) (e Export, err error) {
	err = d.read(ctx, func(tx *sql.Tx) (err error) {
		if e.Snapshot, err = d.readSnapshot(tx); err != nil {
			return err
		}
		if e.Notes, err = readAllNotes(tx); err != nil || options.WithoutJournal {
			return err
		}
		reader, err := d.newJournalReader(ctx, tx)
		e.Journal, e.Chunks = sequence(reader.eachEntry), sequence(reader.everyChunk)
		return err
	})
	return e, err
}

func (d *sqliteBackend) restore(ctx context.Context, e *Export, replace bool) error {
	return d.write(ctx, func(tx *sql.Tx) error {
		old, err := d.readSnapshot(tx)
		if err != nil {
			return err
		}
		if !replace && old.inUse() {
			return ErrNotEmpty
		}
		if e.replacesJournal(old.Ledger) {
			if _, err := tx.Exec(`DELETE FROM journal; DELETE FROM chunks; UPDATE journal_edition SET number = number + 1`); err != nil {
				return err
			}
		}
		if _, err := tx.Exec(`DELETE FROM notes; DELETE FROM nodes; UPDATE nodes_total SET checksum = 0`); err != nil {
			return err
		}
		if _, err := d.catchUpWrites(tx); err != nil {
			return err
		}
		if err := writeLedger(tx, restoredLedger(*e.Ledger, old.Ledger)); err != nil {
			return err
		}
		if err := putNotes(tx, e.Notes); err != nil {
			return err
		}
		changes := make([]Change, 0, len(e.Nodes))
		for name, record := range e.Nodes {
			changes = append(changes, Change{Node: name, Edit: func(r *Record) { *r = record }})
		}
		if err := editRecords(tx, changes); err != nil || e.Journal == nil {
			return err
		}
		if err := insertEntries(tx, e.Journal); err != nil || e.Chunks == nil {
			return err
		}
		return insertChunks(tx, e.Chunks)
	})
}
