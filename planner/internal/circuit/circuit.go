// Package circuit holds needs as one graph of threshold gates, so that shared
// needs are worked out once and a change to one node touches only what it feeds.
package circuit

// Signal is an input or the output of a gate. Inputs come first.
type Signal int32

// Part is one operand of a gate.
type Part struct {
	Signal Signal
	Weight int64
}

// Circuit is a graph of gates, each of which holds when the weights of the
// parts that hold reach its threshold. It has no cycles, since a gate is added
// after its parts.
type Circuit struct {
	// False never holds and True always does.
	False, True Signal

	inputs    int
	threshold []int64
	parts     []Part
	partsEnd  []int32
	pairs     map[pair]Signal

	// users lists, for each signal, the gates that it feeds. NewTally builds it.
	users      []Part
	usersStart []int32
}

type pair struct {
	a, b      Signal
	threshold int64
}

// New returns a circuit with the given number of inputs and no gates.
func New(inputs int) *Circuit {
	c := &Circuit{
		inputs:    inputs,
		threshold: make([]int64, inputs, inputs+inputs/4+2),
		partsEnd:  make([]int32, inputs+1, inputs+inputs/4+3),
		pairs:     map[pair]Signal{},
	}
	for i := range c.threshold {
		c.threshold[i] = 1
	}
	c.False, c.True = c.add(1, nil), c.add(0, nil)
	return c
}

// Len returns the number of signals.
func (c *Circuit) Len() int { return len(c.threshold) }

// IsInput reports whether s is an input.
func (c *Circuit) IsInput(s Signal) bool { return int(s) < c.inputs }

// Threshold returns the weight that a gate needs.
func (c *Circuit) Threshold(s Signal) int64 { return c.threshold[s] }

// Parts returns the operands of a gate. The caller must not change them.
func (c *Circuit) Parts(s Signal) []Part { return c.parts[c.partsEnd[s]:c.partsEnd[s+1]] }

// NeedsAll reports whether a gate fails when any one of its parts does.
func (c *Circuit) NeedsAll(s Signal) bool {
	spare := -c.threshold[s]
	for _, part := range c.Parts(s) {
		spare += part.Weight
	}
	for _, part := range c.Parts(s) {
		if part.Weight <= spare {
			return false
		}
	}
	return true
}

// Gate returns a signal that holds when the parts reach threshold.
func (c *Circuit) Gate(threshold int64, parts []Part) Signal {
	switch {
	case threshold <= 0:
		return c.True
	case len(parts) == 1 && parts[0].Weight >= threshold:
		return parts[0].Signal
	default:
		return c.add(threshold, parts)
	}
}

// Both returns a signal that holds when a and b do.
func (c *Circuit) Both(a, b Signal) Signal {
	switch {
	case a == c.True || a == b:
		return b
	case b == c.True:
		return a
	default:
		return c.addPair(pair{a, b, 2})
	}
}

// Either returns a signal that holds when a or b does.
func (c *Circuit) Either(a, b Signal) Signal { return c.addPair(pair{a, b, 1}) }

func (c *Circuit) addPair(p pair) Signal {
	s, known := c.pairs[p]
	if !known {
		s = c.add(p.threshold, []Part{{p.a, 1}, {p.b, 1}})
		c.pairs[p] = s
	}
	return s
}

func (c *Circuit) add(threshold int64, parts []Part) Signal {
	c.threshold = append(c.threshold, threshold)
	c.parts = append(c.parts, parts...)
	c.partsEnd = append(c.partsEnd, int32(len(c.parts)))
	c.usersStart = nil
	return Signal(len(c.threshold) - 1)
}

func (c *Circuit) indexUsers() {
	start := make([]int32, c.Len()+2)
	for _, part := range c.parts {
		start[part.Signal+2]++
	}
	for i := 2; i < len(start); i++ {
		start[i] += start[i-1]
	}
	c.users = make([]Part, len(c.parts))
	for gate := Signal(c.inputs); int(gate) < c.Len(); gate++ {
		for _, part := range c.Parts(gate) {
			c.users[start[part.Signal+1]] = Part{gate, part.Weight}
			start[part.Signal+1]++
		}
	}
	c.usersStart = start
}

// Cycles returns the inputs of each strongly connected component, of more than
// one signal, that edges lead to from the given inputs. It is Tarjan's algorithm.
func Cycles[Input ~int32](c *Circuit, from []Input, edges func(Signal) []Signal) [][]Input {
	const finished = int32(1<<31 - 1)
	var (
		// index is a signal's position on the stack plus one, or 0 before its visit.
		index  = make([]int32, c.Len())
		stack  []Signal
		cycles [][]Input
		visit  func(Signal) int32
	)
	visit = func(s Signal) int32 {
		if index[s] != 0 {
			return index[s]
		}
		stack = append(stack, s)
		index[s] = int32(len(stack))
		low := index[s]
		for _, next := range edges(s) {
			low = min(low, visit(next))
		}
		if low < index[s] {
			return low
		}
		component := stack[low-1:]
		stack = stack[:low-1]
		var inputs []Input
		for _, member := range component {
			index[member] = finished
			if c.IsInput(member) {
				inputs = append(inputs, Input(member))
			}
		}
		if len(component) > 1 {
			cycles = append(cycles, inputs)
		}
		return finished
	}
	for _, input := range from {
		visit(Signal(input))
	}
	return cycles
}
