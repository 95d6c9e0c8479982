package pqueue

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestPopsLikeAStableSort(t *testing.T) {
	type pair struct{ priority, arrival int }
	rng := rand.New(rand.NewPCG(1, 1))
	var (
		q         Queue[int, int]
		want, got []pair
	)
	for i := range 500 {
		want = append(want, pair{rng.IntN(20), i})
		q.Push(want[i].priority, i)
	}
	slices.SortStableFunc(want, func(a, b pair) int { return cmp.Compare(a.priority, b.priority) })
	for q.Len() > 0 {
		priority, arrival := q.Pop()
		got = append(got, pair{priority, arrival})
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
