package fleetgen

import (
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/napctl/napctl/fleet"
)

// Instance is a fleet and what is wanted of it.
type Instance struct {
	Fleet   *fleet.Fleet
	Demands []fleet.Demand
}

// Check returns the whole fleet's draw, standby included, when exactly the
// given nodes are on. It is an error if they leave a demand or a run need unmet.
func (in *Instance) Check(on []fleet.NodeID) (fleet.Milliwatts, error) {
	nodes := in.Fleet.Nodes
	isOn := make([]bool, len(nodes))
	for _, id := range on {
		if id < 0 || int(id) >= len(nodes) {
			return 0, fmt.Errorf("there is no node number %d", id)
		}
		isOn[id] = true
	}
	counts := func(id fleet.NodeID) bool { return isOn[id] }
	for _, demand := range in.Demands {
		if !demand.Needs.Holds(counts) {
			return 0, fmt.Errorf("the demand %s is not met", demand.Name)
		}
	}
	var draw fleet.Milliwatts
	for id := range nodes {
		switch node := &nodes[id]; {
		case !isOn[id] && node.AlwaysOn:
			return 0, fmt.Errorf("%s is always_on, but is off", node.Name)
		case !isOn[id]:
			draw += node.StandbyWatts
		case !node.RunNeeds.Holds(counts):
			return 0, fmt.Errorf("%s is on without its run needs", node.Name)
		default:
			draw += node.Watts
		}
	}
	return draw, nil
}

const watt fleet.Milliwatts = 1000

// builder collects nodes, numbered in the order in which they are added.
type builder struct {
	nodes     []fleet.Node
	requested []fleet.NodeID
}

func (b *builder) add(watts int, run *fleet.Need, format string, args ...any) fleet.NodeID {
	b.nodes = append(b.nodes, fleet.Node{
		Name:     fmt.Sprintf(format, args...),
		Watts:    fleet.Milliwatts(watts) * watt,
		RunNeeds: run,
	})
	return fleet.NodeID(len(b.nodes) - 1)
}

// finish puts the instance in the form that loading its HCL would give: nodes
// in the order of their names, and one value for equal needs. The planner's
// speed depends on both.
func (b *builder) finish() (*Instance, error) {
	byName := make([]int, len(b.nodes))
	for i := range byName {
		byName[i] = i
	}
	slices.SortFunc(byName, func(x, y int) int { return fleet.CompareNames(b.nodes[x].Name, b.nodes[y].Name) })
	s := needInterner{ids: make([]fleet.NodeID, len(byName)), byKey: map[string]*fleet.Need{}, serials: map[*fleet.Need]int{}}
	for id, added := range byName {
		s.ids[added] = fleet.NodeID(id)
	}
	nodes := make([]fleet.Node, len(byName))
	for id, added := range byName {
		nodes[id] = b.nodes[added]
		nodes[id].RunNeeds = s.intern(nodes[id].RunNeeds)
	}
	f, err := fleet.New(nodes)
	if err != nil {
		return nil, err
	}
	demand := fleet.Demand{Name: "requested", Needs: s.intern(fleet.AllOf(fleet.Of(b.requested...)...))}
	return &Instance{Fleet: f, Demands: []fleet.Demand{demand}}, nil
}

// needInterner renumbers needs whose parts all have weight one, and merges equal needs.
type needInterner struct {
	ids     []fleet.NodeID
	byKey   map[string]*fleet.Need
	serials map[*fleet.Need]int
}

func (s *needInterner) intern(need *fleet.Need) *fleet.Need {
	if need == nil || len(need.Parts) == 0 {
		return nil
	}
	parts := slices.Clone(need.Parts)
	key := binary.AppendVarint(nil, need.Threshold)
	for i := range parts {
		if part := &parts[i]; part.Need != nil {
			part.Need = s.intern(part.Need)
			key = binary.AppendVarint(key, int64(-1-s.serials[part.Need]))
		} else {
			part.Node = s.ids[part.Node]
			key = binary.AppendVarint(key, int64(part.Node))
		}
	}
	shared := s.byKey[string(key)]
	if shared == nil {
		shared = &fleet.Need{Threshold: need.Threshold, Parts: parts}
		s.byKey[string(key)], s.serials[shared] = shared, len(s.serials)
	}
	return shared
}

func allOf(nodes ...fleet.NodeID) *fleet.Need { return fleet.AllOf(fleet.Of(nodes...)...) }

// anyOf sorts its alternatives, so that equal choices are one need.
func anyOf(nodes ...fleet.NodeID) *fleet.Need {
	return fleet.AnyOf(fleet.Of(slices.Compact(slices.Sorted(slices.Values(nodes)))...)...)
}

func part(node fleet.NodeID) fleet.Part { return fleet.Part{Node: node, Weight: 1} }
