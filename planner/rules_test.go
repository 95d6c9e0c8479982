package planner_test

import (
	"fmt"
	"slices"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/planner"
)

// rules is the safe moves, written as plainly as they are stated and with no
// thought for speed. It is the oracle for the planner and for its verifier.
type rules struct {
	planner.Input
	running, unknown mask
	// demands has the demands, their parts where the unmet-demand rule applies, and the protected nodes.
	demands []*fleet.Need
	// wanted has those of them that can hold.
	wanted []*fleet.Need
}

type mask uint16

func bit(id fleet.NodeID) mask           { return 1 << id }
func (m mask) has(id fleet.NodeID) bool  { return m&bit(id) != 0 }
func (m mask) meets(n *fleet.Need) bool  { return n.Holds(m.has) }
func (r *rules) ids() []fleet.NodeID     { return r.Fleet.RunOrder() }
func (r *rules) outset() instant         { return instant{on: r.running} }
func (i instant) powered() mask          { return i.on | i.starting | i.stopping }
func names(n *fleet.Need) []fleet.NodeID { return slices.Collect(n.Names()) }

// instant is a state of the fleet, with the steps under way.
type instant struct{ on, starting, stopping mask }

func newRules(in planner.Input) *rules {
	r := &rules{Input: in}
	for _, id := range r.ids() {
		switch in.Nodes[id].Power {
		case fleet.Unknown:
			r.unknown |= bit(id)
		case fleet.On:
			r.running |= bit(id)
		}
	}
	utmost := r.outset()
	for range r.ids() {
		for _, id := range r.ids() {
			if r.mayStart(utmost, id) == nil {
				utmost.on |= bit(id)
			}
		}
	}
	var ask func(*fleet.Need)
	ask = func(need *fleet.Need) {
		r.demands = append(r.demands, need)
		if r.counting(utmost).meets(need) {
			r.wanted = append(r.wanted, need)
			return
		}
		for _, part := range need.Parts {
			if part.Need != nil {
				ask(part.Need)
			} else if r.counting(utmost).has(part.Node) {
				ask(fleet.AllOf(fleet.Of(part.Node)...))
			}
		}
	}
	for _, demand := range in.Demands {
		ask(demand.Needs)
	}
	for _, id := range r.ids() {
		if r.isProtected(id) {
			ask(fleet.AllOf(fleet.Of(id)...))
		}
	}
	return r
}

func (r *rules) isProtected(id fleet.NodeID) bool {
	status := r.Nodes[id]
	return r.running.has(id) && (r.Fleet.Nodes[id].AlwaysOn || status.Held || status.Busy || !status.Adopted)
}

func (r *rules) counting(now instant) mask {
	var counts mask
	for _, id := range r.ids() {
		by := counts
		if r.running.has(id) {
			by |= r.unknown // The unknown-dependencies rule.
		}
		if now.on.has(id) && r.Nodes[id].Phase != planner.Unready && by.meets(r.Fleet.Nodes[id].RunNeeds) {
			counts |= bit(id)
		}
	}
	return counts
}

func (r *rules) mayStart(now instant, id fleet.NodeID) error {
	node, status, counts := &r.Fleet.Nodes[id], r.Nodes[id], r.counting(now)
	switch {
	case now.powered().has(id) || r.unknown.has(id) || node.AlwaysOn || status.Held || status.BackedOff || status.KeptOff != "":
		return fmt.Errorf("%s may not be started", node.Name)
	case !counts.meets(node.RunNeeds) || !counts.meets(node.OnNeeds):
		return fmt.Errorf("start-needs rule: %s lacks its needs", node.Name)
	}
	return nil
}

func (r *rules) mayStop(now instant, id fleet.NodeID) error {
	if !now.on.has(id) || r.isProtected(id) || r.running.has(id) && r.Nodes[id].Spared != "" {
		return fmt.Errorf("protected-nodes rule: n%d may not be stopped", id)
	}
	next := instant{now.on &^ bit(id), now.starting, now.stopping | bit(id)}
	before, after := r.counting(now), r.counting(next)
	keeps := func(need *fleet.Need) bool { return r.running.has(id) && slices.Contains(names(need), id) }
	breaks := func(need *fleet.Need) bool {
		return before.meets(need) && !after.meets(need) || !before.meets(need) && keeps(need)
	}
	for _, other := range r.ids() {
		switch node := &r.Fleet.Nodes[other]; {
		case next.starting.has(other) && !after.meets(node.OnNeeds):
			return fmt.Errorf("start-needs rule: n%d is starting", other)
		case next.stopping.has(other) && !after.meets(node.OffNeeds):
			return fmt.Errorf("stop-needs rule: n%d is stopping", other)
		case next.powered().has(other) && breaks(node.RunNeeds):
			return fmt.Errorf("run-needs rule: n%d needs n%d", other, id)
		case r.unknown.has(other) && (keeps(node.RunNeeds) || keeps(node.OnNeeds) || keeps(node.OffNeeds)):
			return fmt.Errorf("unknown-nodes rule: n%d names n%d", other, id)
		case other != id && before.has(other) && !after.has(other):
			return fmt.Errorf("unknown-dependencies rule: n%d would cease to count", other)
		case r.Nodes[other].MayBeRunning && keeps(node.RunNeeds):
			return fmt.Errorf("inferred-power rule: n%d names n%d", other, id)
		}
	}
	if slices.ContainsFunc(r.demands, breaks) {
		return fmt.Errorf("met-demand rule: a demand needs n%d", id)
	}
	return nil
}

func (r *rules) serves(now instant) bool {
	counts := r.counting(now)
	return !slices.ContainsFunc(r.wanted, func(need *fleet.Need) bool { return !counts.meets(need) })
}

func (r *rules) draw(on mask) (total fleet.Milliwatts) {
	for _, id := range r.ids() {
		if on.has(id) {
			total += r.Fleet.Nodes[id].Watts
		} else {
			total += r.Fleet.Nodes[id].StandbyWatts
		}
	}
	return total
}

// bruteForce visits every state that safe moves reach. It returns the least
// draw of those that serve the demand, and the fewest starts that reach that draw.
func (r *rules) bruteForce() (least fleet.Milliwatts, fewestStarts int) {
	seen := map[mask]bool{}
	least = -1
	for starts, level := 0, []mask{r.running}; len(level) > 0; starts++ {
		var nextLevel []mask
		for i := 0; i < len(level); i++ {
			now := instant{on: level[i]}
			if seen[now.on] {
				continue
			}
			seen[now.on] = true
			if draw := r.draw(now.on); (least < 0 || draw < least) && r.serves(now) {
				least, fewestStarts = draw, starts
			}
			for _, id := range r.ids() {
				switch next := now.on ^ bit(id); {
				case seen[next]:
				case now.on.has(id) && r.mayStop(now, id) == nil:
					level = append(level, next)
				case !now.on.has(id) && r.mayStart(now, id) == nil:
					nextLevel = append(nextLevel, next)
				}
			}
		}
		level = nextLevel
	}
	return least, fewestStarts
}

// replay begins and ends steps in the order that pick chooses, for at most the
// given number of events. It returns the last instant, or the rule that a step broke.
func (r *rules) replay(now instant, steps []planner.Step, events int, pick func(n int) int) (instant, error) {
	begun, ended := make([]bool, len(steps)+1), make([]bool, len(steps)+1)
	for _, step := range steps {
		begun[step.ID] = step.Action == planner.Start && now.starting.has(step.Node) ||
			step.Action == planner.Stop && now.stopping.has(step.Node)
	}
	for range events {
		enabled := slices.DeleteFunc(slices.Clone(steps), func(step planner.Step) bool {
			return ended[step.ID] || slices.ContainsFunc(step.After, func(id int) bool { return !ended[id] })
		})
		if len(enabled) == 0 {
			break
		}
		step := enabled[pick(len(enabled))]
		node, err := bit(step.Node), error(nil)
		switch ending := begun[step.ID]; {
		case step.Action == planner.Start && ending:
			now.starting, now.on = now.starting&^node, now.on|node
		case step.Action == planner.Stop && ending:
			now.stopping &^= node
		case step.Action == planner.Start:
			err = r.mayStart(now, step.Node)
			now.starting |= node
		case step.Action == planner.Stop:
			err = r.mayStop(now, step.Node)
			now.on, now.stopping = now.on&^node, now.stopping|node
		}
		if err != nil {
			return now, fmt.Errorf("step %d: %w", step.ID, err)
		}
		begun[step.ID], ended[step.ID] = true, begun[step.ID]
	}
	return now, nil
}

// statusesAt returns the planner's input for a later instant.
func (r *rules) statusesAt(now instant) planner.Input {
	in := r.Input
	in.Nodes = slices.Clone(in.Nodes)
	for _, id := range r.ids() {
		switch status := &in.Nodes[id]; {
		case r.unknown.has(id):
		case now.starting.has(id):
			status.Phase, status.Adopted = planner.Starting, true
		case now.stopping.has(id):
			status.Power, status.Phase, status.Adopted = fleet.On, planner.Stopping, status.Adopted || !r.running.has(id)
		case !now.on.has(id):
			status.BackedOff = status.BackedOff || status.Phase == planner.Unready
			status.Power, status.Phase = fleet.Off, planner.Steady
		case !r.running.has(id):
			status.Power, status.Adopted = fleet.On, true
		}
	}
	return in
}
