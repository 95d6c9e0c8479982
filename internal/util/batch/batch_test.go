package batch_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/napctl/napctl/internal/util/batch"
	"github.com/napctl/napctl/internal/util/trace"
)

const (
	window  = 10 * time.Millisecond
	runTime = time.Second
	forever = time.Hour
)

var errNegative = errors.New("negative")

// doubler takes runTime over each batch, and logs it when it ends.
type doubler struct {
	batch.Batcher[int, int]
	t       *testing.T
	callers sync.WaitGroup
	mu      sync.Mutex
	log     []string
}

func newDoubler(t *testing.T) *doubler {
	d, began := &doubler{t: t}, time.Now()
	d.Window = window
	d.Run = func(ctx context.Context, items []int) []batch.Result[int] {
		select {
		case <-time.After(runTime):
		case <-ctx.Done():
		}
		d.mu.Lock()
		defer d.mu.Unlock()
		d.log = append(d.log, fmt.Sprint(items, " at ", time.Since(began)))
		if ctx.Err() != nil {
			return batch.All[int](len(items), ctx.Err())
		}
		results := make([]batch.Result[int], len(items))
		for i, item := range items {
			results[i].Value = 2 * item
			if item < 0 {
				results[i].Err = errNegative
			}
		}
		return results
	}
	return d
}

// call makes a call that gives up after patience, and returns once it is waiting.
func (d *doubler) call(item int, patience time.Duration, want error) {
	d.callers.Go(func() {
		ctx, cancel := context.WithTimeout(d.t.Context(), patience)
		defer cancel()
		if got, err := d.Do(ctx, item); !errors.Is(err, want) || err == nil && got != 2*item {
			d.t.Errorf("Do(%d) = %d, %v; want the error %v", item, got, err, want)
		}
	})
	synctest.Wait()
}

func (d *doubler) wantLog(want string) {
	d.t.Helper()
	d.callers.Wait()
	time.Sleep(forever)
	d.mu.Lock()
	defer d.mu.Unlock()
	if got := fmt.Sprint(d.log); got != want {
		d.t.Errorf("ran %s, want %s", got, want)
	}
}

func TestCallsWithinTheWindowShareABatchAndKeepTheirOwnResults(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := newDoubler(t)
		d.call(1, forever, nil)
		d.call(-2, forever, errNegative)
		time.Sleep(window / 2)
		d.call(3, forever, nil)
		d.wantLog("[[1 -2 3] at 1.01s]")
	})
}

func TestCallsDuringABatchGatherForTheNext(t *testing.T) {
	// On the real clock, because synctest cannot see past a wait for a mutex.
	began, release := make(chan []int), make(chan struct{})
	b := batch.Batcher[int, int]{Run: func(_ context.Context, items []int) []batch.Result[int] {
		began <- items
		<-release
		return batch.All[int](len(items), nil)
	}}
	var callers sync.WaitGroup
	for item := range 4 {
		ctx := &watched{Context: t.Context(), joined: make(chan struct{})}
		callers.Go(func() { _, _ = b.Do(ctx, item) })
		<-ctx.joined
		if item == 0 {
			<-began
		}
	}
	close(release)
	if got := fmt.Sprint(<-began); got != "[1 2 3]" {
		t.Errorf("the second batch is %s, want [1 2 3]", got)
	}
	callers.Wait()
}

// watched tells when Do has taken its item, which is when it first asks for Done.
type watched struct {
	context.Context
	once   sync.Once
	joined chan struct{}
}

func (w *watched) Done() <-chan struct{} {
	w.once.Do(func() { close(w.joined) })
	return w.Context.Done()
}

func TestAbandonedItemIsLeftOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := newDoubler(t)
		d.call(1, window/2, context.DeadlineExceeded)
		d.call(2, forever, nil)
		d.call(3, 0, context.DeadlineExceeded)
		d.wantLog("[[2] at 1.01s]")
	})
}

func TestAbandonedBatchDoesNotRunOrSpoilTheNext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := newDoubler(t)
		d.call(1, 0, context.DeadlineExceeded)
		time.Sleep(window / 2)
		d.call(2, forever, nil)
		d.wantLog("[[2] at 1.015s]")
	})
}

func TestBatchEndsOnlyWhenItsLastCallerGivesUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := newDoubler(t)
		d.call(1, 100*time.Millisecond, context.DeadlineExceeded)
		d.call(2, 500*time.Millisecond, context.DeadlineExceeded)
		d.wantLog("[[1 2] at 500ms]")
	})
}

func TestBatchesRunOneAtATime(t *testing.T) {
	served := 0 // Unguarded, so that an overlap is a race.
	b := batch.Batcher[int, int]{Run: func(_ context.Context, items []int) []batch.Result[int] {
		served += len(items)
		return batch.All[int](len(items), nil)
	}}
	var callers sync.WaitGroup
	for range 50 {
		callers.Go(func() {
			for item := range 100 {
				_, _ = b.Do(t.Context(), item)
			}
		})
	}
	callers.Wait()
	if served != 5000 {
		t.Errorf("served %d items, want 5000", served)
	}
}

func TestOnlyABatchOfOneIsTracedUnderItsNode(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var named []string
		defer trace.Listen(func(event trace.Event) { named = append(named, event.Node) })()
		b := batch.Batcher[string, int]{Window: window, Run: func(ctx context.Context, nodes []string) []batch.Result[int] {
			trace.Printf(ctx, "test", "a request")
			return batch.All[int](len(nodes), nil)
		}}
		for _, nodes := range [][]string{{"a"}, {"a", "b"}} {
			var callers sync.WaitGroup
			for _, node := range nodes {
				callers.Go(func() { _, _ = b.Do(trace.WithNode(t.Context(), node), node) })
			}
			callers.Wait()
		}
		if want := []string{"a", ""}; !slices.Equal(named, want) {
			t.Errorf("the requests name %q, want %q", named, want)
		}
	})
}
