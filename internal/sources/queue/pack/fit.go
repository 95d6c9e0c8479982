package pack

import "cmp"

// unbounded stands for any number of pieces, or of nodes.
const unbounded = 1 << 30

// fit returns how many pieces of each part go into the room of a node, or nil unless each part that has any left can
// have its even share of some number of nodes there. A last, further count is there so that the result is never empty.
func (ch *chunk) fit(k *kind, room vector, left []int, shares int) []int {
	for resource := range room {
		if ch.taken(k, resource, nil) > room[resource] {
			return nil
		}
	}
	counts := make([]int, len(left)+1)
	// Each part gets its least first, so that one part cannot crowd out another.
	for pass := range 2 {
		for i, part := range ch.Parts {
			least, most := (left[i]+shares-1)/shares, min(left[i], cmp.Or(part.MostPerNode, left[i]))
			if left[i] == unbounded {
				least = 1
			}
			if pass == 0 {
				most = min(most, least)
			}
			counts[i] += ch.further(k, room, counts, i, most-counts[i])
			if counts[i] < least {
				return nil
			}
		}
	}
	return counts
}

// further returns how many more pieces of a part fit into a room beside those that are counted, up to a bound.
func (ch *chunk) further(k *kind, room vector, counts []int, part, most int) int {
	for resource, each := range ch.each[part] {
		if each > 0 {
			spare := ch.usable(k, resource, room[resource]) - ch.sum(resource, counts)
			most = int(min(int64(most), spare/each))
		}
	}
	return max(most, 0)
}

func (ch *chunk) sum(resource int, counts []int) (sum int64) {
	for i := 0; counts != nil && i < len(ch.each); i++ {
		sum += ch.each[i][resource] * int64(counts[i])
	}
	return sum
}

// threads returns how many CPUs of a core the chunk can use, and how many it takes for those. Both are 1 if it takes single CPUs.
func (ch *chunk) threads(k *kind, resource int) (used, taken int64) {
	if resource != cpus || !ch.TakesWholeCores || k.Threads < 2 {
		return 1, 1
	}
	return int64(min(cmp.Or(ch.ThreadsPerCore, k.Threads), k.Threads)), int64(k.Threads)
}

// usable is how much of some room the chunk can use.
func (ch *chunk) usable(k *kind, resource int, room int64) int64 {
	used, taken := ch.threads(k, resource)
	return room / taken * used
}

// taken is how much of a resource some pieces take of a node.
func (ch *chunk) taken(k *kind, resource int, counts []int) int64 {
	used, taken := ch.threads(k, resource)
	return (max(ch.sum(resource, counts), ch.perNode[resource]) + used - 1) / used * taken
}
