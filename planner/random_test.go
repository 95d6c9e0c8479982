package planner_test

import (
	"fmt"
	"math/rand/v2"
	"strings"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/planner"
)

// randomInput makes a fleet of up to 12 nodes with every kind of need and status.
func randomInput(seed uint64) planner.Input {
	rng := rand.New(rand.NewPCG(seed, 0))
	nodes := make([]fleet.Node, 2+rng.IntN(11))
	// Run needs follow a hidden order, and so have no cycle. The others may have.
	rank := make([]fleet.NodeID, len(nodes))
	for i, id := range rng.Perm(len(nodes)) {
		rank[i] = fleet.NodeID(id)
	}
	density, shareOn := 0.15+0.5*rng.Float64(), rng.Float64()
	sometimes := func(chance float64, among []fleet.NodeID) *fleet.Need {
		if len(among) == 0 || rng.Float64() >= chance {
			return nil
		}
		return randomNeed(rng, among, 2)
	}
	statuses := make([]planner.Status, len(nodes))
	for position, id := range rank {
		others := append(append([]fleet.NodeID{}, rank[:position]...), rank[position+1:]...)
		nodes[id] = fleet.Node{
			Name:     fmt.Sprint("n", id),
			Watts:    fleet.Milliwatts([]int{0, 100, 100, 250, 1 + rng.IntN(400)}[rng.IntN(5)]),
			AlwaysOn: rng.IntN(25) == 0,
			RunNeeds: sometimes(density+0.2, rank[:position]),
			OnNeeds:  sometimes(density/1.5, others),
			OffNeeds: sometimes(density/1.5, others),
		}
		if rng.IntN(4) == 0 {
			nodes[id].StandbyWatts = nodes[id].Watts / 10
		}
		statuses[id] = randomStatus(rng, shareOn)
	}
	f, err := fleet.New(nodes)
	if err != nil {
		panic(err)
	}
	in := planner.Input{Fleet: f, Nodes: statuses}
	for i := range rng.IntN(4) {
		in.Demands = append(in.Demands, fleet.Demand{Name: fmt.Sprint("d", i), Needs: randomNeed(rng, rank, 2)})
	}
	return in
}

func randomStatus(rng *rand.Rand, shareOn float64) planner.Status {
	status := planner.Status{Power: fleet.Off, Adopted: rng.IntN(20) != 0, Held: rng.IntN(25) == 0}
	switch {
	case rng.IntN(14) == 0:
		status.Power = fleet.Unknown
	case rng.Float64() < shareOn:
		status.Power, status.Busy = fleet.On, rng.IntN(25) == 0
		if rng.IntN(40) == 0 {
			status.Spared = "it is spared"
		}
		if rng.IntN(30) == 0 {
			status.Phase = planner.Unready
		}
	default:
		barred := rng.IntN(25) == 0
		status.MayBeRunning = rng.IntN(40) == 0
		status.BackedOff = barred && rng.IntN(2) == 0
		if barred && !status.BackedOff {
			status.KeptOff = "it is kept off"
		}
	}
	return status
}

func randomNeed(rng *rand.Rand, among []fleet.NodeID, depth int) *fleet.Need {
	var parts []fleet.Part
	for _, i := range rng.Perm(len(among))[:min(len(among), 1+rng.IntN(3)+rng.IntN(2)*rng.IntN(3))] {
		if depth > 0 && rng.IntN(6) == 0 {
			parts = append(parts, randomNeed(rng, among, depth-1).Part())
		} else {
			parts = append(parts, fleet.Of(among[i])...)
		}
	}
	switch rng.IntN(7) {
	case 0, 1:
		return fleet.AllOf(parts...)
	case 2:
		return fleet.AtLeast(1+rng.IntN(len(parts)), parts...)
	case 3:
		total := 0
		for i := range parts {
			parts[i].Weight = 1 + rng.Int64N(8)
			total += int(parts[i].Weight)
		}
		return &fleet.Need{Threshold: int64(1 + rng.IntN(total)), Parts: parts, Resource: "cores"}
	default:
		return fleet.AnyOf(parts...)
	}
}

// describe prints a case, for a test that has failed on it.
func describe(in planner.Input, plan *planner.Plan) string {
	var b strings.Builder
	for id, node := range in.Fleet.Nodes {
		fmt.Fprintf(&b, "%s %d mW always=%t run=%s on=%s off=%s %+v\n", node.Name, node.Watts, node.AlwaysOn,
			needText(node.RunNeeds), needText(node.OnNeeds), needText(node.OffNeeds), in.Nodes[id])
	}
	for _, demand := range in.Demands {
		fmt.Fprintf(&b, "demand %s %s priority=%d pool=%t firm=%t\n", demand.Name, needText(demand.Needs), demand.Priority, demand.IsPool, demand.IsFirm)
	}
	if len(in.Caps) > 0 {
		fmt.Fprintf(&b, "caps %v\nratings %v\n", in.Caps, in.Ratings)
	}
	if plan != nil {
		fmt.Fprintf(&b, "target %v draw %d bound %d shortfalls %v\n", plan.Target, plan.TargetDraw, plan.LowerBound, plan.Shortfalls)
		for _, step := range plan.Steps {
			fmt.Fprintf(&b, "%d %s n%d after %v\n", step.ID, step.Action, step.Node, step.After)
		}
	}
	return b.String()
}

func needText(need *fleet.Need) string {
	if need == nil {
		return "-"
	}
	var parts []string
	for _, part := range need.Parts {
		text := fmt.Sprint("n", part.Node)
		if part.Need != nil {
			text = needText(part.Need)
		}
		if part.Weight != 1 {
			text += fmt.Sprint("*", part.Weight)
		}
		parts = append(parts, text)
	}
	return fmt.Sprintf("%d(%s)", need.Threshold, strings.Join(parts, " "))
}
