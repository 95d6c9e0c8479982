package fleet

import "math"

// Level is one frequency of a node's CPUs.
type Level struct {
	// Speed is relative to any other level's.
	Speed            float64
	Watts, PeakWatts Milliwatts
}

// DrawAt returns the draw of the running node at a load from 0 to 1. level is
// a position in Levels, and is ignored for a node that has none.
func (n *Node) DrawAt(level int, load float64) Milliwatts {
	curve := n.LoadWatts
	if len(n.Levels) > 0 {
		at := n.Levels[min(max(level, 0), len(n.Levels)-1)]
		curve = []Milliwatts{at.Watts, at.PeakWatts}
	} else if len(curve) < 2 {
		curve = []Milliwatts{n.Watts, max(n.Watts, n.PeakWatts)}
	}
	position := min(max(load, 0), 1) * float64(len(curve)-1)
	below := min(int(position), len(curve)-2)
	return curve[below] + Milliwatts(math.Round(float64(curve[below+1]-curve[below])*(position-float64(below))))
}
