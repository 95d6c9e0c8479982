package pack

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/napctl/napctl/internal/sources/queue/scheduler"
	"github.com/napctl/napctl/internal/util/collect"
)

// job is a Group, with its request in terms of the cluster.
type job struct {
	*Group
	Outcome
	choices [][]*chunk
	// suited counts the nodes that its most demanding chunk can use, and size is how many of those it would fill.
	suited int
	size   float64
	// left counts the copies that have no nodes yet.
	left     int
	ruledOut map[*kind]bool
}

// chunk is a scheduler.Chunk, with its amounts as vectors and its names as nodes.
type chunk struct {
	*scheduler.Chunk
	perNode, has vector
	// each is by part.
	each []vector
	// kinds are those on which a piece fits. required and allowed go by node, and a nil allowed allows all.
	kinds    []*kind
	suited   int
	required []*node
	allowed  func(*node) bool
	// isPicky holds the kinds of which it cannot use every node.
	isPicky map[*kind]bool
	// tried is how far into each open list of a kind it has found no room.
	tried map[*kind]*[2]int
}

func (c *cluster) compile(g *Group) *job {
	j := &job{Group: g}
	for _, choice := range c.choicesOf(g.Request) {
		chunks := make([]*chunk, len(choice))
		for i := range choice {
			chunks[i] = c.compileChunk(g, &choice[i])
		}
		// Otherwise a chunk that can run anywhere could take the only node that suits another.
		slices.SortStableFunc(chunks, func(a, b *chunk) int { return cmp.Compare(a.suited, b.suited) })
		j.choices, j.suited = append(j.choices, chunks), j.suited+chunks[0].suited
		for _, ch := range chunks {
			j.size = max(j.size, ch.nodesFilled())
		}
	}
	return j
}

// choicesOf spells out the request's GroupBy, and its arrangement Pack.
func (c *cluster) choicesOf(r *scheduler.Request) (choices [][]scheduler.Chunk) {
	if r.GroupBy == "" && r.Arrangement != scheduler.Pack {
		return r.Choices
	}
	values := map[string]bool{}
	for _, k := range c.kinds {
		for _, feature := range k.Features {
			if r.GroupBy != "" && strings.HasPrefix(feature, r.GroupBy+"=") {
				values[feature] = true
			}
		}
	}
	if len(values) == 0 {
		values[""] = true
	}
	for _, choice := range r.Choices {
		if r.Arrangement == scheduler.Pack {
			choice = []scheduler.Chunk{onOneNode(choice)}
		}
		for _, feature := range slices.Sorted(maps.Keys(values)) {
			chunks := slices.Clone(choice)
			for i := 0; feature != "" && i < len(chunks); i++ {
				chunks[i].Constraint = scheduler.Constraint{AllOf: []scheduler.Constraint{chunks[i].Constraint, {Feature: feature}}}
			}
			choices = append(choices, chunks)
		}
	}
	return choices
}

func onOneNode(chunks []scheduler.Chunk) scheduler.Chunk {
	one := scheduler.Chunk{LeastNodes: 1, MostNodes: 1, Partition: chunks[0].Partition, Among: chunks[0].Among, PerNode: scheduler.Amounts{}, Has: scheduler.Amounts{}}
	for _, chunk := range chunks {
		one.Parts, one.IsExclusive = append(one.Parts, chunk.Parts...), one.IsExclusive || chunk.IsExclusive
		one.Required, one.Excluded = append(one.Required, chunk.Required...), append(one.Excluded, chunk.Excluded...)
		if chunk.Constraint.String() != "" {
			one.Constraint.AllOf = append(one.Constraint.AllOf, chunk.Constraint)
		}
		for name, amount := range chunk.PerNode {
			one.PerNode[name] += amount
		}
		for name, amount := range chunk.Has {
			one.Has[name] = max(one.Has[name], amount)
		}
	}
	one.Required = slices.Compact(slices.Sorted(slices.Values(one.Required)))
	return one
}

func (c *cluster) vectorOf(amounts scheduler.Amounts) vector {
	v := make(vector, len(c.resources))
	for name, amount := range amounts {
		if amount > 0 {
			v[c.resources[name]] = amount
		}
	}
	return v
}

func (c *cluster) compileChunk(g *Group, asked *scheduler.Chunk) *chunk {
	ch := &chunk{Chunk: asked, perNode: c.vectorOf(asked.PerNode), has: c.vectorOf(asked.Has)}
	for _, part := range asked.Parts {
		ch.each = append(ch.each, c.vectorOf(part.Each))
	}
	required, areAll := c.named(asked.Required)
	if !areAll {
		return ch
	}
	for _, k := range c.match(asked) {
		isInReservation := slices.ContainsFunc(k.Reservations, func(r *scheduler.Reservation) bool { return r.Name == g.Request.Reservation })
		if ch.piecesOn(k) > 0 && (isInReservation || !c.reservations[g.Request.Reservation]) {
			ch.kinds = append(ch.kinds, k)
			for _, nodes := range k.nodes {
				ch.suited += len(nodes)
			}
		}
	}
	ch.required = required
	if len(required) > 0 {
		ch.suited = min(ch.suited, 1)
	}
	c.narrow(ch, g)
	return ch
}

// match returns the kinds that are in a chunk's partition, and meet its constraint.
func (c *cluster) match(asked *scheduler.Chunk) []*kind {
	key := [2]string{asked.Partition, asked.Constraint.String()}
	kinds, isKnown := c.matching[key]
	if !isKnown {
		kinds = collect.Filter(c.kinds, func(k *kind) bool {
			isIn := asked.Partition == "" || slices.Contains(k.Partitions, asked.Partition) || len(k.Partitions) == 0 && !c.partitions[asked.Partition]
			return isIn && asked.Constraint.Holds(k.Features)
		})
		c.matching[key] = kinds
	}
	return kinds
}

// narrow takes account of the lists that tell apart the nodes of a kind.
func (c *cluster) narrow(ch *chunk, g *Group) {
	if len(ch.Excluded)+len(ch.Among)+len(g.Tried) == 0 {
		return
	}
	avoided, _ := c.named(ch.Excluded)
	tried := map[*kind][]*node{}
	for _, i := range g.Tried {
		if n := &c.nodes[i]; n.Use <= Off {
			tried[n.kind] = append(tried[n.kind], n)
		}
	}
	for k, nodes := range tried {
		if len(k.nodes[Idle])+len(k.nodes[Off])-len(nodes) >= max(ch.LeastNodes, 1) {
			avoided = append(avoided, nodes...)
		}
	}
	among, _ := c.named(ch.Among)
	isAvoided, isAmong := collect.Set(avoided), collect.Set(among)
	ch.allowed = func(n *node) bool { return !isAvoided[n] && (len(ch.Among) == 0 || isAmong[n]) }
	ch.isPicky = map[*kind]bool{}
	for _, n := range slices.Concat(avoided, among) {
		ch.isPicky[n.kind] = true
	}
}

// piecesOn returns how many pieces of the chunk's first part an empty node of a kind can take.
func (ch *chunk) piecesOn(k *kind) int {
	for resource, amount := range ch.has {
		if k.size[resource] < amount {
			return 0
		}
	}
	if memory := k.Size[scheduler.Memory]; memory > 0 && memory < ch.MemoryPerCPU*ch.usable(k, cpus, k.Size[scheduler.CPUs]) {
		return 0
	}
	wanted := slices.Repeat([]int{1}, len(ch.Parts))
	if len(wanted) == 0 {
		return min(len(ch.fit(k, k.size, nil, 1)), 1)
	}
	wanted[0] = unbounded
	if counts := ch.fit(k, k.size, wanted, 1); counts != nil {
		return counts[0]
	}
	return 0
}

// nodesFilled measures the chunk for the order of packing.
func (ch *chunk) nodesFilled() float64 {
	filled := float64(ch.LeastNodes - 1)
	if len(ch.kinds) == 0 || ch.IsExclusive {
		return filled + 1
	}
	share := 0.0
	for resource, size := range ch.kinds[0].size {
		total := float64(ch.perNode[resource])
		for i, part := range ch.Parts {
			total = max(total, float64(ch.each[i][resource])*float64(part.Count))
		}
		share = max(share, total/float64(max(size, 1)))
	}
	return filled + share
}

// ruleOut keeps the job from the kinds of some nodes.
func (j *job) ruleOut(c *cluster, nodes []int) {
	for _, i := range nodes {
		if j.ruledOut == nil {
			j.ruledOut = map[*kind]bool{}
		}
		j.ruledOut[c.nodes[i].kind] = true
	}
}

// isBlocked reports whether a reservation keeps the job from a kind for now.
func (c *cluster) isBlocked(j *job, k *kind) bool {
	isFlagExplained := false
	for _, r := range k.Reservations {
		isFlagExplained = isFlagExplained || !r.Start.After(c.now)
		switch {
		case r.Name == j.Request.Reservation:
			return r.Start.After(c.now)
		case j.Request.Reservation == "" && !r.IsShared && (j.Ends.IsZero() || r.Start.Before(j.Ends)):
			return true
		}
	}
	return k.IsReserved && !isFlagExplained && j.Request.Reservation == ""
}
