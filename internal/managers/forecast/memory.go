package forecast

import (
	"cmp"
	"math"
	"slices"
)

const (
	// mostMarks keeps the stored size and the time of a step the same for any size of machine.
	mostMarks = 32
	// faintest is the weight below which a mark is forgotten.
	faintest = 1e-4
)

// memory is a fading histogram of counts of nodes, in rising order.
type memory []mark

type mark struct {
	Nodes int `json:"nodes"`
	// Weight is 1 for each time that the count was seen, less what has faded.
	Weight float32 `json:"weight"`
}

// fade ages the memory by some of its spans.
func (m *memory) fade(spans float64) {
	left, kept := float32(math.Exp(-spans)), (*m)[:0]
	for _, each := range *m {
		each.Weight *= left
		if each.Weight >= faintest {
			kept = append(kept, each)
		}
	}
	*m = kept
}

func (m *memory) add(nodes int) {
	if nodes == 0 {
		return
	}
	at, found := slices.BinarySearchFunc(*m, nodes, func(each mark, nodes int) int { return cmp.Compare(each.Nodes, nodes) })
	if !found {
		*m = slices.Insert(*m, at, mark{Nodes: nodes})
	}
	(*m)[at].Weight++
	if marks := *m; len(marks) > mostMarks {
		// A mark is rounded up, never down: a job that is one node short waits as long as one that has none.
		i := cheapest(len(marks)-1, func(i int) float32 { return marks[i].Weight * float32(marks[i+1].Nodes-marks[i].Nodes) })
		marks[i+1].Weight += marks[i].Weight
		*m = slices.Delete(marks, i, i+1)
	}
}

// between returns the marks above low, up to and with high.
func (m memory) between(low, high int) memory {
	for len(m) > 0 && m[0].Nodes <= low {
		m = m[1:]
	}
	for len(m) > 0 && m[len(m)-1].Nodes > high {
		m = m[:len(m)-1]
	}
	return m
}

// mean is 1 for an empty memory.
func (m memory) mean() float64 {
	if len(m) == 0 {
		return 1
	}
	var nodes, weight float64
	for _, each := range m {
		nodes += float64(each.Weight) * float64(each.Nodes)
		weight += float64(each.Weight)
	}
	return nodes / weight
}

// cheapest returns the first index below n that has the least cost.
func cheapest(n int, cost func(int) float32) (best int) {
	least := cost(0)
	for i := 1; i < n; i++ {
		if c := cost(i); c < least {
			best, least = i, c
		}
	}
	return best
}
