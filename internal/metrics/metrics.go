// Package metrics writes the outcome of a run for node_exporter's textfile collector.
package metrics

import (
	"fmt"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/prometheus/client_golang/prometheus"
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
}

// Fleet is the fleet as a run left it.
type Fleet struct {
	On, Off, Unknown       int
	Degraded, Held, Leased int
	UnmetDemands, Hazards  int
	StepsDone, StepsFailed int
	Draw, AllOnDraw        fleet.Milliwatts
}

// Write replaces the file at path, at once, with one that anybody may read.
func Write(path string, run Run) error {
	g := gauges{prometheus.NewRegistry()}
	paused := 0.0
	if run.Paused {
		paused = 1
	}
	g.set("last_run_timestamp_seconds", "When the last run took place.", float64(run.Time.Unix()))
	g.set("last_run_duration_seconds", "How long the last run took.", run.Took.Seconds())
	g.set("last_run_exit_code", "The exit code of the last run.", float64(run.ExitCode))
	g.set("paused", "1 while unattended switching is paused, else 0.", paused)
	if f := run.Fleet; f != nil {
		g.setEach("nodes", "Nodes by power.", "power", map[string]int{"on": f.On, "off": f.Off, "unknown": f.Unknown})
		g.set("degraded_nodes", "Nodes that are degraded.", float64(f.Degraded))
		g.set("held_nodes", "Nodes that are held.", float64(f.Held))
		g.set("leased_nodes", "Nodes that are leased.", float64(f.Leased))
		g.set("unmet_demands", "Demands that are not met.", float64(f.UnmetDemands))
		g.set("hazards", "Hazards of the last plan.", float64(f.Hazards))
		g.setEach("last_run_steps", "Steps of the last run by result.", "result", map[string]int{"done": f.StepsDone, "failed": f.StepsFailed})
		g.set("draw_watts", "The fleet's estimated draw.", f.Draw.Watts())
		g.set("all_on_draw_watts", "The fleet's estimated draw if every node were on.", f.AllOnDraw.Watts())
	}
	if err := prometheus.WriteToTextfile(path, g); err != nil {
		return fmt.Errorf("cannot write the metrics to %s: %w", path, err)
	}
	return nil
}

// gauges has no counters, as each run begins from nothing.
type gauges struct{ *prometheus.Registry }

func (g gauges) add(name, help string, labels ...string) *prometheus.GaugeVec {
	gauge := prometheus.NewGaugeVec(prometheus.GaugeOpts{Namespace: "napctl", Name: name, Help: help}, labels)
	g.MustRegister(gauge)
	return gauge
}

func (g gauges) set(name, help string, value float64) { g.add(name, help).WithLabelValues().Set(value) }

func (g gauges) setEach(name, help, label string, counts map[string]int) {
	gauge := g.add(name, help, label)
	for value, count := range counts {
		gauge.WithLabelValues(value).Set(float64(count))
	}
}
