package solver

// Propagation: fixing a few variables decides many more. A variable that a demand names must be on, with all that it cannot
// do without. A variable that has lost its only support must be off. One that costs nothing and lacks nothing may as well be
// on. On a fleet whose nodes are demanded by name, little is left to decide after that.

type value int8

const (
	free value = iota
	on
	off
)

// fixing is a variable's value, chosen or deduced.
type fixing struct {
	v  int32
	to value
}

// propagator holds the consequences of some fixings. Its slices are reused.
type propagator struct {
	*problem
	value []value
	// By row: the weight that it still lacks, and the weight of its free terms.
	lacking, available []int64
	// unmet counts, for each variable, its own rows that still lack weight.
	unmet    []int32
	queue    []int32
	conflict bool
}

// resize returns a slice of n zeros, in the storage of s if that is large enough.
func resize[T any](s []T, n int) []T {
	if cap(s) < n {
		return make([]T, n)
	}
	s = s[:n]
	clear(s)
	return s
}

// propagate reports whether the fixings leave the problem with a solution.
func (g *propagator) propagate(p *problem, fixings []fixing) bool {
	p.index()
	g.problem, g.conflict, g.queue = p, false, g.queue[:0]
	g.value, g.unmet = resize(g.value, len(p.vars)), resize(g.unmet, len(p.vars))
	g.lacking, g.available = resize(g.lacking, len(p.rows)), resize(g.available, len(p.rows))
	for i := range p.rows {
		r := &p.rows[i]
		g.lacking[i], g.available[i] = r.need, int64(r.end-r.start)
		if r.heaviest > 1 {
			g.available[i] = 0
			for _, t := range p.termsOf(r) {
				g.available[i] += t.weight
			}
		}
		if r.owner != demanded {
			g.unmet[r.owner]++
		}
	}
	for _, f := range fixings {
		g.fix(f.v, f.to)
	}
	for i := range p.rows {
		g.propagateRow(int32(i))
	}
	for v := range p.vars {
		g.takeIfFree(int32(v))
	}
	for i := 0; i < len(g.queue) && !g.conflict; i++ {
		g.propagateVar(g.queue[i])
	}
	return !g.conflict
}

func (g *propagator) fix(v int32, to value) {
	if g.value[v] != free {
		g.conflict = g.conflict || g.value[v] != to
		return
	}
	g.value[v], g.queue = to, append(g.queue, v)
	for _, u := range g.usesOf(v) {
		g.available[u.row] -= u.weight
		if to == on && u.weight > 0 && g.lacking[u.row] > 0 {
			g.lacking[u.row] -= u.weight
			if g.lacking[u.row] <= 0 && g.rows[u.row].owner != demanded {
				g.unmet[g.rows[u.row].owner]--
			}
		}
	}
}

func (g *propagator) propagateVar(v int32) {
	for _, u := range g.usesOf(v) {
		if owner := g.rows[u.row].owner; g.lacking[u.row] > 0 {
			g.propagateRow(u.row)
		} else if owner != demanded {
			g.takeIfFree(owner)
		}
	}
}

func (g *propagator) takeIfFree(v int32) {
	if g.value[v] == free && g.unmet[v] == 0 && g.vars[v].cost <= 0 {
		g.fix(v, on)
	}
}

// propagateRow fixes the variables that one row forces.
func (g *propagator) propagateRow(i int32) {
	r := &g.rows[i]
	switch spare := g.available[i] - g.lacking[i]; {
	case g.lacking[i] <= 0 || spare >= r.heaviest:
	case spare < 0 && r.owner == demanded:
		g.conflict = true
	case spare < 0:
		g.fix(r.owner, off)
	case r.owner == demanded || g.value[r.owner] == on:
		for _, t := range g.termsOf(r) {
			if t.weight > spare && g.value[t.v] == free {
				g.fix(t.v, on)
			}
		}
	}
}
