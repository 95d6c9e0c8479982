package simulate

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/control/ledger"
	"github.com/napctl/napctl/internal/managers/engine"
	"github.com/napctl/napctl/internal/simulate/scenario"
	"github.com/napctl/napctl/internal/simulate/workload"
	"github.com/napctl/napctl/internal/sources"
	"github.com/napctl/napctl/internal/steering"
	"github.com/napctl/napctl/internal/util/phrase"
	"github.com/napctl/napctl/providers"
)

// leasing is a system in which each job of a trace is a request for nodes of a kind. It is granted at once or never.
type leasing struct {
	run *run
	*scenario.System
	tree    *steering.Tree
	trace   []workload.Job
	arrived int
	// leases has the current leases, and granted has every lease so far.
	leases, granted []*lease
	isLeased        []bool
	readings        []steering.Reading
	waits           []time.Duration
}

// lease is a granted request. Like a real lease it runs from the time of the request, however long its nodes take to start.
type lease struct {
	*workload.Job
	nodes   []fleet.NodeID
	isReady bool
}

func (l *lease) ends() time.Duration { return l.Arrival + l.Runtime }

func newLeasing(r *run, declared *scenario.System) (system, error) {
	all, err := r.input.Traces.jobs(declared.Jobs)
	if err != nil {
		return nil, err
	}
	trace, err := r.jobsOf(all, declared, func(j *workload.Job) string { return phrase.If(sizeOf(j, declared) > len(declared.Nodes), tooWide) })
	n := len(r.fleet.Nodes)
	return &leasing{
		run: r, System: declared, tree: ledger.NewTree(r.config), trace: trace, isLeased: make([]bool, n), readings: make([]steering.Reading, n),
	}, err
}

// sizeOf counts the nodes that a request asks for.
func sizeOf(j *workload.Job, s *scenario.System) int {
	return cmp.Or(j.Nodes, (j.CPUs+s.CPUsPerNode-1)/s.CPUsPerNode)
}

func (s *leasing) next() time.Duration {
	next := never
	if s.arrived < len(s.trace) {
		next = s.trace[s.arrived].Arrival
	}
	for _, l := range s.leases {
		next = min(next, l.ends())
	}
	return next
}

func (s *leasing) advance() {
	s.leases = slices.DeleteFunc(s.leases, func(l *lease) bool {
		if l.ends() > s.run.now {
			return false
		}
		for _, id := range l.nodes {
			s.isLeased[id], s.run.planOutdated = false, true
			s.run.setLoad(id, 0)
		}
		return true
	})
	for ; s.arrived < len(s.trace) && s.trace[s.arrived].Arrival <= s.run.now; s.arrived++ {
		s.request(&s.trace[s.arrived])
	}
	for _, l := range s.leases {
		if l.isReady || slices.ContainsFunc(l.nodes, func(id fleet.NodeID) bool { return s.run.machines[id].state != providers.On }) {
			continue
		}
		l.isReady, s.waits = true, append(s.waits, s.run.now-l.Arrival)
		for _, id := range l.nodes {
			s.run.setLoad(id, l.Load)
		}
	}
}

func (s *leasing) request(j *workload.Job) {
	heat, count := s.run.meter.estimate(), sizeOf(j, s.System)
	for _, id := range s.Nodes {
		m := &s.run.machines[id]
		reading := steering.Reading{Free: !s.isLeased[id] && m.readFailures == 0, On: m.state != providers.Off}
		if m.state != providers.On {
			reading.Drawbacks = 1
		}
		reading.Inlet, reading.HasInlet = heat.InletOf(id)
		s.readings[id] = reading
	}
	grant, rejection := s.tree.Route(steering.Request{Kind: s.NodeKind, Count: count, Readings: s.readings})
	s.run.result.Leases.Requests++
	if rejection != nil {
		s.run.result.Leases.Rejected++
		return
	}
	if len(grant.Changes) > 0 {
		s.run.result.Leases.Reorganised++
	}
	l := &lease{Job: j, nodes: grant.Nodes}
	s.leases, s.granted, s.run.planOutdated = append(s.leases, l), append(s.granted, l), true
	for _, id := range l.nodes {
		s.isLeased[id] = true
	}
}

func (s *leasing) quotas() (quotas []sources.Quota) {
	// The nodes of a lease that is ready are busy, so they stay on without a quota.
	for i, l := range s.leases {
		if !l.isReady {
			quotas = append(quotas, sources.Quota{Name: fmt.Sprintf("%s: lease %d", s.Name, i+1), Pool: l.nodes, Count: len(l.nodes)})
		}
	}
	return quotas
}

func (s *leasing) progress() (done, all int) { return s.arrived - len(s.leases), len(s.trace) }

func (s *leasing) isFinished() bool { return s.arrived == len(s.trace) && len(s.leases) == 0 }

func (s *leasing) isWaiting() bool { return false }

// A manager has no say in a lease, and a lease has no SLA.

func (*leasing) follow(engine.NodeRequest) {}

func (*leasing) choose(_, _ string) {}

func (*leasing) tally(time.Duration) tally { return tally{} }

func (s *leasing) demanded() (n int) {
	for _, l := range s.leases {
		n += len(l.nodes)
	}
	return n
}

func (s *leasing) backlog() (waiting backlog) {
	for _, l := range s.leases {
		if !l.isReady {
			waiting.add(1, s.run.now-l.Arrival)
		}
	}
	return waiting
}

// report measures utilisation up to the last request. After that request the leases only run out, which says nothing about
// the steering.
func (s *leasing) report(result *Result) {
	window := s.run.now
	if n := len(s.trace); n > 0 {
		window = min(cmp.Or(s.trace[n-1].Arrival, window), window)
	}
	sum := &result.Leases
	sum.nodeSeconds += float64(len(s.Nodes)) * window.Seconds()
	for _, l := range s.granted {
		sum.leasedSeconds += float64(len(l.nodes)) * (min(l.ends(), window) - l.Arrival).Seconds()
	}
	result.Unfinished += len(s.trace) - s.arrived + len(s.leases)
	result.waits = append(result.waits, s.waits...)
	result.Parts = append(result.Parts, Part{Name: s.Name, System: s.Name, Kind: s.Kind, Jobs: len(s.granted) - len(s.leases), MeanWait: mean(s.waits)})
}
