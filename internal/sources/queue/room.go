package queue

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/sources/caps"
	"github.com/napctl/napctl/internal/sources/queue/scheduler"
	"github.com/napctl/napctl/internal/state"
	"github.com/napctl/napctl/internal/util/collect"
	"github.com/napctl/napctl/internal/util/nodeset"
	"github.com/napctl/napctl/internal/util/timetext"
	"github.com/napctl/napctl/planner"
)

// A cap never kills a job, so a node that the caps have no room for must be kept from getting new ones. The planner says
// which nodes those are: it is asked for all of the queue's nodes at the queue's priority, as if none had a job.

// noRoomUnder begins the reason for the drain of such a node.
const noRoomUnder = "no room under "

func isDrainedForCap(node *scheduler.Node) bool {
	return node.Service == scheduler.DrainedByNapctl && strings.HasPrefix(node.Reason, noRoomUnder)
}

// room is a queue's nodes, as they bear on its share of the caps.
type room struct {
	teller
	nodes map[fleet.NodeID]scheduler.Node
	// busyUntil has, for each node with jobs, when the last of them reaches its time limit.
	busyUntil map[fleet.NodeID]time.Time
}

func (t teller) newRoom(listed listing, jobs []scheduler.Job) room {
	r, ends := room{t, map[fleet.NodeID]scheduler.Node{}, map[fleet.NodeID]time.Time{}}, map[*scheduler.Node]time.Time{}
	for _, job := range jobs {
		for _, host := range job.Hosts {
			if node, end := listed.Find(host), cmp.Or(job.Ends, timetext.Forever); end.After(ends[node]) {
				ends[node] = end
			}
		}
	}
	for _, id := range t.Nodes() {
		node, err := t.find(listed, id, &t.Records[id])
		if err != nil || node.Service == scheduler.DrainedByOthers {
			continue
		}
		r.nodes[id] = node
		if node.HasJobs {
			r.busyUntil[id] = cmp.Or(ends[listed.Find(node.Name)], timetext.Forever)
		}
	}
	return r
}

// ids returns, in order, the nodes that a test is true of.
func (r room) ids(test func(fleet.NodeID) bool) []fleet.NodeID {
	return collect.Filter(r.Nodes(), func(id fleet.NodeID) bool {
		_, isListed := r.nodes[id]
		return isListed && test(id)
	})
}

// mostBusyTiers bounds the demands into which the nodes with jobs are sorted.
const mostBusyTiers = 8

// busyTiers returns the nodes whose jobs outlast an instant, from the longest job down. Those are the dearest to wait for.
func (r room) busyTiers(at time.Time) (tiers [][]fleet.NodeID) {
	busy := r.ids(func(id fleet.NodeID) bool { return r.busyUntil[id].After(at) })
	slices.SortStableFunc(busy, func(a, b fleet.NodeID) int {
		return cmp.Or(r.busyUntil[b].Compare(r.busyUntil[a]), cmp.Compare(r.nodes[a].Service, r.nodes[b].Service))
	})
	return slices.Collect(slices.Chunk(busy, max((len(busy)+mostBusyTiers-1)/mostBusyTiers, 1)))
}

// surplus returns those nodes of some tiers that the caps of an input have no room for. Earlier tiers get the room first.
func (r room) surplus(in planner.Input, tiers [][]fleet.NodeID) ([]fleet.NodeID, error) {
	isOwn := map[string]bool{}
	for _, lease := range r.Ledger.Leases {
		isOwn[lease.Name()] = r.PowerSave && lease.Keeper == state.SlurmKeeper
	}
	in.Demands = slices.DeleteFunc(in.Demands, func(d fleet.Demand) bool { return isOwn[d.Name] || strings.HasPrefix(d.Name, r.Queue.Name+": ") })
	for i, tier := range tiers {
		in.Demands = append(in.Demands, fleet.Demand{
			Name: fmt.Sprintf("%s: nodes %d", r.Queue.Name, i), Needs: nodeset.NeedAll(nodeset.Of(tier)), Priority: r.Priority, IsPool: true,
		})
	}
	for id, node := range r.nodes {
		// An idle check may find other work than the scheduler's.
		in.Nodes[id].Busy = in.Nodes[id].Busy && !node.HasJobs && len(r.site.Fleet.Nodes[id].Idle) > 0
	}
	plan, err := planner.Make(in)
	if err != nil {
		return nil, err
	}
	return collect.Filter(nodeset.Of(tiers...), func(id fleet.NodeID) bool {
		return !nodeset.Has(plan.Target, id) && in.Nodes[id].Power != fleet.Unknown
	}), nil
}

// toDrain returns the reason for each node that the caps in force have no room for. Slurm's power saving wakes nodes by
// itself, so there that includes nodes which are off.
func (r room) toDrain() (map[fleet.NodeID]string, error) {
	in := r.InputAt(r.At)
	if len(in.Caps) == 0 || r.Paused != "" {
		return nil, nil
	}
	idle := func(service scheduler.Service) []fleet.NodeID {
		return r.ids(func(id fleet.NodeID) bool {
			return !r.nodes[id].HasJobs && r.nodes[id].Service == service && (r.Statuses[id].Power == fleet.On || r.PowerSave && r.obstacle(id) == "")
		})
	}
	surplus, err := r.surplus(in, append(r.busyTiers(time.Time{}), idle(scheduler.InService), idle(scheduler.DrainedByNapctl)))
	// The fullest cap is the likeliest to be the one that has no room.
	left := map[string]fleet.Milliwatts{}
	for _, c := range in.Caps {
		left[c.Name] = c.Watts - c.Use(in.Ratings, in.Nodes).Used
	}
	slices.SortStableFunc(in.Caps, func(a, b planner.Cap) int { return cmp.Compare(left[a.Name], left[b.Name]) })
	reasons := map[fleet.NodeID]string{}
	for _, id := range surplus {
		// A node that is under no cap may need one that is.
		i := max(slices.IndexFunc(in.Caps, func(c planner.Cap) bool { return nodeset.Has(c.Nodes, id) }), 0)
		reasons[id] = noRoomUnder + "cap " + in.Caps[i].Name
	}
	return reasons, err
}

// toReserve returns the nodes that the caps will have no room for at an instant. It keeps to the nodes that are reserved
// already, unless one of them has a job that outlasts the notice.
func (r room) toReserve(in planner.Input, notice time.Time, reserved map[fleet.NodeID]bool) ([]fleet.NodeID, error) {
	others := func(isReserved bool) []fleet.NodeID {
		return r.ids(func(id fleet.NodeID) bool { return !r.busyUntil[id].After(notice) && reserved[id] == isReserved })
	}
	for _, id := range others(true) {
		// As a running node it would keep its room, against an unreserved node that is off.
		if status := &in.Nodes[id]; status.Power == fleet.On && status.Adopted && !status.Held && len(r.Ledger.LeasesOf[id]) == 0 {
			*status = planner.Status{Power: fleet.Off, Adopted: true}
		}
	}
	return r.surplus(in, append(r.busyTiers(notice), others(false), others(true)))
}

// isUnderAny reports whether any of the queue's nodes is under a cap, or needs a node that may be.
func (s *source) isUnderAny(windows []caps.Window) bool {
	if len(windows) == 0 {
		return false
	}
	needed := nodeset.WithNeeds(s.site.Fleet, nodeset.NeedAll(s.Nodes()))
	return slices.ContainsFunc(windows, func(w caps.Window) bool {
		return slices.ContainsFunc(w.Nodes, func(id fleet.NodeID) bool { return needed[id] })
	})
}
