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
	// Energy is nil if the run recorded nothing in the energy accounts.
	Energy *Energy
}

// Energy is the last readings of the sensors, by the name of the node or the meter, and the counters of the energy accounts.
type Energy struct {
	NodeWatts, Inlets, MeterWatts       map[string]float64
	MeasuredKWh, EstimatedKWh, SavedKWh float64
}

// Fleet is the fleet as a run left it.
type Fleet struct {
	On, Off, Unknown       int
	Degraded, Held, Leased int
	UnmetDemands, Hazards  int
	StepsDone, StepsFailed int
	// Troubles counts the problems that the observation found, a pending change included.
	Troubles        int
	PendingChange   bool
	Draw, AllOnDraw fleet.Milliwatts
}

// Write replaces the file at path, at once, with one that anybody may read.
func Write(path string, run Run) error {
	var s Set
	s.Gauge("last_run_timestamp_seconds", "When the last run took place.", float64(run.Time.Unix()))
	s.Gauge("last_run_duration_seconds", "How long the last run took.", run.Took.Seconds())
	s.Gauge("last_run_exit_code", "The exit code of the last run.", float64(run.ExitCode))
	s.Paused(run.Paused)
	s.Problems(run.Problems)
	s.Energy(run.Energy)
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

// Set is a prometheus.Collector of values at one instant. Each name gets the prefix napctl_.
type Set []prometheus.Metric

// Describe describes nothing, since which metrics there are depends on the site.
func (s Set) Describe(chan<- *prometheus.Desc) {}

// Collect gives all that has been added.
func (s Set) Collect(collected chan<- prometheus.Metric) {
	for _, metric := range s {
		collected <- metric
	}
}

// Add adds one series.
func (s *Set) Add(kind prometheus.ValueType, name, help string, value float64, labels prometheus.Labels) {
	*s = append(*s, prometheus.MustNewConstMetric(prometheus.NewDesc("napctl_"+name, help, nil, labels), kind, value))
}

// Gauge adds one with no label.
func (s *Set) Gauge(name, help string, value float64) {
	s.Add(prometheus.GaugeValue, name, help, value, nil)
}

// Counter adds one with no label.
func (s *Set) Counter(name, help string, n int) {
	s.Add(prometheus.CounterValue, name, help, float64(n), nil)
}

// Flag adds a gauge that is 1 or 0.
func (s *Set) Flag(name, help string, holds bool) {
	s.Gauge(name, help, map[bool]float64{true: 1}[holds])
}

// Instant adds a gauge in Unix seconds, which is 0 for the zero time.
func (s *Set) Instant(name, help string, t time.Time) {
	s.Gauge(name, help, float64(max(t.Unix(), 0)))
}

// Each adds a series for each value of a label.
func (s *Set) Each(kind prometheus.ValueType, name, help, label string, counts map[string]int) {
	for value, n := range counts {
		s.Add(kind, name, help, float64(n), prometheus.Labels{label: value})
	}
}

// Nodes adds what an observation shows: the counts of nodes, their draw, and its problems.
func (s *Set) Nodes(f *Fleet) {
	s.Each(prometheus.GaugeValue, "nodes", "Nodes by power.", "power", map[string]int{"on": f.On, "off": f.Off, "unknown": f.Unknown})
	s.Gauge("degraded_nodes", "Nodes that are degraded.", float64(f.Degraded))
	s.Gauge("held_nodes", "Nodes that are held.", float64(f.Held))
	s.Gauge("leased_nodes", "Nodes that are leased.", float64(f.Leased))
	s.Gauge("troubles", "Problems that were found in reading the site, a pending change included.", float64(f.Troubles))
	s.Flag("pending_change", "1 while the files or variables differ from the accepted configuration, else 0.", f.PendingChange)
	s.Gauge("draw_watts", "The fleet's estimated draw.", f.Draw.Watts())
	s.Gauge("all_on_draw_watts", "The fleet's estimated draw if every node were on.", f.AllOnDraw.Watts())
}

// Paused adds whether unattended switching is.
func (s *Set) Paused(isPaused bool) {
	s.Flag("paused", "1 while unattended switching is paused, else 0.", isPaused)
}

// Problems adds the counts from problem.Count.
func (s *Set) Problems(byKind map[string]int) {
	s.Each(prometheus.GaugeValue, "problems", "Problems by kind.", "kind", byKind)
}

// Plan adds what the last plan left undone.
func (s *Set) Plan(unmetDemands, hazards int) {
	s.Gauge("unmet_demands", "Demands that are not met.", float64(unmetDemands))
	s.Gauge("hazards", "Hazards of the last plan.", float64(hazards))
}

// Energy adds nothing for nil. A sensor that gave no reading has no series.
func (s *Set) Energy(e *Energy) {
	if e == nil {
		return
	}
	gauges := func(name, help, label string, values map[string]float64) {
		for key, value := range values {
			s.Add(prometheus.GaugeValue, name, help, value, prometheus.Labels{label: key})
		}
	}
	gauges("node_measured_watts", "The draw that a running node's devices report.", "node", e.NodeWatts)
	gauges("node_inlet_celsius", "The inlet temperature that a running node's devices report.", "node", e.Inlets)
	gauges("meter_watts", "The draw that a meter reports.", "meter", e.MeterWatts)
	const joulesPerKWh = 3.6e6
	for source, kWh := range map[string]float64{"measured": e.MeasuredKWh, "estimated": e.EstimatedKWh} {
		s.Add(prometheus.CounterValue, "energy_used_joules_total", "Energy that the nodes have used.", kWh*joulesPerKWh, prometheus.Labels{"source": source})
	}
	s.Add(prometheus.CounterValue, "energy_saved_joules_total", "Energy that napctl has saved, net of the extra boots.", e.SavedKWh*joulesPerKWh, nil)
}
