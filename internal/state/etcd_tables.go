package state

import (
	"context"
	"encoding/json"
	"maps"
	"math"
	"strconv"

	"github.com/napctl/napctl/internal/state/internal/etcdlog"
)

const ledgerTable, nodesTable, notesTable = "ledger", "nodes", "notes"

// onTable turns a function of one table into a function of a transaction.
func onTable(name string, do func(*etcdlog.Table) error) func(*etcdlog.Tx) error {
	return func(tx *etcdlog.Tx) error {
		table, err := tx.Table(name)
		if err != nil {
			return err
		}
		return do(table)
	}
}

func (e *etcdBackend) ledger(ctx context.Context) (ledger *Ledger, err error) {
	err = e.log.View(ctx, onTable(ledgerTable, func(table *etcdlog.Table) (err error) {
		if e.lastLedger == nil || e.ledgerVersion != table.Version() {
			e.ledgerVersion = table.Version()
			e.lastLedger, err = ledgerIn(table)
		}
		ledger = e.lastLedger
		return err
	}))
	return ledger, err
}

func ledgerIn(table *etcdlog.Table) (*Ledger, error) {
	text, err := table.Text()
	if err != nil {
		return nil, err
	}
	if len(text) == 0 {
		return nil, etcdlog.CorruptionError("the ledger is missing")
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

func (e *etcdBackend) amend(ctx context.Context, edit func(*Ledger) ([]Change, error)) error {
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

func (e *etcdBackend) commit(ctx context.Context, changes []Change) error {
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
	if entries := entriesOf(changes); len(entries) > 0 {
		tx.Append(etcdlog.MainJournal, encoded(sequenceOf(entries)))
	}
	return nil
}

func recordFrom(node, text string) (record Record, err error) {
	if text != "" {
		err = decodeStored("the record of "+strconv.Quote(node), []byte(text), &record)
	}
	return record, err
}

func (e *etcdBackend) record(ctx context.Context, node string) (record Record, err error) {
	err = e.log.View(ctx, onTable(nodesTable, func(table *etcdlog.Table) (err error) {
		record, err = recordFrom(node, table.Get(node))
		return err
	}))
	return record, err
}

type decodedRecord struct {
	text   string
	record Record
}

func (e *etcdBackend) snapshot(ctx context.Context) (snapshot Snapshot, err error) {
	err = e.log.View(ctx, func(tx *etcdlog.Tx) (err error) {
		snapshot, err = e.getSnapshot(tx)
		return err
	})
	return snapshot, err
}

// getSnapshot decodes only the records that have changed.
func (e *etcdBackend) getSnapshot(tx *etcdlog.Tx) (Snapshot, error) {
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

func (e *etcdBackend) notes(ctx context.Context, keys []string) ([]string, error) {
	texts := make([]string, len(keys))
	return texts, e.log.View(ctx, onTable(notesTable, func(table *etcdlog.Table) error {
		for i, key := range keys {
			texts[i] = table.Get(key)
		}
		return nil
	}))
}

func (e *etcdBackend) setNotes(ctx context.Context, texts map[string]string) error {
	return e.log.Update(ctx, onTable(notesTable, func(table *etcdlog.Table) error {
		for key, text := range texts {
			table.Set(key, text)
		}
		return nil
	}))
}

func (e *etcdBackend) editNote(ctx context.Context, key string, edit func(string) (string, error)) error {
	return e.log.Update(ctx, onTable(notesTable, func(table *etcdlog.Table) error {
		text, err := edit(table.Get(key))
		if err == nil {
			table.Set(key, text)
		}
		return err
	}))
}

func (e *etcdBackend) export(ctx context.Context, options ExportOptions) (whole Export, err error) {
	err = e.log.View(ctx, func(tx *etcdlog.Tx) (err error) {
		if whole.Snapshot, err = e.getSnapshot(tx); err != nil {
			return err
		}
		notes, err := tx.Table(notesTable)
		if err != nil {
			return err
		}
		whole.Notes = maps.Collect(notes.All())
		if journal := tx.Journal(etcdlog.MainJournal); !options.WithoutJournal {
			whole.Journal = sequence(func(visit func(Entry) error) error {
				return journal.Each(ctx, math.MinInt64, math.MaxInt64, decoding(visit))
			})
			whole.Chunks = exportedChunks(ctx, tx)
		}
		return nil
	})
	return whole, err
}

func (e *etcdBackend) restore(ctx context.Context, export *Export, replace bool) (err error) {
	records := make(map[string]string, len(export.Nodes))
	for node, record := range export.Nodes {
		if records[node], err = recordText(record); err != nil {
			return err
		}
	}
	return e.log.Update(ctx, func(tx *etcdlog.Tx) error {
		old, err := e.getSnapshot(tx)
		if err != nil {
			return err
		}
		if !replace && old.inUse() {
			return ErrNotEmpty
		}
		for name, rows := range map[string]map[string]string{nodesTable: records, notesTable: export.Notes} {
			table, err := tx.Table(name)
			if err != nil {
				return err
			}
			table.Replace(rows)
		}
		if export.replacesJournal(old.Ledger) {
			tx.ClearJournal(etcdlog.MainJournal)
			for _, tier := range tiers {
				tx.ClearJournal(string(tier))
			}
		}
		if export.Chunks != nil {
			for _, tier := range tiers {
				tx.Append(string(tier), encodedChunks(tier, export.Chunks))
			}
		}
		if export.Journal != nil {
			tx.Append(etcdlog.MainJournal, encoded(export.Journal))
		}
		return putLedger(tx, restoredLedger(*export.Ledger, old.Ledger))
	})
}
