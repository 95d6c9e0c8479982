package etcdconn_test

import (
	"context"
	"testing"
	"time"

	"github.com/napctl/napctl/internal/etcdconn"
	"github.com/napctl/napctl/internal/peer"
)

func TestAMemberThatCannotServeIsLeftForAnother(t *testing.T) {
	cluster := peer.StartEtcd(t, 3)
	client, err := etcdconn.Dial(t.Context(), ".", etcdconn.Options{Endpoints: cluster.Endpoints, TTL: time.Second})
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	// Calls go to the members in turn, so this many reach each. Reads come first, since a write is not repeated.
	useAll := func(when string) {
		t.Helper()
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		for inRow := 0; inRow < 6; inRow++ {
			if _, err := client.Get(ctx, "key"); err != nil {
				t.Fatalf("%s: %v", when, err)
			}
			attempt, cancel := context.WithTimeout(ctx, time.Second)
			if _, err := client.Put(attempt, "key", when); etcdconn.IsTransient(err) {
				inRow = -1
			} else if err != nil {
				t.Fatalf("%s: %v", when, err)
			}
			cancel()
		}
	}
	useAll("at first")
	cluster.Pause(0)
	useAll("with a member frozen")
	cluster.Resume(0)
	cluster.Isolate(1)
	useAll("with a member cut off")

	cluster.Kill(2)
	ctx, cancel := context.WithTimeout(t.Context(), time.Second)
	defer cancel()
	if _, err := client.Get(ctx, "key"); !etcdconn.IsTransient(err) {
		t.Fatalf("with one member cut off and one dead, a read gave %v", err)
	}
	cluster.Rejoin(1)
	useAll("with a member dead")
}
