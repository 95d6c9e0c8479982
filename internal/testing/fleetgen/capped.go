package fleetgen

import (
	"bytes"
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/planner"
)

// CappedShapes are the kinds of site that Capped makes.
var CappedShapes = []string{"site", "racks", "both", "cores", "scarce"}

// Capped returns a site with everything off, in racks of a switch and 39 servers of five models. Each rack has a cap,
// and so has the site. Five pools that overlap, each with its own priority, want more than fits.
//
// The shape says which caps are tight: the site's, the racks', or both. In "cores" both are, each server has a peak of
// its own, and the pools count cores and not servers. In "scarce" the caps are so low that several pools go short.
func Capped(shape string, racks int, seed uint64) planner.Input {
	const perRack = 40
	rng := rand.New(rand.NewPCG(seed, 20))
	models := []struct{ idle, peak, cores int }{{90, 320, 32}, {120, 450, 64}, {160, 640, 96}, {210, 780, 128}, {400, 1900, 64}}
	const gpuModel = 4
	shares := map[string][2]float64{"site": {0.95, 0.5}, "racks": {0.55, 1}, "both": {0.6, 0.5}, "cores": {0.6, 0.5}, "scarce": {0.3, 0.27}}[shape]
	rackShare, siteShare := shares[0], shares[1]
	var (
		in    planner.Input
		nodes []fleet.Node
		pools [5][]fleet.Part
		site  = planner.Cap{Name: "site"}
	)
	for r := range racks {
		rack, needsSwitch := planner.Cap{Name: fmt.Sprint("rack", r)}, fleet.AllOf(fleet.Of(fleet.NodeID(len(nodes)))...)
		usual := rng.IntN(len(models))
		for slot := range perRack {
			id, model := fleet.NodeID(len(nodes)), usual
			if rng.IntN(3) == 0 {
				model = rng.IntN(len(models))
			}
			m := models[model]
			node, part := fleet.Node{Name: fmt.Sprintf("r%d-n%d", r, slot), Watts: fleet.Milliwatts(m.idle) * watt, StandbyWatts: 8 * watt, RunNeeds: needsSwitch}, fleet.Of(id)[0]
			if shape == "cores" {
				m.peak, part.Weight = m.peak*(90+rng.IntN(21))/100, int64(m.cores)*fleet.Unit
			}
			rating := planner.Rating{On: fleet.Milliwatts(m.peak) * watt, Off: node.StandbyWatts}
			if slot == 0 {
				node, rating = fleet.Node{Name: fmt.Sprintf("r%d-switch", r), Watts: 120 * watt}, planner.Rating{On: 180 * watt}
			}
			for i, isIn := range []bool{model != gpuModel && r%2 == 0, model == gpuModel, model == 2 || model == 3, model < 2 && r < racks/2, true} {
				if isIn && slot > 0 {
					pools[i] = append(pools[i], part)
				}
			}
			nodes, in.Ratings, in.Nodes = append(nodes, node), append(in.Ratings, rating), append(in.Nodes, planner.Status{Power: fleet.Off, Adopted: true})
			rack.Nodes, rack.Watts = append(rack.Nodes, id), rack.Watts+rating.On
		}
		site.Nodes, site.Watts = append(site.Nodes, rack.Nodes...), site.Watts+rack.Watts
		rack.Watts = fleet.Milliwatts(float64(rack.Watts/watt)*rackShare) * watt
		in.Caps = append(in.Caps, rack)
	}
	site.Watts = fleet.Milliwatts(float64(site.Watts/watt)*siteShare) * watt
	in.Caps = append(in.Caps, site)
	for i, share := range []float64{0.3, 0.3, 0.5, 0.8, 0.9} {
		need := &fleet.Need{Parts: pools[i]}
		for _, part := range pools[i][:int(share*float64(len(pools[i])))] {
			need.Threshold += part.Weight
		}
		in.Demands = append(in.Demands, fleet.Demand{Name: []string{"web", "training", "simulation", "tests", "batch"}[i], Needs: need, Priority: 2 - i, IsPool: true})
	}
	in.Fleet, _ = fleet.New(nodes) // The needs have no cycle.
	return in
}

// Served returns how much of each pool some nodes serve.
func Served(in planner.Input, on []fleet.NodeID) []int64 {
	served := make([]int64, len(in.Demands))
	for i, demand := range in.Demands {
		for _, part := range demand.Needs.Parts {
			if _, isOn := slices.BinarySearch(on, part.Node); isOn {
				served[i] = min(served[i]+part.Weight, demand.Needs.Threshold)
			}
		}
	}
	return served
}

// MostServed has HiGHS serve as much as it can of one pool of a Capped site, while each earlier pool has at least what
// earlier says. It returns HiGHS's answer, and its upper bound.
func MostServed(ctx context.Context, program string, limit time.Duration, in planner.Input, earlier []int64) (found, bound int64, err error) {
	out, pool := new(bytes.Buffer), in.Demands[len(earlier)].Needs
	unit := min(pool.Parts[0].Weight, fleet.Unit)
	sum := func(need *fleet.Need) {
		for _, part := range need.Parts {
			fmt.Fprintf(out, " + %d x%d\n", part.Weight/unit, part.Node)
		}
	}
	fmt.Fprint(out, "Maximize\n served: y\nSubject To\n pool:")
	sum(pool)
	fmt.Fprint(out, " - y >= 0\n")
	for i, least := range earlier {
		fmt.Fprintf(out, " earlier%d:", i)
		sum(in.Demands[i].Needs)
		fmt.Fprintf(out, " >= %d\n", least/unit)
	}
	for i, c := range in.Caps {
		fmt.Fprintf(out, " cap%d:", i)
		for _, id := range c.Nodes {
			fmt.Fprintf(out, " + %d x%d\n", (in.Ratings[id].On-in.Ratings[id].Off)/watt, id)
			c.Watts -= in.Ratings[id].Off
		}
		fmt.Fprintf(out, " <= %d\n", c.Watts/watt)
	}
	for id := range in.Fleet.Nodes {
		for needed := range in.Fleet.Nodes[id].RunNeeds.Names() {
			fmt.Fprintf(out, " needs%d: x%d - x%d >= 0\n", id, needed, id)
		}
	}
	fmt.Fprintf(out, "Bounds\n 0 <= y <= %d\nGeneral\n y\nBinary\n", pool.Threshold/unit)
	for id := range in.Fleet.Nodes {
		fmt.Fprintf(out, " x%d\n", id)
	}
	fmt.Fprint(out, "End\n")

	run, err := runHiGHS(ctx, program, out.Bytes(), limit, 2*limit+20*time.Second)
	if err != nil {
		return 0, 0, err
	}
	most, err := strconv.ParseFloat(reported(run.log, "Dual bound"), 64)
	if err != nil {
		return 0, 0, fmt.Errorf("reading HiGHS's bound: %w", err)
	}
	on, err := readAnswer(run.answer, len(in.Nodes))
	return Served(in, on)[len(earlier)], int64(min(most+0.01, float64(pool.Threshold/unit))) * unit, err
}
