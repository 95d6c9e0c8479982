package circuit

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
