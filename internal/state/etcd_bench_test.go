package state

import (
	"flag"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/testing/peer"
)

var benchNodes = flag.Int("nodes", 100_000, "the size of the fleet in BenchmarkEtcd")

// BenchmarkEtcd goes through the life of one large state, so its parts depend on those before.
func BenchmarkEtcd(b *testing.B) {
	p, ctx := newPlace(b, peer.StartEtcd(b, 3)), b.Context()
	p.TTL = 0
	s, now := p.open(), epoch
	measure := func(name string, work func()) {
		b.Run(name, func(b *testing.B) {
			size := p.written(work)
			for b.Loop() {
				work()
			}
			b.ReportMetric(float64(size), "B-written")
		})
	}
	see := func(n int) (changes []Change) {
		now = now.Add(time.Minute)
		for i := range n {
			node, at := fmt.Sprint("node", i), now
			changes = append(changes, Change{
				Node: node, Edit: func(r *Record) {
					*r = Record{Declared: true, Needs: "switch", LastSeen: fleet.On, Since: at, Updated: at}
				},
				Entry: &Entry{Time: at, User: "root", Command: "apply", Node: node, Action: "seen", Event: Done, Power: fleet.On},
			})
		}
		return changes
	}
	turn := func(l *Ledger) ([]Change, error) {
		l.Turn++
		return nil, nil
	}
	eachNote := func(do func(key string) error) {
		var group sync.WaitGroup
		for i := range *benchNodes {
			group.Go(func() {
				if err := do(fmt.Sprint("sim/node", i)); err != nil {
					b.Error(err)
				}
			})
		}
		group.Wait()
	}

	measure("commit every node", func() { must(b, s.Commit(ctx, see(*benchNodes)...)) })
	measure("commit one node", func() { must(b, s.Commit(ctx, see(1)...)) })
	measure("first snapshot", func() { snapshotOf(b, p.open()) })
	measure("later snapshot", func() { snapshotOf(b, s) })
	measure("poll the ledger", func() { ledgerOf(b, s) })
	measure("recent journal", func() { journalOf(b, s, JournalQuery{Since: now}) })
	measure("first journal with power", func() { journalOf(b, p.open(), JournalQuery{Since: now, WithPower: true}) })
	measure("later journal with power", func() { journalOf(b, s, JournalQuery{Since: now, WithPower: true}) })
	measure("lock and unlock", func() {
		unlock, err := s.Lock(ctx, "a run", 0)
		must(b, err)
		must(b, unlock())
	})
	measure("set every note", func() {
		now = now.Add(time.Minute)
		eachNote(func(key string) error { return s.SetNote(ctx, key, now.String()) })
	})
	measure("read every note", func() {
		eachNote(func(key string) error {
			_, err := s.Note(ctx, key)
			return err
		})
	})
	measure("amend", func() { must(b, s.Amend(ctx, turn)) })
	writers := []*Store{s, p.open(), p.open(), p.open()}
	measure("25 amendments from each of four", func() {
		var group sync.WaitGroup
		for _, s := range writers {
			group.Go(func() {
				for range 25 {
					if err := s.Amend(ctx, turn); err != nil {
						b.Error(err)
					}
				}
			})
		}
		group.Wait()
	})
	must(b, s.Amend(ctx, func(l *Ledger) ([]Change, error) {
		for i := range *benchNodes / 4 {
			l.Leases = append(l.Leases, Lease{ID: i + 1, Owner: "user1", Nodes: []string{fmt.Sprint("node", i)}, Since: now, Until: now})
		}
		return nil, nil
	}))
	measure("amend with a lease for every fourth node", func() { must(b, s.Amend(ctx, turn)) })
}
