package forecast

import "time"

// A Forecaster learns from the demand that it is shown.
type Forecaster struct {
	Last []time.Time `json:"last"`
	Now  int         `json:"now"`
}

// New returns a Forecaster for nodes that take boot to start.
func New(_ time.Duration) *Forecaster { return &Forecaster{} }

// See records the demand at now: busy nodes, and those that waiting jobs ask for.
func (f *Forecaster) See(now time.Time, demand int) {
	for l := range min(max(demand, f.Now), 1<<16) {
		if l == len(f.Last) {
			f.Last = append(f.Last, now)
		}
		f.Last[l] = now
	}
	f.Now = demand
}

// Keep returns how many of the nodes to keep on, busy ones included.
func (f *Forecaster) Keep(now time.Time, nodes int, patience time.Duration) int {
	n := 0
	for n < len(f.Last) && now.Sub(f.Last[n]) < patience {
		n++
	}
	return min(nodes, max(n, f.Now))
}
