package state

import (
	"context"
	"iter"
	"time"
)

// Chunk is a piece of the energy accounts. Package accounts encodes its Data.
type Chunk struct {
	Tier Tier      `json:"tier"`
	Time time.Time `json:"time"`
	Data []byte    `json:"data"`
}

// Tier is a series of chunks that are kept equally long. The values are part of the stored format.
type Tier string

// The tiers.
const (
	// Recent has what has not been rolled up yet.
	Recent Tier = "recent"
	// Daily has a chunk for each day that has ended.
	Daily Tier = "daily"
	// CapPeaks has a chunk whenever a cap is measured higher than before in its window, that day.
	CapPeaks Tier = "cap_peaks"
)

// tiers is in the order of an export. A day leaves Recent only once it is in Daily, so this order loses none.
var tiers = []Tier{Recent, Daily, CapPeaks}

// AddChunk stores a chunk of any size, in one write.
func (s *Store) AddChunk(ctx context.Context, chunk Chunk) error {
	return s.explain(s.backend.addChunk(ctx, chunk))
}

// Chunks reads a tier's chunks in the order in which they were added. since is included and until is not, and a zero time
// is no bound. As with Entries, no writer waits for it. It may miss a chunk that is pruned meanwhile, but then it includes
// every chunk that was added before that pruning.
func (s *Store) Chunks(ctx context.Context, tier Tier, since, until time.Time) iter.Seq2[Chunk, error] {
	return explainAll(s, sequence(func(visit func(Chunk) error) error { return s.backend.eachChunk(ctx, tier, since, until, visit) }))
}

// PruneChunks removes a tier's chunks from before a time.
func (s *Store) PruneChunks(ctx context.Context, tier Tier, before time.Time) error {
	return s.explain(s.backend.pruneChunks(ctx, tier, before))
}
