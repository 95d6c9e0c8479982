package cluster

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/ha/etcdconn"
	"github.com/napctl/napctl/internal/ha/groups"
	"github.com/napctl/napctl/internal/testing/peer"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func join(t *testing.T, endpoints []string, name, config string) *Member {
	t.Helper()
	client, err := etcdconn.Dial(t.Context(), "", etcdconn.Options{Endpoints: endpoints, TTL: 5 * time.Second})
	must(t, err)
	m, err := Join(t.Context(), Options{Client: client, Prefix: "/test", TTL: 5 * time.Second, Info: Info{Name: name, Config: config}})
	must(t, err)
	t.Cleanup(func() {
		m.Leave()
		_ = client.Close()
	})
	must(t, m.ReportConfig(t.Context(), config, "new"))
	return m
}

func await(t *testing.T, m *Member, holds func(*View) bool) {
	t.Helper()
	for v := m.View(); !holds(v); v = m.View() {
		select {
		case <-v.Changed():
		case <-time.After(time.Minute):
			t.Fatalf("%s still sees %+v", m.name, v.Members)
		}
	}
}

func TestMembers(t *testing.T) {
	etcd := peer.StartEtcd(t, 1)
	odd, a, b := join(t, etcd.Endpoints, "odd", "old"), join(t, etcd.Endpoints, "a", "new"), join(t, etcd.Endpoints, "b", "new")
	for _, m := range []*Member{odd, a, b} {
		await(t, m, func(v *View) bool { return len(v.Members) == 3 && v.Leader == "a" && v.Members[0].Refused })
	}

	var served atomic.Int32
	begun := make(chan struct{})
	Handle(a, "echo", func(ctx context.Context, text string) (string, error) {
		served.Add(1)
		if text == "hang" {
			close(begun)
			<-ctx.Done()
		}
		return text, nil
	})
	revision := func() int64 {
		answer, err := b.client.Get(t.Context(), "none")
		must(t, err)
		return answer.Header.Revision
	}
	const calls = 2000
	before := revision()
	var calling sync.WaitGroup
	for i := range calls {
		calling.Go(func() {
			if got, err := Call[string](t.Context(), b, "a", "echo", fmt.Sprint(i)); err != nil || got != fmt.Sprint(i) {
				t.Errorf("call %d gave %q, %v", i, got, err)
			}
		})
	}
	calling.Wait()
	if served.Load() != calls || revision()-before > calls/4 {
		t.Errorf("%d calls were served, in %d writes", served.Load(), revision()-before)
	}

	var large strings.Builder
	for large.Len() < 3<<20 {
		large.WriteString(rand.Text())
	}
	if got, err := Call[string](t.Context(), b, "a", "echo", large.String()); err != nil || got != large.String() {
		t.Errorf("a call larger than etcd takes gave %d bytes, %v", len(got), err)
	}

	go func() {
		<-begun
		a.Leave()
	}()
	if _, err := Call[string](t.Context(), b, "a", "echo", "hang"); !errors.Is(err, ErrGone) {
		t.Errorf("a call to a member that leaves gave %v", err)
	}
	await(t, b, func(v *View) bool { return v.Leader == "b" })

	// One whose lease has run out comes back, as the youngest.
	_, err := b.client.Revoke(t.Context(), b.View().Find("odd").lease)
	must(t, err)
	// It may find out only here that its lease is gone.
	if err := odd.ReportConfig(t.Context(), "old", "new"); !errors.Is(err, ErrGone) {
		must(t, err)
	}
	await(t, b, func(v *View) bool { return len(v.Members) == 2 && v.Members[1].Name == "odd" })
}

func TestShares(t *testing.T) {
	nodes := make([]fleet.Node, 8)
	for i := range nodes {
		nodes[i].Name = fmt.Sprint("n", i)
	}
	nodes[0].Group, nodes[1].Group, nodes[2].Group, nodes[6].Site, nodes[7].Site = "big", "big", "big", "far", "lost"
	f, err := fleet.New(nodes)
	must(t, err)
	members := []Peer{{Info: Info{Name: "a"}}, {Info: Info{Name: "b", Sites: []string{"far"}}}, {Info: Info{Name: "odd", Sites: []string{"lost"}}, Refused: true}}
	for want, c := range map[string]struct {
		owners     map[string]string
		roundRobin bool
	}{
		"a: n[3,5] b: n[0-2,4,6]": {roundRobin: true},
		"a: n[3-4] b: n[0-2,5-6]": {owners: map[string]string{"n0": "b", "n3": "a", "n4": "a", "n5": "b", "n6": "b"}},
		// The newcomer b is given some of what a had.
		"a: n[3-5] b: n[0-2,6]": {owners: map[string]string{"n0": "a", "n3": "a", "n4": "a", "n5": "a"}},
	} {
		shares := assignShares(&View{Members: members, owners: c.owners}, f, groups.Of(f, 1), c.roundRobin)
		if got := fmt.Sprintf("a: %s b: %s", shares["a"].Nodes, shares["b"].Nodes); got != want || len(shares) != 2 {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
