package etcdlog

import (
	"context"
	"errors"
	"fmt"
	"math"
	"sync/atomic"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
)

// claim is a key that lasts while this process is alive and in touch with etcd, and TTL longer.
type claim struct {
	log        *Log
	lease      clientv3.LeaseID
	key, value string
	// revision and taken are when the key was made.
	revision int64
	taken    time.Time
	// deleted says that the key is gone, so that the lease can be left to run out.
	deleted bool
	expired atomic.Bool
	stop    context.CancelFunc
}

// newClaim returns nil if another has the key. name is given the lease.
func (l *Log) newClaim(ctx context.Context, name func(clientv3.LeaseID) string, value string) (*claim, error) {
	c := &claim{log: l, value: value}
	if err := l.call(ctx, func(ctx context.Context) error {
		granted, err := l.client.Grant(ctx, int64(math.Ceil(l.options.TTL.Seconds())))
		if err == nil {
			c.lease = granted.ID
		}
		return err
	}); err != nil {
		return nil, err
	}
	var life context.Context
	life, c.stop = context.WithCancel(l.client.Ctx())
	go c.renew(life)

	c.key = l.root + name(c.lease)
	response, _, err := l.txn(ctx, []clientv3.Cmp{unchanged(c.key, 0)},
		[]clientv3.Op{clientv3.OpPut(c.key, value, clientv3.WithLease(c.lease))}, clientv3.OpGet(c.key))
	switch {
	case errors.Is(err, rpctypes.ErrLeaseNotFound): // This process was paused.
		c.stop()
		return nil, nil
	case err == nil && response.Succeeded:
		c.revision = response.Header.Revision
	case err == nil && clientv3.LeaseID(found(response)[0].Lease) == c.lease: // The answer to a first try was lost.
		c.revision = found(response)[0].ModRevision
	default:
		_ = c.release(ctx) // It runs out in any case.
		return nil, err
	}
	c.taken = time.Now()
	return c, nil
}

// renew asks anew each time. The client's own stream of renewals would stay with a member that is cut off.
func (c *claim) renew(ctx context.Context) {
	interval := c.log.options.TTL / 4
	for pause := interval; sleep(ctx, pause) == nil; {
		attempt, cancel := context.WithTimeout(ctx, interval)
		_, err := c.log.client.KeepAliveOnce(attempt, c.lease)
		cancel()
		if errors.Is(err, rpctypes.ErrLeaseNotFound) {
			c.expired.Store(true)
			return
		}
		pause = interval
		if err != nil {
			pause = retryPause
		}
	}
}

// release deletes the key, even if ctx has ended. A nil claim has none.
func (c *claim) release(ctx context.Context) error {
	if c == nil {
		return nil
	}
	c.stop()
	if c.deleted {
		return nil
	}
	// If etcd has only just failed to answer, waiting again would take as long as the lease does to run out.
	if last := c.log.outage.Load(); last != nil && time.Since(last.at) < c.log.options.TTL/4 {
		return last.err
	}
	return c.log.call(context.WithoutCancel(ctx), func(ctx context.Context) error {
		if _, err := c.log.client.Revoke(ctx, c.lease); !errors.Is(err, rpctypes.ErrLeaseNotFound) {
			return err
		}
		return nil
	})
}

// queue takes a place behind the writers that are waiting. It may fail to, and return nil.
func (l *Log) queue(ctx context.Context) (*claim, error) {
	return l.newClaim(ctx, func(lease clientv3.LeaseID) string { return fmt.Sprintf("%s%x", turnPrefix, lease) }, "")
}
