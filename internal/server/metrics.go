package server

import (
	"runtime/metrics"
	"time"

	"github.com/napctl/napctl/internal/reconcile"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

// scrape is the metrics of one call. Those that `reconcile --metrics-file` has too have the same names.
type scrape []prometheus.Metric

func (s scrape) Describe(chan<- *prometheus.Desc) {}

func (s scrape) Collect(collected chan<- prometheus.Metric) {
	for _, metric := range s {
		collected <- metric
	}
}

func (s *scrape) add(kind prometheus.ValueType, name, help string, value float64, labels prometheus.Labels) {
	*s = append(*s, prometheus.MustNewConstMetric(prometheus.NewDesc("napctl_"+name, help, nil, labels), kind, value))
}

func (s *scrape) gauge(name, help string, value float64) {
	s.add(prometheus.GaugeValue, name, help, value, nil)
}

func (s *scrape) counter(name, help string, n int) {
	s.add(prometheus.CounterValue, name, help, float64(n), nil)
}

func (s *scrape) flag(name, help string, holds bool) {
	s.gauge(name, help, map[bool]float64{true: 1}[holds])
}

func (s *scrape) instant(name, help string, t time.Time) {
	s.gauge(name, help, float64(max(t.Unix(), 0)))
}

func (s *scrape) each(kind prometheus.ValueType, name, help, label string, counts map[string]int) {
	for value, n := range counts {
		s.add(kind, name, help, float64(n), prometheus.Labels{label: value})
	}
}

// countVMs gives zeros too, so that no series comes and goes.
func (s *scrape) countVMs(vms []reconcile.VM) {
	type kind struct {
		origin reconcile.Origin
		state  reconcile.VMState
	}
	counts := map[kind]float64{}
	for i := range vms {
		counts[kind{vms[i].Origin, vms[i].State}]++
	}
	for _, origin := range []reconcile.Origin{reconcile.Declared, reconcile.Submitted, reconcile.Adopted, reconcile.Foreign} {
		for _, state := range []reconcile.VMState{reconcile.VMRunning, reconcile.VMActive, reconcile.VMOff, reconcile.VMUnknown} {
			labels := prometheus.Labels{"origin": string(origin), "state": string(state)}
			s.add(prometheus.GaugeValue, "vms", "VMs by origin and state.", counts[kind{origin, state}], labels)
		}
	}
}

func getMetrics(c *call) (any, error) {
	var s scrape
	health, plan := c.daemon.Health(), c.daemon.Plan()
	// Where the state cannot be read the fleet is left out, since zeros would pass for one with nothing wrong.
	status, err := c.recall()
	if err == nil {
		m := reconcile.Round{Observation: status.Observation}.Metrics(status.Fleet)
		s.each(prometheus.GaugeValue, "nodes", "Nodes by power.", "power", map[string]int{"on": m.On, "off": m.Off, "unknown": m.Unknown})
		s.gauge("degraded_nodes", "Nodes that are degraded.", float64(m.Degraded))
		s.gauge("held_nodes", "Nodes that are held.", float64(m.Held))
		s.gauge("leased_nodes", "Nodes that are leased.", float64(m.Leased))
		s.gauge("draw_watts", "The fleet's estimated draw.", m.Draw.Watts())
		s.gauge("all_on_draw_watts", "The fleet's estimated draw if every node were on.", m.AllOnDraw.Watts())
		s.flag("paused", "1 while unattended switching is paused, else 0.", status.Paused != "")
		if c.site.Placement != nil {
			s.countVMs(status.VMs)
		}
	}
	s.gauge("unmet_demands", "Demands that are not met.", float64(len(plan.Unmet)))
	s.gauge("hazards", "Hazards of the last plan.", float64(len(plan.Hazards)))
	s.gauge("steps_under_way", "Steps that have begun and not ended.", float64(plan.UnderWay))
	s.flag("failing", "1 if the last observation or round failed, else 0.", err != nil || health.Fault() != "")
	s.flag("reload_failed", "1 if the last reload was refused, else 0.", health.ReloadError != "")
	s.flag("dry_run", "1 if the daemon switches nothing, else 0.", c.daemon.DryRun)
	s.instant("last_observation_timestamp_seconds", "When the devices were last read.", health.Observed)
	s.gauge("last_observation_duration_seconds", "How long that took.", health.ObservationTook.Seconds())
	s.instant("last_full_round_timestamp_seconds", "When a round that could stop nodes last ended.", health.FullRound)
	s.counter("rounds_total", "Rounds that have ended.", health.Rounds)
	s.counter("discarded_observations_total", "Observations that something overlapped, and that served no full round.", health.Discarded)
	s.counter("decisions_total", "Decisions of managers.", health.Decisions)
	s.each(prometheus.CounterValue, "steps_total", "Steps by result.", "result", map[string]int{"done": health.StepsDone, "failed": health.StepsFailed})
	managers, cycles := map[string]int{"running": 0, "stopped": 0, "lost": 0}, 0
	for _, manager := range c.managers.Statuses() {
		managers[manager.State]++
		cycles += manager.Cycles
	}
	s.counter("manager_cycles_total", "Periods that the managers have run since the last reload.", cycles)
	s.each(prometheus.GaugeValue, "managers", "Managers by state.", "state", managers)

	heap := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(heap)
	s.gauge("live_heap_bytes", "The memory in use after the last garbage collection.", float64(heap[0].Value.Uint64()))

	registry := prometheus.NewRegistry()
	registry.MustRegister(s, collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{}), nil
}
