package state

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/napctl/napctl/internal/ha/etcdconn"
	"github.com/napctl/napctl/internal/state/internal/etcdlog"
	"github.com/napctl/napctl/internal/util/collect"
)

// ErrLockLost refuses a write between Lock and unlock, once the lock has expired. That happens only in etcd, when the
// holder is paused or cut off.
var ErrLockLost = etcdlog.ErrLockLost

// etcdBackend is the backend for several machines.
type etcdBackend struct {
	log    *etcdlog.Log
	prefix string
	// These cache what was last decoded. They are used only within a transaction of the log.
	ledgerVersion string
	lastLedger    *Ledger
	lastRecords   map[string]*decodedRecord

	pastPowers atomic.Pointer[pastPowers]
}

// OpenEtcd opens the store in etcd, and creates it if it is missing. dir holds local files, such as the key for fingerprints.
//
// The keys are under where.Prefix + "/state/", and the default prefix is "/napctl". where.TTL is how long the run lock
// outlives its holder, and how long a call waits for etcd. Relative paths start at the working directory.
func OpenEtcd(ctx context.Context, dir string, where etcdconn.Options) (*Store, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	e, err := dialEtcd(ctx, where)
	if err != nil {
		return nil, err
	}
	// Later formats have so far only added fields and streams, so an older state needs only its number raised.
	if err := e.log.Prepare(ctx, func(tx *etcdlog.Tx, from int) error {
		if from > 0 {
			return nil
		}
		return putLedger(tx, newLedger())
	}); err != nil {
		return nil, errors.Join(e.explain(err), e.close())
	}
	_ = os.MkdirAll(dir, 0o770) // A user who takes no fingerprint needs no directory.
	return newStore(dir, e), nil
}

// ExistsInEtcd reports whether there is a store, even a damaged one, and creates nothing.
func ExistsInEtcd(ctx context.Context, where etcdconn.Options) (bool, error) {
	e, err := dialEtcd(ctx, where)
	if err != nil {
		return false, err
	}
	exists, err := e.log.Exists(ctx)
	return exists, errors.Join(e.explain(err), e.close())
}

func dialEtcd(ctx context.Context, where etcdconn.Options) (e *etcdBackend, err error) {
	where.Prefix = cmp.Or(where.Prefix, "/napctl")
	e = &etcdBackend{prefix: where.Prefix, lastRecords: map[string]*decodedRecord{}}
	e.log, err = etcdlog.Dial(ctx, where, currentFormat,
		append(collect.Strings(tiers), etcdlog.MainJournal), []string{ledgerTable, nodesTable, notesTable})
	return e, e.explain(err)
}

func (e *etcdBackend) close() error { return e.log.Close() }

func (e *etcdBackend) lock(ctx context.Context, holder string, timeout time.Duration) (func() error, error) {
	unlock, err := e.log.Lock(ctx, holder, timeout)
	if other, locked := errors.AsType[etcdlog.LockedBy](err); locked {
		return nil, &LockedError{Holder: string(other)}
	}
	if err != nil {
		return nil, e.explain(err)
	}
	return func() error { return e.explain(unlock()) }, nil
}

func (e *etcdBackend) explain(err error) error {
	if err == nil {
		return nil
	}
	if format, newer := errors.AsType[etcdlog.NewerFormat](err); newer {
		err = newerFormat(int(format))
	} else if errors.As(err, new(etcdlog.CorruptionError)) {
		err = fmt.Errorf("it is damaged: %w. Choose a new prefix, then restore an export with `napctl state import`, "+
			"or else place the holds and leases again and adopt the nodes again", err)
	}
	return fmt.Errorf("state %s: %w", e.prefix, err)
}

func (e *etcdBackend) home(ctx context.Context) (Home, error) {
	cluster, err := e.log.ClusterID(ctx)
	return Home{Place: fmt.Sprintf("%s in the etcd cluster %x", e.prefix, cluster)}, err
}
