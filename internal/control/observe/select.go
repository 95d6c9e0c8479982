package observe

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/state"
	"github.com/napctl/napctl/internal/util/collect"
	"github.com/napctl/napctl/internal/util/nodeset"
	"github.com/napctl/napctl/planner"
)

var nodeStates = map[string]func(Node, planner.Status) bool{
	"on":       func(n Node, _ planner.Status) bool { return n.Power == fleet.On },
	"off":      func(n Node, _ planner.Status) bool { return n.Power == fleet.Off },
	"unknown":  func(n Node, _ planner.Status) bool { return n.Power == fleet.Unknown },
	"ready":    func(n Node, _ planner.Status) bool { return n.Ready },
	"busy":     func(_ Node, s planner.Status) bool { return s.Busy },
	"degraded": func(n Node, _ planner.Status) bool { return n.Degraded },
	"drift":    func(n Node, _ planner.Status) bool { return n.Drift },
	"held":     func(n Node, _ planner.Status) bool { return n.Hold != nil },
	"leased":   func(n Node, _ planner.Status) bool { return len(n.Leases) > 0 },
	"free":     func(n Node, _ planner.Status) bool { return n.Hold == nil && len(n.Leases) == 0 },
}

// NodeStates lists what a Selection's States may be.
func NodeStates() []string { return slices.Sorted(maps.Keys(nodeStates)) }

// Selection picks the nodes that pass each of its parts. An empty part passes all.
type Selection struct {
	// States passes a node that is in any of them.
	States []string
	Leased bool
	// Lease is a lease's ID, and User the owner of a lease or a hold.
	Lease int
	User  string
}

// Check refuses a state that does not exist.
func (s Selection) Check() error {
	for _, name := range s.States {
		if nodeStates[strings.ToLower(name)] == nil {
			return fmt.Errorf("%q is no state; there are %s", name, strings.Join(NodeStates(), ", "))
		}
	}
	return nil
}

// Pick returns the nodes that a checked selection picks from the host lists, or with no list from the fleet.
// Of the VMs it returns those that are named or are on those nodes, or all if nothing narrows the choice.
func (s Selection) Pick(f *fleet.Fleet, o *Observation, vms []VM, lists []string) ([]fleet.NodeID, []VM, error) {
	ids, named, err := nodeset.FindWithVMs(f, VMNames(vms), lists...)
	if err != nil {
		return nil, nil, err
	}
	if len(lists) == 0 {
		ids = nodeset.All(f)
		if len(s.States) == 0 && !s.Leased && s.Lease == 0 && s.User == "" {
			return ids, vms, nil
		}
	}
	ids = s.among(ids, o)
	hosts := collect.Set(f.Names(ids))
	return ids, collect.Filter(vms, func(vm VM) bool { return named[vm.Name] || hosts[vm.Host] }), nil
}

func (s Selection) among(ids []fleet.NodeID, o *Observation) []fleet.NodeID {
	return collect.Filter(ids, func(id fleet.NodeID) bool {
		node := o.Nodes[id]
		isIn := func(name string) bool { return nodeStates[strings.ToLower(name)](node, o.Statuses[id]) }
		hasLease := slices.ContainsFunc(node.Leases, func(lease *state.Lease) bool {
			return (s.Lease == 0 || lease.ID == s.Lease) && (s.User == "" || lease.Owner == s.User)
		})
		switch {
		case len(s.States) > 0 && !slices.ContainsFunc(s.States, isIn):
			return false
		case s.Leased || s.Lease != 0:
			return hasLease
		default:
			return s.User == "" || hasLease || node.Hold != nil && node.Hold.By == s.User
		}
	})
}
