package etcdlog

import (
	"context"
	"encoding/json"
	"strconv"
	"strings"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
)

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

	// Base is a table's last commit to hold every row. BaseWeight is what that costs to read, and Weight what those since do.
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

// present is the keys under now/ at one revision, which is all that a poll reads.
type present struct {
	revision        int64
	asked, answered time.Time

	format         int
	formatRevision int64
	heads          map[string]head
	lockHolder     string
	// firstInTurn is the lease of the writer that has waited longest.
	lockLease, firstInTurn clientv3.LeaseID
}

func (p *present) isEmpty() bool { return p.format == 0 && len(p.heads) == 0 }

func (l *Log) readPresent(ctx context.Context) (*present, error) {
	now := &present{asked: time.Now(), heads: map[string]head{}}
	response, _, err := l.txn(ctx, nil, []clientv3.Op{clientv3.OpGet(l.root+"now/", clientv3.WithPrefix())})
	if err != nil {
		return nil, err
	}
	now.revision, now.answered = response.Header.Revision, time.Now()
	var firstTurn int64
	for _, kv := range found(response) {
		switch key := strings.TrimPrefix(string(kv.Key), l.root); {
		case key == formatKey:
			now.formatRevision = kv.ModRevision
			if now.format, err = strconv.Atoi(string(kv.Value)); err != nil || now.format < 1 {
				return nil, Damage("its format is not a number")
			}
		case key == lockKey:
			now.lockHolder, now.lockLease = string(kv.Value), clientv3.LeaseID(kv.Lease)
		case strings.HasPrefix(key, turnPrefix) && (firstTurn == 0 || kv.CreateRevision < firstTurn):
			firstTurn, now.firstInTurn = kv.CreateRevision, clientv3.LeaseID(kv.Lease)
		// The format comes first in the order of keys. A later one may have other heads.
		case strings.HasPrefix(key, headPrefix) && now.format <= l.format:
			h := head{revision: kv.ModRevision}
			if json.Unmarshal(kv.Value, &h) != nil {
				return nil, Damage(key + " cannot be read")
			}
			now.heads[strings.TrimPrefix(key, headPrefix)] = h
		}
	}
	return now, nil
}

// readCurrent is readPresent for a state that must be of the Log's format.
func (l *Log) readCurrent(ctx context.Context) (*present, error) {
	now, err := l.readPresent(ctx)
	if err != nil {
		return nil, err
	}
	return now, l.checkFormat(now)
}

// supersedes keeps a slow reader from taking the tables backwards. An answer to
// a later question counts even with a lower revision: etcd was restored from a backup.
func (p *present) supersedes(other *present) bool {
	return other == nil || p.revision >= other.revision || p.asked.After(other.answered)
}
