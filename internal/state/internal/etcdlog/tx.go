package etcdlog

import (
	"context"
	"errors"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/napctl/napctl/internal/util/wait"
)

const turnPoll = 4 * time.Millisecond

// errRaceLost says that nothing was written, since what was read has changed.
var errRaceLost = errors.New("another writer came first")

// Tx is the state at one instant, and what is to be written on top of it. One Tx of a Log runs at a time.
type Tx struct {
	ctx    context.Context
	log    *Log
	now    *metadata
	tables map[string]*Table

	journals     map[string]*journalChange
	raisesFormat bool
}

// Table brings a table up to date. An Update depends on every table that it asks for.
func (tx *Tx) Table(name string) (*Table, error) {
	if t := tx.tables[name]; t != nil {
		return t, nil
	}
	r := tx.log.tables[name]
	if err := tx.log.catchUp(tx.ctx, tx.now, name, r); err != nil {
		return nil, err
	}
	tx.tables[name] = &Table{r, map[string]string{}}
	return tx.tables[name], nil
}

func (l *Log) runTx(ctx context.Context, now *metadata, do func(*Tx) error) error {
	if err := l.reading.lock(ctx); err != nil {
		return err
	}
	defer l.reading.unlock()
	if now.supersedes(l.latest) {
		l.latest = now
	}
	return do(&Tx{ctx: ctx, log: l, now: l.latest, tables: map[string]*Table{}, journals: map[string]*journalChange{}})
}

func (l *Log) inCurrentFormat(do func(*Tx) error) func(*Tx) error {
	return func(tx *Tx) error {
		if err := l.checkFormat(tx.now); err != nil {
			return err
		}
		return do(tx)
	}
}

// View calls read with every write that had ended when View was called. read may be called more than once.
func (l *Log) View(ctx context.Context, read func(*Tx) error) error {
	for ctx = WithStart(ctx); ; {
		now, err := l.readMetadata(ctx)
		if err == nil {
			err = l.runTx(ctx, now, l.inCurrentFormat(read))
		}
		if !isCompacted(err) {
			return err
		}
	}
}

// Update makes all of write's changes or none, with no other writer's between
// its reading and its writing. write may be called more than once.
func (l *Log) Update(ctx context.Context, write func(*Tx) error) error {
	return l.update(ctx, l.inCurrentFormat(write))
}

// update races other writers once, and then waits its turn, so that fast writers cannot starve a slow writer. Turns are
// only for fairness.
func (l *Log) update(ctx context.Context, write func(*Tx) error) (err error) {
	ctx = WithStart(ctx)
	if err := l.writing.lock(ctx); err != nil {
		return err
	}
	defer l.writing.unlock()
	var turn *leasedKey
	defer func() { _ = turn.release(ctx) }() // If this fails, the lease expires.
	for {
		if err := l.tryUpdate(ctx, turn, write); !errors.Is(err, errRaceLost) && !isCompacted(err) {
			return err
		}
		if turn == nil || turn.expired.Load() {
			if turn, err = l.queue(ctx); err != nil {
				return err
			}
		}
	}
}

func (l *Log) tryUpdate(ctx context.Context, turn *leasedKey, write func(*Tx) error) error {
	now, err := l.awaitTurn(ctx, turn)
	if err != nil {
		return err
	}
	held := l.runLock.Load()
	var p proposal
	if err := l.runTx(ctx, now, func(tx *Tx) error {
		if held != nil && held.isLostAt(tx.now) {
			return ErrLockLost
		}
		if err := write(tx); err != nil {
			return err
		}
		p = tx.propose(held)
		return nil
	}); err != nil || len(p.commits)+len(p.also) == 0 {
		return err
	}
	if turn == nil && now.firstInTurn != clientv3.NoLease {
		return errRaceLost
	}
	if turn == nil {
		return l.send(ctx, p)
	}
	// The next writer need not wait for a request of its own to end the turn.
	p.also = append(p.also, clientv3.OpDelete(turn.key))
	err = l.send(ctx, p)
	turn.deleted = err == nil
	return err
}

// awaitTurn does not wait if turn is nil, since the write may turn out to change nothing.
func (l *Log) awaitTurn(ctx context.Context, turn *leasedKey) (*metadata, error) {
	for pause := turnPoll; ; pause = min(pause+time.Millisecond, lockPoll) {
		now, err := l.readMetadata(ctx)
		if err != nil || turn == nil || now.firstInTurn == turn.lease || now.firstInTurn == clientv3.NoLease {
			return now, err
		}
		if turn.expired.Load() {
			return nil, errRaceLost
		}
		if !wait.For(ctx, pause) {
			return nil, ctx.Err()
		}
	}
}
