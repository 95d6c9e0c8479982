package propose

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config"
	"github.com/napctl/napctl/internal/control/executor"
	"github.com/napctl/napctl/internal/control/observe"
	"github.com/napctl/napctl/internal/util/collect"
	"github.com/napctl/napctl/internal/util/nodeset"
	"github.com/napctl/napctl/planner"
)

// HazardName is a kind of Hazard, as --allow takes it.
type HazardName string

// The hazards.
const (
	ForcedCutHazard   HazardName = "forced_cut"
	maxStops          HazardName = "max_stops"
	RunningJobsHazard HazardName = "running_jobs"
	SelfHazard        HazardName = "self"
	vanished          HazardName = "vanished"
	unlistedGuests    HazardName = "unlisted_guests"
)

// HazardNames lists every kind.
func HazardNames() []HazardName {
	return []HazardName{ForcedCutHazard, maxStops, RunningJobsHazard, SelfHazard, vanished, unlistedGuests}
}

// Hazard is something in a plan that deserves a second look.
type Hazard struct {
	Name   HazardName
	Detail string
	// Stops lists the nodes whose stops it concerns. For vanished there may be none.
	Stops []fleet.NodeID
	// Withheld says that those stops were taken out of the plan.
	Withheld bool
}

// Allows reports whether --allow has named a hazard.
func (r Request) Allows(name HazardName) bool { return slices.Contains(r.Allow, name) }

// FindHazards returns the hazards of some steps. It ignores the stops that are under way, since those cannot be taken back.
func (r Request) FindHazards(site *config.Site, o *observe.Observation, in planner.Input, steps []planner.Step) (hazards []Hazard) {
	var stops []fleet.NodeID
	for _, step := range steps {
		if step.Action == planner.Stop && step.Reason.Cause != planner.UnderWay {
			stops = append(stops, step.Node)
		}
	}
	stops = nodeset.Of(stops)
	add := func(name HazardName, detail string, stops []fleet.NodeID) {
		if len(stops) > 0 || name == vanished {
			hazards = append(hazards, Hazard{Name: name, Detail: detail, Stops: stops})
		}
	}

	cut := r.ForcedCuts()
	add(ForcedCutHazard, "--force cuts the power with no shutdown", collect.Filter(stops, func(id fleet.NodeID) bool { return cut[id] }))
	add(ForcedCutHazard, "the power is cut if the shutdown outlasts force_after", collect.Filter(stops, func(id fleet.NodeID) bool {
		return !cut[id] && executor.MayForce(&site.Fleet.Nodes[id])
	}))

	running := collect.Filter(stops, func(id fleet.NodeID) bool { return in.Nodes[id].Power == fleet.On })
	checkCount := func(scope string, most *int, stops []fleet.NodeID) {
		if count := min(len(stops), cmp.Or(r.Rolling, len(stops))); most != nil && count > *most {
			add(maxStops, fmt.Sprintf("%s allows %d stops, and this plan has %d", scope, *most, count), stops)
		}
	}
	checkCount("settings", site.Settings.MaxStops, running)
	for _, limit := range site.Limits {
		if limit.MaxStops != nil {
			checkCount(fmt.Sprintf("limit %q", limit.Name), limit.MaxStops, collect.Filter(limit.Nodes, func(id fleet.NodeID) bool { return nodeset.Has(running, id) }))
		}
	}

	add(SelfHazard, "it has the name of the host that napctl runs on", collect.Filter(stops, func(id fleet.NodeID) bool {
		return nodeset.IsHost(site.Fleet.Nodes[id].Name, r.Host)
	}))
	add(unlistedGuests, "its guests cannot be listed, and any that it has go down with it", collect.Filter(stops, func(id fleet.NodeID) bool {
		return o.UnlistedHosts[id] != "" && !cut[id] && slices.Contains(r.Named, id)
	}))
	if r.StopsNamedNodes() && !r.WhenIdle {
		working := collect.Filter(running, func(id fleet.NodeID) bool { return len(o.JobsOn(id)) > 0 })
		add(RunningJobsHazard, o.DescribeJobs(working), working)
	}
	if len(o.Vanished) > 0 {
		needed := neededByVanished(site, o.Vanished)
		add(vanished, describeVanished(o.Vanished), collect.Filter(running, func(id fleet.NodeID) bool { return needed[id] }))
	}
	return hazards
}

func describeVanished(nodes []observe.Vanished) string {
	var clauses []string
	for _, while := range []string{"on", "unreadable", "held", "leased"} {
		var names []string
		for _, node := range nodes {
			if node.While == while {
				names = append(names, node.Name)
			}
		}
		if len(names) > 0 {
			clauses = append(clauses, fleet.FoldHosts(names)+" left the configuration while "+while)
		}
	}
	return strings.Join(clauses, ", and ") + "; a moved block or `napctl state forget` explains it"
}

// Withhold marks the hazards that are not allowed, and returns why each of their stops is left out.
func (r Request) Withhold(hazards []Hazard) map[fleet.NodeID]string {
	withheld := map[fleet.NodeID]string{}
	for i := range hazards {
		hazard := &hazards[i]
		hazard.Withheld = r.Oversight != Reviewed && !r.Allows(hazard.Name)
		if hazard.Withheld {
			for _, id := range hazard.Stops {
				withheld[id] = "its stop is withheld as the hazard " + string(hazard.Name)
			}
		}
	}
	return withheld
}

// Withholds reports whether a hazard keeps the plan from being whole.
func (p *Proposal) Withholds() bool {
	return slices.ContainsFunc(p.Hazards, func(hazard Hazard) bool { return hazard.Withheld })
}

// neededByVanished returns the nodes that those which vanished had in their needs.
func neededByVanished(site *config.Site, vanished []observe.Vanished) map[fleet.NodeID]bool {
	needed, seen := map[fleet.NodeID]bool{}, map[string]bool{"": true}
	for _, v := range vanished {
		if seen[v.Needs] {
			continue
		}
		seen[v.Needs] = true
		hosts, err := fleet.ExpandHosts(v.Needs)
		if err != nil {
			return collect.Set(nodeset.All(site.Fleet))
		}
		for _, host := range hosts {
			if id, found := site.Resolve(host.Name); found {
				needed[id] = true
			}
		}
	}
	return needed
}
