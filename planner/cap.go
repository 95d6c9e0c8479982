package planner

import (
	"fmt"
	"slices"

	"github.com/napctl/napctl/fleet"
)

// Cap limits what some nodes may draw together, by their Ratings. Caps may nest or overlap.
type Cap struct {
	Name  string
	Nodes []fleet.NodeID
	Watts fleet.Milliwatts
}

// Rating is what a cap counts a node at. On applies from the moment that its start begins until it is seen off.
type Rating struct{ On, Off fleet.Milliwatts }

// Shortfall releases a demand from the met-demand rule, because the caps keep a plan from serving it throughout.
type Shortfall struct {
	Demand string
	// Keeps is the threshold that still holds at every instant, in the place of the need's own.
	Keeps int64
}

// noRoom is the KeptOff of a node that the planner has set aside for the caps.
const noRoom = "a cap has no room for it"

// CapUse is how much of a cap is taken.
type CapUse struct {
	// Used counts an unknown node as it was last seen.
	Used fleet.Milliwatts
	// Doubt is what a start must leave room for as well: the other nodes that may be on.
	Doubt fleet.Milliwatts
	// Running lists the nodes that add to Used by being on.
	Running []fleet.NodeID
}

// Use takes the ratings and the statuses by NodeID.
func (c Cap) Use(ratings []Rating, statuses []Status) (use CapUse) {
	for _, id := range c.Nodes {
		rating, status := ratings[id], &statuses[id]
		switch {
		case rating.On == rating.Off || !status.mayDraw():
			use.Used += rating.Off
		case status.wasSeenDrawing():
			use.Used, use.Running = use.Used+rating.On, append(use.Running, id)
		default:
			use.Used, use.Doubt = use.Used+rating.Off, use.Doubt+rating.On-rating.Off
		}
	}
	return use
}

func (s *Status) wasSeenDrawing() bool {
	return s.DrawsAs() == fleet.On || s.Power != fleet.Unknown && (s.Phase == Starting || s.Phase == Stopping)
}

func (s *Status) mayDraw() bool { return s.wasSeenDrawing() || s.Power == fleet.Unknown || s.Unsettled }

func (in *Input) validateCaps() error {
	if len(in.Caps) == 0 {
		return nil
	}
	if len(in.Ratings) != len(in.Nodes) {
		return fmt.Errorf("the input has caps, and %d ratings for %d nodes", len(in.Ratings), len(in.Nodes))
	}
	if id := slices.IndexFunc(in.Ratings, func(r Rating) bool { return r.Off < 0 || r.Off > r.On }); id >= 0 {
		return fmt.Errorf("the rating of %s when off is not between 0 and its rating when on", in.Fleet.Nodes[id].Name)
	}
	for _, c := range in.Caps {
		for i, id := range c.Nodes {
			if id < 0 || int(id) >= len(in.Nodes) || i > 0 && id <= c.Nodes[i-1] {
				return fmt.Errorf("the nodes of cap %q are not nodes of the fleet, in order", c.Name)
			}
		}
	}
	return nil
}

// budget is the caps in the form that the planner works with. Apart from capsOf and extra, its slices are by cap.
type budget struct {
	// capsOf lists the caps whose use a node adds extra to by being on.
	capsOf [][]int
	extra  []fleet.Milliwatts
	// watts is each cap's own, and forStarts is what is left of that once the doubt is taken off.
	watts, forStarts []fleet.Milliwatts
	// idleUse is the use with every node off that a plan could switch. initialUse is the use now.
	idleUse, initialUse []fleet.Milliwatts
}

func newBudget(s *compiledInput) budget {
	b := budget{capsOf: make([][]int, len(s.Nodes)), extra: make([]fleet.Milliwatts, len(s.Nodes))}
	for i, c := range s.Caps {
		use := c.Use(s.Ratings, s.Nodes)
		idle := use.Used
		for _, id := range c.Nodes {
			extra := s.Ratings[id].On - s.Ratings[id].Off
			if extra == 0 {
				continue
			}
			b.capsOf[id], b.extra[id] = append(b.capsOf[id], i), extra
			if s.isOn(id) || s.roles[id] == starting {
				idle -= extra
			}
		}
		b.watts, b.forStarts = append(b.watts, c.Watts), append(b.forStarts, c.Watts-use.Doubt)
		b.idleUse, b.initialUse = append(b.idleUse, idle), append(b.initialUse, use.Used)
	}
	return b
}

// add changes the use of each of a node's caps by the node's extra, times sign.
func (b *budget) add(use []fleet.Milliwatts, id fleet.NodeID, sign fleet.Milliwatts) {
	for _, c := range b.capsOf[id] {
		use[c] += sign * b.extra[id]
	}
}

func (b *budget) useWith(on nodeSet) []fleet.Milliwatts {
	use := slices.Clone(b.idleUse)
	for _, id := range on.members() {
		b.add(use, id, 1)
	}
	return use
}

// excess returns by how much each cap is exceeded, or 0.
func (b *budget) excess(use []fleet.Milliwatts) []fleet.Milliwatts {
	excess := make([]fleet.Milliwatts, len(use))
	for c := range use {
		excess[c] = max(use[c]-b.watts[c], 0)
	}
	return excess
}

func (b *budget) isExceeded(use []fleet.Milliwatts) bool { return slices.Max(b.excess(use)) > 0 }

// startsWithoutRoom returns those of a plan's starts that would not fit if none of them waited for a stop.
func (b *budget) startsWithoutRoom(s *compiledInput, steps []Step) (ids []fleet.NodeID) {
	use := slices.Clone(b.initialUse)
	for _, step := range steps {
		if step.Action != Start || s.roles[step.Node] != startable {
			continue
		}
		if b.capWithoutRoom(use, step.Node) >= 0 {
			ids = append(ids, step.Node)
		} else {
			b.add(use, step.Node, 1)
		}
	}
	return ids
}

// capWithoutRoom returns the cap that the start of a node would take furthest over its watts, or -1.
func (b *budget) capWithoutRoom(use []fleet.Milliwatts, id fleet.NodeID) int {
	fullest, least := -1, b.extra[id]
	for _, c := range b.capsOf[id] {
		if room := b.forStarts[c] - use[c]; room < least {
			fullest, least = c, room
		}
	}
	return fullest
}
