package engine

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/managers/policy"
	"github.com/napctl/napctl/internal/state"
	"github.com/napctl/napctl/internal/util/collect"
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

func (h *handler) changeWants(action string, amount policy.Value) (string, error) {
	nodes, err := h.engine.World.Nodes()
	if err != nil {
		return "", err
	}
	var (
		pool   = h.pool()
		usable = count(pool, func(id fleet.NodeID) bool { return !nodes[id].Held || nodes[id].Power == fleet.On })
		busy   = count(pool, func(id fleet.NodeID) bool { return nodes[id].Busy })
		before = min(h.wants, usable)
		wants  = before
		asked  = int(max(min(math.Ceil(amount.Number), float64(usable)), 0))
		// These may have work, for all that anybody can tell.
		unsure = collect.Filter(pool, func(id fleet.NodeID) bool {
			return nodes[id].Power == fleet.On && !nodes[id].Busy && nodes[id].CannotTellIdle
		})
		most = h.limit("max_nodes", usable)
	)
	switch action {
	case "wake":
		// Nodes that are on for others' reasons are not asleep.
		awake := max(before, count(pool, func(id fleet.NodeID) bool { return nodes[id].Power == fleet.On }))
		if more := amountOf(amount, usable-awake); more > 0 {
			wants = max(min(awake+more, most), before)
		}
	case "sleep":
		wants -= amountOf(amount, before-busy-len(unsure))
	case "keep_spares":
		wants = min(busy+asked, most)
		if len(unsure) > 0 {
			wants = max(wants, min(before, busy+len(unsure)))
		}
	default:
		wants = min(asked, most)
	}
	wants = min(max(wants, h.limit("min_nodes", 0)), usable)
	keeps := collect.Filter(unsure, func(id fleet.NodeID) bool {
		return action != "keep_awake" && (wants < before || nodeset.Has(h.keeps, id))
	})
	if !slices.Equal(keeps, h.keeps) {
		h.keeps = keeps
		h.markChanged()
	}
	if wants == before {
		return "", nil
	}
	h.wants = wants
	h.markChanged()
	return fmt.Sprintf("%s: wants %d of its %d nodes, and had wanted %d", action, wants, len(pool), before), nil
}

// raiseToMinimum has a manager that wakes or sleeps nodes want its min_nodes, even while no policy acts.
func (m *manager) raiseToMinimum() {
	if least := min(m.limit("min_nodes", 0), len(m.pool())); m.wants < least && m.uses().demandsNodes {
		m.log.record("", "", fmt.Sprintf("wants its min_nodes of %d, and had wanted %d", least, m.wants), false)
		m.wants = least
		m.markChanged()
	}
}

// limit returns a bound on an object's nodes, if its class has that property.
func (m *manager) limit(property string, otherwise int) int {
	if _, has := m.class.Properties[property]; has {
		return int(max(min(m.properties.value(property), math.MaxInt32), 0))
	}
	return otherwise
}

// takeSpare picks nodes of the pool that are not in use. It prefers those that are on if onFirst is set, and otherwise those
// that are off.
func (m *manager) takeSpare(amount policy.Value, most int, onFirst bool) ([]fleet.NodeID, error) {
	nodes, err := m.engine.World.Nodes()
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
	m.wants = max(m.wanted()-count(picked, func(id fleet.NodeID) bool { return nodes[id].Power == fleet.On }), min(m.wanted(), m.limit("min_nodes", 0)))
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

func (h *handler) allocate(child *manager, amount policy.Value) (string, error) {
	ids, err := h.takeSpare(amount, child.room(), true)
	if len(ids) == 0 {
		return "", err
	}
	child.gain(ids)
	return fmt.Sprintf("allocated %s to %s", h.engine.hostList(ids), child.Name), nil
}

func (h *handler) release(child *manager, amount policy.Value) (string, error) {
	ids, err := child.takeSpare(amount, child.surplus(), false)
	if len(ids) == 0 {
		return "", err
	}
	child.lose(ids)
	h.has = nodeset.Of(h.has, ids)
	return fmt.Sprintf("released %s from %s", h.engine.hostList(ids), child.Name), nil
}

func (h *handler) lend(peer *manager, amount policy.Value) (string, error) {
	if !peer.isHere() {
		return "", errOnOtherMember
	}
	ids, err := h.takeSpare(amount, min(h.surplus(), peer.room()), true)
	if len(ids) == 0 {
		return "", err
	}
	h.lose(ids)
	peer.gain(ids)
	return fmt.Sprintf("lent %s to %s", h.engine.hostList(ids), peer.Name), nil
}

// NodeRequest is the nodes that a manager has, and how many it asks for. Its lists must not be changed.
type NodeRequest struct {
	Name string
	// Pool is Has without the nodes of the manager's children. Unless it is Blocked, the manager demands Wants nodes of
	// Pool.
	Has, Pool []fleet.NodeID
	// Avoids has the nodes that it keeps work off, other than by being Blocked.
	Avoids  []fleet.NodeID
	Wants   int
	Blocked bool
	// Cap is nil unless the manager has set one.
	Cap      *state.StandingCap
	Priority int
}

// NodeRequests replaces Changes for a caller that stores nothing. hasChanged is false if no manager has changed.
func (e *Engine) NodeRequests() (requests []NodeRequest, hasChanged bool) {
	if len(e.changed) == 0 {
		return nil, false
	}
	clear(e.changed)
	for _, m := range e.inOrder() {
		requests = append(requests, NodeRequest{m.Name, m.has, m.pool(), m.avoids, m.wanted(), m.blocked, m.cap, e.Model.PriorityOf(m.Name, m.Class)})
	}
	return requests, true
}
