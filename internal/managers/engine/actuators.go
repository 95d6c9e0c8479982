package engine

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/managers/policy"
)

// actuate runs an action. It returns a description of what the action did, or "" if there was nothing to do.
func (h *handler) actuate(name string, args []policy.Value) (string, error) {
	switch name {
	case "wake", "sleep", "keep_spares", "keep_awake":
		return h.changeWants(name, args[0])
	case "raise_frequency":
		return h.changeFrequency(args[0].Text, 1)
	case "lower_frequency":
		return h.changeFrequency(args[0].Text, -1)
	case "broadcast":
		return h.send(h.neighbours(), message{event: args[0].Text}, "sent "+args[0].Text+" to"), nil
	case "send":
		return h.send(h.named(args[0].Text), message{event: args[1].Text}, "sent "+args[1].Text+" to"), nil
	case "request_heartbeat":
		return h.send(h.named(args[0].Text), message{kind: heartbeatRequest}, "asked for the heartbeat of"), nil
	case "set_timer":
		delay := args[1].Duration()
		h.setTimer(args[0].Text, h.engine.now.Add(delay))
		return fmt.Sprintf("set the timer %s to %s", args[0].Text, delay), nil
	case "set_property":
		return h.changeProperty(args[0].Text, args[1].Number), nil
	case "avoid":
		return h.avoid(args)
	case "unavoid":
		return h.unavoid(args)
	case "cap":
		return h.setCap(args[0].Number)
	case "uncap":
		return h.uncap(), nil
	case "notify":
		return h.notify(args[0].Text), nil
	case "set_scheduler":
		return h.choose(policy.SchedulerActuator, &h.scheduler, args[0].Text)
	case "set_allocator":
		return h.choose(policy.AllocatorActuator, &h.allocator, args[0].Text)
	case "run":
		return "ran " + args[0].Text, h.runActuator(args[0].Text)
	case "lend":
		return h.each(args[0].Text, h.isPeerOf, "peer", func(peer *manager) (string, error) { return h.lend(peer, args[1]) })
	}
	if len(args) == 0 {
		return h.setBlocked(name == "block")
	}
	return h.each(args[0].Text, h.isOver, "child", func(child *manager) (string, error) { return h.actuateChild(name, child, args) })
}

// errOnOtherMember occurs only while related managers are being moved between members.
var errOnOtherMember = errors.New("the other manager has yet to arrive on this member")

func (h *handler) actuateChild(name string, child *manager, args []policy.Value) (string, error) {
	if name != "set_profile" && !child.isHere() {
		return "", errOnOtherMember
	}
	switch name {
	case "allocate":
		return h.allocate(child, args[1])
	case "release":
		return h.release(child, args[1])
	case "set_profile":
		if profile := args[1].Text; child.profile() == profile && (child.isHere() || cmp.Or(child.shadow.given, profile) == profile) {
			return "", nil
		}
		return h.send([]*manager{child}, message{kind: changeProfile, profile: args[1].Text}, "gave the profile "+args[1].Text+" to"), nil
	default:
		return child.setBlocked(name == "block")
	}
}

// each acts on the managers that a target stands for. It is an error to name a manager that may does not accept.
func (h *handler) each(target string, may func(*manager) bool, kind string, act func(*manager) (string, error)) (string, error) {
	var done []string
	managers := running(h.named(target), may)
	if len(managers) == 0 && target != policy.Children && target != policy.Peers {
		return "", fmt.Errorf("%q is no running %s of %s", target, kind, h.Name)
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

func (h *handler) send(to []*manager, msg message, verb string) string {
	msg.depth = h.event.depth + 1
	h.post(to, msg)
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
	_, err := m.commands.begin(Command{Actuator: actuator})
	return actuator + "ed " + m.Name, err
}

func (h *handler) choose(actuator string, chosen *string, choice string) (string, error) {
	if *chosen == choice {
		return "", nil
	}
	*chosen = choice
	h.markChanged()
	_, err := h.commands.begin(Command{Actuator: actuator, Choice: choice})
	return "set its " + actuator + " to " + choice, err
}

func (h *handler) runActuator(name string) error {
	a, err := h.commands.begin(Command{Actuator: name})
	if a != nil {
		h.begun = append(h.begun, a)
	}
	return err
}

// saturation is the load from which a node counts as saturated.
const saturation = 0.9

var frequencyTargets = map[string]func(NodeState) bool{
	"all":       func(NodeState) bool { return true },
	"busy":      func(n NodeState) bool { return n.Busy },
	"saturated": func(n NodeState) bool { return n.Busy && n.Load >= saturation },
	"idle":      func(n NodeState) bool { return !n.Busy },
}

func (h *handler) changeFrequency(which string, by int) (string, error) {
	nodes, err := h.engine.World.Nodes()
	if err != nil || h.class.Actuators[policy.FrequencyActuator] == nil {
		return "", err
	}
	var changed []fleet.NodeID
	for _, id := range h.pool() {
		level := h.engine.levels[id] + by
		if node := nodes[id]; node.Ready && !node.Held && frequencyTargets[which](node) && level >= 0 && level < len(h.engine.Fleet.Nodes[id].Levels) {
			_, failure := h.commands.begin(Command{Actuator: policy.FrequencyActuator, Node: id, Was: h.engine.levels[id], Level: level})
			err = errors.Join(err, failure)
			h.engine.levels[id], changed = level, append(changed, id)
		}
	}
	if len(changed) == 0 {
		return "", nil
	}
	h.markChanged()
	return map[int]string{1: "raised", -1: "lowered"}[by] + " the frequency of " + h.engine.hostList(changed), err
}

// LevelCommand returns the command with which a manager sets a node's frequency level. The manager may be a shadow.
func (e *Engine) LevelCommand(name, node string, level int) (Command, error) {
	id, isKnown := e.Fleet.Lookup(node)
	m := e.managers[name]
	if !isKnown || m == nil || m.class.Actuators[policy.FrequencyActuator] == nil || level < 0 || level >= len(e.Fleet.Nodes[id].Levels) {
		return Command{}, ErrNotFound
	}
	return m.commands.withArgs(Command{Actuator: policy.FrequencyActuator, Node: id, Level: level})
}
