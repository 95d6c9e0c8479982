package learn

import (
	"cmp"
	"math"
	"slices"

	"github.com/napctl/napctl/internal/learn/model"
)

// The constants of M5 (Quinlan 1992) and M5' (Wang and Witten 1997), as Weka's M5P has them.
const (
	// A node is not split if it has fewer rows, or if its deviation is a smaller share of the whole's.
	leastRows, leastDeviation = 4, 0.05
	// Each side of a split has at least one in so many of the rows, which bounds the depth.
	smallestSide = 5
	// parameterCost weighs a parameter in the estimate of the error on unseen rows.
	parameterCost = 2
	// An equation whose error is a smaller share of the whole's deviation is exact.
	exact = 1e-5
	// smoothing is the weight, in rows, of a parent's equation against its child's.
	smoothing = 15
)

// node is a leaf if low is nil. Every node has an equation.
type node struct {
	equation
	rows      int
	input     int
	cut       float64
	low, high *node

	// tested lists the inputs of the splits from here down, pruned ones included.
	tested []int
	// squares and size are the squared error and the parameters of the pruned subtree.
	squares float64
	size    int
}

// grow splits the rows, which it reorders, and prunes on the way back up. overall is the deviation of all rows.
func grow(rows []sample, overall float64) *node {
	n := &node{rows: len(rows)}
	if len(rows) >= leastRows && deviation(rows) > leastDeviation*overall {
		if input, cut, found := bestSplit(rows); found {
			lower := 0
			for i, row := range rows {
				if row.inputs[input] <= cut {
					rows[lower], rows[i] = row, rows[lower]
					lower++
				}
			}
			n.input, n.cut, n.low, n.high = input, cut, grow(rows[:lower], overall), grow(rows[lower:], overall)
			n.tested = slices.Compact(slices.Sorted(slices.Values(slices.Concat(n.low.tested, n.high.tested, []int{input}))))
		}
	}
	n.equation = regress(rows, n.tested)
	for _, row := range rows {
		miss := row.target - n.at(row.inputs)
		n.squares += miss * miss
	}
	n.size = n.parameters()
	if n.low != nil {
		n.prune(overall)
	}
	return n
}

// prune keeps the node's subtree only if it is expected to do better than the node's own equation.
func (n *node) prune(overall float64) {
	squares, size := n.low.squares+n.high.squares, n.low.size+n.high.size+1
	if own := expectedError(n.squares, n.rows, n.size); own <= expectedError(squares, n.rows, size) || own < exact*overall {
		n.low, n.high = nil, nil
	} else {
		n.squares, n.size = squares, size
	}
}

// expectedError raises the error on the rows seen to what may be expected on others.
func expectedError(squares float64, rows, parameters int) float64 {
	factor := 10.0
	if rows > parameters {
		factor = float64(rows+parameterCost*parameters) / float64(rows-parameters)
	}
	return factor * math.Sqrt(squares/float64(rows))
}

// bestSplit finds the cut that most reduces the standard deviation of the target.
func bestSplit(rows []sample) (input int, cut float64, found bool) {
	type point struct{ value, offset float64 }
	points, mean := make([]point, len(rows)), meanTarget(rows)
	margin, least := max(len(rows)/smallestSide, leastRows/2), math.Inf(1)
	for i := range rows[0].inputs {
		var low, high sums
		for r, row := range rows {
			points[r] = point{row.inputs[i], row.target - mean}
			high.add(points[r].offset, 1)
		}
		slices.SortFunc(points, func(a, b point) int { return cmp.Compare(a.value, b.value) })
		for r, p := range points[:len(rows)-margin] {
			low.add(p.offset, 1)
			high.add(p.offset, -1)
			if next := points[r+1].value; r+1 >= margin && next > p.value {
				// Rounding must not choose between equal splits.
				if left := low.weightedDeviation() + high.weightedDeviation(); left < least*(1-1e-9) {
					least, input, cut, found = left, i, p.value+(next-p.value)/2, true
					if cut >= next {
						cut = p.value
					}
				}
			}
		}
	}
	if short := model.Round(cut, digits); found && !slices.ContainsFunc(rows, func(s sample) bool {
		return s.inputs[input] <= short != (s.inputs[input] <= cut)
	}) {
		cut = short
	}
	return input, cut, found
}

type sums struct{ count, values, squares float64 }

func (s *sums) add(value, times float64) {
	s.count, s.values, s.squares = s.count+times, s.values+times*value, s.squares+times*value*value
}

// weightedDeviation is the standard deviation times the count.
func (s *sums) weightedDeviation() float64 {
	return math.Sqrt(max(s.count*s.squares-s.values*s.values, 0))
}
