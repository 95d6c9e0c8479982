package planner

import (
	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/planner/internal/circuit"
)

// compiler turns needs into gates, once for each need.
type compiler struct {
	gates *circuit.Circuit
	roles []role
	// counts is, by NodeID, the signal that says whether the node counts towards needs. For most nodes that is their input.
	// A node with broken run needs also has to be repaired first.
	counts []circuit.Signal

	strictOf, lenientOf, runningNamedOf map[*fleet.Need]circuit.Signal
	// initially is the value of each signal with just the running nodes on. A Tally cannot be used for this, because the
	// values decide which further gates are added.
	initially []bool
}

func newCompiler(roles []role) *compiler {
	c := &compiler{
		gates:          circuit.New(len(roles)),
		roles:          roles,
		counts:         make([]circuit.Signal, len(roles)),
		strictOf:       map[*fleet.Need]circuit.Signal{},
		lenientOf:      map[*fleet.Need]circuit.Signal{},
		runningNamedOf: map[*fleet.Need]circuit.Signal{},
		initially:      make([]bool, len(roles)),
	}
	for id, role := range roles {
		c.initially[id] = role == running
	}
	return c
}

// strict returns the signal of a need.
func (c *compiler) strict(need *fleet.Need) circuit.Signal {
	return c.compile(need, c.strictOf, func(id fleet.NodeID) circuit.Signal { return c.counts[id] })
}

// lenient returns the signal of a need with unknown nodes counted, for the unknown-dependencies rule.
func (c *compiler) lenient(need *fleet.Need) circuit.Signal {
	return c.compile(need, c.lenientOf, func(id fleet.NodeID) circuit.Signal {
		if c.roles[id] == unknown {
			return c.gates.True
		}
		return c.counts[id]
	})
}

func (c *compiler) compile(
	need *fleet.Need, memo map[*fleet.Need]circuit.Signal, leaf func(fleet.NodeID) circuit.Signal,
) circuit.Signal {
	if need == nil {
		return c.gates.True
	}
	signal, known := memo[need]
	if !known {
		parts := make([]circuit.Part, len(need.Parts))
		for i, part := range need.Parts {
			parts[i].Weight = part.Weight
			if part.Need != nil {
				parts[i].Signal = c.compile(part.Need, memo, leaf)
			} else {
				parts[i].Signal = leaf(part.Node)
			}
		}
		signal = c.gates.Gate(need.Threshold, parts)
		memo[need] = signal
	}
	return signal
}

// runningNamed returns a signal that holds while every running node that the need names is still on, for the run-needs rule.
func (c *compiler) runningNamed(need *fleet.Need) circuit.Signal {
	signal, known := c.runningNamedOf[need]
	if !known {
		var parts []circuit.Part
		for _, part := range need.Parts {
			if part.Need != nil {
				parts = append(parts, circuit.Part{Signal: c.runningNamed(part.Need), Weight: 1})
			} else if c.roles[part.Node] == running {
				parts = append(parts, circuit.Part{Signal: circuit.Signal(part.Node), Weight: 1})
			}
		}
		signal = c.gates.Gate(int64(len(parts)), parts)
		c.runningNamedOf[need] = signal
	}
	return signal
}

func (c *compiler) holdsNow(signal circuit.Signal) bool {
	for gate := circuit.Signal(len(c.initially)); gate <= signal; gate++ {
		missing := c.gates.Threshold(gate)
		for _, part := range c.gates.Parts(gate) {
			if c.initially[part.Signal] {
				missing -= part.Weight
			}
		}
		c.initially = append(c.initially, missing <= 0)
	}
	return c.initially[signal]
}

// needWalker visits the nodes that needs name. It skips a need that it has seen, so a widely shared need is walked only
// once.
type needWalker map[*fleet.Need]bool

func (seen needWalker) visit(need *fleet.Need, found func(fleet.NodeID)) {
	if need == nil || seen[need] {
		return
	}
	seen[need] = true
	for _, part := range need.Parts {
		if part.Need != nil {
			seen.visit(part.Need, found)
		} else {
			found(part.Node)
		}
	}
}
