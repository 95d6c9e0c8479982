package etcdlog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/napctl/napctl/internal/ha/etcdconn"
	clientv3 "go.etcd.io/etcd/client/v3"
)

// Log is a connection to one state. It is safe for concurrent use.
type Log struct {
	client  *clientv3.Client
	options etcdconn.Options
	root    string
	format  int
	streams []string

	// reading guards tables, latest and what they hold. writing keeps this process from racing itself.
	reading, writing gate
	tables           map[string]*replica
	latest           *present

	runLock atomic.Pointer[claim]
	outage  atomic.Pointer[outage]
}

// Damage says how the keys are not what was written.
type Damage string

func (d Damage) Error() string { return string(d) }

// NewerFormat is the format of a state that a later version has raised.
type NewerFormat int

func (f NewerFormat) Error() string { return fmt.Sprint("it has format ", int(f)) }

// Dial connects, and reads nothing. format is the one that the caller writes, and tables are those that it has.
func Dial(ctx context.Context, options etcdconn.Options, format int, tables ...string) (*Log, error) {
	options.TTL = cmp.Or(options.TTL, etcdconn.DefaultTTL)
	client, err := etcdconn.Dial(ctx, ".", options)
	if err != nil {
		return nil, err
	}
	replicas := map[string]*replica{}
	for _, name := range tables {
		replicas[name] = &replica{rows: map[string]string{}}
	}
	return &Log{
		client: client, options: options, root: options.Prefix + "/state/", format: format, streams: append([]string{journalStream}, tables...),
		reading: make(gate, 1), writing: make(gate, 1), tables: replicas,
	}, nil
}

// Exists reports whether there is a state, of any format.
func (l *Log) Exists(ctx context.Context) (bool, error) {
	now, err := l.readPresent(ctx)
	return err == nil && !now.isEmpty(), err
}

// ClusterID tells one etcd cluster from another. Every member of a cluster gives the same ID.
func (l *Log) ClusterID(ctx context.Context) (uint64, error) {
	response, _, err := l.txn(WithStart(ctx), nil, []clientv3.Op{clientv3.OpGet(l.root+formatKey, clientv3.WithCountOnly())})
	if err != nil {
		return 0, err
	}
	return response.Header.ClusterId, nil
}

// Prepare brings the state to the Log's format. Unless it is there already,
// migrate is called as by Update, with the format found, or 0 for no state.
func (l *Log) Prepare(ctx context.Context, migrate func(tx *Tx, from int) error) error {
	return l.update(ctx, func(tx *Tx) error {
		if tx.now.isEmpty() || 0 < tx.now.format && tx.now.format < l.format {
			tx.raisesFormat = true
			return migrate(tx, tx.now.format)
		}
		return l.checkFormat(tx.now)
	})
}

func (l *Log) checkFormat(now *present) error {
	switch {
	case now.format > l.format:
		return NewerFormat(now.format)
	case now.format == 0 && !now.isEmpty():
		return Damage("its format is missing")
	case now.format < l.format:
		return errors.New("it was removed, or replaced with an older one, while in use: run the command again")
	}
	for _, stream := range l.streams {
		if _, exists := now.heads[stream]; !exists {
			return Damage(headPrefix + stream + " is missing")
		}
	}
	return nil
}

// Close frees the run lock, if it is held, and disconnects.
func (l *Log) Close() error {
	if held := l.runLock.Swap(nil); held != nil {
		_ = held.release(context.Background()) // It runs out in any case.
	}
	if err := l.client.Close(); !errors.Is(err, context.Canceled) {
		return err
	}
	return nil
}

// gate is a mutex that a caller can give up waiting for.
type gate chan struct{}

func (g gate) enter(ctx context.Context) error {
	select {
	case g <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (g gate) leave() { <-g }

func isDamage(err error) bool {
	_, ok := errors.AsType[Damage](err)
	return ok
}
