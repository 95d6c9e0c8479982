package etcdlog

import (
	"context"
	"errors"
	"hash/crc32"
	"iter"
	"maps"
	"slices"
	"strconv"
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
func (l *Log) catchUp(ctx context.Context, now *metadata, name string, r *replica) error {
	h := now.heads[name]
	if r.id == h.ID {
		return nil
	}
	if h.Base <= r.number && r.number < h.Number {
		// If they do not follow on from r, etcd may have been restored from a backup.
		if err := l.replay(ctx, now, name, r, r.number+1); !errors.As(err, new(CorruptionError)) {
			return err
		}
	}
	*r = replica{rows: map[string]string{}}
	if h.Number == 0 {
		return nil
	}
	return l.replay(ctx, now, name, r, h.Base)
}

// replay applies commits. Each has the ID of the one that it builds on, or none, and then keys and values in turn.
func (l *Log) replay(ctx context.Context, now *metadata, name string, r *replica, first int64) error {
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

// commit returns a commit with the changed rows. Once the changes since the base outweigh the base, it has every row
// and becomes the new base. So a new reader reads at most twice the base, and rewriting is proportional to the changes.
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

// A chunk ends where the top chunkBits of a rolling hash are zero, which is about once in a kilobyte.
const chunkBits, shortestChunk, longestChunk = 10, 64, 8 << 10

// SetText makes the table hold one long text, with content-defined chunking. Each chunk is stored under the name of the
// previous chunk, so that an edit changes only a few rows, however much text it shifts.
func (t *Table) SetText(text []byte) {
	rows, seen, previous := map[string]string{}, chunkNames{}, ""
	for len(text) > 0 {
		chunk := text[:chunkLength(text)]
		rows[previous] = string(chunk)
		previous, text = seen.next(chunk), text[len(chunk):]
	}
	t.Replace(rows)
}

// Text returns what SetText stored.
func (t *Table) Text() ([]byte, error) {
	var text []byte
	seen, previous := chunkNames{}, ""
	for range t.Len() {
		chunk := t.Get(previous)
		if chunk == "" {
			return nil, CorruptionError("a part of a text is missing")
		}
		text = append(text, chunk...)
		previous = seen.next(text[len(text)-len(chunk):])
	}
	return text, nil
}

// chunkNames counts the chunks with each checksum, so that no two have one name.
type chunkNames map[uint32]int

func (seen chunkNames) next(chunk []byte) string {
	sum := crc32.ChecksumIEEE(chunk)
	seen[sum]++
	return strconv.FormatUint(uint64(sum), 16) + "." + strconv.Itoa(seen[sum])
}

func chunkLength(text []byte) int {
	const scatter = 0x9e3779b97f4a7c15
	text = text[:min(len(text), longestChunk)]
	var hash uint64
	for i, b := range text {
		// The shift forgets all but the last 64 bytes.
		mixed := (uint64(b) + 1) * scatter
		hash = hash<<1 + (mixed^mixed>>32)*scatter
		if i >= shortestChunk && hash>>(64-chunkBits) == 0 {
			return i + 1
		}
	}
	return len(text)
}
