package etcdlog

import (
	"context"
	"errors"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
)

const lockPoll = 50 * time.Millisecond

// ErrLockLost refuses a write from a Log that took the run lock, and no longer has it.
var ErrLockLost = errors.New("this run has lost the lock, as it was paused or out of touch with etcd for longer than ttl. " +
	"Another run may have taken over, so nothing more is recorded")

// LockedBy is what the holder of the run lock said of itself.
type LockedBy string

func (h LockedBy) Error() string { return "locked by " + string(h) }

// Lock takes the run lock, or returns a LockedBy after patience. Until unlock, every write depends on still having it.
func (l *Log) Lock(ctx context.Context, holder string, patience time.Duration) (unlock func() error, err error) {
	for deadline := time.Now().Add(patience); ; {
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
		if err := sleep(ctx, min(lockPoll, time.Until(deadline))); err != nil {
			return nil, err
		}
	}
}

func (l *Log) tryLock(ctx context.Context, holder string) (*claim, error) {
	// Even if it is lost: a new lock would let the old run write again.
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
	held, err := l.newClaim(ctx, func(clientv3.LeaseID) string { return lockKey }, holder)
	if err != nil {
		return nil, err
	}
	if held == nil || !l.runLock.CompareAndSwap(nil, held) {
		_ = held.release(ctx) // It runs out in any case.
		return nil, errRaceLost
	}
	return held, nil
}

// unlock lets a write that is under way end first, which would otherwise find the lock lost.
func (l *Log) unlock(held *claim) error {
	ctx := WithStart(context.Background())
	if err := l.writing.enter(ctx); err != nil {
		return err
	}
	current := l.runLock.CompareAndSwap(held, nil)
	l.writing.leave()
	if !current {
		return nil
	}
	return held.release(ctx)
}

// isLostAt allows for a lock that was taken after now was read.
func (c *claim) isLostAt(now *present) bool {
	return now.lockLease != c.lease && (now.revision >= c.revision || now.asked.After(c.taken))
}
