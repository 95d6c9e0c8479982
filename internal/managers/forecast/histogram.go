package forecast

import (
	"cmp"
	"math"
	"slices"
)

const (
	// maxBins keeps the stored size and the time of a step the same for any size of machine.
	maxBins = 32
	// minWeight is the weight below which a bin is dropped.
	minWeight = 1e-4
)

// histogram counts how often each number of nodes was seen, with exponential decay. Its bins are in ascending order.
type histogram []bin

type bin struct {
	Nodes int `json:"nodes"`
	// Weight is 1 for each time that the count was seen, less what has faded.
	Weight float32 `json:"weight"`
}

// fade decays the histogram by a number of time constants.
func (m *histogram) fade(spans float64) {
	left, kept := float32(math.Exp(-spans)), (*m)[:0]
	for _, each := range *m {
		each.Weight *= left
		if each.Weight >= minWeight {
			kept = append(kept, each)
		}
	}
	*m = kept
}

func (m *histogram) add(nodes int) {
	if nodes == 0 {
		return
	}
	at, found := slices.BinarySearchFunc(*m, nodes, func(each bin, nodes int) int { return cmp.Compare(each.Nodes, nodes) })
	if !found {
		*m = slices.Insert(*m, at, bin{Nodes: nodes})
	}
	(*m)[at].Weight++
	if bins := *m; len(bins) > maxBins {
		// A bin is merged upwards, never down: a job that is one node short waits as long as a job with no nodes.
		i := cheapest(len(bins)-1, func(i int) float32 { return bins[i].Weight * float32(bins[i+1].Nodes-bins[i].Nodes) })
		bins[i+1].Weight += bins[i].Weight
		*m = slices.Delete(bins, i, i+1)
	}
}

// between returns the bins above low, up to and including high.
func (m histogram) between(low, high int) histogram {
	for len(m) > 0 && m[0].Nodes <= low {
		m = m[1:]
	}
	for len(m) > 0 && m[len(m)-1].Nodes > high {
		m = m[:len(m)-1]
	}
	return m
}

// mean is 1 for an empty histogram.
func (m histogram) mean() float64 {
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
