package planner

import (
	"math"
	"slices"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/planner/internal/packing"
)

// Place chooses the steps of the VMs. It returns the input with those steps appended to Moves, and with the hosts of foreign
// guests marked Busy. Make then plans the power for those moves, as often as it is called, and moves no VM by itself.
func Place(in Input) (Input, error) {
	if err := in.validate(); err != nil || len(in.Guests) == 0 {
		return in, err
	}
	if len(in.Caps) > 0 {
		return placeUnderCaps(in)
	}
	return placeAnywhere(in)
}

func placeAnywhere(in Input) (Input, error) {
	if slices.ContainsFunc(in.Placement.Hosts, func(id fleet.NodeID) bool { return in.Nodes[id].Avoided != "" }) {
		return placeAvoiding(in)
	}
	return place(in)
}

func place(in Input) (Input, error) {
	l := newGuestLayout(in)
	for i := range l.Guests {
		if g := &l.Guests[i]; g.Leaving && g.Host != fleet.Nowhere && l.mayMove(g) {
			l.apply(Step{Action: StopVM, VM: g.Name, Node: g.Host, Reason: Reason{Cause: Unneeded}})
		}
	}
	p := newPlacer(l)
	base, err := planNodes(l.inputWithHostDemands(p.isFixed), defaultLimits)
	if err != nil {
		return in, err
	}
	problem, isExact := p.problem(base)
	solution, given := packing.Solve(problem), len(l.moves)
	causes := p.causesOfMoves()
	for _, move := range solution.Moves {
		if step := p.stepOf(move); l.allows(step) {
			l.apply(step)
		}
	}
	p.explain(l.moves[given:], causes)

	_, bound := base.objectiveValue()
	in.Nodes, in.Moves, in.placeBound = l.Nodes, l.moves, *bound
	if !in.minimisesTotal() && !in.Placement.Profit {
		if !isExact {
			solution.LowerBound = packing.Bound(p.relaxed(problem, base))
		}
		in.placeBound += int64(math.Round(solution.LowerBound * p.unit))
	}
	return in, nil
}

// placer expresses a guestLayout as a packing.Problem, whose hosts are those of the Placement, in order.
type placer struct {
	*guestLayout
	// packed has the position in Guests of each VM of the problem.
	packed []int
	// costs is the input whose onCost, divided by unit, gives the problem's costs.
	costs Input
	unit  float64
	// hasMove marks the guests that have a move already. They are not moved again, since a move under way may still fail.
	hasMove map[string]bool
}

func newPlacer(l *guestLayout) *placer {
	p := &placer{guestLayout: l, costs: l.Input, unit: milliwattsPerWatt, hasMove: map[string]bool{}}
	p.costs.surcharge = nil
	if l.Placement.Profit || l.Objective.MinimiseCost {
		p.costs.Objective.MinimiseCost, p.unit = true, billionths
	}
	for _, move := range l.moves {
		p.hasMove[move.VM] = true
	}
	return p
}

const milliwattsPerWatt, billionths = 1e3, 1e9

func (p *placer) isFixed(g *Guest) bool { return p.hasMove[g.Name] || !p.mayMove(g) }

func (p *placer) hostNumber(id fleet.NodeID) int {
	if number, found := slices.BinarySearch(p.Placement.Hosts, id); found {
		return number
	}
	return packing.Nowhere
}

func (p *placer) costOf(draw fleet.Milliwatts) float64 {
	return float64(p.costs.Objective.valueOf(max(draw, 0))) / p.unit
}

// problem also reports whether the problem's least cost is exactly what the guests add to the least cost of base.
func (p *placer) problem(base *Plan) (problem packing.Problem, isExact bool) {
	problem = packing.Problem{
		Algorithm: packing.Algorithm(p.Placement.Algorithm), Lambda: p.Placement.Lambda, Effort: p.Effort,
		Relocate: p.Relocate, Rule: packing.Rule(p.Placement.NewVMs), Underload: p.Placement.Underload,
		VMs: p.vms(),
	}
	free := setOf(len(p.Nodes), base.Target)
	prices := p.price(&problem, free, false)
	serving := p.mayServe(base)
	isExact = !p.Relocate && !prices.chose && !slices.ContainsFunc(prices.charged, func(id fleet.NodeID) bool { return serving[id] })
	for i, id := range p.Placement.Hosts {
		host := &problem.Hosts[i]
		if !host.On && !free[id] && p.Objective.MinSaving > 0 {
			host.Cost, isExact = host.Cost+p.costOf(p.Objective.MinSaving), false
		}
		host.LoadCost = p.loadCost(id)
		isExact = isExact && host.LoadCost == nil
	}
	return problem, isExact && p.Placement.MigrationWatts == 0
}

// relaxed returns a problem for a lower bound. It charges only what every placement of the running guests must add to base.
func (p *placer) relaxed(problem packing.Problem, base *Plan) packing.Problem {
	relaxed := packing.Problem{}
	p.price(&relaxed, p.mayServe(base), true)
	for i, vm := range problem.VMs {
		if p.Guests[p.packed[i]].Host != fleet.Nowhere {
			relaxed.VMs = append(relaxed.VMs, vm)
		}
	}
	return relaxed
}

// loadCost returns the cost of a host's load. It is nil where a guest's size says little about the load that it causes.
func (p *placer) loadCost(id fleet.NodeID) []float64 {
	node := &p.Fleet.Nodes[id]
	if !p.Placement.Profit && !slices.Contains(p.Placement.Monitor, fleet.Cores) || node.DrawAt(0, 1) == node.DrawAt(0, 0) || node.Capacity[fleet.Cores] == 0 {
		return nil
	}
	costs := make([]float64, max(len(node.LoadWatts), 2))
	for i := range costs {
		costs[i] = p.costOf(node.DrawAt(0, float64(i)/float64(len(costs)-1)) - node.DrawAt(0, 0))
	}
	return costs
}

func (p *placer) vms() (vms []packing.VM) {
	groups, allowed := map[string]int{}, map[allowedKey][]int{}
	for i := range p.Guests {
		g := &p.Guests[i]
		if g.Host == fleet.Nowhere && (g.Leaving || p.isFixed(g)) {
			continue
		}
		vm := packing.VM{
			Size: make([]int64, len(p.resources)), Host: p.hostNumber(g.Host), Fixed: p.isFixed(g), Allowed: p.allowedHosts(g, allowed),
			MoveCost: p.costOf(p.Placement.MigrationWatts),
		}
		for r, resource := range p.resources {
			vm.Size[r] = p.taken(g, resource)
		}
		for _, group := range g.Apart {
			if _, known := groups[group]; !known {
				groups[group] = len(groups)
			}
			vm.Apart = append(vm.Apart, groups[group])
		}
		if p.Placement.Profit {
			vm.MoveCost = p.Placement.Penalty(&g.VM).Amount()
		}
		if p.setsQuotaOf(g) {
			vm.Revenue = revenuePoints(g)
		}
		vms, p.packed = append(vms, vm), append(p.packed, i)
	}
	return vms
}

// allowedKey identifies a list of hosts without reading it, since thousands of guests may share one list.
type allowedKey struct {
	first  *fleet.NodeID
	length int
}

func (p *placer) allowedHosts(g *Guest, known map[allowedKey][]int) []int {
	hosts := g.Hosts
	switch {
	case g.Pinned && g.Host != fleet.Nowhere:
		return []int{p.hostNumber(g.Host)}
	case hosts == nil:
		hosts = p.Placement.Hosts
	}
	if len(hosts) == 0 {
		return []int{}
	}
	key := allowedKey{&hosts[0], len(hosts)}
	numbers, isKnown := known[key]
	if !isKnown {
		numbers = []int{}
		for _, id := range hosts {
			if number := p.hostNumber(id); number != packing.Nowhere && !p.Nodes[id].Evacuated {
				numbers = append(numbers, number)
			}
		}
		if len(numbers) == len(p.Placement.Hosts) {
			numbers = nil
		}
		known[key] = numbers
	}
	return numbers
}

func (p *placer) stepOf(move packing.Move) Step {
	g := &p.Guests[p.packed[move.VM]]
	step := Step{Action: SetQuota, VM: g.Name, Node: p.Placement.Hosts[move.To], Quota: move.Quota}
	switch {
	case move.From == packing.Nowhere:
		step.Action = StartVM
	case move.From != move.To:
		step.Action, step.From = Migrate, p.Placement.Hosts[move.From]
	}
	if step.Action == Migrate || !p.setsQuotaOf(g) {
		step.Quota = 0
	}
	return step
}

// causesOfMoves says, by name, which guests have a reason to leave their host, and what it is.
func (p *placer) causesOfMoves() map[string]string {
	causes := map[string]string{}
	for _, i := range p.packed {
		g := &p.Guests[i]
		if g.Host == fleet.Nowhere {
			continue
		}
		switch host := p.Fleet.Nodes[g.Host].Name; {
		case p.Nodes[g.Host].Evacuated && p.Nodes[g.Host].Avoided != "":
			causes[g.Name] = "its host is avoided: " + p.Nodes[g.Host].Avoided
		case p.Nodes[g.Host].Evacuated:
			causes[g.Name] = host + " is to be stopped"
		case p.misplacement(g) != "":
			causes[g.Name] = p.misplacement(g)
		case p.isOverloaded(g.Host):
			causes[g.Name] = host + " is overloaded"
		}
	}
	return causes
}

// explain gives each move its reason. The moves must have been applied.
func (p *placer) explain(moves []Step, causes map[string]string) {
	occupied := make(nodeSet, len(p.Nodes))
	for i := range p.Guests {
		if host := p.Guests[i].Host; host != fleet.Nowhere {
			occupied[host] = true
		}
	}
	for i := range moves {
		move, detail := &moves[i], "for a better placement"
		switch {
		case move.Action == StartVM:
			detail = "not running"
		case move.Action == SetQuota:
			detail = "for the most profit"
		case causes[move.VM] != "":
			detail = causes[move.VM]
		case !occupied[move.Node]:
			detail = "to wait there for room"
		case !occupied[move.From]:
			detail = "to empty " + p.Fleet.Nodes[move.From].Name
		}
		move.Reason = Reason{Cause: Placed, Detail: detail}
	}
}
