package etcdlog

import (
	"context"
	"errors"
	"slices"

	clientv3 "go.etcd.io/etcd/client/v3"
)

// ErrJournalReplaced ends a read that cannot go on with the journal that it began with.
var ErrJournalReplaced = errors.New("its journal was replaced while it was being read: run the command again")

// Journal is the journal at one instant. Reading it holds up nobody, and takes memory for about one page of keys.
//
// If etcd compacts that instant away, a read goes on from where it was at a later
// revision. It then misses the entries that were pruned in between, and sees no new ones.
type Journal struct {
	log      *Log
	revision int64
	head     head
}

// Journal returns the journal as it is now.
func (l *Log) Journal(ctx context.Context) (Journal, error) {
	now, err := l.readCurrent(WithStart(ctx))
	if err != nil {
		return Journal{}, err
	}
	return Journal{l, now.revision, now.heads[journalStream]}, nil
}

// Journal returns the journal as the Tx found it, which may be read after the Tx has ended.
func (tx *Tx) Journal() Journal { return Journal{tx.log, tx.now.revision, tx.now.heads[journalStream]} }

// Mark is how far the journal has been read. The zero Mark is nowhere.
type Mark struct {
	number  int64
	edition string
}

// Mark is the journal's end.
func (j Journal) Mark() Mark { return Mark{j.head.Number, j.head.Edition} }

// Continues reports whether the journal has only grown since a Mark.
func (j Journal) Continues(known Mark) bool {
	return known != Mark{} && known.edition == j.head.Edition && known.number <= j.head.Number
}

// Each visits the entries in [since, until), in the order of writing. It reads only commits that reach into that time.
func (j Journal) Each(ctx context.Context, since, until int64, visit func(Entry) error) error {
	return j.each(ctx, since, until, visit, func(ctx context.Context, revision, from int64, visit func(blob) error) error {
		var numbers []int64
		if err := j.log.scanIndex(ctx, revision, j.log.timeKey(endsIndex, since), clientv3.GetPrefixRangeEnd(j.log.root+endsIndex), func(c indexed) {
			if c.otherTime < until && from <= c.number && c.number <= j.head.Number {
				numbers = append(numbers, c.number)
			}
		}); err != nil {
			return err
		}
		slices.Sort(numbers)
		return j.log.scanCommits(ctx, revision, numbers, visit)
	})
}

// EachAfter is Each for the entries that were written after a Mark, which the journal Continues.
func (j Journal) EachAfter(ctx context.Context, known Mark, since, until int64, visit func(Entry) error) error {
	if known.number == j.head.Number {
		return nil
	}
	return j.each(ctx, since, until, visit, func(ctx context.Context, revision, from int64, visit func(blob) error) error {
		return j.log.scanBlobs(ctx, revision, journalStream, max(from, known.number+1), j.head.Number, visit)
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
		later, err := j.log.Journal(ctx)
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
