package forecast

// The time constants of the predictors, in seconds: a burst of jobs, a working session, and the habits of the site.
const (
	shortTerm  = 7 * 60
	mediumTerm = 2 * 3600
	longTerm   = 14 * 24 * 3600
)

const (
	predictorCount = 6
	// priorTrust is the trust in a predictor with no record. Together the predictors then expect as many jobs as they have
	// seen.
	priorTrust = 1.0 / predictorCount
	// priorJobs is how many jobs it takes to outweigh priorTrust.
	priorJobs = 10
)

// A predictor expects what it remembers to happen again, at the rate at which it happened.
type predictor struct {
	Histogram histogram `json:"memory"`
	// Predicted is the demand that the predictor expected, and Credited its share of the demand that came. Both count
	// typical jobs.
	Predicted float32 `json:"jobs_foretold"`
	Credited  float32 `json:"jobs_credited"`
}

// trust scales the predictor's rates by how right it has been.
func (c *predictor) trust() float64 {
	return (float64(c.Credited) + priorJobs*priorTrust) / (float64(c.Predicted) + priorJobs)
}

type predictors struct {
	BurstSizes    predictor `json:"burst_sizes"`
	SessionSizes  predictor `json:"session_sizes"`
	UsualSizes    predictor `json:"usual_sizes"`
	JustLeft      predictor `json:"levels_just_left"`
	SessionLevels predictor `json:"session_levels"`
	UsualLevels   predictor `json:"usual_levels"`
}

// all is in the order of kinds.
func (c *predictors) all() [predictorCount]*predictor {
	return [...]*predictor{&c.BurstSizes, &c.SessionSizes, &c.UsualSizes, &c.JustLeft, &c.SessionLevels, &c.UsualLevels}
}

var kinds = [predictorCount]kind{
	{sizes, shortTerm}, {sizes, mediumTerm}, {sizes, longTerm},
	{levelsLeft, shortTerm}, {levelsReached, mediumTerm}, {levelsReached, longTerm},
}

// kind says what a predictor remembers, and for how many seconds.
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

// isLongTerm reports whether the span averages over day and night, so that the hour must be allowed for.
func (k kind) isLongTerm() bool { return k.span == longTerm }

// observation returns the count of nodes to remember from a change in the demand, or 0 for none.
func (k kind) observation(before, after int) int {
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
