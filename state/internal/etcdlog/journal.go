package etcdlog

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"
)

const (
	journalStream          = "journal"
	startsIndex, endsIndex = "starts/", "ends/"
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
	entries []Entry
	pruned  *int64
}

func (j journalChange) isEmpty() bool { return !j.cleared && len(j.entries) == 0 && j.pruned == nil }

// Append adds to the journal.
func (tx *Tx) Append(entry Entry) { tx.journal.entries = append(tx.journal.entries, entry) }

// ClearJournal removes the entries from before this Tx.
func (tx *Tx) ClearJournal() { tx.journal.cleared = true }

// timeKey sorts as the times do, negative ones too.
func (l *Log) timeKey(index string, time int64) string {
	return fmt.Sprintf("%s%s%016x/", l.root, index, uint64(time)^1<<63)
}

func (l *Log) indexKey(index string, time, number int64) string {
	return fmt.Sprintf("%s%016x", l.timeKey(index, time), number)
}

func (l *Log) journalCommit(j journalChange, old head) commit {
	c := commit{stream: journalStream, head: old, dropsEarlier: j.cleared}
	if j.pruned != nil {
		c.head.Pruned = j.pruned
	}
	if j.cleared || j.pruned != nil {
		c.head.Edition = newID()
	}
	start, end := int64(math.MaxInt64), int64(math.MinInt64)
	for _, entry := range j.entries {
		start, end = min(start, entry.Time), max(end, entry.Time)
		if n := len(c.blobs); n == 0 || len(c.blobs[n-1])+len(entry.Text) > blockBytes {
			c.blobs = append(c.blobs, nil)
		}
		c.blobs[len(c.blobs)-1] = appendEntry(c.blobs[len(c.blobs)-1], entry)
	}
	if c.head.Pruned != nil && start < *c.head.Pruned {
		c.head.Pruned = nil
	}
	startKey, endKey := l.indexKey(startsIndex, start, old.Number+1), l.indexKey(endsIndex, end, old.Number+1)
	if j.cleared {
		c.also = slices.Concat(deleteAllBut(l.root+startsIndex, startKey), deleteAllBut(l.root+endsIndex, endKey))
	}
	if len(j.entries) > 0 {
		c.also = append(c.also, clientv3.OpPut(startKey, strconv.FormatInt(end, 10)), clientv3.OpPut(endKey, strconv.FormatInt(start, 10)))
	}
	return c
}

// deleteAllBut goes round a key, since a transaction may not both delete and put one.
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
		return nil, b.damage()
	}
	entries := make([]Entry, len(fields)/2)
	for i := range entries {
		entries[i].Text = fields[2*i+1]
		if entries[i].Time, err = strconv.ParseInt(fields[2*i], 10, 64); err != nil {
			return nil, b.damage()
		}
	}
	return entries, nil
}

// indexed is a commit of the journal as an index has it. otherTime is its time in the other index.
type indexed struct {
	key               string
	number, otherTime int64
}

func (l *Log) readIndex(ctx context.Context, now *present, from, to string) (commits []indexed, err error) {
	err = l.scan(ctx, now.revision, from, to, func(kv *mvccpb.KeyValue) error {
		key := string(kv.Key)
		number, err := strconv.ParseInt(key[strings.LastIndexByte(key, '/')+1:], 16, 64)
		otherTime, otherErr := strconv.ParseInt(string(kv.Value), 10, 64)
		if err != nil || otherErr != nil {
			return Damage(fmt.Sprintf("the key %q is not napctl's", key))
		}
		commits = append(commits, indexed{key, number, otherTime})
		return nil
	})
	return commits, err
}

// readCommits returns their blobs in the order of writing, and asks for neighbours together.
func (l *Log) readCommits(ctx context.Context, now *present, commits []indexed) (blobs []blob, err error) {
	numbers := make([]int64, len(commits))
	for i, c := range commits {
		numbers[i] = c.number
	}
	slices.Sort(numbers)
	for len(numbers) > 0 {
		n := 1
		for n < len(numbers) && numbers[n] == numbers[n-1]+1 {
			n++
		}
		run, err := l.readBlobs(ctx, now.revision, journalStream, numbers[0], numbers[n-1])
		if err != nil {
			return nil, err
		}
		if len(slices.CompactFunc(slices.Clone(run), func(a, b blob) bool { return a.number == b.number })) != n {
			return nil, l.missingCommit(journalStream)
		}
		blobs, numbers = append(blobs, run...), numbers[n:]
	}
	return blobs, nil
}

func (l *Log) readJournal(ctx context.Context, now *present, since, until int64) ([]Entry, error) {
	commits, err := l.readIndex(ctx, now, l.timeKey(endsIndex, since), clientv3.GetPrefixRangeEnd(l.root+endsIndex))
	if err != nil {
		return nil, err
	}
	blobs, err := l.readCommits(ctx, now, slices.DeleteFunc(commits, func(c indexed) bool { return c.otherTime >= until }))
	if err != nil {
		return nil, err
	}
	return entriesWithin(blobs, since, until)
}

func entriesWithin(blobs []blob, since, until int64) (picked []Entry, err error) {
	for _, b := range blobs {
		entries, err := b.entries()
		if err != nil {
			return nil, err
		}
		picked = append(picked, slices.DeleteFunc(entries, func(e Entry) bool { return e.Time < since || e.Time >= until })...)
	}
	return picked, nil
}

// Journal returns the entries in [since, until), in the order of writing. It reads only commits that reach into that time.
func (l *Log) Journal(ctx context.Context, since, until int64) (entries []Entry, err error) {
	err = l.viewJournal(ctx, func(ctx context.Context, now *present) (err error) {
		entries, err = l.readJournal(ctx, now, since, until)
		return err
	})
	return entries, err
}

// viewJournal is View without the tables, so that a long read holds up nobody.
func (l *Log) viewJournal(ctx context.Context, read func(context.Context, *present) error) error {
	for ctx = WithStart(ctx); ; {
		now, err := l.readCurrent(ctx)
		if err == nil {
			err = read(ctx, now)
		}
		if !isCompacted(err) {
			return err
		}
	}
}

// Journal returns every entry.
func (tx *Tx) Journal() ([]Entry, error) {
	return tx.log.readJournal(tx.ctx, tx.now, math.MinInt64, math.MaxInt64)
}
