package model

import (
	"errors"
	"fmt"
	"math"
	"slices"
)

// The limits of a model.
const (
	MaxInputs = 32
	maxLeaves = 10_000
)

// branch is a split, or, if low is nil, a leaf's equation.
type branch struct {
	input     int
	cut       float64
	low, high *branch

	constant     float64
	coefficients []float64
}

// box holds the points that are, in each input, above one bound and at most another.
type box struct{ above, atMost []float64 }

func unboundedBox(inputs int) box {
	return box{slices.Repeat([]float64{math.Inf(-1)}, inputs), slices.Repeat([]float64{math.Inf(1)}, inputs)}
}

type region struct {
	box
	leaf *branch
}

// Compile makes the model ready to predict. It fails unless every point is in exactly one leaf.
func (m *Model) Compile() error {
	if len(m.Inputs) < 1 || len(m.Inputs) > MaxInputs {
		return fmt.Errorf("it has %d inputs, and a model has 1 to %d", len(m.Inputs), MaxInputs)
	}
	if len(m.Leaves) < 1 || len(m.Leaves) > maxLeaves {
		return fmt.Errorf("it has %d leaves, and a model has 1 to %d", len(m.Leaves), maxLeaves)
	}
	positions := map[string]int{}
	for i, input := range m.Inputs {
		if _, taken := positions[Key(input.Name)]; taken || input.Name == "" || input.Min > input.Max {
			return fmt.Errorf("input %d needs a name of its own, and a min that is at most its max", i+1)
		}
		positions[Key(input.Name)] = i
	}
	regions := make([]region, len(m.Leaves))
	for i, leaf := range m.Leaves {
		var err error
		if regions[i], err = leaf.region(positions); err != nil {
			return fmt.Errorf("leaf %d %w", i+1, err)
		}
	}
	m.root = join(regions, unboundedBox(len(m.Inputs)))
	if m.root == nil {
		return errors.New("the conditions of its leaves overlap, leave a gap or are out of order")
	}
	return nil
}

func (l Leaf) region(positions map[string]int) (region, error) {
	const unknown = "names %.60q, which is not an input"
	r := region{unboundedBox(len(positions)), &branch{constant: l.Constant, coefficients: make([]float64, len(positions))}}
	for name, coefficient := range l.Coefficients {
		i, known := positions[Key(name)]
		if !known {
			return r, fmt.Errorf(unknown, name)
		}
		r.leaf.coefficients[i] += coefficient
	}
	for _, c := range l.When {
		i, known := positions[Key(c.Input)]
		if !known {
			return r, fmt.Errorf(unknown, c.Input)
		}
		if c.Above != nil {
			r.above[i] = max(r.above[i], *c.Above)
		}
		if c.AtMost != nil {
			r.atMost[i] = min(r.atMost[i], *c.AtMost)
		}
	}
	return r, nil
}

// join rebuilds a tree from its leaves. It returns nil unless they fill the space exactly.
func join(regions []region, space box) *branch {
	if len(regions) == 1 {
		if only := regions[0]; slices.Equal(only.above, space.above) && slices.Equal(only.atMost, space.atMost) {
			return only.leaf
		}
		return nil
	}
	b, before := findCut(regions)
	if b == nil || b.cut <= space.above[b.input] || b.cut >= space.atMost[b.input] {
		return nil
	}
	low, high := box{space.above, slices.Clone(space.atMost)}, box{slices.Clone(space.above), space.atMost}
	low.atMost[b.input], high.above[b.input] = b.cut, b.cut
	b.low, b.high = join(regions[:before], low), join(regions[before:], high)
	if b.low == nil || b.high == nil {
		return nil
	}
	return b
}

// findCut returns the most even split that has the first regions on its lower side and the rest on its upper.
func findCut(regions []region) (best *branch, before int) {
	n := len(regions)
	floors := make([]float64, n)
	for input := range regions[0].above {
		floor, ceiling := math.Inf(1), math.Inf(-1)
		for i, r := range slices.Backward(regions) {
			floor = min(floor, r.above[input])
			floors[i] = floor
		}
		for i := 1; i < n; i++ {
			ceiling = max(ceiling, regions[i-1].atMost[input])
			if ceiling == floors[i] && min(i, n-i) > min(before, n-before) {
				best, before = &branch{input: input, cut: ceiling}, i
			}
		}
	}
	return best, before
}
