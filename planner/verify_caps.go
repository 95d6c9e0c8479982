package planner

import (
	"fmt"
	"math"
	"slices"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/util/nodeset"
)

// checkCaps checks the caps rule. It checks each start against all the starts that are listed before it, less the stops
// that are sure to have ended. At any instant, the last listed start that has begun has then been checked against all
// that draws power.
func (v *verifier) checkCaps() error {
	if len(v.Caps) == 0 {
		return nil
	}
	capsOf, use := make([][]int, len(v.Nodes)), make([]fleet.Milliwatts, len(v.Caps))
	for i, c := range v.Caps {
		initially := c.Use(v.Ratings, v.Nodes)
		use[i], v.exceeded = initially.Used+initially.Doubt, append(v.exceeded, initially.Used > c.Watts)
		for _, id := range c.Nodes {
			capsOf[id] = append(capsOf[id], i)
		}
	}
	freed, helpers := v.newFreedRoom(capsOf), v.sheddingHelpers()
	for _, step := range v.steps {
		extra := v.extraOf(step)
		if step.Action != Start || extra == 0 || v.Nodes[step.Node].Phase == Starting {
			continue
		}
		for _, c := range capsOf[step.Node] {
			use[c] += extra
			if use[c] <= v.Caps[c].Watts && !v.exceeded[c] || v.exceeded[c] && slices.Contains(helpers, step.ID) {
				continue
			}
			worst := use[c] - freed.before(step.ID)[c]
			for _, helper := range helpers {
				// A helper that is listed later is exempt, so it has to be counted here.
				if later := v.steps[helper-1]; v.exceeded[c] && helper > step.ID && slices.Contains(capsOf[later.Node], c) && !v.order.precedes(step.ID, helper) {
					worst += v.extraOf(later)
				}
			}
			if worst > v.Caps[c].Watts {
				return v.refuse(step.ID, "it may take cap %q to %g W, which allows %g W", v.Caps[c].Name, worst.Watts(), v.Caps[c].Watts.Watts())
			}
		}
	}
	return nil
}

// extraOf returns by how much a step changes the use of its node's caps.
func (v *verifier) extraOf(step Step) fleet.Milliwatts {
	if !step.Action.Switches() {
		return 0
	}
	return v.Ratings[step.Node].On - v.Ratings[step.Node].Off
}

// sheddingHelpers returns the starts of the nodes that the stops of running nodes need, if any cap is exceeded.
func (v *verifier) sheddingHelpers() (starts []int) {
	neededBy := map[*fleet.Need]map[fleet.NodeID]bool{}
	for _, step := range v.steps {
		need := v.Fleet.Nodes[step.Node].OffNeeds
		if step.Action != Stop || need == nil || !v.running[step.Node] || neededBy[need] != nil || !slices.Contains(v.exceeded, true) {
			continue
		}
		neededBy[need] = nodeset.WithNeeds(v.Fleet, need)
		for id := range neededBy[need] {
			if v.start[id] != 0 {
				starts = append(starts, v.start[id])
			}
		}
	}
	return distinct(starts)
}

// freedRoom works out what the stops before a step have freed. It looks only at the stops before the latest step that
// the step waits for and that itself waits for a stop, since whole stages of starts share that one.
type freedRoom struct {
	*verifier
	capsOf [][]int
	// join is by step, and byJoin by the values of join.
	join   []int
	byJoin map[int][]fleet.Milliwatts
}

func (v *verifier) newFreedRoom(capsOf [][]int) *freedRoom {
	f := &freedRoom{v, capsOf, make([]int, len(v.steps)+1), map[int][]fleet.Milliwatts{}}
	const fewEdges = 4
	first := map[[fewEdges]int]int{}
	for _, step := range v.steps {
		for _, earlier := range step.After {
			f.join[step.ID] = max(f.join[step.ID], f.join[earlier])
			if v.steps[earlier-1].Action == Stop {
				f.join[step.ID] = step.ID
			}
		}
		// Steps that wait for the same few steps have the same stops before them.
		var after [fewEdges]int
		if f.join[step.ID] == step.ID && copy(after[:], step.After) == len(step.After) {
			if first[after] == 0 {
				first[after] = step.ID
			}
			f.join[step.ID] = first[after]
		}
	}
	return f
}

// before returns the room by cap.
func (f *freedRoom) before(step int) []fleet.Milliwatts {
	join := f.join[step]
	if f.byJoin[join] != nil {
		return f.byJoin[join]
	}
	freed, seen := make([]fleet.Milliwatts, len(f.Caps)), make([]bool, join+1)
	for stack := []int{join}; len(stack) > 0; {
		last := stack[len(stack)-1]
		stack = stack[:len(stack)-1]
		for _, id := range f.order.earlier[last] {
			if seen[id] {
				continue
			}
			seen[id], stack = true, append(stack, id)
			if earlier := f.steps[id-1]; earlier.Action == Stop {
				for _, c := range f.capsOf[earlier.Node] {
					freed[c] += f.extraOf(earlier)
				}
			}
		}
	}
	f.byJoin[join] = freed
	return freed
}

// mayShed reports whether the caps could be a reason for a stop: one is exceeded, or a start may need the room.
func (v *verifier) mayShed() bool {
	return slices.Contains(v.exceeded, true) || len(v.Caps) > 0 && slices.ContainsFunc(v.steps, isStart)
}

// shortfalls returns what each demand with a shortfall keeps, by its name.
func (v *verifier) shortfalls() map[string]int64 {
	keeps := map[string]int64{}
	for i := 0; len(v.Caps) > 0 && i < len(v.Shortfalls); i++ {
		s := v.Shortfalls[i]
		if earlier, isListed := keeps[s.Demand]; !isListed || s.Keeps < earlier {
			keeps[s.Demand] = s.Keeps
		}
	}
	return keeps
}

// checkShortfall checks that a demand keeps what its shortfall says. It may have less than it had only by the shedding
// rule: a cap is exceeded, or the plan starts something while a higher priority is unmet.
func (v *verifier) checkShortfall(demand *fleet.Demand, keeps int64) error {
	for id := range demand.Needs.Names() {
		if demand.IsFirm && v.running[id] && v.stop[id] != 0 && !v.Nodes[id].isGivenUp() {
			return v.refuse(v.stop[id], "demand %s names it, and is never shed", demand.Name)
		}
	}
	var has int64
	for _, part := range demand.Needs.Parts {
		if part.Need != nil && v.initially.Holds(part.Need) || part.Need == nil && v.counts[part.Node] {
			has += part.Weight
		}
	}
	has = min(has, demand.Needs.Threshold)
	if !demand.IsPool && has < demand.Needs.Threshold {
		has = 0
	}
	if keeps < has && !slices.Contains(v.exceeded, true) && (!v.mayShed() || v.highestUnmet() <= demand.Priority) {
		return fmt.Errorf("demand %s would be shed, although no cap is exceeded and no higher priority gains", demand.Name)
	}
	kept := &fleet.Need{Threshold: min(keeps, has), Parts: demand.Needs.Parts}
	if !demand.IsPool {
		kept.Threshold = keeps
	}
	if step := v.breakingStop(kept, 0, false, true); step != 0 {
		return v.refuse(step, "demand %s may need it", demand.Name)
	}
	return nil
}

// highestUnmet returns the highest priority of a demand that does not hold initially. A protected node that does not
// count is above them all.
func (v *verifier) highestUnmet() int {
	if v.unmetPriority != nil {
		return *v.unmetPriority
	}
	highest := math.MinInt
	for _, demand := range v.Demands {
		if !v.initially.Holds(demand.Needs) {
			highest = max(highest, demand.Priority)
		}
	}
	for id, status := range v.Nodes {
		if v.running[id] && !v.counts[id] && (v.Fleet.Nodes[id].AlwaysOn || status.Held || status.Busy || !status.Adopted) {
			highest = math.MaxInt
		}
	}
	v.unmetPriority = &highest
	return highest
}
