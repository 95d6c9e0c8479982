package etcdconn_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/ha/etcdconn"
	"github.com/napctl/napctl/internal/testing/peer"
	clientv3 "go.etcd.io/etcd/client/v3"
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

func TestAWatchLogsInAgain(t *testing.T) {
	server := peer.StartSecureEtcd(t)
	client, err := etcdconn.Dial(t.Context(), server.Dir, etcdconn.Options{
		Endpoints: server.Endpoints, Username: peer.EtcdUser, Password: fleet.NewSecret(peer.EtcdPassword),
		CAFile: "ca.pem", CertFile: "client.pem", KeyFile: "client.key", TTL: time.Minute,
	})
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	put, err := client.Put(t.Context(), "/napctl/key", "value")
	if err != nil {
		t.Fatal(err)
	}
	server.EndSessions()
	if seen := <-client.Watch(t.Context(), "/napctl/key", clientv3.WithRev(put.Header.Revision)); len(seen.Events) != 1 {
		t.Errorf("the watch gave %v, %v", seen.Events, seen.Err())
	}
}

func TestNoLoginIsTriedWithALostPassword(t *testing.T) {
	_, err := etcdconn.Dial(t.Context(), "", etcdconn.Options{Endpoints: []string{"http://127.0.0.1:1"}, Username: "u", Password: fleet.LostSecret("it is not set")})
	if !errors.Is(err, fleet.ErrSecretLost) {
		t.Errorf("got %v", err)
	}
}
