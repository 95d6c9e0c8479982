package etcdlog

import (
	"context"
	"math"
)

// Mark is how far the journal has been read. The zero Mark is nowhere.
type Mark struct {
	number  int64
	edition string
}

// Split is the journal on both sides of a time, in the order of writing.
type Split struct {
	// Earlier has only what was written after the given Mark, unless IsWhole.
	Earlier, Later []Entry
	IsWhole        bool
	Mark           Mark
}

// SplitJournal is for a caller that keeps a summary of the entries before at, up to known. Later ends at until.
func (l *Log) SplitJournal(ctx context.Context, known Mark, at, until int64) (split Split, err error) {
	err = l.viewJournal(ctx, func(ctx context.Context, now *present) (err error) {
		h := now.heads[journalStream]
		split = Split{Mark: Mark{h.Number, h.Edition}, IsWhole: known == Mark{} || known.edition != h.Edition || known.number > h.Number}
		if split.IsWhole {
			split.Earlier, err = l.readJournal(ctx, now, math.MinInt64, at)
		} else if known.number < h.Number {
			var blobs []blob
			if blobs, err = l.readBlobs(ctx, now.revision, journalStream, known.number+1, h.Number); err == nil {
				split.Earlier, err = entriesWithin(blobs, math.MinInt64, at)
			}
		}
		if err == nil {
			split.Later, err = l.readJournal(ctx, now, at, until)
		}
		return err
	})
	return split, err
}
