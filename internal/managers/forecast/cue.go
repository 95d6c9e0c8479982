package forecast

// The spans of the cues' memories, in seconds: a burst of jobs, a working session, and the habits of the site.
const (
	shortTerm  = 7 * 60
	mediumTerm = 2 * 3600
	longTerm   = 14 * 24 * 3600
)

const (
	cueCount = 6
	// firstTrust is the trust in a cue that has no record: together they expect as many jobs as they have seen.
	firstTrust = 1.0 / cueCount
	// firstEvidence is how many jobs it takes to outweigh firstTrust.
	firstEvidence = 10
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
	BurstSizes    cue `json:"burst_sizes"`
	SessionSizes  cue `json:"session_sizes"`
	UsualSizes    cue `json:"usual_sizes"`
	JustLeft      cue `json:"levels_just_left"`
	SessionLevels cue `json:"session_levels"`
	UsualLevels   cue `json:"usual_levels"`
}

// all is in the order of kinds.
func (c *cues) all() [cueCount]*cue {
	return [...]*cue{&c.BurstSizes, &c.SessionSizes, &c.UsualSizes, &c.JustLeft, &c.SessionLevels, &c.UsualLevels}
}

var kinds = [cueCount]kind{
	{sizes, shortTerm}, {sizes, mediumTerm}, {sizes, longTerm},
	{levelsLeft, shortTerm}, {levelsReached, mediumTerm}, {levelsReached, longTerm},
}

// kind says what a cue remembers, and for how many seconds.
type kind struct {
	subject subject
	span    float64
}

type subject int

const (
	// sizes are those of the jobs that arrived. Independent users add theirs to whatever is running.
	sizes subject = iota
	// levelsReached are those to which jobs took the demand. Users who wait for results keep it within bounds.
	levelsReached
	// levelsLeft are those from which it fell. A job that ends is often followed by one like it.
	levelsLeft
)

// isHabit reports whether the span averages over day and night, so that the hour must be allowed for.
func (k kind) isHabit() bool { return k.span == longTerm }

// notes returns the count of nodes to remember of a change in the demand, or 0 for none.
func (k kind) notes(before, after int) int {
	switch {
	case k.subject == sizes && after > before:
		return after - before
	case k.subject == levelsReached && after > before:
		return after
	case k.subject == levelsLeft && after < before:
		return before
	}
	return 0
}

// base is what a remembered count is added to, to give a level of demand.
func (k kind) base(demand int) int {
	if k.subject == sizes {
		return demand
	}
	return 0
}
