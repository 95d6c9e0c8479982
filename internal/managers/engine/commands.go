package engine

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/managers/policy"
)

// ErrHeldBack marks the error of a command that was not run, because the site is paused or in doubt. The actuator has not failed.
var ErrHeldBack = errors.New("held back")

// commands runs one manager's actuators, and tries again those that fail.
type commands struct {
	manager  *manager
	attempts map[subject]*attempt
	// owed has the actuators that are to be run in the next period, to bring a device into line after a restart.
	owed []string
}

// attempt follows a command from its first try to its last.
type attempt struct {
	Command
	// properties has the values that the command takes to the device.
	properties map[string]float64
	tries      int
	// hasFailed is set between a failure and the next try. fault is that failure.
	hasFailed bool
	fault     string
}

// subject is what a command acts on. A later command for the same subject replaces an earlier one that has failed.
type subject struct {
	actuator string
	node     fleet.NodeID
}

func (c Command) subject() subject {
	if c.Actuator == policy.UnblockActuator {
		return subject{actuator: policy.BlockActuator}
	}
	return subject{c.Actuator, c.Node}
}

// mirrorsState reports whether a command tells a device of something that the manager has already taken on, such as a
// block. Such a command is tried until it works.
func (c Command) mirrorsState() bool {
	return slices.Contains([]string{policy.BlockActuator, policy.SchedulerActuator, policy.AllocatorActuator}, c.subject().actuator)
}

// begin begins a command. Its result is nil if there is nothing to wait for.
func (cs *commands) begin(c Command) (*attempt, error) {
	c, err := cs.withArgs(c)
	if err != nil {
		return nil, err
	}
	a := &attempt{properties: map[string]float64{}}
	c.attempt = a
	a.Command = c
	if c.Command != nil && c.Actuator != policy.FrequencyActuator {
		for _, name := range c.Properties() {
			a.properties[name] = cs.manager.properties.value(name)
		}
	}
	delete(cs.attempts, c.subject())
	isUnderWay := cs.try(a)
	if !isUnderWay {
		return nil, nil
	}
	cs.attempts[c.subject()] = a
	return a, nil
}

func (cs *commands) try(a *attempt) (isUnderWay bool) {
	a.tries, a.hasFailed = a.tries+1, false
	return cs.manager.engine.World.Do(a.Command)
}

// withArgs returns c with the arguments of its actuator's command evaluated.
func (cs *commands) withArgs(c Command) (Command, error) {
	m := cs.manager
	c.Manager, c.Command = m.Name, m.class.Actuators[c.Actuator]
	if c.Command == nil {
		return c, nil
	}
	own := m.lookup(message{})
	for _, arg := range c.Command.Args {
		value, err := arg.Eval(func(e *policy.Expr, args []policy.Value) (policy.Value, error) {
			if e.Op != policy.NodeRef {
				return own(e, args)
			}
			node := &m.engine.Fleet.Nodes[c.Node]
			return map[string]policy.Value{
				"name": {Text: node.Name}, "level": {Number: float64(c.Level)}, "speed": {Number: node.Levels[c.Level].Speed},
			}[e.Name], nil
		})
		if err != nil {
			return c, err
		}
		c.Args = append(c.Args, value.Text)
	}
	return c, nil
}

// Ended takes the result of a command that was under way. A failure undoes what the command was assumed to do.
func (e *Engine) Ended(now time.Time, command Command, err error) {
	e.now = now
	if m := e.managers[command.Manager]; m != nil && m.isHere() {
		m.commands.ended(command, err)
		m.health.review()
	}
}

func (cs *commands) ended(command Command, err error) {
	m, a := cs.manager, command.attempt
	latest := cs.attempts[command.subject()]
	if err == nil {
		delete(m.health.failures, command.subject().actuator)
		m.properties.confirm(a.properties, latest != a && latest != nil && latest.hasFailed)
		if len(a.properties) > 0 {
			m.markChanged()
		}
		if latest == a {
			delete(cs.attempts, command.subject())
		}
		return
	}
	if a.fault != err.Error() {
		m.log.record("", "", fmt.Sprintf("actuator %s failed: %v", command.Actuator, err), true)
	}
	a.hasFailed, a.fault = true, err.Error()
	isHeldBack := errors.Is(err, ErrHeldBack)
	if !isHeldBack {
		m.health.failures[command.subject().actuator], m.health.hasNewFailure = fmt.Sprintf("its actuator %q failed: %v", command.Actuator, err), true
	}
	if command.Actuator == policy.FrequencyActuator && m.engine.levels[command.Node] == command.Level {
		m.engine.levels[command.Node] = command.Was
	}
	if latest == a {
		m.properties.rollBack(a.properties)
		if !a.mirrorsState() && (isHeldBack || a.tries >= m.class.Manager.MaxTries) {
			delete(cs.attempts, command.subject())
		}
	}
	m.markChanged()
}

// retry tries each failed command again that no policy has replaced.
func (cs *commands) retry() {
	m := cs.manager
	for _, actuator := range cs.owed {
		if c := cs.mirrorCommand(actuator); cs.attempts[c.subject()] == nil {
			_, err := cs.begin(c)
			m.log.noteFault(policy.OnStart, "", err)
		}
		m.markChanged()
	}
	cs.owed = nil
	for _, key := range cs.failedSubjects() {
		a := cs.attempts[key]
		if a.Actuator == policy.FrequencyActuator {
			if nodes, err := m.engine.World.Nodes(); err != nil || !nodes[a.Node].Ready || nodes[a.Node].Held || m.engine.levels[a.Node] != a.Was {
				delete(cs.attempts, key)
				continue
			}
			m.engine.levels[a.Node] = a.Level
		}
		for name, value := range a.properties {
			m.properties.put(name, value)
		}
		cs.try(a)
		m.markChanged()
	}
}

func (cs *commands) failedSubjects() (failed []subject) {
	for key, a := range cs.attempts {
		if a.hasFailed {
			failed = append(failed, key)
		}
	}
	slices.SortFunc(failed, func(a, b subject) int {
		return cmp.Or(cmp.Compare(a.actuator, b.actuator), cmp.Compare(a.node, b.node))
	})
	return failed
}

// mirrorCommand returns the command that tells an actuator's device of the manager's present state.
func (cs *commands) mirrorCommand(actuator string) Command {
	m := cs.manager
	if actuator == policy.BlockActuator && !m.blocked {
		actuator = policy.UnblockActuator
	}
	return Command{Actuator: actuator, Choice: map[string]string{policy.SchedulerActuator: m.scheduler, policy.AllocatorActuator: m.allocator}[actuator]}
}

// owedActuators lists those that must still be run if the daemon restarts now.
func (cs *commands) owedActuators() []string {
	owed := map[string]bool{}
	for _, actuator := range cs.owed {
		owed[actuator] = true
	}
	for key, a := range cs.attempts {
		if a.mirrorsState() && a.fault != "" {
			owed[key.actuator] = true
		}
	}
	return slices.Sorted(maps.Keys(owed))
}

// isCarried reports whether a command that is under way, or is to be retried, takes a property to a device.
func (cs *commands) isCarried(property string) bool {
	for _, a := range cs.attempts {
		if _, carries := a.properties[property]; carries {
			return true
		}
	}
	return false
}

// dropRetriesOf is for a property that has a new value, since a retry would take the older value to the device.
func (cs *commands) dropRetriesOf(property string) {
	maps.DeleteFunc(cs.attempts, func(_ subject, a *attempt) bool {
		_, carries := a.properties[property]
		return carries && a.hasFailed && !a.mirrorsState()
	})
}
