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
	switch n := amount.Number; {
	case amount.Text != "":
		return max(available, 0)
	case n < 1:
		n *= float64(available)
		fallthrough
	default:
		return int(max(min(math.Ceil(n-1e-9), float64(available)), 0))
	}
}

func (m *manager) changeWants(action string, amount policy.Value) (string, error) {
	nodes, err := m.World.Nodes()
	if err != nil {
		return "", err
	}
	var (
		pool   = m.pool()
		usable = count(pool, func(id fleet.NodeID) bool { return !nodes[id].Held || nodes[id].Power == fleet.On })
		busy   = count(pool, func(id fleet.NodeID) bool { return nodes[id].Busy })
		before = min(m.wants, usable)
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
	m.wants = wants
	m.touch()
	return fmt.Sprintf("%s: wants %d of its %d nodes, and had wanted %d", action, wants, len(pool), before), nil
}

// limit returns a bound on an object's nodes, if its class has that property.
func (m *manager) limit(property string, otherwise int) int {
	if _, has := m.class.Properties[property]; has {
		return int(m.property(property))
	}
	return otherwise
}

// spare picks nodes of the pool that are not in use, with those first that are on, or else off.
func (m *manager) spare(amount policy.Value, most int, onFirst bool) ([]fleet.NodeID, error) {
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
	// What it wanted of them goes with them.
	m.wants = max(min(m.wants, len(m.pool()))-count(picked, func(id fleet.NodeID) bool { return nodes[id].Power == fleet.On }), 0)
	slices.Sort(picked)
	return picked, nil
}

func (m *manager) room() int { return m.limit("max_nodes", math.MaxInt) - len(m.has) }

func (m *manager) surplus() int { return len(m.has) - m.limit("min_nodes", 1) }

// gain also asks for the nodes, since they are given in order to be used.
func (m *manager) gain(ids []fleet.NodeID) {
	m.wants = min(m.wants, len(m.pool())) + len(ids)
	m.has = nodeset.Of(m.has, ids)
	m.reshaped()
}

func (m *manager) lose(ids []fleet.NodeID) {
	m.has = slices.DeleteFunc(slices.Clone(m.has), func(id fleet.NodeID) bool { return slices.Contains(ids, id) })
	m.reshaped()
}

func (m *manager) allocate(child *manager, amount policy.Value) (string, error) {
	ids, err := m.spare(amount, child.room(), true)
	if len(ids) == 0 {
		return "", err
	}
	child.gain(ids)
	return fmt.Sprintf("allocated %s to %s", m.fold(ids), child.Name), nil
}

func (m *manager) release(child *manager, amount policy.Value) (string, error) {
	ids, err := child.spare(amount, child.surplus(), false)
	if len(ids) == 0 {
		return "", err
	}
	child.lose(ids)
	m.has = nodeset.Of(m.has, ids)
	return fmt.Sprintf("released %s from %s", m.fold(ids), child.Name), nil
}

func (m *manager) lend(peer *manager, amount policy.Value) (string, error) {
	if !peer.isHere() {
		return "", errApart
	}
	ids, err := m.spare(amount, min(m.surplus(), peer.room()), true)
	if len(ids) == 0 {
		return "", err
	}
	m.lose(ids)
	peer.gain(ids)
	return fmt.Sprintf("lent %s to %s", m.fold(ids), peer.Name), nil
}
