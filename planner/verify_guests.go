package planner

import (
	"fmt"
	"slices"

	"github.com/napctl/napctl/fleet"
)

// residency is a period in which a guest takes a fixed amount of room on a host.
type residency struct {
	guest Guest
	// span is from the beginning of the step that brings it to the end of the one that takes it away.
	span
}

// checkGuests checks the steps of the VMs, and that no host is stopped under one.
func (v *verifier) checkGuests() error {
	byHost, err := v.followGuests()
	if err != nil || len(byHost) == 0 {
		return err
	}
	resources := v.resources()
	for _, host := range v.Placement.Hosts {
		for i, s := range byHost[host] {
			if stop := v.stop[host]; stop != 0 && !v.order.precedes(s.until, stop) {
				return v.refuse(stop, "%s may be running on it", s.guest.Name)
			}
			if s.from == 0 || v.isUnderWay(v.steps[s.from-1]) {
				continue
			}
			if objection := v.objectionToResidency(s, byHost[host][:i], resources); objection != "" {
				return v.refuse(s.from, "%s", objection)
			}
		}
	}
	return nil
}

func (v *verifier) isUnderWay(step Step) bool {
	return step.Reason.Cause == UnderWay && slices.ContainsFunc(v.underWay, func(move Step) bool {
		return move.VM == step.VM && move.Action == step.Action && move.Node == step.Node
	})
}

// followGuests returns each host's residencies, in the order of the steps that begin them.
func (v *verifier) followGuests() (map[fleet.NodeID][]*residency, error) {
	byHost, present, last := map[fleet.NodeID][]*residency{}, map[string]*residency{}, map[string]int{}
	begin := func(g Guest, step int) *residency {
		s := &residency{g, span{from: step}}
		if g.Host != fleet.Nowhere {
			byHost[g.Host] = append(byHost[g.Host], s)
		}
		return s
	}
	for _, g := range v.Guests {
		s := begin(g, 0)
		if !g.Foreign {
			present[g.Name] = s
		}
	}
	v.underWay = slices.DeleteFunc(slices.Clone(v.Moves), func(move Step) bool { return move.Reason.Cause != UnderWay })
	carriedOn := 0
	for _, step := range v.steps {
		if !step.Action.IsOfVM() {
			continue
		}
		s := present[step.VM]
		switch {
		case s == nil:
			return nil, v.refuse(step.ID, "that is no VM of napctl's")
		case last[step.VM] != 0 && !v.order.precedes(last[step.VM], step.ID):
			return nil, v.refuse(step.ID, "it may overlap step %d", last[step.VM])
		case v.isUnderWay(step) && len(step.After) == 0:
			carriedOn++
		default:
			if objection := v.objectionToMove(&s.guest, step); objection != "" {
				return nil, v.refuse(step.ID, "%s", objection)
			}
		}
		s.until, last[step.VM], present[step.VM] = step.ID, step.ID, begin(s.guest.After(step), step.ID)
	}
	if carriedOn < len(v.underWay) {
		return nil, fmt.Errorf("%d steps of VMs are under way, and only %d are listed", len(v.underWay), carriedOn)
	}
	return byHost, nil
}

func (v *verifier) objectionToMove(g *Guest, step Step) string {
	switch source := step.Source(); {
	case g.Host != source && g.Host == fleet.Nowhere:
		return "it is not running"
	case g.Host != source:
		return "it is running on " + v.name(g.Host)
	case g.Fixed != "":
		return g.Fixed
	case source != fleet.Nowhere && !v.running[source] && !v.order.precedes(v.start[source], step.ID):
		return v.name(source) + " is not known to be on"
	case step.Action == StopVM && !g.Leaving:
		return "it is wanted"
	case step.Action == StopVM:
		return ""
	case step.Quota != 0 || step.Action == SetQuota:
		if !v.setsQuotaOf(g) || step.Action == Migrate || step.Quota < g.SLA.MinQuota || step.Quota > g.Size[fleet.Cores] {
			return "its SLA has no such quota"
		}
		if step.Action == SetQuota {
			return ""
		}
	}
	switch status := &v.Nodes[step.Node]; {
	case g.Leaving:
		return "it is no longer wanted"
	case g.Pinned && step.Action == Migrate:
		return "it is pinned"
	case !v.isHost(step.Node) || !g.mayRunOn(step.Node) || step.Node == g.Host:
		return v.name(step.Node) + " is not among its other hosts"
	case status.Held:
		return v.name(step.Node) + " is held"
	case status.Closed != "":
		return v.name(step.Node) + " takes no VM, since " + status.Closed
	case v.unknown[step.Node] || !v.isUpBy(step.Node, step.ID):
		return v.name(step.Node) + " may not be up by then"
	default:
		return ""
	}
}

// objectionToResidency checks a residency against the earlier ones that may not have ended. At any instant, the last listed
// residency that has begun has then been checked against all that are going on.
func (v *verifier) objectionToResidency(s *residency, earlier []*residency, resources []string) string {
	host, used, before := &v.Fleet.Nodes[s.guest.Host], make([]int64, len(resources)), make([]int64, len(resources))
	isNew := v.steps[s.from-1].Action != SetQuota
	for _, other := range earlier {
		sums := used
		switch {
		case other.until == s.from:
			sums = before // It is the same guest, with its old quota.
		case v.order.precedes(other.until, s.from):
			continue
		case isNew && slices.ContainsFunc(s.guest.Apart, func(group string) bool { return slices.Contains(other.guest.Apart, group) }):
			return fmt.Sprintf("%s may be on %s, and the two are to be apart", other.guest.Name, host.Name)
		}
		for r, resource := range resources {
			sums[r] += v.taken(&other.guest, resource)
		}
	}
	for r, resource := range resources {
		if taken := v.taken(&s.guest, resource); taken > before[r] && used[r]+taken > host.Capacity[resource] {
			return fmt.Sprintf("%s may have too few %s for it", host.Name, resource)
		}
	}
	return ""
}
