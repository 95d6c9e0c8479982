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

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/ha/etcdconn"
	"github.com/napctl/napctl/internal/state/internal/etcdlog"
)

// Etcd says where a state is in etcd, and how to log in.
type Etcd struct {
	// Endpoints are URLs, all of http or all of https.
	Endpoints []string
	// The state's keys are under Prefix + "/state/". The default is "/napctl".
	Prefix, Username string
	Password         fleet.Secret
	// A relative path starts at the working directory.
	CAFile, CertFile, KeyFile string
	// TTL is how long the run lock outlives its holder, and how long a call waits for etcd. The default is 5 s.
	TTL time.Duration
}

// ErrLockLost refuses a write between Lock and unlock, once the lock has run
// out. Only a lock in etcd can, when its holder is paused or cut off.
var ErrLockLost = etcdlog.ErrLockLost

// etcdState is the backend for several machines.
type etcdState struct {
	log    *etcdlog.Log
	prefix string
	// What was last decoded, which is touched only within a transaction of the log.
	ledgerVersion string
	lastLedger    *Ledger
	lastRecords   map[string]*decodedRecord

	pastPowers atomic.Pointer[pastPowers]
}

// OpenEtcd opens the store in etcd, and creates it if need be. dir is local, and holds only this user's key for fingerprints.
func OpenEtcd(ctx context.Context, dir string, where Etcd) (*Store, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	e, err := dialEtcd(ctx, where)
	if err != nil {
		return nil, err
	}
	// Later formats have so far only added fields, so an older state needs only its number raised.
	if err := e.log.Prepare(ctx, func(tx *etcdlog.Tx, from int) error {
		if from > 0 {
			return nil
		}
		return putLedger(tx, newLedger())
	}); err != nil {
		return nil, errors.Join(e.failure(err), e.close())
	}
	_ = os.MkdirAll(dir, 0o770) // A user who takes no fingerprint needs no directory.
	return newStore(dir, e), nil
}

// ExistsInEtcd reports whether there is a store, sound or not, and creates nothing.
func ExistsInEtcd(ctx context.Context, where Etcd) (bool, error) {
	e, err := dialEtcd(ctx, where)
	if err != nil {
		return false, err
	}
	exists, err := e.log.Exists(ctx)
	return exists, errors.Join(e.failure(err), e.close())
}

func dialEtcd(ctx context.Context, where Etcd) (e *etcdState, err error) {
	where.Prefix = cmp.Or(where.Prefix, "/napctl")
	e = &etcdState{prefix: where.Prefix, lastRecords: map[string]*decodedRecord{}}
	e.log, err = etcdlog.Dial(ctx, etcdconn.Options(where), currentFormat, ledgerTable, nodesTable, notesTable)
	return e, e.failure(err)
}

func (e *etcdState) close() error { return e.log.Close() }

func (e *etcdState) lock(ctx context.Context, holder string, patience time.Duration) (func() error, error) {
	unlock, err := e.log.Lock(ctx, holder, patience)
	if other, locked := errors.AsType[etcdlog.LockedBy](err); locked {
		return nil, &LockedError{Holder: string(other)}
	}
	if err != nil {
		return nil, e.failure(err)
	}
	return func() error { return e.failure(unlock()) }, nil
}

func (e *etcdState) failure(err error) error {
	if err == nil {
		return nil
	}
	if format, newer := errors.AsType[etcdlog.NewerFormat](err); newer {
		err = newerFormat(int(format))
	} else if is[etcdlog.Damage](err) {
		err = fmt.Errorf("it is damaged: %w. Choose a new prefix, then restore an export with `napctl state import`, "+
			"or else place the holds and leases again and adopt the nodes again", err)
	}
	return fmt.Errorf("state %s: %w", e.prefix, err)
}
