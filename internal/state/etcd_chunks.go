package state

import (
	"context"
	"iter"
	"math"
	"time"

	"github.com/napctl/napctl/internal/state/internal/etcdlog"
)

// In etcd, each tier is a journal of its own.

func (e *etcdBackend) addChunk(ctx context.Context, chunk Chunk) error {
	return e.log.Update(ctx, func(tx *etcdlog.Tx) error {
		tx.Append(string(chunk.Tier), encodedChunks(chunk.Tier, sequenceOf([]Chunk{chunk})))
		return nil
	})
}

// encodedChunks picks the chunks of one tier.
func encodedChunks(tier Tier, chunks iter.Seq2[Chunk, error]) iter.Seq2[etcdlog.Entry, error] {
	return func(yield func(etcdlog.Entry, error) bool) {
		for chunk, err := range chunks {
			if (err != nil || chunk.Tier == tier) && !yield(etcdlog.Entry{Time: nanoseconds(chunk.Time), Text: string(chunk.Data)}, err) {
				return
			}
		}
	}
}

func decodingChunks(tier Tier, visit func(Chunk) error) func(etcdlog.Entry) error {
	return func(line etcdlog.Entry) error {
		return visit(Chunk{tier, time.Unix(0, line.Time).UTC(), []byte(line.Text)})
	}
}

func (e *etcdBackend) eachChunk(ctx context.Context, tier Tier, since, until time.Time, visit func(Chunk) error) error {
	journal, err := e.log.Journal(ctx, string(tier))
	if err != nil {
		return err
	}
	return journal.Each(ctx, nanoseconds(since), upperBound(until), decodingChunks(tier, visit))
}

func (e *etcdBackend) pruneChunks(ctx context.Context, tier Tier, before time.Time) error {
	return e.log.Prune(ctx, string(tier), nanoseconds(before), func(lines []etcdlog.Entry) ([]bool, error) { return make([]bool, len(lines)), nil })
}

func exportedChunks(ctx context.Context, tx *etcdlog.Tx) iter.Seq2[Chunk, error] {
	journals := make([]etcdlog.Journal, len(tiers))
	for i, tier := range tiers {
		journals[i] = tx.Journal(string(tier))
	}
	return sequence(func(visit func(Chunk) error) error {
		for i, tier := range tiers {
			if err := journals[i].Each(ctx, math.MinInt64, math.MaxInt64, decodingChunks(tier, visit)); err != nil {
				return err
			}
		}
		return nil
	})
}
