package etcdlog

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/napctl/napctl/internal/ha/etcdconn"
)

// Log is a connection to one state. It is safe for concurrent use.
type Log struct {
	client  *clientv3.Client
	options etcdconn.Options
	root    string
	format  int
	streams []string

	// reading guards tables and latest. writing keeps the writers of this process from racing each other.
	reading, writing contextMutex
	tables           map[string]*replica
	latest           *metadata

	runLock atomic.Pointer[leasedKey]
	outage  atomic.Pointer[outage]
}

// CorruptionError says how the keys differ from what was written.
type CorruptionError string

func (d CorruptionError) Error() string { return string(d) }

// NewerFormat is the error for a state that a later version of napctl has upgraded.
type NewerFormat int

func (f NewerFormat) Error() string { return fmt.Sprint("it has format ", int(f)) }

// Dial connects, and reads nothing. format is the one that the caller writes, and journals and tables are those that it has.
func Dial(ctx context.Context, options etcdconn.Options, format int, journals, tables []string) (*Log, error) {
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
		client: client, options: options, root: options.Prefix + "/state/", format: format, streams: slices.Concat(journals, tables),
		reading: make(contextMutex, 1), writing: make(contextMutex, 1), tables: replicas,
	}, nil
}

// Exists reports whether there is a state, of any format.
func (l *Log) Exists(ctx context.Context) (bool, error) {
	now, err := l.readMetadata(ctx)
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

// Prepare upgrades the state to the Log's format. For an older or a missing state it calls migrate in an Update, with
// the format that it found, or 0.
func (l *Log) Prepare(ctx context.Context, migrate func(tx *Tx, from int) error) error {
	return l.update(ctx, func(tx *Tx) error {
		if tx.now.isEmpty() || 0 < tx.now.format && tx.now.format < l.format {
			tx.raisesFormat = true
			return migrate(tx, tx.now.format)
		}
		return l.checkFormat(tx.now)
	})
}

func (l *Log) checkFormat(now *metadata) error {
	switch {
	case now.format > l.format:
		return NewerFormat(now.format)
	case now.format == 0 && !now.isEmpty():
		return CorruptionError("its format is missing")
	case now.format < l.format:
		return errors.New("it was removed, or replaced with an older one, while in use: run the command again")
	}
	for _, stream := range l.streams {
		if _, exists := now.heads[stream]; !exists {
			return CorruptionError(headPrefix + stream + " is missing")
		}
	}
	return nil
}

// Close frees the run lock, if it is held, and disconnects.
func (l *Log) Close() error {
	_ = l.runLock.Swap(nil).release(context.Background()) // If this fails, the lease expires.
	if err := l.client.Close(); !errors.Is(err, context.Canceled) {
		return err
	}
	return nil
}

// contextMutex is a mutex whose wait ends with a context.
type contextMutex chan struct{}

func (g contextMutex) lock(ctx context.Context) error {
	select {
	case g <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (g contextMutex) unlock() { <-g }

const (
	formatKey  = "now/format"
	lockKey    = "now/lock"
	headPrefix = "now/head/"
	turnPrefix = "now/turn/"
)

// head is a stream's last commit. A stream that has had none has the zero head.
type head struct {
	Number int64  `json:"number"`
	ID     string `json:"id"`

	// Base is a table's last commit that has every row. BaseWeight is the cost of reading it, and Weight the cost of
	// reading the commits since.
	Base       int64 `json:"base,omitzero"`
	BaseWeight int   `json:"base_weight,omitzero"`
	Weight     int   `json:"weight,omitzero"`
	// Pruned is a time before which the journal has nothing more to prune.
	Pruned *int64 `json:"pruned,omitempty"`
	// Edition changes whenever the journal has lost entries.
	Edition string `json:"edition,omitzero"`
	// Cleared is the number of the journal's last commit to drop all before it.
	Cleared int64 `json:"cleared,omitzero"`

	revision int64
}

// metadata is the keys under now/ at one revision. A poll reads nothing else.
type metadata struct {
	revision        int64
	asked, answered time.Time

	format         int
	formatRevision int64
	heads          map[string]head
	lockHolder     string
	// firstInTurn is the lease of the writer that has waited longest.
	lockLease, firstInTurn clientv3.LeaseID
}

func (p *metadata) isEmpty() bool { return p.format == 0 && len(p.heads) == 0 }

func (l *Log) readMetadata(ctx context.Context) (*metadata, error) {
	now := &metadata{asked: time.Now(), heads: map[string]head{}}
	response, _, err := l.txn(ctx, nil, []clientv3.Op{clientv3.OpGet(l.root+"now/", clientv3.WithPrefix())})
	if err != nil {
		return nil, err
	}
	now.revision, now.answered = response.Header.Revision, time.Now()
	var firstTurn int64
	for _, kv := range firstRange(response) {
		switch key := strings.TrimPrefix(string(kv.Key), l.root); {
		case key == formatKey:
			now.formatRevision = kv.ModRevision
			if now.format, err = strconv.Atoi(string(kv.Value)); err != nil || now.format < 1 {
				return nil, CorruptionError("its format is not a number")
			}
		case key == lockKey:
			now.lockHolder, now.lockLease = string(kv.Value), clientv3.LeaseID(kv.Lease)
		case strings.HasPrefix(key, turnPrefix) && (firstTurn == 0 || kv.CreateRevision < firstTurn):
			firstTurn, now.firstInTurn = kv.CreateRevision, clientv3.LeaseID(kv.Lease)
		// The format comes first in the order of keys. A later one may have other heads.
		case strings.HasPrefix(key, headPrefix) && now.format <= l.format:
			h := head{revision: kv.ModRevision}
			if json.Unmarshal(kv.Value, &h) != nil {
				return nil, CorruptionError(key + " cannot be read")
			}
			now.heads[strings.TrimPrefix(key, headPrefix)] = h
		}
	}
	return now, nil
}

// readCurrent is readMetadata for a state that must be of the Log's format.
func (l *Log) readCurrent(ctx context.Context) (*metadata, error) {
	now, err := l.readMetadata(ctx)
	if err != nil {
		return nil, err
	}
	return now, l.checkFormat(now)
}

// supersedes keeps a slow reader from moving the tables back to an older revision. A lower revision still wins if it
// was requested after the other was received, since etcd was then restored from a backup.
func (p *metadata) supersedes(other *metadata) bool {
	return other == nil || p.revision >= other.revision || p.asked.After(other.answered)
}
