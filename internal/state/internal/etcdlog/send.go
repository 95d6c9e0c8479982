package etcdlog

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strconv"

	clientv3 "go.etcd.io/etcd/client/v3"
)

const (
	// A request's pieces leave room for the rest of it within etcd's limits.
	requestBytes, requestPieces = 2 * pieceBytes, 64
	// receipts is the number of recent commits whose IDs are kept, so that a writer can learn the outcome of a lost request.
	receipts = 256
)

// commit is one stream's part of a write.
type commit struct {
	stream string
	// head is the stream's new head, except for its Number and ID.
	head head
	// A table has rows, and a journal has entries.
	isJournal    bool
	rows         []byte
	entries      []iter.Seq2[Entry, error]
	dropsEarlier bool
	also         []clientv3.Op
}

// proposal is a write and its preconditions. A failed condition never holds again, so a request that arrives late or
// twice does nothing.
type proposal struct {
	conditions []clientv3.Cmp
	commits    []commit
	also       []clientv3.Op
}

func unchanged(key string, revision int64) clientv3.Cmp {
	return clientv3.Compare(clientv3.ModRevision(key), "=", revision)
}

func (l *Log) guards(now *metadata, held *leasedKey) []clientv3.Cmp {
	conditions := []clientv3.Cmp{unchanged(l.root+formatKey, now.formatRevision)}
	if held != nil {
		conditions = append(conditions, unchanged(l.root+lockKey, held.revision))
	}
	return conditions
}

func (tx *Tx) propose(held *leasedKey) proposal {
	p := proposal{conditions: tx.log.guards(tx.now, held)}
	dependOn := func(stream string) head {
		p.conditions = append(p.conditions, unchanged(tx.log.root+headPrefix+stream, tx.now.heads[stream].revision))
		return tx.now.heads[stream]
	}
	for name, table := range tx.tables {
		old := dependOn(name)
		if len(table.changed) > 0 {
			p.commits = append(p.commits, table.commit(name, old))
		}
	}
	for stream, change := range tx.journals {
		p.commits = append(p.commits, journalCommit(stream, change, dependOn(stream)))
	}
	if tx.raisesFormat {
		p.also = tx.setup(p.commits)
	}
	return p
}

// setup raises the format. It gives every stream a head, so that one which is missing is always damage.
func (tx *Tx) setup(commits []commit) []clientv3.Op {
	ops := []clientv3.Op{clientv3.OpPut(tx.log.root+formatKey, strconv.Itoa(tx.log.format))}
	for _, stream := range tx.log.streams {
		if _, exists := tx.now.heads[stream]; !exists && !slices.ContainsFunc(commits, func(c commit) bool { return c.stream == stream }) {
			ops = append(ops, clientv3.OpPut(tx.log.root+headPrefix+stream, "{}"))
		}
	}
	return ops
}

func newID() string { return rand.Text()[:16] }

func (l *Log) send(ctx context.Context, p proposal) error {
	id := newID()
	var unsent, finishing []clientv3.Op
	for _, c := range p.commits {
		c.head.Number, c.head.ID = c.head.Number+1, id
		blobs := 0
		put := func(raw []byte) (err error) {
			unsent, err = l.writeAhead(ctx, p, append(unsent, l.pieces(c, blobs, raw)...))
			blobs++
			return err
		}
		var err error
		if c.isJournal {
			err = l.putEntries(&c, put)
		} else {
			err = put(c.rows)
		}
		if err != nil {
			return err
		}
		finishing = append(finishing, l.finishCommit(c)...)
	}
	return l.sendFinal(ctx, p, id, slices.Concat(unsent, finishing, p.also))
}

// writeAhead sends pieces until the rest, which it returns, fit in one request.
func (l *Log) writeAhead(ctx context.Context, p proposal, pieces []clientv3.Op) ([]clientv3.Op, error) {
	for n := piecesThatFit(pieces); n < len(pieces); n = piecesThatFit(pieces) {
		response, _, err := l.txn(ctx, p.conditions, pieces[:n])
		if err != nil {
			return nil, err
		}
		if !response.Succeeded {
			return nil, errRaceLost
		}
		pieces = pieces[n:]
	}
	return pieces, nil
}

// piecesThatFit counts the pieces that go into one request.
func piecesThatFit(pieces []clientv3.Op) int {
	size := 0
	for n, piece := range pieces {
		size += len(piece.ValueBytes())
		if size > requestBytes || n == requestPieces {
			return n
		}
	}
	return len(pieces)
}

// pieces stores the blob with an index in its commit.
func (l *Log) pieces(c commit, index int, raw []byte) (puts []clientv3.Op) {
	key := fmt.Sprintf("%s%s/%06x", l.commitKey(c.stream, c.head.Number), c.head.ID, index)
	for piece := range slices.Chunk(pack(raw), pieceBytes) {
		puts = append(puts, clientv3.OpPut(pieceKey(key, len(puts)), string(piece)))
	}
	return puts
}

// finishCommit moves a stream's head to a commit. It also deletes the pieces that competing or crashed writers have
// left under the commit's number.
func (l *Log) finishCommit(c commit) []clientv3.Op {
	text, _ := json.Marshal(c.head) // It has only numbers and text.
	from := l.commitKey(c.stream, c.head.Number)
	own := from + c.head.ID
	if c.dropsEarlier {
		from = l.streamKey(c.stream)
	}
	return append([]clientv3.Op{
		clientv3.OpDelete(from, clientv3.WithRange(own)),
		clientv3.OpDelete(clientv3.GetPrefixRangeEnd(own), clientv3.WithRange(l.commitKey(c.stream, c.head.Number+1))),
		clientv3.OpPut(l.root+headPrefix+c.stream, string(text)),
		clientv3.OpPut(l.receiptKey(c.stream, c.head.Number), fmt.Sprint(c.head.Number, " ", c.head.ID)),
	}, c.also...)
}

func (l *Log) receiptKey(stream string, number int64) string {
	return fmt.Sprintf("%sreceipt/%s/%02x", l.root, stream, number%receipts)
}

// sendFinal sends the request that commits the write. A retry may find its conditions broken by its own first attempt.
// The receipt tells whether that is what happened.
func (l *Log) sendFinal(ctx context.Context, p proposal, id string, ops []clientv3.Op) error {
	var first commit
	if len(p.commits) > 0 {
		first = p.commits[0]
	}
	number := first.head.Number + 1
	response, sent, err := l.txn(ctx, p.conditions, ops, clientv3.OpGet(l.receiptKey(first.stream, number)))
	switch {
	case err != nil && (sent > 1 || ctx.Err() != nil):
		return unknownOutcome(err)
	case err != nil || response.Succeeded:
		return err
	case sent == 1 || len(firstRange(response)) == 0:
		return errRaceLost
	}
	var (
		filed  int64
		winner string
	)
	if _, err := fmt.Sscan(string(firstRange(response)[0].Value), &filed, &winner); err != nil || filed > number {
		return unknownOutcome(errors.New("etcd's answer was lost"))
	}
	if winner != id {
		return errRaceLost
	}
	return nil
}

func unknownOutcome(cause error) error {
	return fmt.Errorf("%w. The change may or may not have been made", cause)
}
