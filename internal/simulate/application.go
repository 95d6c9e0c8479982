package simulate

import (
	"math"
	"slices"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/managers/engine"
	"github.com/napctl/napctl/internal/simulate/scenario"
	"github.com/napctl/napctl/internal/util/collect"
	"github.com/napctl/napctl/providers"
)

// epsilon is far less than one request. Smaller amounts are ignored, so that a rounding error leaves no backlog and keeps no
// node busy.
const epsilon = 1e-6

// drainSeconds is how long an application goes on answering after its last request.
const drainSeconds = 24 * 3600

// application answers requests in their order of arrival, a second at a time.
type application struct {
	system *hosting
	scenario.Application
	// perSecond has the requests that arrive in each second. For a generated workload it is set only while the application runs,
	// so seconds has its length.
	perSecond []float64
	seconds   int
	// nodes is in ascending order. ranked has the same nodes in the order in which they are given requests.
	nodes, ranked []fleet.NodeID
	began         time.Duration
	// isDemandedByManager says that it has a manager which asks for its nodes.
	isDemandedByManager bool
	// second is the next second to be served, counted from began.
	second   int
	waiting  []arrival
	hasEnded bool
	blocked  bool

	// epoch is the current epoch, and last is the epoch before.
	epoch, last     epoch
	responseSeconds float64
	part            Part
}

type arrival struct {
	second   int
	requests float64
}

type epoch struct {
	tally
	late float64
}

// length is in seconds.
func (a *application) length() int {
	if a.Lasts > 0 {
		return int(math.Ceil(a.Lasts.Seconds()))
	}
	return a.seconds
}

func (a *application) nextSecond() time.Duration {
	return a.began + time.Duration(a.second)*time.Second
}

func (a *application) setNodes(nodes []fleet.NodeID) {
	for _, id := range a.nodes {
		if !slices.Contains(nodes, id) {
			a.system.run.setLoad(id, 0)
		}
	}
	a.nodes, a.ranked = nodes, slices.Clone(nodes)
	a.system.run.rank(a.system.Allocator, a.ranked)
}

// tick serves the second that begins now, or ends the application if it is over.
func (a *application) tick() {
	isOver := a.second >= a.length() && (a.Lasts > 0 || len(a.waiting) == 0 || a.second >= a.length()+drainSeconds)
	if a.second > 0 && (isOver || a.second%int(a.Epoch.Seconds()) == 0) {
		a.endEpoch()
	}
	if isOver {
		a.system.depart(a)
		return
	}
	if a.second < len(a.perSecond) && a.perSecond[a.second] > 0 {
		requests := a.perSecond[a.second] * a.Requests.Scale
		a.waiting = append(a.waiting, arrival{a.second, requests})
		a.epoch.requestRate += requests / a.Epoch.Seconds()
	}
	for _, id := range a.ranked {
		load := 0.0
		if a.system.run.machines[id].state == providers.On && !a.blocked {
			capacity := a.RequestsPerNode * a.system.run.speed(id)
			load = a.serve(capacity) / capacity
		}
		a.system.run.setLoad(id, load)
	}
	a.second++
}

// serve answers waiting requests, up to a capacity. A request that is answered in the second of its arrival counts as taking
// one second.
func (a *application) serve(capacity float64) (served float64) {
	for len(a.waiting) > 0 && capacity-served > epsilon {
		first := &a.waiting[0]
		n, took := min(first.requests, capacity-served), float64(a.second-first.second+1)
		first.requests -= n
		if first.requests < epsilon {
			a.waiting = a.waiting[1:]
		}
		served += n
		if took > a.Response.Seconds() {
			a.epoch.late += n
		}
		a.epoch.answered, a.epoch.responseSeconds = a.epoch.answered+n, a.epoch.responseSeconds+n*took
		a.part.Requests, a.responseSeconds = a.part.Requests+n, a.responseSeconds+n*took
	}
	return served
}

func (a *application) endEpoch() {
	e := a.epoch
	// An epoch with no answers has no share of late answers, but it is a violation if users have waited too long.
	isSilent := e.answered == 0 && len(a.waiting) > 0 && float64(a.second-a.waiting[0].second) >= a.Response.Seconds()
	if isSilent || e.late > 0 && e.late >= a.LateShare*e.answered {
		e.violations = 1
		a.part.Violations++
	}
	a.last, a.epoch = e, epoch{}
}

func (a *application) follow(request engine.NodeRequest) {
	a.blocked = request.Blocked
	if !slices.Equal(a.nodes, request.Has) {
		a.setNodes(request.Has)
	}
}

// choose does nothing, since the scheduler and the allocator belong to the application's system.
func (a *application) choose(_, _ string) {}

func (a *application) demanded() int {
	busy := collect.Filter(a.nodes, func(id fleet.NodeID) bool { return a.system.run.machines[id].load > 0 })
	return len(busy) + int(min(math.Ceil(a.backlog().count/a.RequestsPerNode), float64(len(a.nodes))))
}

func (a *application) backlog() (waiting backlog) {
	for _, each := range a.waiting {
		waiting.add(each.requests, time.Duration(a.second-each.second)*time.Second)
	}
	return waiting
}

func (a *application) tally(time.Duration) tally { return a.last.tally }
