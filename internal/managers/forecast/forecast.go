// Package forecast decides how many nodes to keep on for demand that has not come yet. It has no I/O and no clock.
//
// It works in three steps. Several predictors each say how often a job will take the demand to each level, and are trusted
// as far as they have been right (predictor.go, outlook.go). That gives each spare node a worth: the waits that it saves per
// second of idling (worth.go). The caller's patience then says what worth is enough.
package forecast

import "time"

const (
	// shortestStep is how long a forecast stands while the demand does not change.
	shortestStep = 30 * time.Second
	// longestStep is the longest gap between calls that counts as a quiet period. A longer gap counts as not observed.
	longestStep = 6 * time.Hour
	// maxNodes bounds every count, so that sums of them cannot overflow.
	maxNodes = 1 << 24
)

// A Forecaster learns from the demand that it is shown. Its JSON has all that it has learned, but not the boot time, which
// is configuration. So unmarshal into a Forecaster from New.
type Forecaster struct {
	boot time.Duration
	learned
}

// New returns a Forecaster for nodes that take boot to start.
func New(boot time.Duration) *Forecaster {
	return &Forecaster{boot: max(boot, 0), learned: learned{Version: formatVersion, Nodes: maxNodes}}
}

// See records the demand at now: busy nodes, and those that waiting jobs ask for.
func (f *Forecaster) See(now time.Time, demand int) {
	demand = min(max(demand, 0), maxNodes)
	// Whole seconds with no monotonic reading are what the stored form holds.
	now = time.Unix(now.Unix(), 0).UTC()
	elapsed := now.Sub(f.Seen)
	switch {
	case elapsed > longestStep:
		f.resume(elapsed.Seconds())
	case elapsed < 0:
		// The clock was set back. The step takes no time, so that nothing is learned or forgotten twice.
		f.learn(0, demand)
	case elapsed < shortestStep && demand == f.Demand:
		return
	default:
		f.learn(elapsed.Seconds(), demand)
	}
	before := f.Demand
	f.Seen, f.Demand = now, demand
	f.updateWorth(before, max(elapsed, 0))
}

// Keep returns how many of the nodes to keep on, busy ones included. Jobs wait about as long as under an idle timer of
// patience. It also tells the Forecaster that the demand has not changed, and so should be called every minute or so.
func (f *Forecaster) Keep(now time.Time, nodes int, patience time.Duration) int {
	nodes = min(max(nodes, 0), maxNodes)
	if nodes != f.Nodes {
		f.Nodes = nodes
		f.updateWorth(f.Demand, 0)
	}
	f.See(now, f.Demand)
	keep, price := f.Demand, priceOfWait(patience)
	for _, b := range f.Spares {
		if float64(b.Worth)*price < 1 {
			break
		}
		keep = b.UpTo
	}
	return min(keep, nodes)
}

// learn records that the demand was unchanged for some seconds, and then became demand.
func (f *Forecaster) learn(seconds float64, demand int) {
	f.updateTrust(seconds, demand)
	// Jobs that arrive at a full machine cannot be seen, so such a time says nothing of the hour.
	if f.Demand < f.Nodes {
		f.Week.record(f.Seen, seconds, demand > f.Demand)
	}
	f.Watched = min(f.Watched+int(seconds), longTerm)
	for i, c := range f.Predictors.all() {
		c.Histogram.fade(seconds / kinds[i].span)
		c.Histogram.add(kinds[i].observation(f.Demand, demand))
	}
}

// resume handles a period that was not observed. It fades the short-term memories, and keeps the site's habits.
func (f *Forecaster) resume(seconds float64) {
	for i, c := range f.Predictors.all() {
		if !kinds[i].isLongTerm() {
			c.Histogram.fade(seconds / kinds[i].span)
		}
	}
	f.Spares = nil
}
