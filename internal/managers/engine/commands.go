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

// command begins a command. Its result is nil if there is nothing to wait for.
func (m *manager) command(c Command) (*attempt, error) {
	c, err := m.withArgs(c)
	if err != nil {
		return nil, err
	}
	a := &attempt{properties: map[string]float64{}}
	c.attempt = a
	a.Command = c
	if c.Command != nil && c.Actuator != policy.FrequencyActuator {
		for _, name := range c.Properties() {
			a.properties[name] = m.property(name)
		}
	}
	delete(m.attempts, c.subject())
	isUnderWay := m.try(a)
	if !isUnderWay {
		return nil, nil
	}
	m.attempts[c.subject()] = a
	return a, nil
}

func (m *manager) try(a *attempt) (isUnderWay bool) {
	a.tries, a.hasFailed = a.tries+1, false
	return m.engine.World.Do(a.Command)
}

// withArgs returns c with the arguments of its actuator's command evaluated.
func (m *manager) withArgs(c Command) (Command, error) {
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
	m, a := e.managers[command.Manager], command.attempt
	e.now = now
	if m == nil || !m.isHere() {
		return
	}
	latest := m.attempts[command.subject()]
	if err == nil {
		delete(m.failures, command.subject().actuator)
		m.confirm(a.properties, latest != a && latest != nil && latest.hasFailed)
		if latest == a {
			delete(m.attempts, command.subject())
		}
		m.reviewProblem()
		return
	}
	if a.fault != err.Error() {
		m.log.record("", "", fmt.Sprintf("actuator %s failed: %v", command.Actuator, err), true)
	}
	a.hasFailed, a.fault = true, err.Error()
	isHeldBack := errors.Is(err, ErrHeldBack)
	if !isHeldBack {
		m.failures[command.subject().actuator], m.hasNewFailure = fmt.Sprintf("its actuator %q failed: %v", command.Actuator, err), true
	}
	if command.Actuator == policy.FrequencyActuator && e.levels[command.Node] == command.Level {
		e.levels[command.Node] = command.Was
	}
	if latest == a {
		m.rollBack(a.properties)
		if !a.mirrorsState() && (isHeldBack || a.tries >= m.class.Manager.MaxTries) {
			delete(m.attempts, command.subject())
		}
	}
	m.markChanged()
	m.reviewProblem()
}

// retryCommands tries each failed command again that no policy has replaced.
func (m *manager) retryCommands() {
	for _, actuator := range m.owed {
		if c := m.mirrorCommand(actuator); m.attempts[c.subject()] == nil {
			_, err := m.command(c)
			m.log.noteFault(policy.OnStart, "", err)
		}
		m.markChanged()
	}
	m.owed = nil
	for _, key := range m.failedSubjects() {
		a := m.attempts[key]
		if a.Actuator == policy.FrequencyActuator {
			if nodes, err := m.engine.World.Nodes(); err != nil || !nodes[a.Node].Ready || nodes[a.Node].Held || m.engine.levels[a.Node] != a.Was {
				delete(m.attempts, key)
				continue
			}
			m.engine.levels[a.Node] = a.Level
		}
		for name, value := range a.properties {
			m.setProperty(name, value)
		}
		m.try(a)
		m.markChanged()
	}
}

func (m *manager) failedSubjects() (failed []subject) {
	for key, a := range m.attempts {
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
func (m *manager) mirrorCommand(actuator string) Command {
	if actuator == policy.BlockActuator && !m.blocked {
		actuator = policy.UnblockActuator
	}
	return Command{Actuator: actuator, Choice: map[string]string{policy.SchedulerActuator: m.scheduler, policy.AllocatorActuator: m.allocator}[actuator]}
}

// owedActuators lists those that must still be run if the daemon restarts now.
func (m *manager) owedActuators() []string {
	owed := map[string]bool{}
	for _, actuator := range m.owed {
		owed[actuator] = true
	}
	for key, a := range m.attempts {
		if a.mirrorsState() && a.fault != "" {
			owed[key.actuator] = true
		}
	}
	return slices.Sorted(maps.Keys(owed))
}
