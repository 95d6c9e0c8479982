package state

import (
	"context"
	"maps"
	"math"

	"github.com/napctl/napctl/internal/state/internal/etcdlog"
)

func (e *etcdState) export(ctx context.Context, options ExportOptions) (whole Export, err error) {
	err = e.log.View(ctx, func(tx *etcdlog.Tx) (err error) {
		if whole.Snapshot, err = e.getSnapshot(tx); err != nil {
			return err
		}
		notes, err := tx.Table(notesTable)
		if err != nil {
			return err
		}
		whole.Notes = maps.Collect(notes.All())
		if journal := tx.Journal(); !options.WithoutJournal {
			whole.Journal = sequence(func(visit func(Entry) error) error {
				return journal.Each(ctx, math.MinInt64, math.MaxInt64, decoding(visit))
			})
		}
		return nil
	})
	return whole, err
}

func (e *etcdState) restore(ctx context.Context, export *Export, replace bool) (err error) {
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
			tx.ClearJournal()
		}
		if export.Journal != nil {
			tx.Append(encoded(export.Journal))
		}
		return putLedger(tx, restoredLedger(*export.Ledger, old.Ledger))
	})
}
