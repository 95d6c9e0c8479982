package pack

import (
	"cmp"
	"math"
	"slices"

	"github.com/napctl/napctl/internal/sources/queue/scheduler"
	"github.com/napctl/napctl/internal/util/collect"
)

// horizon says which nodes an attempt may count on. Beyond now, it takes every node as empty.
type horizon uint8

const (
	now horizon = iota
	// soon is once the running jobs have ended.
	soon
	// later is once reservations and maintenance have too.
	later
	// repaired is once a person has put every node back into service.
	repaired
)

// attempt is one try at finding the nodes of a job. It changes the nodes as it goes, and can undo that.
type attempt struct {
	*cluster
	job     *job
	horizon horizon
	// isAlone asks for empty nodes, whether or not the job does.
	isAlone bool
	// isThrifty takes the cheapest nodes, and spreads the work evenly. The other way takes the largest, and fills each.
	isThrifty bool
	number    int
	taken     []taken
}

// taken is a node that an attempt uses, with the room that it had before.
type taken struct {
	node        *node
	before      vector
	pin         pin
	isExclusive bool
}

// find returns an attempt that has succeeded, or nil. Of several choices it prefers one that starts the fewest watts.
func (c *cluster) find(j *job, h horizon, alone bool) *attempt {
	try := func(choice []*chunk, isThrifty bool) *attempt {
		c.visits++
		a := &attempt{cluster: c, job: j, horizon: h, isAlone: alone, isThrifty: isThrifty, number: c.visits}
		if slices.ContainsFunc(choice, func(ch *chunk) bool { return !a.place(ch) }) ||
			!slices.ContainsFunc(a.taken, func(t taken) bool { return !j.ruledOut[t.node.kind] }) {
			a.undo()
			return nil
		}
		return a
	}
	for _, isThrifty := range []bool{true, false} {
		var best []*chunk
		least := math.Inf(1)
		for _, choice := range j.choices {
			a := try(choice, isThrifty)
			if a == nil {
				continue
			}
			cost := a.cost()
			if cost == 0 || len(j.choices) == 1 {
				return a
			}
			a.undo()
			if cost < least {
				best, least = choice, cost
			}
		}
		if best != nil {
			return try(best, isThrifty)
		}
	}
	return nil
}

func (a *attempt) cost() (cost float64) {
	for _, t := range a.taken {
		if t.node.Use == Off && !t.node.isClaimed {
			cost += t.node.Cost + 1
		}
	}
	return cost
}

func (a *attempt) undo() {
	for _, t := range a.taken {
		t.node.free = t.before
	}
}

// commit claims the nodes, and returns them.
func (a *attempt) commit() (set []int) {
	for _, t := range a.taken {
		n := t.node
		if t.isExclusive {
			clear(n.free)
		}
		if n.Use <= Off {
			if !n.isClaimed && !n.isClosed() {
				n.kind.open[1] = append(n.kind.open[1], n)
			}
			a.claim(n, t.pin)
		}
		set = append(set, n.index)
	}
	return set
}

// placing is a chunk on its way onto nodes.
type placing struct {
	*attempt
	*chunk
	serial int
	// left counts each part's pieces that have no node yet, and on has the nodes so far.
	left []int
	on   []*node
}

// place puts a chunk on the nodes that it names, then on enough for each quota, and then on any.
func (a *attempt) place(ch *chunk) bool {
	a.visits++
	p := &placing{attempt: a, chunk: ch, serial: a.visits, left: collect.Map(ch.Parts, func(part scheduler.Part) int { return part.Count })}
	if len(ch.kinds) == 0 {
		return false
	}
	for _, n := range ch.required {
		if n.chunk != p.serial && (!slices.Contains(ch.kinds, n.kind) || !p.isWithinHorizon(n) || !p.use(n, named)) {
			return false
		}
	}
	kinds := collect.Filter(ch.kinds, func(k *kind) bool { return a.horizon >= later || !a.isBlocked(a.job, k) })
	// One chunk of several may have no other kind to go to.
	if slices.ContainsFunc(ch.kinds, func(k *kind) bool { return !a.job.ruledOut[k] }) {
		kinds = slices.DeleteFunc(kinds, func(k *kind) bool { return a.job.ruledOut[k] })
	}
	counted := 0
	for _, quota := range ch.Quotas {
		meets := func(k *kind) bool { return quota.Constraint.Holds(k.Features) }
		// A node counts for one quota. Those that the job names count for the first.
		goal := len(p.on) + quota.Nodes - len(collect.Filter(p.on[counted:], func(n *node) bool { return meets(n.kind) }))
		if !p.fill(collect.Filter(kinds, meets), func() bool { return len(p.on) >= goal }) {
			return false
		}
		counted = len(p.on)
	}
	return p.fill(kinds, func() bool {
		return len(p.on) >= max(ch.LeastNodes, 1) && !slices.ContainsFunc(p.left, func(n int) bool { return n > 0 })
	})
}

func (p *placing) isWithinHorizon(n *node) bool {
	return n.Use <= [...]Use{now: Shared, soon: Full, later: Away, repaired: OutOfService}[p.horizon] &&
		(p.horizon >= later || !p.isBlocked(p.job, n.kind)) && (p.horizon > now || n.Use != Shared || p.job.MayShare)
}

// use puts as much of the chunk on a node as it may, and reports whether that was any.
func (p *placing) use(n *node, pin pin) bool {
	isOwn, room := n.attempt == p.number, n.free
	if p.horizon > now && !isOwn {
		room = n.kind.size
	}
	isExclusive, isEmpty := p.IsExclusive || p.isAlone, isOwn || p.horizon > now || n.Use <= Off && !n.isClaimed
	if n.chunk == p.serial || isOwn && p.job.Request.Arrangement == scheduler.Scatter || isExclusive && !isEmpty ||
		p.MostNodes > 0 && len(p.on) >= p.MostNodes || pin != named && p.allowed != nil && !p.allowed(n) {
		return false
	}
	counts := p.fit(n.kind, room, p.offered(), p.shares())
	if counts == nil {
		return false
	}
	if pin != named && p.isPicky[n.kind] {
		pin = chosen
	}
	if !isOwn {
		p.attempt.taken = append(p.attempt.taken, taken{node: n, before: n.free, pin: pin, isExclusive: isExclusive})
	} else if t := &p.attempt.taken[slices.IndexFunc(p.attempt.taken, func(t taken) bool { return t.node == n })]; isExclusive || pin > t.pin {
		t.pin, t.isExclusive = max(t.pin, pin), t.isExclusive || isExclusive
	}
	n.free, n.attempt, n.chunk, p.on = slices.Clone(room), p.number, p.serial, append(p.on, n)
	for resource := range n.free {
		n.free[resource] -= p.chunk.taken(n.kind, resource, counts)
	}
	for i := range p.left {
		p.left[i] -= counts[i]
	}
	return true
}

// offered is the pieces that the next node may take. One of each part is kept back for every further node that the chunk must have.
func (p *placing) offered() []int {
	further := max(p.LeastNodes, len(p.required)) - len(p.on) - 1
	if further <= 0 {
		return p.left
	}
	return collect.Map(p.left, func(left int) int { return min(left, max(left-further, 1)) })
}

// shares is the number of nodes over which the pieces that are left may still be spread.
func (p *placing) shares() int {
	if left := p.MostNodes - len(p.on); p.MostNodes > 0 && (p.isThrifty || left == 1) {
		return left
	}
	return unbounded
}

// fill uses nodes of some kinds until isDone, and reports whether it got so far.
func (p *placing) fill(kinds []*kind, isDone func() bool) bool {
	if isDone() {
		return true
	}
	if !p.isThrifty {
		kinds = slices.SortedStableFunc(slices.Values(kinds), func(a, b *kind) int { return cmp.Compare(p.piecesOn(b), p.piecesOn(a)) })
	}
	// An earlier chunk of the job may have left room.
	for i, earlier := 0, len(p.attempt.taken); i < earlier && p.job.Request.Arrangement != scheduler.Scatter && !isDone(); i++ {
		if n := p.attempt.taken[i].node; slices.Contains(kinds, n.kind) {
			p.use(n, anyLike)
		}
	}
	switch {
	case !p.isThrifty:
		for _, k := range kinds {
			p.fillFromUsed([]*kind{k}, isDone)
			p.fillFromEmpty([]*kind{k}, isDone)
		}
	default:
		p.fillFromUsed(kinds, isDone)
		p.fillFromEmpty(kinds, isDone)
	}
	for use := Away; use <= OutOfService; use++ {
		for _, k := range kinds {
			p.fillFrom(k.nodes[use], isDone)
		}
	}
	return isDone()
}

// fillFrom takes nodes of one kind and one Use that are, or count as, empty. If one is too small, all are.
func (p *placing) fillFrom(nodes []*node, isDone func() bool) {
	for i := 0; i < len(nodes) && !isDone() && p.isWithinHorizon(nodes[i]); i++ {
		if n := nodes[i]; !p.use(n, anyLike) && p.isUntouched(n) {
			return
		}
	}
}

// isUntouched reports whether nothing sets a node apart from the others of its list.
func (p *placing) isUntouched(n *node) bool {
	return n.attempt != p.number && (p.horizon > now || !n.isClaimed) && (p.allowed == nil || p.allowed(n))
}

// fillFromUsed takes nodes that are needed in any case.
func (p *placing) fillFromUsed(kinds []*kind, isDone func() bool) {
	for _, k := range kinds {
		switch {
		case isDone():
			return
		case p.horizon > now:
			for _, nodes := range [][]*node{k.nodes[Full], k.nodes[Shared], k.nodes[Idle][:k.unclaimed[Idle]], k.nodes[Off][:k.unclaimed[Off]]} {
				p.fillFrom(nodes, isDone)
			}
		case !p.IsExclusive && !p.isAlone:
			p.fillFromOpen(k, isDone)
		}
	}
}

// fillFromOpen goes on where the group's last job stopped looking, since nodes only fill up.
func (p *placing) fillFromOpen(k *kind, isDone func() bool) {
	for list, open := range k.open {
		if len(open) == 0 || list == 0 && !p.job.MayShare {
			continue
		}
		if p.tried[k] == nil {
			if p.tried == nil {
				p.tried = map[*kind]*[2]int{}
			}
			p.tried[k] = new([2]int)
		}
		from := &p.tried[k][list]
		for i := *from; i < len(open) && !isDone(); i++ {
			switch n := open[i]; {
			case n.attempt == p.number:
				continue
			case n.isClosed():
				k.closed++
			case p.use(n, anyLike):
				continue
			default:
				n.misses++
			}
			if i == *from {
				*from++
			}
		}
	}
}

// fillFromEmpty takes the idle nodes, and then starts those that cost the least for the work that they can take.
func (p *placing) fillFromEmpty(kinds []*kind, isDone func() bool) {
	for _, isForeign := range []bool{true, false} {
		for _, k := range kinds {
			if k.IsForeign == isForeign {
				p.fillFrom(k.nodes[Idle][k.unclaimed[Idle]:], isDone)
			}
		}
	}
	if isDone() {
		return
	}
	type offer struct {
		nodes  []*node
		pieces int
	}
	var offers []*offer
	for _, k := range kinds {
		if nodes := k.nodes[Off][k.unclaimed[Off]:]; len(nodes) > 0 {
			offers = append(offers, &offer{nodes, p.piecesOn(k)})
		}
	}
	for len(offers) > 0 && !isDone() {
		work := p.work()
		price := func(o *offer) float64 {
			// Where the watts are not known, the smaller node is taken to draw less.
			n := o.nodes[0]
			return (n.Cost + float64(min(n.kind.size[cpus], 1e4))/1e4) / float64(min(o.pieces, work))
		}
		best := slices.MinFunc(offers, func(a, b *offer) int { return cmp.Compare(price(a), price(b)) })
		n := best.nodes[0]
		best.nodes = best.nodes[1:]
		if !p.use(n, anyLike) && p.isUntouched(n) || len(best.nodes) == 0 {
			offers = slices.DeleteFunc(offers, func(o *offer) bool { return o == best })
		}
	}
}

// work is how many pieces of the first part the group could put on the next node, if that had the room.
func (p *placing) work() int {
	if len(p.Parts) == 0 {
		return 1
	}
	own := max(p.offered()[0], 1)
	if p.IsExclusive || p.isAlone {
		return own
	}
	return own * min(p.job.left, 1<<20)
}
