package daemon

import (
	"cmp"
	"slices"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/control/executor"
	"github.com/napctl/napctl/internal/control/propose"
	"github.com/napctl/napctl/internal/problem"
	"github.com/napctl/napctl/internal/util/collect"
	"github.com/napctl/napctl/internal/util/phrase"
	"github.com/napctl/napctl/planner"
)

// The JSON of the types in this file is that of the API, and so a public format.

// Progress counts the steps of a plan.
type Progress struct {
	// State is "idle", "running" or "dry_run".
	State    string `json:"state"`
	Total    int    `json:"total"`
	Done     int    `json:"done"`
	Failed   int    `json:"failed"`
	UnderWay int    `json:"under_way"`
}

// Plan is the plan under way, or else the last that had steps.
type Plan struct {
	Progress
	Began      time.Time `json:"began,omitzero"`
	Ended      time.Time `json:"ended,omitzero"`
	StartsOnly bool      `json:"starts_only"`
	Steps      []Steps   `json:"steps"`
	Unmet      []Unmet   `json:"unmet"`
	Hazards    []Hazard  `json:"hazards"`
}

// Steps are those that differ only in their node.
type Steps struct {
	stepGroup
	Nodes string `json:"nodes"`
	Count int    `json:"count"`
}

type stepGroup struct {
	Action planner.Action `json:"action"`
	State  string         `json:"state"`
	Reason string         `json:"reason"`
	Cause  string         `json:"cause"`
}

// Unmet is a demand that the last full round could not meet.
type Unmet struct {
	Demand string `json:"demand"`
	Reason string `json:"reason"`
}

// Hazard is one of the last full round.
type Hazard struct {
	Name     string `json:"name"`
	Reason   string `json:"reason"`
	Withheld bool   `json:"withheld"`
}

const (
	waiting  = "waiting"
	underWay = "under_way"
	// progressEvery spaces the events of a plan that has thousands of steps.
	progressEvery = 250 * time.Millisecond
)

type step struct {
	node string
	stepGroup
}

type move struct {
	node   string
	action planner.Action
}

type plan struct {
	state        string
	began, ended time.Time
	startsOnly   bool
	steps        []step
	index        map[move]int
	// isDue says that an event is on its way.
	isDue bool
}

func (p *plan) progress() Progress {
	counts := map[string]int{}
	for i := range p.steps {
		counts[p.steps[i].State]++
	}
	return Progress{cmp.Or(p.state, "idle"), len(p.steps), counts[executor.Done.String()], counts[executor.Failed.String()], counts[underWay]}
}

// load puts steps in the place of those that have not begun.
func (p *plan) load(f *fleet.Fleet, steps []planner.Step) {
	p.steps, p.index = slices.DeleteFunc(p.steps, func(s step) bool { return s.State == waiting }), map[move]int{}
	for i, s := range p.steps {
		p.index[move{s.node, s.Action}] = i
	}
	for _, s := range steps {
		if s.Action == planner.Wait {
			continue
		}
		next := step{s.Subject(f), stepGroup{Action: s.Action, State: waiting, Reason: propose.DescribeStep(f, s)}}
		if i, found := p.index[move{next.node, s.Action}]; !found {
			p.index[move{next.node, s.Action}], p.steps = len(p.steps), append(p.steps, next)
		} else if p.steps[i].State != underWay {
			p.steps[i] = next
		}
	}
}

// Plan returns a copy.
func (b *Board) Plan() Plan {
	b.mu.Lock()
	p, steps, problems, hazards := b.plan, slices.Clone(b.plan.steps), b.planned, b.hazards
	b.mu.Unlock()
	p.steps = steps
	shown := Plan{p.progress(), p.began, p.ended, p.startsOnly, []Steps{}, []Unmet{}, collect.OrEmpty(hazards)}
	names := map[stepGroup][]string{}
	for _, s := range steps {
		names[s.stepGroup] = append(names[s.stepGroup], s.node)
		if len(names[s.stepGroup]) == 1 {
			shown.Steps = append(shown.Steps, Steps{stepGroup: s.stepGroup})
		}
	}
	for i := range shown.Steps {
		alike := &shown.Steps[i]
		slices.SortFunc(names[alike.stepGroup], fleet.CompareNames)
		alike.Nodes, alike.Count = fleet.FoldHosts(names[alike.stepGroup]), len(names[alike.stepGroup])
	}
	for _, p := range problems {
		if p.Kind == problem.Unmet {
			shown.Unmet = append(shown.Unmet, Unmet{p.Subject, p.Detail})
		}
	}
	return shown
}

func (b *Board) sendProgress() {
	if b.plan.isDue {
		return
	}
	b.plan.isDue = true
	time.AfterFunc(progressEvery, func() {
		b.update(func() {
			b.plan.isDue = false
			b.send("plan", b.plan.progress())
		})
	})
}

func (b *Board) postPlan(f *fleet.Fleet, steps []planner.Step, startsOnly, isFirst bool) {
	b.update(func() {
		if isFirst {
			b.plan = plan{state: "running", began: time.Now(), startsOnly: startsOnly}
		}
		b.plan.load(f, steps)
		b.sendProgress()
	})
}

// renewPlan forgets the steps that have ended, since the run itself may never end.
func (b *Board) renewPlan() {
	b.update(func() {
		b.plan.steps = slices.DeleteFunc(b.plan.steps, func(s step) bool { return s.State != underWay })
		b.plan.index, b.plan.began, b.plan.startsOnly = nil, time.Now(), false
	})
}

// postDryRun reports whether the steps differ from the last ones.
func (b *Board) postDryRun(f *fleet.Fleet, steps []planner.Step) (isNew bool) {
	next := plan{state: "dry_run", began: time.Now()}
	next.load(f, steps)
	b.update(func() {
		isNew = b.plan.state == "" || !slices.Equal(b.plan.steps, next.steps)
		if isNew {
			b.plan = next
			b.sendProgress()
		}
	})
	return isNew
}

func (b *Board) postReport(node string, report executor.Report) {
	b.update(func() {
		state := underWay
		if report.Outcome.Ends() {
			state = report.Outcome.String()
		}
		if i, found := b.plan.index[move{node, report.Step.Action}]; found {
			b.plan.steps[i].State, b.plan.steps[i].Cause = state, phrase.OfError(report.Cause)
		}
		switch report.Outcome {
		case executor.Done:
			b.health.StepsDone++
		case executor.Failed:
			b.health.StepsFailed++
		}
		b.sendProgress()
	})
}

func (b *Board) endPlan() {
	b.update(func() {
		b.plan.state, b.plan.ended = "idle", time.Now()
		b.sendProgress()
	})
}
