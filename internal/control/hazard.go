package control

import (
	"fmt"
	"slices"
	"strings"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config"
	"github.com/napctl/napctl/internal/control/executor"
	"github.com/napctl/napctl/internal/util/nodeset"
	"github.com/napctl/napctl/planner"
)

// HazardName is a kind of Hazard, as --allow takes it.
type HazardName string

const (
	forcedCut      HazardName = "forced_cut"
	maxStops       HazardName = "max_stops"
	runningJobs    HazardName = "running_jobs"
	self           HazardName = "self"
	vanished       HazardName = "vanished"
	unlistedGuests HazardName = "unlisted_guests"
)

// HazardNames lists every kind.
func HazardNames() []HazardName {
	return []HazardName{forcedCut, maxStops, runningJobs, self, vanished, unlistedGuests}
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

func (r Request) allows(name HazardName) bool { return slices.Contains(r.Allow, name) }

// findHazards passes over the stops that are under way, since they cannot be taken back.
func (r Request) findHazards(site *config.Site, o *Observation, in planner.Input, steps []planner.Step) (hazards []Hazard) {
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

	cut := r.cut()
	add(forcedCut, "--force cuts the power with no shutdown", filter(stops, func(id fleet.NodeID) bool { return cut[id] }))
	add(forcedCut, "the power is cut if the shutdown outlasts force_after", filter(stops, func(id fleet.NodeID) bool {
		return !cut[id] && executor.MayForce(&site.Fleet.Nodes[id])
	}))

	running := filter(stops, func(id fleet.NodeID) bool { return in.Nodes[id].Power == fleet.On })
	checkCount := func(scope string, most *int, stops []fleet.NodeID) {
		if most != nil && len(stops) > *most {
			add(maxStops, fmt.Sprintf("%s allows %d stops, and this plan has %d", scope, *most, len(stops)), stops)
		}
	}
	checkCount("settings", site.Settings.MaxStops, running)
	for _, limit := range site.Limits {
		if limit.MaxStops != nil {
			checkCount(fmt.Sprintf("limit %q", limit.Name), limit.MaxStops, filter(limit.Nodes, func(id fleet.NodeID) bool { return nodeset.Has(running, id) }))
		}
	}

	add(self, "it has the name of the host that napctl runs on", filter(stops, func(id fleet.NodeID) bool {
		return isHost(site.Fleet.Nodes[id].Name, r.Host)
	}))
	add(unlistedGuests, "its guests cannot be listed, and any that it has go down with it", filter(stops, func(id fleet.NodeID) bool {
		return o.unlisted[id] != "" && !cut[id] && slices.Contains(r.Stop, id)
	}))
	if r.isByHand() {
		working := filter(running, func(id fleet.NodeID) bool { return len(o.jobsOn(id)) > 0 })
		add(runningJobs, o.describeJobs(working), working)
	}
	if len(o.Vanished) > 0 {
		needed := neededByVanished(site, o.Vanished)
		add(vanished, describeVanished(o.Vanished), filter(running, func(id fleet.NodeID) bool { return needed[id] }))
	}
	return hazards
}

// isHost takes a name with no domain to be the same as that name in any.
func isHost(node, host string) bool {
	shortNode, _, nodeHasDomain := strings.Cut(node, ".")
	shortHost, _, hostHasDomain := strings.Cut(host, ".")
	if nodeHasDomain && hostHasDomain {
		return strings.EqualFold(node, host)
	}
	return host != "" && strings.EqualFold(shortNode, shortHost)
}

func describeVanished(nodes []Vanished) string {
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

// withhold marks the hazards that are not allowed, and returns why each of their stops is left out.
func (r Request) withhold(hazards []Hazard) map[fleet.NodeID]string {
	withheld := map[fleet.NodeID]string{}
	for i := range hazards {
		hazard := &hazards[i]
		hazard.Withheld = !r.Reviewed && !r.allows(hazard.Name)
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
