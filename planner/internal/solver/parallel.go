package solver

import (
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
)

// Parallelism: the answer must not depend on how many cores there are, or on
// which finishes first. So tasks that run together share nothing that could
// steer them: each has its own cache and its own result, and is given its cutoff
// beforehand. Where they share a budget, a search that exhausts it is thrown
// away whole, since where it was cut off is a matter of timing, and whether it
// was is not.

const (
	// forkLevels gives up to 64 tasks, enough to keep the cores busy when branches are uneven.
	forkLevels   = 6
	worthForking = 100
)

// meter counts down a budget of work, in terms visited.
type meter struct{ left atomic.Int64 }

func newMeter(work int64) *meter {
	m := &meter{}
	m.left.Store(work)
	return m
}

func (m *meter) spend(work int64) { m.left.Add(-work) }
func (m *meter) isSpent() bool    { return m.left.Load() <= 0 }

// searchers saves growing the slices of a new searcher for each small part.
var searchers = sync.Pool{New: func() any { return new(searcher) }}

func newSearcher(m *meter) *searcher {
	s, _ := searchers.Get().(*searcher)
	s.meter, s.cache, s.forks = m, cache{}, 0
	return s
}

func (s *searcher) release() { searchers.Put(s) }

// inParallel runs task for each index below n.
func inParallel(n int, task func(i int)) {
	var (
		next    atomic.Int64
		workers sync.WaitGroup
	)
	work := func() {
		for i := int(next.Add(1)) - 1; i < n; i = int(next.Add(1)) - 1 {
			task(i)
		}
	}
	for range min(runtime.GOMAXPROCS(0), n) - 1 {
		workers.Go(work)
	}
	work()
	workers.Wait()
}

// searchOnAllCores is a whole search, which gives nothing unless it ends within the budget.
func searchOnAllCores(p *problem, cutoff, work int64) outcome {
	s := newSearcher(newMeter(work))
	defer s.release()
	s.forks = forkLevels
	if result := s.searchUnder(p, nil, cutoff); !s.meter.isSpent() {
		return result
	}
	return outcome{bound: -unbounded}
}

// fork runs tasks side by side, each with a searcher of its own.
func (s *searcher) fork(n int, task func(s *searcher, i int) outcome) []outcome {
	results := make([]outcome, n)
	inParallel(n, func(i int) {
		forked := newSearcher(s.meter)
		defer forked.release()
		if n == 2 {
			forked.forks = s.forks - 1
		}
		results[i] = task(forked, i)
	})
	return results
}

// searchSideBySide adds to what is known of some parts, if there are enough to
// share out. None may exceed its bound by more than slack.
func (s *searcher) searchSideBySide(parts []*problem, known []*outcome, slack int64) {
	var open []int
	for i := range slices.Backward(parts) {
		if !known[i].isProven() && parts[i].size() >= worthForking && !parts[i].hasHub() && (i == 0 || known[i] != known[i-1]) {
			open = append(open, i)
		}
	}
	if len(open) < 3 {
		return
	}
	results := s.fork(len(open), func(s *searcher, n int) outcome { return s.search(parts[open[n]], known[open[n]].bound+slack) })
	for n, i := range open {
		known[i].absorb(results[n])
	}
}
