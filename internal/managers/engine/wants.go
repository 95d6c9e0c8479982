package engine

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/managers/policy"
	"github.com/napctl/napctl/internal/util/nodeset"
)

// amountOf turns a count, a share or "all" into a number of the available nodes. A share is rounded up.
func amountOf(amount policy.Value, available int) int {
	if amount.Text != "" {
		return max(available, 0)
	}
	n := amount.Number
	if n < 1 {
		n *= float64(available)
	}
	return int(max(min(math.Ceil(n-1e-9), float64(available)), 0))
}

func (t *handler) changeWants(action string, amount policy.Value) (string, error) {
	nodes, err := t.World.Nodes()
	if err != nil {
		return "", err
	}
	var (
		pool   = t.pool()
		usable = count(pool, func(id fleet.NodeID) bool { return !nodes[id].Held || nodes[id].Power == fleet.On })
		busy   = count(pool, func(id fleet.NodeID) bool { return nodes[id].Busy })
		before = min(t.wants, usable)
		wants  = before
		asked  = int(max(min(math.Ceil(amount.Number), float64(usable)), 0))
	)
	switch action {
	case "wake":
		// Nodes that are on for others' reasons are not asleep.
		awake := max(before, count(pool, func(id fleet.NodeID) bool { return nodes[id].Power == fleet.On }))
		if more := amountOf(amount, usable-awake); more > 0 {
			wants = awake + more
		}
	case "sleep":
		wants -= amountOf(amount, before-busy)
	case "keep_spares":
		wants = min(busy+asked, usable)
	default:
		wants = asked
	}
	if wants == before {
		return "", nil
	}
	t.wants = wants
	t.markChanged()
	return fmt.Sprintf("%s: wants %d of its %d nodes, and had wanted %d", action, wants, len(pool), before), nil
}

// limit returns a bound on an object's nodes, if its class has that property.
func (m *manager) limit(property string, otherwise int) int {
	if _, has := m.class.Properties[property]; has {
		return int(m.property(property))
	}
	return otherwise
}

// takeSpare picks nodes of the pool that are not in use. It prefers those that are on if onFirst is set, and otherwise those
// that are off.
func (m *manager) takeSpare(amount policy.Value, most int, onFirst bool) ([]fleet.NodeID, error) {
	nodes, err := m.World.Nodes()
	if err != nil {
		return nil, err
	}
	free := slices.DeleteFunc(slices.Clone(m.pool()), func(id fleet.NodeID) bool {
		return nodes[id].Busy || nodes[id].Held || nodes[id].Power == fleet.Unknown
	})
	rank := func(id fleet.NodeID) float64 { return policy.Truth((nodes[id].Power == fleet.On) != onFirst).Number }
	slices.SortStableFunc(free, func(a, b fleet.NodeID) int { return cmp.Compare(rank(a), rank(b)) })
	picked := free[:max(min(amountOf(amount, len(free)), most), 0)]
	// The manager stops asking for the running nodes that it gives away.
	m.wants = max(m.wanted()-count(picked, func(id fleet.NodeID) bool { return nodes[id].Power == fleet.On }), 0)
	slices.Sort(picked)
	return picked, nil
}

func (m *manager) room() int { return m.limit("max_nodes", math.MaxInt) - len(m.has) }

func (m *manager) surplus() int { return len(m.has) - m.limit("min_nodes", 1) }

// gain also asks for the nodes, since they are given in order to be used.
func (m *manager) gain(ids []fleet.NodeID) {
	m.wants = m.wanted() + len(ids)
	m.has = nodeset.Of(m.has, ids)
	m.nodesChanged()
}

func (m *manager) lose(ids []fleet.NodeID) {
	m.has = slices.DeleteFunc(slices.Clone(m.has), func(id fleet.NodeID) bool { return slices.Contains(ids, id) })
	m.nodesChanged()
}

func (t *handler) allocate(child *manager, amount policy.Value) (string, error) {
	ids, err := t.takeSpare(amount, child.room(), true)
	if len(ids) == 0 {
		return "", err
	}
	child.gain(ids)
	return fmt.Sprintf("allocated %s to %s", t.hostList(ids), child.Name), nil
}

func (t *handler) release(child *manager, amount policy.Value) (string, error) {
	ids, err := child.takeSpare(amount, child.surplus(), false)
	if len(ids) == 0 {
		return "", err
	}
	child.lose(ids)
	t.has = nodeset.Of(t.has, ids)
	return fmt.Sprintf("released %s from %s", t.hostList(ids), child.Name), nil
}

func (t *handler) lend(peer *manager, amount policy.Value) (string, error) {
	if !peer.isHere() {
		return "", errOnOtherMember
	}
	ids, err := t.takeSpare(amount, min(t.surplus(), peer.room()), true)
	if len(ids) == 0 {
		return "", err
	}
	t.lose(ids)
	peer.gain(ids)
	return fmt.Sprintf("lent %s to %s", t.hostList(ids), peer.Name), nil
}
