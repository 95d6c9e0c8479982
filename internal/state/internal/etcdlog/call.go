package etcdlog

import (
	"context"
	"errors"
	"time"

	"go.etcd.io/etcd/api/v3/mvccpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/napctl/napctl/internal/ha/etcdconn"
)

const (
	retryPause = 20 * time.Millisecond
	// A page is asked for by its number of keys, which is adjusted to bring about pageBytes.
	firstPageKeys, mostPageKeys, pageBytes = 32, 8192, 2 << 20
)

// outage is the last time that etcd went a whole TTL without an answer.
type outage struct {
	at  time.Time
	err error
}

type startKey struct{}

// WithStart records when a caller began to wait. If another call to etcd times out after that, the caller's calls fail
// at once, so that queued callers do not each wait a TTL.
func WithStart(ctx context.Context) context.Context {
	if ctx.Value(startKey{}) != nil {
		return ctx
	}
	return context.WithValue(ctx, startKey{}, time.Now())
}

// call repeats a request, which must be idempotent, until it is answered or TTL has passed.
func (l *Log) call(ctx context.Context, request func(context.Context) error) error {
	start, noted := ctx.Value(startKey{}).(time.Time)
	if last := l.outage.Load(); noted && last != nil && last.at.After(start) {
		return last.err
	}
	for began, tries := time.Now(), 1; ; tries++ {
		// The first tries are short, to get past a member that hangs. The last is long, in case all are slow.
		timeout := l.options.TTL - time.Since(began)
		if timeout > l.options.TTL/2 {
			timeout = l.options.TTL / 4
		}
		attempt, cancel := context.WithTimeout(ctx, max(timeout, l.options.TTL/4))
		err := request(attempt)
		cancel()
		switch {
		case err == nil:
			return nil
		case ctx.Err() != nil:
			return ctx.Err()
		case !etcdconn.IsTransient(err):
			return etcdconn.Explain(l.options, err)
		// One try is not enough, since this process itself may have been paused.
		case time.Since(began) >= l.options.TTL && tries > 1:
			err = etcdconn.Explain(l.options, err)
			l.outage.Store(&outage{time.Now(), err})
			return err
		}
		time.Sleep(retryPause)
	}
}

// txn counts how many times the request was sent.
func (l *Log) txn(ctx context.Context, conditions []clientv3.Cmp, then []clientv3.Op, otherwise ...clientv3.Op) (response *clientv3.TxnResponse, sent int, err error) {
	err = l.call(ctx, func(ctx context.Context) (err error) {
		sent++
		response, err = l.client.Txn(ctx).If(conditions...).Then(then...).Else(otherwise...).Commit()
		return err
	})
	return response, sent, err
}

func firstRange(response *clientv3.TxnResponse) []*mvccpb.KeyValue {
	return response.Responses[0].GetResponseRange().Kvs
}

// scan visits the keys in [from, to) as they were at a revision.
func (l *Log) scan(ctx context.Context, revision int64, from, to string, visit func(*mvccpb.KeyValue) error) error {
	for limit := int64(firstPageKeys); ; {
		var response *clientv3.TxnResponse
		// The read is a transaction, so that the client does not retry it by itself with the same limit.
		if err := l.call(ctx, func(ctx context.Context) (err error) {
			response, err = l.client.Txn(ctx).Then(clientv3.OpGet(from, clientv3.WithRange(to), clientv3.WithRev(revision), clientv3.WithLimit(limit))).Commit()
			if err != nil {
				limit = max(1, min(limit/8, firstPageKeys))
			}
			return err
		}); err != nil {
			return err
		}
		size := 1
		for _, kv := range firstRange(response) {
			if err := visit(kv); err != nil {
				return err
			}
			from, size = string(kv.Key)+"\x00", size+len(kv.Value)
		}
		if !response.Responses[0].GetResponseRange().More {
			return nil
		}
		limit = max(1, min(limit*pageBytes/int64(size), limit*4, mostPageKeys))
	}
}

// isCompacted reports that etcd dropped a revision while it was being read, which calls for a fresh start.
func isCompacted(err error) bool { return errors.Is(err, rpctypes.ErrCompacted) }
