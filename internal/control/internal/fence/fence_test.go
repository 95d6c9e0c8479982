package fence

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/napctl/napctl/internal/config"
	"github.com/napctl/napctl/internal/control/executor"
	"github.com/napctl/napctl/internal/state"
	"github.com/napctl/napctl/internal/util/wait"
	"github.com/napctl/napctl/planner"
)

var seeds = flag.Int("seeds", 10, "how many seeded histories to run")

const fenceAfter = 10 * time.Second

// room is some members that share a state, and the devices that they send to.
type room struct {
	t     *testing.T
	store *state.Store

	mu sync.Mutex
	// inFlight has the commands that are claimed, and have neither reached their device nor run out.
	inFlight      map[*Intent]string
	sent, refused int
}

// send stands still before the claim and after it, as a process that is paused would.
func (r *room) send(sender *Sender, intent Intent, before, after time.Duration) {
	time.Sleep(before)
	ledger, err := r.store.Ledger(r.t.Context())
	if err != nil {
		r.t.Error(err)
		return
	}
	err = sender.Send(r.t.Context(), intent, func(ctx context.Context) error {
		r.claimed(sender.By, &intent, ledger.Epoch)
		wait.For(ctx, after)
		r.mu.Lock()
		defer r.mu.Unlock()
		delete(r.inFlight, &intent)
		return nil
	})
	r.mu.Lock()
	defer r.mu.Unlock()
	if errors.Is(err, executor.ErrVetoed) {
		r.refused++
	} else if err != nil {
		r.t.Error(err)
	}
}

func (r *room) claimed(member string, intent *Intent, epochNow int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if intent.Epoch != epochNow {
		r.t.Errorf("%s may send %+v in epoch %d", member, intent, epochNow)
	}
	for late, by := range r.inFlight {
		if by != member && late.Nodes[0] == intent.Nodes[0] && late.Action != intent.Action {
			r.t.Errorf("%s may send %+v, while %+v of %s may still arrive", member, intent, late, by)
		}
	}
	r.inFlight[intent], r.sent = member, r.sent+1
}

// Members take the run lock from each other, while the commands of earlier runs are held up for up to twice fence_after.
// Every event has an instant of its own, so a seed replays: go test -run 'Late/seed=7$'.
func TestALateCommandNeverMeetsItsOpposite(t *testing.T) {
	sent, refused := 0, 0
	for seed := range uint64(*seeds) {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r := runHistory(t, rand.New(rand.NewPCG(seed, 0)))
				sent, refused = sent+r.sent, refused+r.refused
			})
		})
	}
	if sent == 0 || refused == 0 {
		t.Errorf("%d commands were sent and %d refused, so the histories show nothing", sent, refused)
	}
}

func runHistory(t *testing.T, rng *rand.Rand) *room {
	dir := t.TempDir()
	store, err := state.Open(t.Context(), dir)
	if err != nil {
		t.Fatal(err)
	}
	defer store.Close()
	r, site := &room{t: t, store: store, inFlight: map[*Intent]string{}}, &config.Site{Cluster: config.Cluster{FenceAfter: fenceAfter}}
	var senders []*Sender
	for _, name := range []string{"a", "b", "c"} {
		sender := NewSender(Options{Site: site, Store: store, Dir: dir, By: name, Now: time.Now})
		defer sender.Close()
		senders = append(senders, sender)
	}
	upTo := func(most time.Duration) time.Duration { return time.Duration(rng.Int64N(int64(most))) }
	var commands sync.WaitGroup
	for range 15 {
		sender, epoch := senders[rng.IntN(len(senders))], &Epoch{Store: store}
		if err := epoch.End(t.Context(), 0); err != nil {
			t.Fatal(err)
		}
		number, _ := epoch.Number()
		for _, node := range []string{"n1", "n2", "n3"} {
			intent := Intent{Epoch: number, Action: []planner.Action{planner.Start, planner.Stop}[rng.IntN(2)], Nodes: []string{node}}
			before, after := upTo(4*time.Second), upTo(2*fenceAfter)
			commands.Go(func() { r.send(sender, intent, before, after) })
		}
		time.Sleep(upTo(fenceAfter))
	}
	commands.Wait()
	if ledger, err := store.Ledger(t.Context()); err != nil || len(ledger.Claims) > 0 {
		t.Errorf("claims are left once every command has ended: %+v, %v", ledger, err)
	}
	return r
}
