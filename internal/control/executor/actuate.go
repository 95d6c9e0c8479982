package executor

import (
	"fmt"
	"time"

	"github.com/napctl/napctl/fleet"
)

// maxActuations keeps a slow actuator from falling ever further behind its manager.
const maxActuations = 4

// Actuation is a manager's command: one of its actuators, or a change of a node's CPU frequency.
type Actuation struct {
	Manager, Actuator string
	// Term is the manager's when it gave the command. Its member may since have lost it to another.
	Term int
	// Node is empty for a command that is for the manager's whole object. Level goes with it.
	Node    string
	Level   int
	Args    []string
	Env     map[string]fleet.Secret
	Timeout time.Duration
}

// Actuations orders the managers' commands. Those for one node, or for one object, run one at a time in the order in
// which they were given. The zero value is ready to use.
type Actuations struct{ queues map[actuated][]*Actuation }

type actuated struct{ manager, node string }

func (a *Actuation) subject() actuated {
	if a.Node != "" {
		return actuated{node: a.Node}
	}
	return actuated{manager: a.Manager}
}

// Add queues a command, and reports whether it is to be run now. Otherwise Done returns it when its turn comes.
func (q *Actuations) Add(a *Actuation) (isDue bool, err error) {
	earlier := q.queues[a.subject()]
	if len(earlier) == maxActuations {
		return false, fmt.Errorf("%d earlier commands have not ended", maxActuations)
	}
	if q.queues == nil {
		q.queues = map[actuated][]*Actuation{}
	}
	q.queues[a.subject()] = append(earlier, a)
	return len(earlier) == 0, nil
}

// Done ends a command that was due, and returns the one that is due next, or nil.
func (q *Actuations) Done(a *Actuation) *Actuation {
	waiting := q.queues[a.subject()][1:]
	if len(waiting) == 0 {
		delete(q.queues, a.subject())
		return nil
	}
	q.queues[a.subject()] = waiting
	return waiting[0]
}
