package etcdlog

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	mathrand "math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/napctl/napctl/internal/ha/etcdconn"
	"github.com/napctl/napctl/internal/testing/peer"
	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// network lets a test come between a Log and etcd. Its fault is for the next transaction that picks picks.
type network struct {
	pb.KVClient
	picks func(*pb.TxnRequest) bool
	fault func(deliver func() error) error
}

func (n *network) Txn(ctx context.Context, request *pb.TxnRequest, options ...grpc.CallOption) (response *pb.TxnResponse, err error) {
	fault := n.fault
	if fault == nil || !n.picks(request) {
		return n.KVClient.Txn(ctx, request, options...)
	}
	n.fault = nil
	err = fault(func() (err error) {
		response, err = n.KVClient.Txn(context.WithoutCancel(ctx), request, options...)
		return err
	})
	return response, err
}

func isWrite(request *pb.TxnRequest) bool { return len(request.Compare) > 0 }

var errLost = status.Error(codes.Unavailable, "lost")

func dial(t *testing.T, options etcdconn.Options, format int) (*Log, *network) {
	t.Helper()
	l, err := Dial(t.Context(), options, format, []string{MainJournal}, []string{"t"})
	must(t, err)
	t.Cleanup(func() { l.Close() })
	n := &network{KVClient: clientv3.RetryKVClient(l.client), picks: isWrite}
	l.client.KV = clientv3.NewKVFromKVClient(n, l.client)
	must(t, l.Prepare(t.Context(), func(*Tx, int) error { return nil }))
	return l, n
}

// sign adds a letter to a row, so that a write which is lost or doubled shows.
func sign(l *Log, letter string) error {
	return l.Update(context.Background(), func(tx *Tx) error {
		table, err := tx.Table("t")
		if err == nil {
			table.Set("row", table.Get("row")+letter)
		}
		return err
	})
}

func wantSigned(t *testing.T, l *Log, want string) {
	t.Helper()
	must(t, l.View(t.Context(), func(tx *Tx) error {
		table, err := tx.Table("t")
		if err == nil && table.Get("row") != want {
			t.Errorf("the row is %q, want %q", table.Get("row"), want)
		}
		return err
	}))
}

func TestFaultsBetweenALogAndEtcd(t *testing.T) {
	cluster := peer.StartEtcd(t, 1)
	for name, test := range map[string]func(t *testing.T, l, rival *Log, n *network){
		"a lost answer is found out": func(t *testing.T, l, rival *Log, n *network) {
			n.fault = func(deliver func() error) error {
				must(t, errors.Join(deliver(), sign(rival, "b")))
				return errLost
			}
			must(t, sign(l, "a"))
			wantSigned(t, l, "ab")
		},
		"a request that comes late does nothing": func(t *testing.T, l, rival *Log, n *network) {
			var late func() error
			n.fault = func(deliver func() error) error {
				late = deliver
				must(t, sign(rival, "b"))
				return errLost
			}
			must(t, sign(l, "a"))
			must(t, late())
			wantSigned(t, l, "ba")
		},
		"an answer lost for too long is an error": func(t *testing.T, l, rival *Log, n *network) {
			n.fault = func(deliver func() error) error {
				must(t, deliver())
				for range receipts {
					must(t, sign(rival, "b"))
				}
				return errLost
			}
			if err := sign(l, "a"); !strings.Contains(fmt.Sprint(err), "may or may not") {
				t.Errorf("got %v", err)
			}
			wantSigned(t, l, "a"+strings.Repeat("b", receipts))
		},
		"a lock whose answer is lost is held": func(t *testing.T, l, _ *Log, n *network) {
			n.fault = func(deliver func() error) error {
				must(t, deliver())
				return errLost
			}
			_, err := l.Lock(t.Context(), "a run", 0)
			must(t, errors.Join(err, sign(l, "a")))
		},
		"a read outlasts a compaction": func(t *testing.T, l, rival *Log, n *network) {
			must(t, sign(rival, "b"))
			n.picks = func(request *pb.TxnRequest) bool { return request.Success[0].GetRequestRange().Revision > 0 }
			n.fault = func(deliver func() error) error {
				must(t, sign(rival, "c"))
				now, err := rival.readMetadata(t.Context())
				must(t, err)
				_, err = rival.client.Compact(t.Context(), now.revision)
				must(t, err)
				return deliver()
			}
			wantSigned(t, l, "bc")
		},
		"the cluster has one ID": func(t *testing.T, l, rival *Log, _ *network) {
			id, err := l.ClusterID(t.Context())
			must(t, err)
			members, err := rival.client.MemberList(t.Context())
			must(t, err)
			if id == 0 || id != members.Header.ClusterId {
				t.Errorf("got %x, want %x", id, members.Header.ClusterId)
			}
		},
		"a newer version takes the state over": func(t *testing.T, l, _ *Log, _ *network) {
			must(t, sign(l, "a"))
			newer, _ := dial(t, l.options, 2)
			if err := sign(l, "b"); !errors.Is(err, NewerFormat(2)) {
				t.Errorf("got %v", err)
			}
			wantSigned(t, newer, "a")
		},
	} {
		t.Run(name, func(t *testing.T) {
			options := etcdconn.Options{Endpoints: cluster.Endpoints, Prefix: "/" + rand.Text(), TTL: time.Minute}
			l, n := dial(t, options, 1)
			rival, _ := dial(t, options, 1)
			test(t, l, rival, n)
			if n.fault != nil {
				t.Error("the fault did not come about")
			}
		})
	}
}

func TestAnEditToATextChangesFewRows(t *testing.T) {
	random := mathrand.New(mathrand.NewPCG(1, 2))
	// Parts of it repeat, so that chunks do.
	var text []byte
	for i := range 20000 {
		text = fmt.Appendf(text, `{"name":"node%d","on":true},`, i%15000)
	}
	table := &Table{&replica{rows: map[string]string{}}, map[string]string{}}
	for round := range 30 {
		table.SetText(text)
		if round > 0 && len(table.changed) > 12 {
			t.Errorf("an edit changed %d rows of %d", len(table.changed), table.Len())
		}
		for key, value := range table.changed {
			table.stored.rows[key] = value
			if value == "" {
				delete(table.stored.rows, key)
			}
		}
		if got, err := table.Text(); err != nil || !bytes.Equal(got, text) {
			t.Fatalf("round %d reads back differently: %v", round, err)
		}
		at := random.IntN(len(text) - 100)
		text = slices.Replace(text, at, at+random.IntN(100), fmt.Append(nil, random.Int())...)
	}
}
