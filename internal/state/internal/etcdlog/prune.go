package etcdlog

import (
	"context"
	"errors"
	"maps"
	"slices"

	clientv3 "go.etcd.io/etcd/client/v3"
)

// A blob's removal takes up to three operations.
const blobsPerPrune = 40

// Prune removes a journal's entries from before a time, except for those for which keep returns true. keep is given all of
// those entries, in the order of writing. Prune works in rounds, which block no other writer. It reads no entry if none
// is that old, or if the time is no later than at the last call.
func (l *Log) Prune(ctx context.Context, stream string, before int64, keep func([]Entry) ([]bool, error)) error {
	for ctx = WithStart(ctx); ; {
		if err := l.tryPrune(ctx, stream, before, keep); !errors.Is(err, errRaceLost) && !isCompacted(err) {
			return err
		}
	}
}

func (l *Log) tryPrune(ctx context.Context, stream string, before int64, keep func([]Entry) ([]bool, error)) error {
	held := l.runLock.Load()
	now, err := l.readCurrent(ctx)
	if err != nil {
		return err
	}
	if held != nil && held.isLostAt(now) && held == l.runLock.Load() {
		return ErrLockLost
	}
	if pruned := now.heads[stream].Pruned; pruned != nil && before <= *pruned {
		return nil
	}
	commits := map[int64]indexed{}
	starts, ends := l.indexesOf(stream)
	err = l.scanIndex(ctx, now.revision, string(starts), starts.timeKey(before), func(c indexed) { commits[c.number] = c })
	if err != nil || len(commits) == 0 {
		return err
	}
	var blobs []blob
	if err := l.scanCommits(ctx, now.revision, stream, slices.Sorted(maps.Keys(commits)), collectInto(&blobs)); err != nil {
		return err
	}
	rewrites, err := planRewrites(blobs, before, keep)
	if err != nil {
		return err
	}
	if err := l.rewrite(ctx, l.guards(now, held), ends, commits, rewrites); err != nil {
		return err
	}
	return l.Update(ctx, func(tx *Tx) error {
		tx.changeOf(stream).pruned = &before
		return nil
	})
}

// rewrite is a blob that loses entries. packed is nil if none is left. endsCommit says that its commit is then empty.
type rewrite struct {
	blob
	endsCommit bool
}

func planRewrites(blobs []blob, before int64, keep func([]Entry) ([]bool, error)) (rewrites []rewrite, err error) {
	var old []Entry
	entries, remaining := make([][]Entry, len(blobs)), map[int64]int{}
	for i, b := range blobs {
		all, err := b.entries()
		if err != nil {
			return nil, err
		}
		// An imported journal is one commit, of which most blobs lose nothing.
		if early := slices.DeleteFunc(slices.Clone(all), func(e Entry) bool { return e.Time >= before }); len(early) > 0 {
			entries[i], old = all, append(old, early...)
		}
		remaining[b.number]++
	}
	kept, err := keep(old)
	if err != nil {
		return nil, err
	}
	for i, b := range blobs {
		var raw []byte
		loses := false
		for _, entry := range entries[i] {
			stays := entry.Time >= before
			if !stays {
				stays, kept = kept[0], kept[1:]
			}
			loses = loses || !stays
			if stays {
				raw = appendEntry(raw, entry)
			}
		}
		if !loses {
			continue
		}
		b.packed = nil
		if raw != nil {
			b.packed = pack(raw)
		} else {
			remaining[b.number]--
		}
		rewrites = append(rewrites, rewrite{b, remaining[b.number] == 0})
	}
	return rewrites, nil
}

// rewrite is conditional on each blob, not on the head, since a new entry never makes an old entry worth keeping.
func (l *Log) rewrite(ctx context.Context, guards []clientv3.Cmp, ends index, commits map[int64]indexed, rewrites []rewrite) error {
	for len(rewrites) > 0 {
		var ops []clientv3.Op
		conditions := slices.Clone(guards)
		for n, size := 0, 0; n < blobsPerPrune && size < requestBytes && len(rewrites) > 0; n, rewrites = n+1, rewrites[1:] {
			r := rewrites[0]
			conditions, size = append(conditions, unchanged(pieceKey(r.key, 0), r.revision)), size+len(r.packed)
			if r.packed != nil {
				ops = append(ops, clientv3.OpPut(pieceKey(r.key, 0), string(r.packed)))
			} else {
				ops = append(ops, clientv3.OpDelete(r.key+"/", clientv3.WithPrefix()))
			}
			if c := commits[r.number]; r.endsCommit {
				ops = append(ops, clientv3.OpDelete(c.key), clientv3.OpDelete(ends.key(c.otherTime, c.number)))
			}
		}
		response, _, err := l.txn(ctx, conditions, ops)
		if err != nil {
			return err
		}
		if !response.Succeeded {
			return errRaceLost
		}
	}
	return nil
}
