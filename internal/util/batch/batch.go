// Package batch turns calls that arrive together into one request: many
// instances in one EC2 query, many outlets in one SNMP packet, many journal
// entries in one transaction.
package batch

import (
	"context"
	"sync"
	"time"

	"github.com/napctl/napctl/internal/util/trace"
)

// Result is the outcome for one item.
type Result[Out any] struct {
	Value Out
	Err   error
}

// Batcher gathers items. The zero value needs only Run to be usable.
type Batcher[In, Out any] struct {
	// Run serves a batch, with one result for each item, in order. Batches run
	// one at a time. Its context ends when every caller has given up.
	Run func(ctx context.Context, items []In) []Result[Out]
	// Window is how long a batch waits for more items before it runs.
	Window time.Duration

	mu        sync.Mutex
	gathering *group[In, Out]
	// ended is closed once the newest batch has ended. A mutex in its place would stop synctest's clock.
	ended chan struct{}
}

type group[In, Out any] struct {
	calls   []call[In, Out]
	waiting int
	cancel  context.CancelFunc
}

type call[In, Out any] struct {
	item      In
	abandoned <-chan struct{}
	reply     chan Result[Out]
}

// Do adds item to the next batch and waits for its result. An item whose
// context ends before its batch begins is left out of it.
func (b *Batcher[In, Out]) Do(ctx context.Context, item In) (Out, error) {
	reply := make(chan Result[Out], 1)
	b.mu.Lock()
	g := b.gathering
	if g == nil {
		batchCtx, cancel := context.WithCancel(context.WithoutCancel(ctx))
		g = &group[In, Out]{cancel: cancel}
		earlier := b.ended
		b.gathering, b.ended = g, make(chan struct{})
		go b.serve(batchCtx, g, earlier, b.ended)
	}
	g.calls = append(g.calls, call[In, Out]{item, ctx.Done(), reply})
	g.waiting++
	b.mu.Unlock()

	select {
	case result := <-reply:
		return result.Value, result.Err
	case <-ctx.Done():
		b.mu.Lock()
		defer b.mu.Unlock()
		g.waiting--
		if g.waiting == 0 {
			b.seal(g)
			g.cancel()
		}
		var none Out
		return none, ctx.Err()
	}
}

// seal makes later items join a new batch. The caller holds mu.
func (b *Batcher[In, Out]) seal(g *group[In, Out]) {
	if b.gathering == g {
		b.gathering = nil
	}
}

func (b *Batcher[In, Out]) serve(ctx context.Context, g *group[In, Out], earlier, ended chan struct{}) {
	defer close(ended)
	defer g.cancel()
	time.Sleep(b.Window)
	if earlier != nil {
		<-earlier
	}
	b.mu.Lock()
	b.seal(g)
	b.mu.Unlock()

	var (
		items   []In
		replies []chan Result[Out]
	)
	for _, c := range g.calls {
		select {
		case <-c.abandoned:
		default:
			items, replies = append(items, c.item), append(replies, c.reply)
		}
	}
	if len(items) == 0 {
		return
	}
	// The context comes from the first caller. A shared request must not be traced as that caller's node.
	if len(g.calls) > 1 {
		ctx = trace.WithNode(ctx, "")
	}
	for i, result := range b.Run(ctx, items) {
		replies[i] <- result
	}
}

// All gives n items the same outcome.
func All[Out any](n int, err error) []Result[Out] {
	results := make([]Result[Out], n)
	for i := range results {
		results[i].Err = err
	}
	return results
}
