package simulate

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/managers/engine"
	"github.com/napctl/napctl/internal/managers/policy"
	"github.com/napctl/napctl/internal/simulate/scenario"
	"github.com/napctl/napctl/internal/simulate/workload"
	"github.com/napctl/napctl/internal/sources"
	"github.com/napctl/napctl/internal/util/collect"
)

// hosting is an enterprise or an interactive system. An application waits until the system has enough free nodes for it.
type hosting struct {
	run *run
	// System is a copy, whose nodes, scheduler and allocator a manager may change.
	scenario.System
	blocked bool
	// all is in order of arrival.
	all            []*application
	arrived, ended int
	queue, running []*application
}

func newHosting(r *run, declared *scenario.System) (system, error) {
	h := &hosting{run: r, System: *declared}
	for _, declared := range h.Applications {
		a := &application{system: h, Application: declared, part: Part{Name: declared.Name, System: h.Name, Kind: h.Kind}}
		if err := a.readRequests(); err != nil {
			return nil, fmt.Errorf("application %q: %w", declared.Name, err)
		}
		h.all = append(h.all, a)
	}
	slices.SortStableFunc(h.all, func(a, b *application) int { return cmp.Compare(a.Starts, b.Starts) })
	r.objects[h.Name] = h
	return h, nil
}

// readRequests reads an application's file of requests. Generated requests are not made until the application begins, since
// there may be thousands of copies of an application.
func (a *application) readRequests() error {
	if a.Requests.File == "" {
		a.seconds = int(math.Ceil(a.Requests.Length.Seconds()))
		if a.Requests.MeanRate == 0 {
			return errNoWorkload
		}
		return nil
	}
	requests, err := a.system.run.input.Traces.requests(a.Requests.File)
	if err != nil {
		return err
	}
	for _, warning := range requests.Warnings {
		a.system.run.warn("%s", warning)
	}
	a.perSecond, a.seconds = requests.PerSecond, len(requests.PerSecond)
	return nil
}

func (h *hosting) next() time.Duration {
	next := never
	if h.arrived < len(h.all) {
		next = h.all[h.arrived].Starts
	}
	for _, a := range h.running {
		next = min(next, a.nextSecond())
	}
	return next
}

func (h *hosting) advance() {
	for _, a := range h.running {
		if a.nextSecond() <= h.run.now {
			a.tick()
		}
	}
	h.running = slices.DeleteFunc(h.running, func(a *application) bool { return a.hasEnded })
	for ; h.arrived < len(h.all) && h.all[h.arrived].Starts <= h.run.now; h.arrived++ {
		h.queue = append(h.queue, h.all[h.arrived])
	}
	slices.SortStableFunc(h.queue, func(a, b *application) int {
		if h.Scheduler == policy.ShortestFirst {
			return cmp.Compare(a.length(), b.length())
		}
		return cmp.Compare(a.Starts, b.Starts)
	})
	for !h.blocked && len(h.queue) > 0 {
		a, free := h.queue[0], h.freeNodes()
		if len(free) < a.Nodes {
			break
		}
		h.admit(a, free)
		h.queue = h.queue[1:]
	}
}

// freeNodes returns the system's nodes that no application has.
func (h *hosting) freeNodes() []fleet.NodeID {
	taken := map[fleet.NodeID]bool{}
	for _, other := range h.running {
		maps.Copy(taken, collect.Set(other.nodes))
	}
	return collect.Filter(h.Nodes, func(id fleet.NodeID) bool { return !taken[id] })
}

// admit starts an application on some of the free nodes.
func (h *hosting) admit(a *application, free []fleet.NodeID) {
	r := h.run
	r.rank(h.Allocator, free)
	a.setNodes(slices.Sorted(slices.Values(free[:a.Nodes])))
	if recipe := a.Requests.RequestRecipe; a.Requests.File == "" {
		recipe.Length = min(recipe.Length, cmp.Or(a.Lasts, never), cmp.Or(r.scenario.Length, never))
		a.perSecond = workload.GenerateRequests(recipe).PerSecond
	}
	a.began, a.part.MeanWait = r.now, r.now-a.Starts
	h.running, r.objects[a.Name], r.planOutdated = append(h.running, a), a, true
	if a.Class == "" {
		return
	}
	o := engine.Object{Name: a.Name, Class: a.Class, Properties: map[string]float64{"min_nodes": float64(a.MinNodes), "max_nodes": float64(a.MaxNodes)}}
	if r.config.Management.Object(h.Name) != nil {
		o.Parent = h.Name
	}
	if err := r.engine.Arrive(r.clock(), o, a.nodes); err != nil {
		r.warn("Application %s has no manager: %v.", a.Name, err)
		a.Class = ""
		return
	}
	model := r.config.Management
	a.isDemandedByManager = model.DemandsNodes(model.Classes[a.Class], "")
}

func (h *hosting) depart(a *application) {
	a.setNodes(nil)
	a.perSecond, a.hasEnded, h.ended, h.run.planOutdated = nil, true, h.ended+1, true
	delete(h.run.objects, a.Name)
	if a.Class != "" {
		_ = h.run.engine.Leave(h.run.clock(), a.Name) // It has arrived, and has no child.
	}
}

// quotas keeps on the nodes of each application that has no manager, or one that only watches.
func (h *hosting) quotas() (quotas []sources.Quota) {
	for _, a := range h.running {
		if !a.isDemandedByManager {
			quotas = append(quotas, sources.Quota{Name: "application " + a.Name, Pool: a.nodes, Count: len(a.nodes)})
		}
	}
	return quotas
}

func (h *hosting) progress() (done, all int) {
	for _, a := range h.all {
		done, all = done+min(a.second, a.length()), all+a.length()
	}
	return done, all
}

func (h *hosting) isFinished() bool { return h.ended == len(h.all) }

func (h *hosting) isWaiting() bool { return h.arrived == len(h.all) && len(h.running) == 0 }

func (h *hosting) report(result *Result) {
	for _, a := range h.queue {
		a.part.MeanWait = h.run.now - a.Starts
		h.run.warn("Application %s never got its nodes.", a.Name)
	}
	for _, a := range h.all {
		a.part.Unanswered = a.backlog().count
		if a.part.Unanswered >= 1 {
			h.run.warn("Application %s ended with %.0f requests unanswered.", a.Name, a.part.Unanswered)
		}
		a.part.MeanResponse = time.Duration(a.responseSeconds / max(a.part.Requests, 1e-9) * float64(time.Second))
		result.Parts = append(result.Parts, a.part)
	}
}

func (h *hosting) follow(request engine.NodeRequest) {
	if len(request.Has) > 0 {
		h.Nodes = request.Has
	}
	h.run.systemsOutdated = h.run.systemsOutdated || h.blocked != request.Blocked || len(h.queue) > 0
	h.blocked = request.Blocked
}

func (h *hosting) choose(actuator, choice string) {
	if actuator == policy.SchedulerActuator {
		h.Scheduler = choice
		return
	}
	h.Allocator = choice
	for _, a := range h.running {
		a.setNodes(a.nodes)
	}
}

func (h *hosting) demanded() (n int) {
	for _, a := range h.running {
		n += a.demanded()
	}
	for _, a := range h.queue {
		n += a.Nodes
	}
	return n
}

// backlog counts the applications that wait for nodes, and not their requests.
func (h *hosting) backlog() (waiting backlog) {
	for _, a := range h.queue {
		waiting.add(1, h.run.now-a.Starts)
	}
	return waiting
}

func (h *hosting) tally(period time.Duration) (t tally) {
	for _, a := range h.running {
		t = t.plus(a.tally(period))
	}
	return t
}
