package etcdlog

import (
	"context"
	"iter"
	"maps"
	"slices"
)

const (
	// commitWeight is what reading a commit costs on top of its bytes.
	commitWeight = 512
	// leastWeight keeps a small table from being written whole at every commit.
	leastWeight = 32 << 10
)

// replica is a table as of one commit.
type replica struct {
	number int64
	id     string
	rows   map[string]string
}

// catchUp reads the commits that r lacks, or else starts from the last one with every row.
func (l *Log) catchUp(ctx context.Context, now *present, name string, r *replica) error {
	h := now.heads[name]
	if r.id == h.ID {
		return nil
	}
	if h.Base <= r.number && r.number < h.Number {
		// If they do not follow on from r, etcd may have been restored from a backup.
		if err := l.replay(ctx, now, name, r, r.number+1); !isDamage(err) {
			return err
		}
	}
	*r = (replica{rows: map[string]string{}})
	if h.Number == 0 {
		return nil
	}
	return l.replay(ctx, now, name, r, h.Base)
}

// replay applies commits. Each has the ID of the one that it builds on, or none, and then keys and values in turn.
func (l *Log) replay(ctx context.Context, now *present, name string, r *replica, first int64) error {
	h := now.heads[name]
	var blobs []blob
	if err := l.scanBlobs(ctx, now.revision, name, first, h.Number, collectInto(&blobs)); err != nil {
		return err
	}
	for _, b := range blobs {
		fields, err := b.fields()
		if err != nil {
			return err
		}
		if len(fields)%2 != 1 || fields[0] != r.id {
			break
		}
		for row := range slices.Chunk(fields[1:], 2) {
			if row[1] == "" {
				delete(r.rows, row[0])
			} else {
				r.rows[row[0]] = row[1]
			}
		}
		r.number, r.id = b.number, b.id
	}
	if r.id != h.ID {
		return l.missingCommit(name)
	}
	return nil
}

// Table is a map of text within a Tx. An empty value is no row. Reads do not see the Tx's own writes.
type Table struct {
	stored  *replica
	changed map[string]string
}

// Version changes whenever the rows do.
func (t *Table) Version() string { return t.stored.id }

// Len counts the rows.
func (t *Table) Len() int { return len(t.stored.rows) }

// Get returns a row's value.
func (t *Table) Get(key string) string { return t.stored.rows[key] }

// All visits the rows in no order.
func (t *Table) All() iter.Seq2[string, string] { return maps.All(t.stored.rows) }

// Set writes a row, unless it is so already.
func (t *Table) Set(key, value string) {
	if value == t.stored.rows[key] {
		delete(t.changed, key)
	} else {
		t.changed[key] = value
	}
}

// Replace makes rows the whole table, and writes only the difference.
func (t *Table) Replace(rows map[string]string) {
	clear(t.changed)
	for key := range t.stored.rows {
		if _, stays := rows[key]; !stays {
			t.Set(key, "")
		}
	}
	for key, value := range rows {
		t.Set(key, value)
	}
}

// commit holds the changes or, once the changes since the base outweigh it, every
// row. So a newcomer reads at most twice the base, and the rewriting is in
// proportion to what has changed.
func (t *Table) commit(name string, old head) commit {
	raw := appendRows(appendField(nil, old.ID), t.changed)
	c := commit{stream: name, head: old}
	c.head.Weight += len(raw) + commitWeight
	if old.Number == 0 || c.head.Weight > max(old.BaseWeight, leastWeight) {
		rows := maps.Clone(t.stored.rows)
		maps.Copy(rows, t.changed)
		maps.DeleteFunc(rows, func(_, value string) bool { return value == "" })
		raw = appendRows(appendField(nil, ""), rows)
		c.head.Base, c.head.BaseWeight, c.head.Weight, c.dropsEarlier = old.Number+1, len(raw), 0, true
	}
	c.rows = raw
	return c
}

// appendRows sorts them, since like keys then compress well.
func appendRows(raw []byte, rows map[string]string) []byte {
	for _, key := range slices.Sorted(maps.Keys(rows)) {
		raw = appendField(appendField(raw, key), rows[key])
	}
	return raw
}
