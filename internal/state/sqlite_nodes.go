package state

import (
	"bytes"
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
)

const selectRecord = `SELECT checksum, record FROM nodes WHERE name = ?`

func (d *database) record(ctx context.Context, node string) (record Record, err error) {
	err = d.read(ctx, func(tx *sql.Tx) error {
		record, _, err = scanRecord(node, tx.QueryRow(selectRecord, node))
		return err
	})
	return record, err
}

// scanRecord gives a node that has no row the zero record, and the checksum 0.
func scanRecord(node string, result *sql.Row) (record Record, sum int64, err error) {
	stored := row{name: node}
	if err = result.Scan(&stored.checksum, &stored.text); errors.Is(err, sql.ErrNoRows) {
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

// recordCache spares a daemon the decoding of rows that are as they last were, which is most of a snapshot's cost.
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
		err = damage("a node's record is missing, or is not the latest")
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
	text, err := json.Marshal(record)
	if err != nil {
		return err
	}
	switch sum := checksum(node, text); {
	case string(text) == "{}":
		e.total -= oldSum
		_, err = e.remove.Exec(node)
	case sum != oldSum:
		e.total += sum - oldSum
		_, err = e.put.Exec(node, sum, string(text))
	}
	return err
}

func (d *database) commit(ctx context.Context, changes []Change) error {
	return d.write(ctx, func(tx *sql.Tx) error { return makeChanges(tx, changes) })
}

func makeChanges(tx *sql.Tx, changes []Change) error {
	if err := editRecords(tx, changes); err != nil {
		return err
	}
	return appendEntries(tx, entriesOf(changes))
}

func (d *database) snapshot(ctx context.Context) (snapshot Snapshot, err error) {
	err = d.read(ctx, func(tx *sql.Tx) error {
		snapshot, err = d.readSnapshot(tx)
		return err
	})
	return snapshot, err
}

func (d *database) readSnapshot(tx *sql.Tx) (Snapshot, error) {
	// Checksums cannot see damage that hides a row only from a search by its name.
	var verdict string
	if err := tx.QueryRow(`PRAGMA integrity_check(nodes)`).Scan(&verdict); err != nil {
		return Snapshot{}, err
	}
	if verdict != "ok" {
		complaint, _, _ := strings.Cut(strings.TrimPrefix(verdict, "*** in database main ***\n"), "\n")
		return Snapshot{}, damage(complaint)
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
