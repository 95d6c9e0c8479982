package forecast

// The spans of the cues' memories, in seconds: a burst of jobs, a working session, and the habits of the site.
const (
	shortTerm  = 10 * 60
	mediumTerm = 3 * 3600
	longTerm   = 14 * 24 * 3600
)

const (
	cueCount = 6
	// firstTrust is the trust in a cue that has no record: together they expect as many jobs as they have seen.
	firstTrust = 1.0 / cueCount
	// firstEvidence is how many jobs it takes to outweigh firstTrust.
	firstEvidence = 5
)

// A cue is one guess at the jobs to come: that what it remembers will happen again, at the rate at which it happened.
type cue struct {
	Memory memory `json:"memory"`
	// Foretold is the demand that it expected, and Credited its share of the demand that came. Both count typical jobs.
	Foretold float32 `json:"jobs_foretold"`
	Credited float32 `json:"jobs_credited"`
}

// trust scales the cue's rates.
func (c *cue) trust() float64 {
	return (float64(c.Credited) + firstEvidence*firstTrust) / (float64(c.Foretold) + firstEvidence)
}

type cues struct {
	BurstSizes   cue `json:"burst_sizes"`
	SessionSizes cue `json:"session_sizes"`
	UsualSizes   cue `json:"usual_sizes"`
	BurstPeaks   cue `json:"burst_peaks"`
	SessionPeaks cue `json:"session_peaks"`
	UsualPeaks   cue `json:"usual_peaks"`
}

// all is in the order of kinds.
func (c *cues) all() [cueCount]*cue {
	return [...]*cue{&c.BurstSizes, &c.SessionSizes, &c.UsualSizes, &c.BurstPeaks, &c.SessionPeaks, &c.UsualPeaks}
}

var kinds = [cueCount]kind{
	{span: shortTerm}, {span: mediumTerm}, {span: longTerm},
	{span: shortTerm, peaks: true}, {span: mediumTerm, peaks: true}, {span: longTerm, peaks: true},
}

// A kind of cue remembers either the sizes of jobs, which will come on top of the demand of the moment, or the levels
// from which the demand fell, to which it will return: a job that ends is often followed by one like it.
type kind struct {
	span  float64
	peaks bool
}

// isHabit reports whether the span averages over day and night, so that the hour must be allowed for.
func (k kind) isHabit() bool { return k.span == longTerm }

// notes returns the count of nodes to remember of a change in the demand, or 0 for none.
func (k kind) notes(before, after int) int {
	switch {
	case k.peaks && after < before:
		return before
	case !k.peaks && after > before:
		return after - before
	}
	return 0
}

// base is what a remembered count is added to, to give a level of demand.
func (k kind) base(demand int) int {
	if k.peaks {
		return 0
	}
	return demand
}
