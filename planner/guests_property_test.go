package planner_test

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config/placement"
	"github.com/napctl/napctl/internal/control/infer"
	"github.com/napctl/napctl/planner"
)

// randomSite makes hosts of some nodes of a random fleet, and gives them up to 6 guests of every kind.
func randomSite(seed uint64) planner.Input {
	in, rng := randomInput(seed), rand.New(rand.NewPCG(seed, 2))
	in.Placement = &fleet.Placement{Profit: rng.IntN(6) == 0}
	in.Objective.PricePerKWh, in.Relocate = 1e12, rng.IntN(8) == 0
	if rng.IntN(4) == 0 {
		in.Placement.Algorithm = placement.Algorithms()[rng.IntN(len(placement.Algorithms()))]
	}
	for _, i := range rng.Perm(len(in.Nodes))[:min(len(in.Nodes), 2+rng.IntN(3))] {
		in.Placement.Hosts = append(in.Placement.Hosts, fleet.NodeID(i))
		in.Fleet.Nodes[i].Capacity = map[string]int64{fleet.Cores: 4 + rng.Int64N(6), fleet.MemoryGB: 4 + rng.Int64N(6)}
		if rng.IntN(20) == 0 {
			in.Nodes[i].Closed = "it is closed"
		}
	}
	slices.Sort(in.Placement.Hosts)
	for i := range 1 + rng.IntN(6) {
		g := planner.Guest{Host: in.Placement.Hosts[rng.IntN(len(in.Placement.Hosts))], Leaving: rng.IntN(15) == 0}
		g.VM = fleet.VM{Name: fmt.Sprint("v", i), Size: map[string]int64{fleet.Cores: 2 + rng.Int64N(3), fleet.MemoryGB: 1 + rng.Int64N(4)}, Pinned: rng.IntN(15) == 0}
		if in.Nodes[g.Host].Power == fleet.Off || rng.IntN(6) == 0 {
			g.Host = fleet.Nowhere
		}
		g.Foreign = g.Host != fleet.Nowhere && rng.IntN(15) == 0
		if rng.IntN(15) == 0 {
			g.Fixed = "it is fixed"
		}
		if rng.IntN(4) == 0 {
			g.Apart = []string{"g"}
		}
		if rng.IntN(3) == 0 {
			g.Hosts = slices.DeleteFunc(slices.Clone(in.Placement.Hosts), func(fleet.NodeID) bool { return rng.IntN(2) == 0 })
		}
		if rng.IntN(2) == 0 {
			g.RevenuePerHour, g.SLA = 1e9, &fleet.SLA{Agreed: 1, Worst: 2, MinQuota: 1, Responses: []float64{1 + 2*rng.Float64(), 1.1}}
			g.Quota = rng.Int64N(3)
		}
		in.Guests = append(in.Guests, g)
	}
	return in
}

func placeAndMake(in planner.Input) (*planner.Plan, error) {
	in, err := planner.Place(in)
	if err != nil {
		return nil, err
	}
	return planner.Make(in)
}

func forEachSite(t *testing.T, check func(in planner.Input, plan *planner.Plan, rng *rand.Rand)) {
	t.Helper()
	for seed := range fleetCount() / 4 {
		in := randomSite(seed)
		plan, err := placeAndMake(in)
		if err != nil {
			t.Error(err)
		} else {
			check(in, plan, rand.New(rand.NewPCG(seed, 1)))
		}
		if t.Failed() {
			t.Fatalf("seed %d:\n%s%s", seed, describe(in, plan), describeGuests(in, plan))
		}
	}
}

func describeGuests(in planner.Input, plan *planner.Plan) string {
	var b strings.Builder
	fmt.Fprintf(&b, "%+v relocate=%t\n", *in.Placement, in.Relocate)
	for _, id := range in.Placement.Hosts {
		fmt.Fprintf(&b, "n%d %v\n", id, in.Fleet.Nodes[id].Capacity)
	}
	for _, g := range in.Guests {
		fmt.Fprintf(&b, "%+v\n", g)
	}
	if plan != nil {
		fmt.Fprintln(&b, plan.Placement, plan.Unmet)
	}
	return b.String()
}

// guestWorld follows steps as they begin and end. A guest is in two places while its step is under way.
type guestWorld struct {
	planner.Input
	// arriving is by the guest's position.
	arriving map[int]planner.Guest
}

func (w *guestWorld) takes(g planner.Guest, resource string) int64 {
	if w.Placement.Profit && g.SLA != nil && g.Quota > 0 && resource == fleet.Cores {
		return g.Quota
	}
	return g.Size[resource]
}

// on returns what each guest that may be on a host takes of a resource there.
func (w *guestWorld) on(host fleet.NodeID, resource string) map[int]int64 {
	amounts := map[int]int64{}
	for i, g := range w.Guests {
		if g.Host == host {
			amounts[i] = w.takes(g, resource)
		}
		if next, isMoving := w.arriving[i]; isMoving && next.Host == host {
			amounts[i] = max(amounts[i], w.takes(next, resource))
		}
	}
	return amounts
}

func (w *guestWorld) position(name string) int {
	return slices.IndexFunc(w.Guests, func(g planner.Guest) bool { return g.Name == name })
}

func (w *guestWorld) begin(step planner.Step) error {
	if step.Action == planner.Stop {
		w.Nodes[step.Node].Power = fleet.Off
		if len(w.on(step.Node, fleet.Cores)) > 0 {
			return errors.New("a host is stopped under a guest")
		}
	}
	if !step.Action.IsOfVM() {
		return nil
	}
	i := w.position(step.VM)
	g := w.Guests[i]
	if _, isMoving := w.arriving[i]; isMoving || g.Host != step.Source() || g.Foreign || g.Fixed != "" || w.Nodes[step.Node].Power != fleet.On {
		return errors.New("the guest cannot take the step")
	}
	w.arriving[i] = g.After(step)
	isArrival := g.Host != step.Node
	for resource, capacity := range w.Fleet.Nodes[step.Node].Capacity {
		var used int64
		for other, amount := range w.on(step.Node, resource) {
			used += amount
			if isArrival && other != i && g.Apart != nil && w.Guests[other].Apart != nil {
				return errors.New("two guests that are to be apart meet")
			}
		}
		if used > capacity && (isArrival || w.takes(w.arriving[i], resource) > w.takes(g, resource)) {
			return errors.New("a host is overfilled")
		}
	}
	if isArrival && (g.Hosts != nil && !slices.Contains(g.Hosts, step.Node) || g.Pinned && step.Action == planner.Migrate ||
		!infer.Evaluator(w.Fleet, w.Nodes)(fleet.AllOf(fleet.Of(step.Node)...))) {
		return errors.New("the guest may not go there")
	}
	return nil
}

func (w *guestWorld) end(step planner.Step) {
	switch {
	case step.Action == planner.Start:
		w.Nodes[step.Node] = planner.Status{Power: fleet.On, Adopted: true, Closed: w.Nodes[step.Node].Closed}
	case step.Action.IsOfVM():
		i := w.position(step.VM)
		w.Guests[i] = w.arriving[i]
		delete(w.arriving, i)
	case step.Action == planner.Stop:
		w.Nodes[step.Node].Phase = planner.Steady
	}
}

// interleave runs the steps in a random order that respects their edges, and returns the site as they leave it.
func interleave(in planner.Input, steps []planner.Step, rng *rand.Rand) (planner.Input, error) {
	in.Nodes, in.Guests = slices.Clone(in.Nodes), slices.Clone(in.Guests)
	w, turns := &guestWorld{in, map[int]planner.Guest{}}, make([]int, len(steps)+1)
	for {
		due := slices.DeleteFunc(slices.Clone(steps), func(step planner.Step) bool {
			return turns[step.ID] == 2 || slices.ContainsFunc(step.After, func(id int) bool { return turns[id] < 2 })
		})
		if len(due) == 0 {
			return w.Input, nil
		}
		step := due[rng.IntN(len(due))]
		turns[step.ID]++
		if turns[step.ID] == 2 {
			w.end(step)
		} else if err := w.begin(step); err != nil {
			return in, fmt.Errorf("step %d: %w", step.ID, err)
		}
	}
}

func TestAnyInterleavingIsSafeForGuests(t *testing.T) {
	t.Parallel()
	seen := map[planner.Action]int{}
	forEachSite(t, func(in planner.Input, plan *planner.Plan, rng *rand.Rand) {
		forNodes, r := slices.Clone(plan.Steps), newRules(in)
		for i, step := range forNodes {
			seen[step.Action]++
			if step.Action.IsOfVM() {
				forNodes[i].Action = planner.Wait
			}
		}
		for range 10 {
			end, err := interleave(in, plan.Steps, rng)
			placement := map[string]fleet.NodeID{}
			for _, g := range end.Guests {
				if g.Host != fleet.Nowhere && !g.Foreign {
					placement[g.Name] = g.Host
				}
			}
			if _, nodeErr := r.replay(r.outset(), forNodes, math.MaxInt, rng.IntN); err != nil || nodeErr != nil || !maps.Equal(placement, plan.Placement) {
				t.Errorf("ended in %v: %v", placement, errors.Join(err, nodeErr))
				return
			}
		}
	})
	if len(seen) < 6 {
		t.Errorf("the plans had only the steps %v", seen)
	}
}

func TestVerifyCatchesAMissingEdgeOfAGuest(t *testing.T) {
	t.Parallel()
	refused := 0
	forEachSite(t, func(in planner.Input, plan *planner.Plan, rng *rand.Rand) {
		for i, step := range plan.Steps {
			for j := range step.After {
				steps := slices.Clone(plan.Steps)
				steps[i].After = slices.Delete(slices.Clone(step.After), j, j+1)
				if planner.Verify(in, steps) != nil {
					refused++
					continue
				}
				for range 20 {
					if _, err := interleave(in, steps, rng); err != nil {
						t.Errorf("without the edge from %d to %d, Verify misses: %v", step.After[j], step.ID, err)
						return
					}
				}
			}
		}
	})
	if refused == 0 {
		t.Error("no edge was needed")
	}
}

// leastForSameGuests tries every placement of the guests that the plan runs, whether or not moves can reach it.
func leastForSameGuests(in planner.Input, plan *planner.Plan) fleet.Milliwatts {
	least, tried := plan.TargetDraw, map[mask]bool{}
	w := &guestWorld{Input: in}
	w.Guests = slices.DeleteFunc(slices.Clone(in.Guests), func(g planner.Guest) bool {
		_, runs := plan.Placement[g.Name]
		return !runs && !g.Foreign
	})
	before := slices.Clone(w.Guests)
	var try func(i int, hosts []fleet.NodeID)
	try = func(i int, hosts []fleet.NodeID) {
		if i == len(before) {
			if !tried[maskOf(hosts)] {
				tried[maskOf(hosts)] = true
				if other, err := planner.Make(w.Input); err == nil && len(other.Unmet) == 0 {
					least = min(least, other.TargetDraw)
				}
			}
			return
		}
		for _, host := range in.Placement.Hosts {
			g, status := before[i], in.Nodes[host]
			stays := g.Foreign || g.Fixed != "" || g.Host != fleet.Nowhere && (g.Pinned || in.Nodes[g.Host].Power != fleet.On)
			if host != g.Host && (stays || status.Closed != "" || status.Held || len(infer.BrokenNodes(in.Fleet, in.Nodes)) > 0) {
				continue
			}
			w.Guests[i].Host = host
			if w.fits(host) && (g.Hosts == nil || slices.Contains(g.Hosts, host)) && w.apartOn(host) < 2 {
				try(i+1, append(hosts, host))
			}
			w.Guests[i].Host = fleet.Nowhere
		}
	}
	for i := range w.Guests {
		w.Guests[i].Host = fleet.Nowhere
	}
	try(0, nil)
	return least
}

func (w *guestWorld) fits(host fleet.NodeID) bool {
	for resource, room := range w.Fleet.Nodes[host].Capacity {
		for _, amount := range w.on(host, resource) {
			room -= amount
			if room < 0 {
				return false
			}
		}
	}
	return true
}

func (w *guestWorld) apartOn(host fleet.NodeID) (n int) {
	for i := range w.on(host, fleet.Cores) {
		n += len(w.Guests[i].Apart)
	}
	return n
}

func TestNoPlacementIsBelowTheBound(t *testing.T) {
	t.Parallel()
	var tried, best int
	forEachSite(t, func(in planner.Input, plan *planner.Plan, _ *rand.Rand) {
		if len(plan.Unmet) > 0 || in.Placement.Profit {
			return
		}
		least := leastForSameGuests(in, plan)
		if plan.LowerBound > least {
			t.Errorf("a placement draws %d", least)
		}
		if in.Placement.Algorithm == "" && !in.Relocate {
			tried++
			if least == plan.TargetDraw {
				best++
			}
		}
	})
	// Hosts that serve other demands too, and needs with a choice, are priced by a guess.
	t.Logf("%d of %d plans had the least draw", best, tried)
	if best < tried*9/10 || tried == 0 {
		t.Error("that is too few")
	}
}

func TestGuestsSettle(t *testing.T) {
	t.Parallel()
	forEachSite(t, func(in planner.Input, plan *planner.Plan, rng *rand.Rand) {
		for range 4 {
			var err error
			if in, err = interleave(in, plan.Steps, rng); err == nil {
				plan, err = placeAndMake(in)
			}
			if err != nil {
				t.Error(err)
				return
			}
		}
		if len(plan.Steps) > 0 {
			t.Errorf("the fifth plan still has steps:\n%s%s", describe(in, plan), describeGuests(in, plan))
		}
	})
}
