package executor

import (
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/util/pqueue"
	"github.com/napctl/napctl/planner"
)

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
