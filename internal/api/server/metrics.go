package server

import (
	runtimemetrics "runtime/metrics"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/napctl/napctl/internal/api/metrics"
	"github.com/napctl/napctl/internal/control"
	"github.com/napctl/napctl/internal/control/observe"
	"github.com/napctl/napctl/internal/problem"
	"github.com/napctl/napctl/internal/state"
)

// countVMs gives zeros too, so that no series comes and goes.
func countVMs(s *metrics.Set, vms []observe.VM) {
	type kind struct {
		origin observe.Origin
		state  observe.VMState
	}
	counts := map[kind]float64{}
	for i := range vms {
		counts[kind{vms[i].Origin, vms[i].State}]++
	}
	for _, origin := range []observe.Origin{observe.Declared, observe.Submitted, observe.Adopted, observe.Foreign} {
		for _, state := range []observe.VMState{observe.VMRunning, observe.VMActive, observe.VMOff, observe.VMUnknown} {
			labels := prometheus.Labels{"origin": string(origin), "state": string(state)}
			s.Add(prometheus.GaugeValue, "vms", "VMs by origin and state.", counts[kind{origin, state}], labels)
		}
	}
}

func getMetrics(c *call) (any, error) {
	var s metrics.Set
	health, plan := c.daemon.Board.Health(), c.daemon.Board.Plan()
	// Where the state cannot be read the fleet is left out, since zeros would pass for one with nothing wrong.
	status, err := c.recall()
	if err == nil {
		s.Nodes(control.Round{Observation: status.Observation}.Metrics(status.Fleet))
		s.Paused(status.Paused != "")
		if c.site.Config.Placement != nil {
			countVMs(&s, status.VMs)
		}
	}
	s.Problems(problem.Count(c.daemon.Board.Problems()))
	s.Energy(health.Energy)
	s.Plan(len(plan.Unmet), len(plan.Hazards))
	s.Gauge("steps_under_way", "Steps that have begun and not ended.", float64(plan.UnderWay))
	s.Flag("failing", "1 if the last observation or round failed, else 0.", err != nil || health.Fault() != "")
	s.Flag("reload_failed", "1 if the last reload was refused, else 0.", health.ReloadError != "")
	s.Flag("dry_run", "1 if the daemon switches nothing, else 0.", c.daemon.DryRun)
	s.Instant("last_observation_timestamp_seconds", "When the devices were last read.", health.Observed)
	s.Gauge("last_observation_duration_seconds", "How long that took.", health.ObservationTook.Seconds())
	s.Instant("last_full_round_timestamp_seconds", "When a round that could stop nodes last ended.", health.FullRound)
	s.Counter("rounds_total", "Rounds that have ended.", health.Rounds)
	s.Counter("discarded_observations_total", "Observations that something overlapped, and that served no full round.", health.Discarded)
	s.Counter("decisions_total", "Decisions of managers.", health.Decisions)
	s.Each(prometheus.CounterValue, "steps_total", "Steps by result.", "result", map[string]int{"done": health.StepsDone, "failed": health.StepsFailed})
	managers, cycles := map[string]int{string(state.ManagerRunning): 0, string(state.ManagerStopped): 0, string(state.ManagerLost): 0}, 0
	for _, manager := range c.managers.Statuses() {
		managers[string(manager.State)]++
		cycles += manager.Cycles
	}
	s.Counter("manager_cycles_total", "Periods that the managers have run since the last reload.", cycles)
	s.Each(prometheus.GaugeValue, "managers", "Managers by state.", "state", managers)

	heap := []runtimemetrics.Sample{{Name: "/gc/heap/live:bytes"}}
	runtimemetrics.Read(heap)
	s.Gauge("live_heap_bytes", "The memory in use after the last garbage collection.", float64(heap[0].Value.Uint64()))

	registry := prometheus.NewRegistry()
	registry.MustRegister(s, collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{}), nil
}
