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

	"github.com/napctl/napctl/internal/util/wait"
)

const lockPoll = 50 * time.Millisecond

// ErrLockLost refuses a write from a Log that took the run lock, and no longer has it.
var ErrLockLost = errors.New("this run has lost the lock, as it was paused or out of touch with etcd for longer than ttl. " +
	"Another run may have taken over, so nothing more is recorded")

// LockedBy is the description that the holder of the run lock gave of itself.
type LockedBy string

func (h LockedBy) Error() string { return "locked by " + string(h) }

// Lock takes the run lock, or returns a LockedBy after timeout. Until unlock, a write fails if the lock has been lost.
func (l *Log) Lock(ctx context.Context, holder string, timeout time.Duration) (unlock func() error, err error) {
	for deadline := time.Now().Add(timeout); ; {
		held, err := l.tryLock(WithStart(ctx), holder)
		if err == nil {
			return func() error { return l.unlock(held) }, nil
		}
		if errors.Is(err, errRaceLost) {
			continue
		}
		if _, locked := errors.AsType[LockedBy](err); !locked || !time.Now().Before(deadline) {
			return nil, err
		}
		if !wait.For(ctx, min(lockPoll, time.Until(deadline))) {
			return nil, ctx.Err()
		}
	}
}

func (l *Log) tryLock(ctx context.Context, holder string) (*leasedKey, error) {
	// Refuse even if this Log has lost its lock, since a new lock would let the old run write again.
	if own := l.runLock.Load(); own != nil {
		return nil, LockedBy(own.value)
	}
	now, err := l.readCurrent(ctx)
	if err != nil {
		return nil, err
	}
	if now.lockLease != clientv3.NoLease {
		return nil, LockedBy(now.lockHolder)
	}
	held, err := l.newLeasedKey(ctx, func(clientv3.LeaseID) string { return lockKey }, holder)
	if err != nil {
		return nil, err
	}
	won := held != nil && l.runLock.CompareAndSwap(nil, held)
	if !won {
		_ = held.release(ctx) // If this fails, the lease expires.
		return nil, errRaceLost
	}
	return held, nil
}

// unlock first waits for a write that is under way, which would otherwise find the lock lost.
func (l *Log) unlock(held *leasedKey) error {
	ctx := WithStart(context.Background())
	if err := l.writing.lock(ctx); err != nil {
		return err
	}
	current := l.runLock.CompareAndSwap(held, nil)
	l.writing.unlock()
	if !current {
		return nil
	}
	return held.release(ctx)
}

// isLostAt reports whether now shows that the run lock is lost. Metadata from before the lock was taken does not.
func (c *leasedKey) isLostAt(now *metadata) bool {
	return now.lockLease != c.lease && (now.revision >= c.revision || now.asked.After(c.taken))
}

// leasedKey is a key on an etcd lease. It lasts while this process is in touch with etcd, and for TTL longer.
type leasedKey struct {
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

// newLeasedKey returns nil if the key exists already. name makes the key's name from the lease.
func (l *Log) newLeasedKey(ctx context.Context, name func(clientv3.LeaseID) string, value string) (*leasedKey, error) {
	c := &leasedKey{log: l, value: value}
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
	case err == nil && clientv3.LeaseID(firstRange(response)[0].Lease) == c.lease: // The answer to a first try was lost.
		c.revision = firstRange(response)[0].ModRevision
	default:
		_ = c.release(ctx) // If this fails, the lease expires.
		return nil, err
	}
	c.taken = time.Now()
	return c, nil
}

// renew sends a new request for each renewal. The client's own stream would stay with a member that is cut off.
func (c *leasedKey) renew(ctx context.Context) {
	interval := c.log.options.TTL / 4
	for pause := interval; wait.For(ctx, pause); {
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

// release deletes the key, even if ctx has ended. It does nothing for nil.
func (c *leasedKey) release(ctx context.Context) error {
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

// queue takes a place behind the writers that are waiting. It returns nil if the lease expired at once.
func (l *Log) queue(ctx context.Context) (*leasedKey, error) {
	return l.newLeasedKey(ctx, func(lease clientv3.LeaseID) string { return fmt.Sprintf("%s%x", turnPrefix, lease) }, "")
}
