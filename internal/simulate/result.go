package simulate

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/energy"
)

// Result covers the time from 0 to the end of the last job, application or sample.
type Result struct {
	// Settings are what sets the run apart from the others of a comparison.
	Settings []Setting
	Baseline Baseline
	Start    time.Time
	Length   time.Duration

	// Jobs have ended, and Unfinished jobs have not. Skipped counts by reason those that never arrived.
	Jobs, Unfinished int
	Skipped          map[string]int
	// Stalled says that the run ended because work waited for nodes that never came.
	Stalled bool
	// The waits are of the jobs that started.
	MeanWait, P95Wait, LongestWait time.Duration
	Violations                     int

	ITKWh, CoolingKWh, Money, CO2Kg float64
	energy.Basis
	HasTemperatures  bool
	RedLineCrossings int
	OverRedLine      time.Duration

	Starts, Stops, FailedSteps, Messages, Plans int

	Replay ReplayResult
	VMs    VMResult
	Earned ProfitResult
	Leases LeaseResult
	Parts  []Part
	Series []Point
	// Warnings are sentences.
	Warnings []string

	waits []time.Duration
	// allOn is what the fleet draws when it is idle, which tells fleets apart.
	allOn fleet.Milliwatts
}

// ReplayResult is about the jobs that started on the nodes that their log names. A job's added wait is how much later than in the
// log it started.
type ReplayResult struct {
	// Delayed counts the jobs that have an added wait.
	Jobs, Delayed    int
	LongestAddedWait time.Duration

	addedSeconds float64
}

func (p *ReplayResult) add(wait time.Duration) {
	p.Jobs, p.LongestAddedWait, p.addedSeconds = p.Jobs+1, max(p.LongestAddedWait, wait), p.addedSeconds+wait.Seconds()
	if wait > 0 {
		p.Delayed++
	}
}

// MeanAddedWait is over all of the jobs, including those that were not delayed.
func (p ReplayResult) MeanAddedWait() time.Duration {
	return time.Duration(p.addedSeconds / float64(max(p.Jobs, 1)) * float64(time.Second))
}

// VMResult is zero for a site with no VMs. Its times are added up over VMs or hosts, and so are in seconds, which cannot overflow.
type VMResult struct {
	// Migrations counts only the migrations that succeeded.
	Count, Migrations, FailedMigrations int
	// DownSeconds is the time for which VMs were not running.
	MigratingSeconds, DownSeconds float64
	// OverloadSeconds is the part of HostOnSeconds in which a host's VMs asked for more cores than it has.
	OverloadSeconds, HostOnSeconds float64
}

// OverloadShare is of the time for which hosts were on.
func (v VMResult) OverloadShare() float64 { return v.OverloadSeconds / max(v.HostOnSeconds, 1e-9) }

// LeaseResult is added up over the leases systems.
type LeaseResult struct {
	// Reorganised counts the requests that the steering tree was rearranged for.
	Requests, Rejected, Reorganised int

	leasedSeconds, nodeSeconds float64
}

// Utilisation is the share of the nodes' time for which they were leased.
func (l LeaseResult) Utilisation() float64 { return l.leasedSeconds / max(l.nodeSeconds, 1e-9) }

// Part is an HPC or a leases system, or an application of another.
type Part struct {
	Name, System, Kind string
	Jobs, Violations   int
	MeanWait           time.Duration
	// Requests were answered, and Unanswered ones were not by the end.
	Requests, Unanswered float64
	MeanResponse         time.Duration
}

// Point is one interval of the time series. HottestInlet is a maximum, and the other values are means.
type Point struct {
	At, Length                      time.Duration
	ITWatts, CoolingWatts           float64
	SupplyCelsius, HottestInlet     float64
	NodesOn, NodesBusy, JobsWaiting float64
	VMsMigrating, HostsOverloaded   float64
}

// KWh is IT and cooling together.
func (r *Result) KWh() float64 { return r.ITKWh + r.CoolingKWh }

// MeanWatts is IT and cooling together.
func (r *Result) MeanWatts() float64 { return 1000 * r.KWh() / max(r.Length.Hours(), 1e-9) }

// IsLike reports whether both runs did the same work on the same fleet. If not, their energies say nothing of a saving.
func (r *Result) IsLike(other *Result) bool {
	work := func(r *Result) (n float64) {
		for _, part := range r.Parts {
			n += part.Requests
		}
		return n + float64(r.Jobs)
	}
	return r.allOn == other.allOn && r.VMs.Count == other.VMs.Count && math.Abs(work(r)-work(other)) < 1
}

const maxWarnings = 10

// warn adds a warning to the result. It keeps only the first few, since a lasting fault may have a different text each time.
func (r *run) warn(format string, args ...any) {
	if len(r.result.Warnings) < maxWarnings {
		if text := fmt.Sprintf(format, args...); !slices.Contains(r.result.Warnings, text) {
			r.result.Warnings = append(r.result.Warnings, text)
		}
	}
}

func (r *run) noteObstacle() {
	if r.controller.Obstacle != "" && !r.hasNotedObstacle {
		r.hasNotedObstacle = true
		r.warn("At %s, and maybe later: %s.", r.now, r.controller.Obstacle)
	}
}

func (r *run) finalResult() *Result {
	result := &r.result
	result.Start, result.Length, result.Messages, result.Plans = r.start, r.now, r.engine.Messages(), r.controller.Plans
	for i := range r.fleet.Nodes {
		result.allOn += r.fleet.Nodes[i].Watts
	}
	r.meter.report()
	for _, s := range r.systems {
		s.report(result)
	}
	for _, part := range result.Parts {
		result.Jobs, result.Violations = result.Jobs+part.Jobs, result.Violations+part.Violations
	}
	if n := len(result.waits); n > 0 {
		slices.Sort(result.waits)
		result.MeanWait, result.P95Wait, result.LongestWait = mean(result.waits), result.waits[(95*n+99)/100-1], result.waits[n-1]
	}
	result.waits = nil
	// The result is copied so that the rest of the run can be garbage collected.
	return new(*result)
}

func mean(durations []time.Duration) time.Duration {
	sum := 0.0
	for _, d := range durations {
		sum += float64(d)
	}
	return time.Duration(sum / float64(max(len(durations), 1)))
}
