package engine

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/managers/policy"
)

// actuate runs an action. It returns a description of what the action did, or "" if there was nothing to do.
func (t *handler) actuate(name string, args []policy.Value) (string, error) {
	switch name {
	case "wake", "sleep", "keep_spares", "keep_awake":
		return t.changeWants(name, args[0])
	case "raise_frequency":
		return t.changeFrequency(args[0].Text, 1)
	case "lower_frequency":
		return t.changeFrequency(args[0].Text, -1)
	case "broadcast":
		return t.send(t.neighbours(), message{event: args[0].Text}, "sent "+args[0].Text+" to"), nil
	case "send":
		return t.send(t.named(args[0].Text), message{event: args[1].Text}, "sent "+args[1].Text+" to"), nil
	case "request_heartbeat":
		return t.send(t.named(args[0].Text), message{kind: heartbeatRequest}, "asked for the heartbeat of"), nil
	case "set_timer":
		delay := time.Duration(args[1].Number * float64(time.Second))
		t.setTimer(args[0].Text, t.now.Add(delay))
		return fmt.Sprintf("set the timer %s to %s", args[0].Text, delay), nil
	case "set_property":
		if t.property(args[0].Text) == args[1].Number {
			return "", nil
		}
		t.set[args[0].Text] = args[1].Number
		t.markChanged()
		return fmt.Sprintf("set %s to %g", args[0].Text, args[1].Number), nil
	case "set_scheduler":
		return t.choose(policy.SchedulerActuator, &t.scheduler, args[0].Text)
	case "set_allocator":
		return t.choose(policy.AllocatorActuator, &t.allocator, args[0].Text)
	case "run":
		return "ran " + args[0].Text, t.command(Command{Actuator: args[0].Text})
	case "lend":
		return t.each(args[0].Text, t.isPeerOf, "peer", func(peer *manager) (string, error) { return t.lend(peer, args[1]) })
	}
	if len(args) == 0 {
		return t.setBlocked(name == "block")
	}
	return t.each(args[0].Text, t.isOver, "child", func(child *manager) (string, error) { return t.actuateChild(name, child, args) })
}

// errOnOtherMember occurs only while related managers are being moved between members.
var errOnOtherMember = errors.New("the other manager has yet to arrive on this member")

func (t *handler) actuateChild(name string, child *manager, args []policy.Value) (string, error) {
	if name != "set_profile" && !child.isHere() {
		return "", errOnOtherMember
	}
	switch name {
	case "allocate":
		return t.allocate(child, args[1])
	case "release":
		return t.release(child, args[1])
	case "set_profile":
		if profile := args[1].Text; child.profile() == profile && (child.isHere() || cmp.Or(child.shadow.given, profile) == profile) {
			return "", nil
		}
		return t.send([]*manager{child}, message{kind: changeProfile, profile: args[1].Text}, "gave the profile "+args[1].Text+" to"), nil
	default:
		return child.setBlocked(name == "block")
	}
}

// each acts on the managers that a target stands for. It is an error to name a manager that may does not accept.
func (t *handler) each(target string, may func(*manager) bool, kind string, act func(*manager) (string, error)) (string, error) {
	var done []string
	managers := running(t.named(target), may)
	if len(managers) == 0 && target != policy.Children && target != policy.Peers {
		return "", fmt.Errorf("%q is no running %s of %s", target, kind, t.Name)
	}
	for _, m := range managers {
		did, err := act(m)
		if err != nil {
			return "", err
		}
		if did != "" {
			done = append(done, did)
		}
	}
	const most = 3
	if len(done) > most {
		done = append(done[:most], fmt.Sprintf("and likewise for %d more", len(done)-most))
	}
	return strings.Join(done, "; "), nil
}

func (t *handler) send(to []*manager, msg message, verb string) string {
	msg.depth = t.event.depth + 1
	t.post(to, msg)
	switch len(to) {
	case 0:
		return ""
	case 1:
		return verb + " " + to[0].Name
	default:
		return fmt.Sprintf("%s %d managers", verb, len(to))
	}
}

func (m *manager) setBlocked(blocked bool) (string, error) {
	if m.blocked == blocked {
		return "", nil
	}
	m.blocked = blocked
	m.markChanged()
	actuator := policy.UnblockActuator
	if blocked {
		actuator = policy.BlockActuator
	}
	return actuator + "ed " + m.Name, m.command(Command{Actuator: actuator})
}

func (t *handler) choose(actuator string, chosen *string, choice string) (string, error) {
	if *chosen == choice {
		return "", nil
	}
	*chosen = choice
	t.markChanged()
	return "set its " + actuator + " to " + choice, t.command(Command{Actuator: actuator, Choice: choice})
}

func (m *manager) command(c Command) error {
	c, err := m.withArgs(c)
	if err == nil {
		m.World.Do(c)
	}
	return err
}

// withArgs returns c with the arguments of its actuator's command evaluated.
func (m *manager) withArgs(c Command) (_ Command, err error) {
	c.Manager, c.Command = m.Name, m.class.Actuators[c.Actuator]
	if c.Command != nil {
		own := m.lookup(message{})
		c.Args, err = texts(c.Command.Args, func(e *policy.Expr, args []policy.Value) (policy.Value, error) {
			if e.Op != policy.NodeRef {
				return own(e, args)
			}
			node := &m.Fleet.Nodes[c.Node]
			return map[string]policy.Value{
				"name": {Text: node.Name}, "level": {Number: float64(c.Level)}, "speed": {Number: node.Levels[c.Level].Speed},
			}[e.Name], nil
		})
	}
	return c, err
}

func texts(exprs []*policy.Expr, lookup policy.Lookup) ([]string, error) {
	texts := make([]string, len(exprs))
	for i, e := range exprs {
		value, err := e.Eval(lookup)
		texts[i] = value.Text
		if err != nil {
			return nil, err
		}
	}
	return texts, nil
}

// saturation is the load from which a node counts as saturated.
const saturation = 0.9

var frequencyTargets = map[string]func(NodeState) bool{
	"all":       func(NodeState) bool { return true },
	"busy":      func(n NodeState) bool { return n.Busy },
	"saturated": func(n NodeState) bool { return n.Busy && n.Load >= saturation },
	"idle":      func(n NodeState) bool { return !n.Busy },
}

func (t *handler) changeFrequency(which string, by int) (string, error) {
	nodes, err := t.World.Nodes()
	if err != nil || t.class.Actuators[policy.FrequencyActuator] == nil {
		return "", err
	}
	var changed []fleet.NodeID
	for _, id := range t.pool() {
		level := t.levels[id] + by
		if node := nodes[id]; node.Ready && !node.Held && frequencyTargets[which](node) && level >= 0 && level < len(t.Fleet.Nodes[id].Levels) {
			err = errors.Join(err, t.command(Command{Actuator: policy.FrequencyActuator, Node: id, Was: t.levels[id], Level: level}))
			t.levels[id], changed = level, append(changed, id)
		}
	}
	if len(changed) == 0 {
		return "", nil
	}
	t.markChanged()
	return map[int]string{1: "raised", -1: "lowered"}[by] + " the frequency of " + t.hostList(changed), err
}

// LevelCommand returns the command with which a manager sets a node's frequency level. The manager may be a shadow.
func (e *Engine) LevelCommand(name, node string, level int) (Command, error) {
	id, isKnown := e.Fleet.Lookup(node)
	m := e.managers[name]
	if !isKnown || m == nil || m.class.Actuators[policy.FrequencyActuator] == nil || level < 0 || level >= len(e.Fleet.Nodes[id].Levels) {
		return Command{}, ErrNotFound
	}
	return m.withArgs(Command{Actuator: policy.FrequencyActuator, Node: id, Level: level})
}
