package state

import (
	"context"
	"encoding/json"
	"maps"
	"strconv"

	"github.com/napctl/napctl/internal/state/internal/etcdlog"
)

const ledgerTable, nodesTable, notesTable = "ledger", "nodes", "notes"

// viewTable is for a read of one table.
func (e *etcdState) viewTable(ctx context.Context, name string, read func(*etcdlog.Table) error) error {
	return e.log.View(ctx, func(tx *etcdlog.Tx) error {
		table, err := tx.Table(name)
		if err != nil {
			return err
		}
		return read(table)
	})
}

func (e *etcdState) ledger(ctx context.Context) (ledger *Ledger, err error) {
	err = e.viewTable(ctx, ledgerTable, func(table *etcdlog.Table) (err error) {
		if e.lastLedger == nil || e.ledgerVersion != table.Version() {
			e.ledgerVersion = table.Version()
			e.lastLedger, err = ledgerIn(table)
		}
		ledger = e.lastLedger
		return err
	})
	return ledger, err
}

func ledgerIn(table *etcdlog.Table) (*Ledger, error) {
	text, err := table.Text()
	if err != nil {
		return nil, err
	}
	if len(text) == 0 {
		return nil, etcdlog.Damage("the ledger is missing")
	}
	var ledger Ledger
	if err := decodeStored("the ledger", text, &ledger); err != nil {
		return nil, err
	}
	return &ledger, nil
}

func getLedger(tx *etcdlog.Tx) (*Ledger, error) {
	table, err := tx.Table(ledgerTable)
	if err != nil {
		return nil, err
	}
	return ledgerIn(table)
}

func putLedger(tx *etcdlog.Tx, ledger *Ledger) error {
	table, err := tx.Table(ledgerTable)
	if err != nil {
		return err
	}
	text, err := json.Marshal(ledger)
	table.SetText(text)
	return err
}

func (e *etcdState) amend(ctx context.Context, edit func(*Ledger) ([]Change, error)) error {
	return e.log.Update(ctx, func(tx *etcdlog.Tx) error {
		ledger, err := getLedger(tx)
		if err != nil {
			return err
		}
		changes, err := edit(ledger)
		if err != nil {
			return err
		}
		if err := putLedger(tx, ledger); err != nil {
			return err
		}
		return putChanges(tx, changes)
	})
}

func (e *etcdState) commit(ctx context.Context, changes []Change) error {
	return e.log.Update(ctx, func(tx *etcdlog.Tx) error { return putChanges(tx, changes) })
}

func putChanges(tx *etcdlog.Tx, changes []Change) error {
	for node, edits := range editsByNode(changes) {
		table, err := tx.Table(nodesTable)
		if err != nil {
			return err
		}
		record, err := recordFrom(node, table.Get(node))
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
		table.Set(node, text)
	}
	putEntries(tx, entriesOf(changes))
	return nil
}

// recordText is empty for the zero record, which has no row.
func recordText(record Record) (string, error) {
	text, err := json.Marshal(record)
	if string(text) == "{}" {
		return "", nil
	}
	return string(text), err
}

func recordFrom(node, text string) (record Record, err error) {
	if text != "" {
		err = decodeStored("the record of "+strconv.Quote(node), []byte(text), &record)
	}
	return record, err
}

func (e *etcdState) record(ctx context.Context, node string) (record Record, err error) {
	err = e.viewTable(ctx, nodesTable, func(table *etcdlog.Table) (err error) {
		record, err = recordFrom(node, table.Get(node))
		return err
	})
	return record, err
}

type decodedRecord struct {
	text   string
	record Record
}

func (e *etcdState) snapshot(ctx context.Context) (snapshot Snapshot, err error) {
	err = e.log.View(ctx, func(tx *etcdlog.Tx) (err error) {
		snapshot, err = e.getSnapshot(tx)
		return err
	})
	return snapshot, err
}

// getSnapshot decodes only the records that have changed.
func (e *etcdState) getSnapshot(tx *etcdlog.Tx) (Snapshot, error) {
	ledger, err := getLedger(tx)
	if err != nil {
		return Snapshot{}, err
	}
	table, err := tx.Table(nodesTable)
	if err != nil {
		return Snapshot{}, err
	}
	records := make(map[string]Record, table.Len())
	for node, text := range table.All() {
		known := e.lastRecords[node]
		if known == nil || known.text != text {
			known = &decodedRecord{text: text}
			if known.record, err = recordFrom(node, text); err != nil {
				return Snapshot{}, err
			}
			e.lastRecords[node] = known
		}
		records[node] = known.record
	}
	if len(e.lastRecords) > len(records) {
		maps.DeleteFunc(e.lastRecords, func(node string, _ *decodedRecord) bool { return table.Get(node) == "" })
	}
	return Snapshot{Ledger: ledger, Nodes: records}, nil
}

func (e *etcdState) notes(ctx context.Context, keys []string) ([]string, error) {
	texts := make([]string, len(keys))
	return texts, e.viewTable(ctx, notesTable, func(table *etcdlog.Table) error {
		for i, key := range keys {
			texts[i] = table.Get(key)
		}
		return nil
	})
}

func (e *etcdState) setNotes(ctx context.Context, texts map[string]string) error {
	return e.log.Update(ctx, func(tx *etcdlog.Tx) error {
		table, err := tx.Table(notesTable)
		if err != nil {
			return err
		}
		for key, text := range texts {
			table.Set(key, text)
		}
		return nil
	})
}

func (e *etcdState) editNote(ctx context.Context, key string, edit func(string) (string, error)) error {
	return e.log.Update(ctx, func(tx *etcdlog.Tx) error {
		table, err := tx.Table(notesTable)
		if err != nil {
			return err
		}
		text, err := edit(table.Get(key))
		if err == nil {
			table.Set(key, text)
		}
		return err
	})
}
