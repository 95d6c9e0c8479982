// Package metrics has what napctl tells Prometheus. A cron run writes a file for node_exporter's textfile
// collector and the daemon is scraped, and what both report has one name and one meaning.
package metrics

import (
	"fmt"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/napctl/napctl/fleet"
)

// Run is the outcome of one run.
type Run struct {
	Time     time.Time
	Took     time.Duration
	ExitCode int
	Paused   bool
	// Fleet is nil if the run never got to observe. Its metrics are then left
	// out, since zeros would pass for a fleet with nothing wrong.
	Fleet *Fleet
	// Problems is nil if the run never got to look for them.
	Problems map[string]int
}

// Fleet is the fleet as a run left it.
type Fleet struct {
	On, Off, Unknown       int
	Degraded, Held, Leased int
	UnmetDemands, Hazards  int
	StepsDone, StepsFailed int
	// Troubles counts a PendingChange too.
	Troubles        int
	PendingChange   bool
	Draw, AllOnDraw fleet.Milliwatts
}

// Write replaces the file at path, at once, with one that anybody may read. It has no counters, as each run begins from nothing.
func Write(path string, run Run) error {
	var s Set
	s.Gauge("last_run_timestamp_seconds", "When the last run took place.", float64(run.Time.Unix()))
	s.Gauge("last_run_duration_seconds", "How long the last run took.", run.Took.Seconds())
	s.Gauge("last_run_exit_code", "The exit code of the last run.", float64(run.ExitCode))
	s.Paused(run.Paused)
	s.Problems(run.Problems)
	if f := run.Fleet; f != nil {
		s.Nodes(f)
		s.Plan(f.UnmetDemands, f.Hazards)
		s.Each(prometheus.GaugeValue, "last_run_steps", "Steps of the last run by result.", "result", map[string]int{"done": f.StepsDone, "failed": f.StepsFailed})
	}
	registry := prometheus.NewRegistry()
	registry.MustRegister(s)
	if err := prometheus.WriteToTextfile(path, registry); err != nil {
		return fmt.Errorf("cannot write the metrics to %s: %w", path, err)
	}
	return nil
}
