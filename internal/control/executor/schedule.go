package executor

import (
	"slices"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config/pacing"
	"github.com/napctl/napctl/internal/config/placement"
	"github.com/napctl/napctl/internal/util/pqueue"
	"github.com/napctl/napctl/planner"
)

// Pace is what bounds the steps under way.
type Pace struct {
	Limits []pacing.Limit
	// Parallelism is the most steps under way at one time, or 0 for no bound.
	Parallelism int
	// Placement is for the steps of VMs.
	Placement *placement.Settings
}

// schedule decides when each step may begin.
type schedule struct {
	parallelism, underWay int
	limitsOf              map[fleet.NodeID][]*limit
	limits                []*limit
	// migrations has a line for each host, of at most maxMigrations.
	migrations    map[fleet.NodeID]*line
	maxMigrations int

	steps []planner.Step
	// By step ID: how many steps it still waits for, and which wait for it.
	waitsFor []int
	unblocks [][]int
	ready    []int
	// retries holds the lines to look at again, by when, in Unix nanoseconds.
	retries pqueue.Queue[int64, *line]
}

// limit is a limit block at work.
type limit struct {
	starts, stops line
	// lastSend is when a start was last sent, which may be well after its step began.
	lastSend time.Time
}

// line is the steps of one action under one limit.
type line struct {
	most, underWay int
	stagger        time.Duration
	opens          time.Time
	waiting        []int
}

func (l *line) hasRoom(now time.Time) bool {
	return (l.most == 0 || l.underWay < l.most) && !now.Before(l.opens)
}

// linesOf returns the lines in which a step takes a place.
func (s *schedule) linesOf(step planner.Step) (lines []*line) {
	for _, l := range s.limitsOf[step.Node] {
		switch step.Action {
		case planner.Start:
			lines = append(lines, &l.starts)
		case planner.Stop:
			lines = append(lines, &l.stops)
		}
	}
	if step.Action != planner.Migrate {
		return lines
	}
	for _, id := range []fleet.NodeID{step.From, step.Node} {
		if s.migrations[id] == nil {
			s.migrations[id] = &line{most: s.maxMigrations}
		}
		lines = append(lines, s.migrations[id])
	}
	return lines
}

func newSchedule(pace Pace) *schedule {
	s := &schedule{parallelism: pace.Parallelism, limitsOf: map[fleet.NodeID][]*limit{}, migrations: map[fleet.NodeID]*line{}}
	if pace.Placement != nil {
		s.maxMigrations = pace.Placement.MaxMigrations
	}
	for _, block := range pace.Limits {
		l := &limit{starts: line{most: block.MaxStarting, stagger: block.Stagger}, stops: line{most: block.MaxStopping}}
		s.limits = append(s.limits, l)
		for _, id := range block.Nodes {
			s.limitsOf[id] = append(s.limitsOf[id], l)
		}
	}
	return s
}

// load replaces the steps that have not begun. Those for which isUnderWay is
// true have begun already, and hold their places under the limits.
func (s *schedule) load(steps []planner.Step, isUnderWay func(planner.Step) bool) {
	s.steps, s.ready = steps, nil
	s.waitsFor, s.unblocks = make([]int, len(steps)+1), make([][]int, len(steps)+1)
	for _, l := range s.limits {
		l.starts.waiting, l.stops.waiting = nil, nil
	}
	for _, l := range s.migrations {
		l.waiting = nil
	}
	for _, step := range steps {
		s.waitsFor[step.ID] = len(step.After)
		for _, earlier := range step.After {
			s.unblocks[earlier] = append(s.unblocks[earlier], step.ID)
		}
	}
	for _, step := range steps {
		if len(step.After) == 0 && !isUnderWay(step) {
			s.enqueue(step.ID)
		}
	}
}

func (s *schedule) enqueue(id int) {
	if s.steps[id-1].Action == planner.Wait {
		s.succeed(id)
	} else {
		s.ready = append(s.ready, id)
	}
}

// succeed lets the steps that wait for this one go ahead.
func (s *schedule) succeed(id int) {
	for _, later := range s.unblocks[id] {
		s.waitsFor[later]--
		if s.waitsFor[later] == 0 {
			s.enqueue(later)
		}
	}
}

func (s *schedule) isFull() bool { return s.parallelism > 0 && s.underWay >= s.parallelism }

// admit returns the steps that begin now.
func (s *schedule) admit(now time.Time) []planner.Step {
	var admitted []planner.Step
	for !s.isFull() {
		id := s.nextCandidate(now)
		if id == 0 {
			break
		}
		if step := s.steps[id-1]; s.tryBegin(now, step) {
			admitted = append(admitted, step)
		}
	}
	return admitted
}

// nextCandidate prefers a step that has been waiting in a line.
func (s *schedule) nextCandidate(now time.Time) (id int) {
	for s.retries.Len() > 0 {
		at, l := s.retries.Peek()
		if at > now.UnixNano() {
			break
		}
		if len(l.waiting) > 0 && l.hasRoom(now) {
			id, l.waiting = l.waiting[0], l.waiting[1:]
			return id
		}
		s.retries.Pop()
	}
	if len(s.ready) > 0 {
		id, s.ready = s.ready[0], s.ready[1:]
	}
	return id
}

func (s *schedule) tryBegin(now time.Time, step planner.Step) bool {
	lines := s.linesOf(step)
	for _, l := range lines {
		if !l.hasRoom(now) {
			l.waiting = append(l.waiting, step.ID)
			return false
		}
	}
	s.underWay++
	for _, l := range lines {
		l.underWay++
		if l.stagger > 0 {
			l.opens = now.Add(l.stagger)
			s.retries.Push(l.opens.UnixNano(), l)
		}
	}
	return true
}

// release frees the places of a step that has ended, well or badly.
func (s *schedule) release(now time.Time, step planner.Step) {
	s.underWay--
	for _, l := range s.linesOf(step) {
		l.underWay--
		s.retries.Push(now.UnixNano(), l)
	}
}

// wake returns when a staggered step can begin, if one is waiting for no more than that.
func (s *schedule) wake() (time.Time, bool) {
	if s.isFull() || s.retries.Len() == 0 || s.underWay == 0 && !s.anyWaiting() {
		return time.Time{}, false
	}
	at, _ := s.retries.Peek()
	return time.Unix(0, at), true
}

func (s *schedule) anyWaiting() bool {
	for _, l := range s.limits {
		if len(l.starts.waiting) > 0 {
			return true
		}
	}
	return false
}

func (s *schedule) isStaggered(id fleet.NodeID) bool {
	return slices.ContainsFunc(s.limitsOf[id], func(l *limit) bool { return l.starts.stagger > 0 })
}

// claimSend returns the earliest time at which a start may be sent, and takes
// the turn if that is now. Reading a device first takes longer for some than
// for others, which would otherwise bunch up the commands.
func (s *schedule) claimSend(now time.Time, id fleet.NodeID) time.Time {
	at := now
	for _, l := range s.limitsOf[id] {
		if earliest := l.lastSend.Add(l.starts.stagger); earliest.After(at) {
			at = earliest
		}
	}
	if at.Equal(now) {
		for _, l := range s.limitsOf[id] {
			l.lastSend = now
		}
	}
	return at
}

// Estimate returns how long the steps take if each takes as long as its node declares.
func Estimate(f *fleet.Fleet, steps []planner.Step, pace Pace) time.Duration {
	s := newSchedule(pace)
	s.load(steps, func(planner.Step) bool { return false })
	var ends pqueue.Queue[int64, planner.Step]
	begin := time.Unix(0, 0)
	for now := begin; ; {
		for _, step := range s.admit(now) {
			var takes time.Duration
			switch step.Action {
			case planner.Start:
				takes = f.Nodes[step.Node].StartTakes
			case planner.Stop:
				takes = f.Nodes[step.Node].StopTakes + f.Nodes[step.Node].Settle
			case planner.Migrate:
				takes = pace.Placement.MigrationTakes
			}
			ends.Push(now.Add(takes).UnixNano(), step)
		}
		wake, waking := s.wake()
		if ends.Len() > 0 {
			if at, step := ends.Peek(); !waking || at <= wake.UnixNano() {
				ends.Pop()
				now = time.Unix(0, at)
				s.release(now, step)
				s.succeed(step.ID)
				continue
			}
		}
		if !waking {
			return now.Sub(begin)
		}
		now = wake
	}
}
