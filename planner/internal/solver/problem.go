package solver

import "cmp"

// problem is a 0/1 program: minimise the cost of the variables that are on, such
// that every row holds. Each technique takes a problem, and most make a smaller
// one of it. With every variable on, every row holds.
type problem struct {
	vars  []column
	rows  []row
	terms []term
	// dualScale is the size of a dual value against that of a fraction. The
	// relaxation learns it, and smaller problems inherit it.
	dualScale float64

	// Built by index, for problems that are taken apart.
	uses      []use
	usesStart []int32
}

// column is a variable.
type column struct {
	// cost is negative only where a priced row pays for the variable.
	cost int64
	// fraction is its value in the latest relaxation.
	fraction float64
	// origin is its number in the problem that this one was made from.
	origin int32
	// guess is its value in the best solution that was known before.
	guess bool
	// hub marks a variable that ties clusters together.
	hub bool
	choiceInfo
}

// row says that while its owner is on, the weights of its terms that are on reach need.
type row struct {
	need int64
	// heaviest is the largest weight. The relaxation divides the row by it.
	heaviest int64
	// dual is the price of the divided row in the latest relaxation.
	dual       float64
	owner      int32
	start, end int32
}

// demanded is the owner of a row that must hold in any case.
const demanded = -1

type term struct {
	weight int64
	v      int32
	// share is weight divided by the row's heaviest.
	share float32
}

// use is a variable's place in a row. A weight of 0 marks the row's owner.
type use struct {
	weight int64
	row    int32
}

func (p *problem) termsOf(r *row) []term { return p.terms[r.start:r.end] }

func (p *problem) usesOf(v int32) []use { return p.uses[p.usesStart[v]:p.usesStart[v+1]] }

// withoutRows returns a problem with the given variables, and room for as many rows as p has.
func (p *problem) withoutRows(vars []column) *problem {
	return &problem{vars: vars, rows: make([]row, 0, len(p.rows)), terms: make([]term, 0, len(p.terms)), dualScale: p.dualScale}
}

// size is the work of one pass over the problem.
func (p *problem) size() int64 { return int64(len(p.vars) + len(p.rows) + len(p.terms)) }

// addRow closes the row whose terms have just been appended. It rewrites them
// in their lowest terms, which tightens the relaxation: 500 cores from nodes of
// 64 becomes 8 nodes, where the relaxation would have made do with 7.8.
func (p *problem) addRow(owner int32, need int64, dualPerWeight float64) {
	r := row{owner: owner, need: need, end: int32(len(p.terms))}
	if len(p.rows) > 0 {
		r.start = p.rows[len(p.rows)-1].end
	}
	terms, divisor := p.termsOf(&r), int64(0)
	for i := range terms {
		terms[i].weight, terms[i].share = min(terms[i].weight, need), 1
		r.heaviest = max(r.heaviest, terms[i].weight)
		if divisor != 1 {
			divisor = gcd(divisor, terms[i].weight)
		}
	}
	r.dual = dualPerWeight * float64(r.heaviest)
	if r.heaviest > 1 {
		for i := range terms {
			terms[i].share = float32(float64(terms[i].weight) / float64(r.heaviest))
			terms[i].weight /= divisor
		}
		r.need, r.heaviest = (need+divisor-1)/divisor, r.heaviest/divisor
	}
	p.rows = append(p.rows, r)
}

func (r *row) dualPerWeight() float64 { return r.dual / float64(r.heaviest) }

func gcd(a, b int64) int64 {
	for a != 0 {
		a, b = b%a, a
	}
	return b
}

// index lists the rows that each variable owns or is a term of.
func (p *problem) index() {
	if len(p.usesStart) > 0 {
		return
	}
	start := resize(p.usesStart, len(p.vars)+2)
	for i := range p.rows {
		if owner := p.rows[i].owner; owner != demanded {
			start[owner+2]++
		}
	}
	for _, t := range p.terms {
		start[t.v+2]++
	}
	for i := 2; i < len(start); i++ {
		start[i] += start[i-1]
	}
	p.uses = resize(p.uses, int(start[len(start)-1]))
	for i := range p.rows {
		r := &p.rows[i]
		if r.owner != demanded {
			p.uses[start[r.owner+1]] = use{0, int32(i)}
			start[r.owner+1]++
		}
		for _, t := range p.termsOf(r) {
			p.uses[start[t.v+1]] = use{t.weight, int32(i)}
			start[t.v+1]++
		}
	}
	p.usesStart = start
}

// costOf returns the cost of an assignment, and whether every row holds in it.
func (p *problem) costOf(on []bool) (cost int64, feasible bool) {
	for i := range p.rows {
		if r := &p.rows[i]; (r.owner == demanded || on[r.owner]) && p.weightOn(r, on) < r.need {
			return 0, false
		}
	}
	for v := range p.vars {
		if on[v] {
			cost += p.vars[v].cost
		}
	}
	return cost, true
}

func (p *problem) weightOn(r *row, on []bool) (weight int64) {
	for _, t := range p.termsOf(r) {
		if on[t.v] {
			weight += t.weight
		}
	}
	return weight
}

// outcome is what is known of a problem.
type outcome struct {
	// on is the best solution found, or nil, and cost is its cost.
	on   []bool
	cost int64
	// bound is a lower bound on the cost.
	bound int64
}

// unbounded is above any cost, and can still be added to one.
const unbounded = 1 << 61

func (o *outcome) isProven() bool { return o.on != nil && o.bound >= o.cost }

// offer keeps a solution only if it is cheaper, so that the first of equal solutions wins.
func (o *outcome) offer(on []bool, cost int64) {
	if on != nil && (o.on == nil || cost < o.cost) {
		o.on, o.cost = on, cost
	}
}

func (o *outcome) combine(other outcome) {
	o.offer(other.on, other.cost)
	o.bound = max(o.bound, other.bound)
}

func (p *problem) setGuess(on []bool) {
	for v := range p.vars {
		p.vars[v].guess = on[v]
	}
}

// sequence returns the numbers from 0 to n-1.
func sequence(n int) []int32 {
	all := make([]int32, n)
	for i := range all {
		all[i] = int32(i)
	}
	return all
}

// countCostly counts the variables that are on and have a cost.
func (p *problem) countCostly(on []bool) (count int) {
	for v := range p.vars {
		if on[v] && p.vars[v].cost > 0 {
			count++
		}
	}
	return count
}

// byCost orders variables by cost, and then by number.
func (p *problem) byCost(a, b int32) int {
	return cmp.Or(cmp.Compare(p.vars[a].cost, p.vars[b].cost), cmp.Compare(a, b))
}

// termCounts returns how many rows each variable is a term of.
func (p *problem) termCounts() []int32 {
	counts := make([]int32, len(p.vars))
	for _, t := range p.terms {
		counts[t.v]++
	}
	return counts
}
