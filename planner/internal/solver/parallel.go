package solver

import (
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
)

// Parallelism: the solution must not depend on the number of cores, or on which task finishes first. So concurrent tasks
// share nothing that could influence them: each has its own cache and result, and gets its cutoff beforehand. Tasks may
// share a budget. A search that exhausts it is discarded, because where the search was cut off depends on timing, while
// whether it was cut off does not.

const (
	// forkLevels gives up to 64 tasks, enough to keep the cores busy when branches are uneven.
	forkLevels   = 6
	worthForking = 100
)

// workCounter counts down a budget of work, in terms visited.
type workCounter struct{ left atomic.Int64 }

func newWorkCounter(work int64) *workCounter {
	m := &workCounter{}
	m.left.Store(work)
	return m
}

func (m *workCounter) spend(work int64) { m.left.Add(-work) }
func (m *workCounter) isSpent() bool    { return m.left.Load() <= 0 }

// searchers saves growing the slices of a new searcher for each small part.
var searchers = sync.Pool{New: func() any { return new(searcher) }}

func newSearcher(m *workCounter) *searcher {
	s, _ := searchers.Get().(*searcher)
	s.work, s.cache, s.forks = m, cache{}, 0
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

// searchOnAllCores runs a complete search in parallel. It returns no solution unless it ends within the budget.
func searchOnAllCores(p *problem, cutoff, work int64) outcome {
	s := newSearcher(newWorkCounter(work))
	defer s.release()
	s.forks = forkLevels
	result := s.searchUnder(p, nil, cutoff)
	if !s.work.isSpent() {
		return result
	}
	return outcome{bound: -unbounded}
}

// fork runs tasks side by side, each with a searcher of its own.
func (s *searcher) fork(n int, task func(s *searcher, i int) outcome) []outcome {
	results := make([]outcome, n)
	inParallel(n, func(i int) {
		forked := newSearcher(s.work)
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
		known[i].combine(results[n])
	}
}
