package etcdlog

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"math"
	"slices"
	"strconv"
	"strings"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"
)

// ErrJournalReplaced ends a read that cannot go on with the journal that it began with.
var ErrJournalReplaced = errors.New("its journal was replaced while it was being read: run the command again")

// Journal is one journal at one instant. Reading it holds up nobody, and takes memory for about one page of keys.
//
// If etcd compacts that instant away, a read goes on from where it was at a later
// revision. It then misses the entries that were pruned in between, and sees no new ones.
type Journal struct {
	log      *Log
	stream   string
	revision int64
	head     head
}

// Journal returns a journal as it is now.
func (l *Log) Journal(ctx context.Context, stream string) (Journal, error) {
	now, err := l.readCurrent(WithStart(ctx))
	if err != nil {
		return Journal{}, err
	}
	return Journal{l, stream, now.revision, now.heads[stream]}, nil
}

// Journal returns a journal as the Tx found it, which may be read after the Tx has ended.
func (tx *Tx) Journal(stream string) Journal {
	return Journal{tx.log, stream, tx.now.revision, tx.now.heads[stream]}
}

// Cursor is a position in the journal. The zero Cursor is not a valid position.
type Cursor struct {
	number  int64
	edition string
}

// End returns the position after the last entry.
func (j Journal) End() Cursor { return Cursor{j.head.Number, j.head.Edition} }

// Continues reports whether the journal has only grown since a Cursor.
func (j Journal) Continues(known Cursor) bool {
	return known != Cursor{} && known.edition == j.head.Edition && known.number <= j.head.Number
}

// Each visits the entries in [since, until), in the order of writing. It reads only commits that reach into that time.
func (j Journal) Each(ctx context.Context, since, until int64, visit func(Entry) error) error {
	return j.each(ctx, since, until, visit, func(ctx context.Context, revision, from int64, visit func(blob) error) error {
		var numbers []int64
		_, ends := j.log.indexesOf(j.stream)
		if err := j.log.scanIndex(ctx, revision, ends.timeKey(since), clientv3.GetPrefixRangeEnd(string(ends)), func(c indexed) {
			if c.otherTime < until && from <= c.number && c.number <= j.head.Number {
				numbers = append(numbers, c.number)
			}
		}); err != nil {
			return err
		}
		slices.Sort(numbers)
		return j.log.scanCommits(ctx, revision, j.stream, numbers, visit)
	})
}

// EachAfter is Each for the entries that were written after a Cursor, for which Continues must be true.
func (j Journal) EachAfter(ctx context.Context, known Cursor, since, until int64, visit func(Entry) error) error {
	if known.number == j.head.Number {
		return nil
	}
	return j.each(ctx, since, until, visit, func(ctx context.Context, revision, from int64, visit func(blob) error) error {
		return j.log.scanBlobs(ctx, revision, j.stream, max(from, known.number+1), j.head.Number, visit)
	})
}

// blobSource visits blobs in order as they were at a revision, in the commits from a number on.
type blobSource func(ctx context.Context, revision, from int64, visit func(blob) error) error

func (j Journal) each(ctx context.Context, since, until int64, visit func(Entry) error, source blobSource) error {
	var last blob
	for ctx = WithStart(ctx); ; {
		err := source(ctx, j.revision, last.number, func(b blob) error {
			if b.key <= last.key {
				return nil
			}
			last = b
			return b.eachEntry(since, until, visit)
		})
		if !isCompacted(err) {
			return err
		}
		later, err := j.log.Journal(ctx, j.stream)
		if err != nil {
			return err
		}
		if later.head.Cleared != j.head.Cleared || later.head.Number < j.head.Number {
			return ErrJournalReplaced
		}
		j.revision = later.revision
	}
}

func (b blob) eachEntry(since, until int64, visit func(Entry) error) error {
	entries, err := b.entries()
	for i := 0; err == nil && i < len(entries); i++ {
		if entry := entries[i]; since <= entry.Time && entry.Time < until {
			err = visit(entry)
		}
	}
	return err
}

const (
	// MainJournal is the journal that every state has.
	MainJournal = "journal"
	// blockBytes makes a blob of several entries fit one piece, so that pruning can rewrite it in place.
	blockBytes = 256 << 10
)

// Entry is a line of the journal.
type Entry struct {
	Time int64
	Text string
}

type journalChange struct {
	cleared bool
	sources []iter.Seq2[Entry, error]
	pruned  *int64
}

func (tx *Tx) changeOf(stream string) *journalChange {
	if tx.journals[stream] == nil {
		tx.journals[stream] = &journalChange{}
	}
	return tx.journals[stream]
}

// Append adds to a journal. The entries are read only as they are sent, so there
// may be more than memory holds. An error among them fails the whole write.
func (tx *Tx) Append(stream string, entries iter.Seq2[Entry, error]) {
	change := tx.changeOf(stream)
	change.sources = append(change.sources, entries)
}

// ClearJournal removes the entries from before this Tx.
func (tx *Tx) ClearJournal(stream string) { tx.changeOf(stream).cleared = true }

// index is the prefix of the keys that list a journal's commits by time.
type index string

// indexesOf returns the index by each commit's earliest entry, and the index by its latest.
func (l *Log) indexesOf(stream string) (starts, ends index) {
	prefix := l.root
	if stream != MainJournal {
		prefix += stream + "-"
	}
	return index(prefix + "starts/"), index(prefix + "ends/")
}

// timeKey sorts as the times do, negative ones too.
func (i index) timeKey(time int64) string { return fmt.Sprintf("%s%016x/", i, uint64(time)^1<<63) }

func (i index) key(time, number int64) string { return fmt.Sprintf("%s%016x", i.timeKey(time), number) }

func journalCommit(stream string, j *journalChange, old head) commit {
	c := commit{stream: stream, isJournal: true, head: old, dropsEarlier: j.cleared, entries: j.sources}
	if j.pruned != nil {
		c.head.Pruned = j.pruned
	}
	if j.cleared || j.pruned != nil {
		c.head.Edition = newID()
	}
	if j.cleared {
		c.head.Cleared = old.Number + 1
	}
	return c
}

// putEntries cuts a commit's entries into blobs, and adds to the commit what depends on their times.
func (l *Log) putEntries(c *commit, put func(raw []byte) error) error {
	var raw []byte
	start, end := int64(math.MaxInt64), int64(math.MinInt64)
	for _, source := range c.entries {
		for entry, err := range source {
			if err == nil && len(raw) > 0 && len(raw)+len(entry.Text) > blockBytes {
				err, raw = put(raw), raw[:0]
			}
			if err != nil {
				return err
			}
			start, end = min(start, entry.Time), max(end, entry.Time)
			raw = appendEntry(raw, entry)
		}
	}
	if c.head.Pruned != nil && start < *c.head.Pruned {
		c.head.Pruned = nil
	}
	starts, ends := l.indexesOf(c.stream)
	startKey, endKey := starts.key(start, c.head.Number), ends.key(end, c.head.Number)
	if c.dropsEarlier {
		c.also = slices.Concat(deleteAllBut(string(starts), startKey), deleteAllBut(string(ends), endKey))
	}
	if len(raw) == 0 {
		return nil
	}
	c.also = append(c.also, clientv3.OpPut(startKey, strconv.FormatInt(end, 10)), clientv3.OpPut(endKey, strconv.FormatInt(start, 10)))
	return put(raw)
}

// deleteAllBut deletes the keys with a prefix except for key, since a transaction may not both delete and put a key.
func deleteAllBut(prefix, key string) []clientv3.Op {
	return []clientv3.Op{
		clientv3.OpDelete(prefix, clientv3.WithRange(key)),
		clientv3.OpDelete(key+"\x00", clientv3.WithRange(clientv3.GetPrefixRangeEnd(prefix))),
	}
}

func appendEntry(raw []byte, entry Entry) []byte {
	return appendField(appendField(raw, strconv.FormatInt(entry.Time, 10)), entry.Text)
}

func (b blob) entries() ([]Entry, error) {
	fields, err := b.fields()
	if err != nil || len(fields)%2 != 0 {
		return nil, b.corruptionError()
	}
	entries := make([]Entry, len(fields)/2)
	for i := range entries {
		entries[i].Text = fields[2*i+1]
		if entries[i].Time, err = strconv.ParseInt(fields[2*i], 10, 64); err != nil {
			return nil, b.corruptionError()
		}
	}
	return entries, nil
}

// indexed is a commit of the journal as an index has it. otherTime is its time in the other index.
type indexed struct {
	key               string
	number, otherTime int64
}

func (l *Log) scanIndex(ctx context.Context, revision int64, from, to string, visit func(indexed)) error {
	return l.scan(ctx, revision, from, to, func(kv *mvccpb.KeyValue) error {
		key := string(kv.Key)
		number, err := strconv.ParseInt(key[strings.LastIndexByte(key, '/')+1:], 16, 64)
		otherTime, otherErr := strconv.ParseInt(string(kv.Value), 10, 64)
		if err != nil || otherErr != nil {
			return CorruptionError(fmt.Sprintf("the key %q is not napctl's", key))
		}
		visit(indexed{key, number, otherTime})
		return nil
	})
}

// scanCommits visits the blobs of the journal's commits with some numbers, which are sorted. It asks for neighbours together.
func (l *Log) scanCommits(ctx context.Context, revision int64, stream string, numbers []int64, visit func(blob) error) error {
	for len(numbers) > 0 {
		n := 1
		for n < len(numbers) && numbers[n] == numbers[n-1]+1 {
			n++
		}
		reached := numbers[0] - 1
		if err := l.scanBlobs(ctx, revision, stream, numbers[0], numbers[n-1], func(b blob) error {
			if b.number > reached+1 {
				return l.missingCommit(stream)
			}
			reached = b.number
			return visit(b)
		}); err != nil {
			return err
		}
		if reached != numbers[n-1] {
			return l.missingCommit(stream)
		}
		numbers = numbers[n:]
	}
	return nil
}
