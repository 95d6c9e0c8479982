package solver

import "slices"

// Dominance: if a row can be filled by variables that need nothing, then one
// that costs no less than any of them, and serves no other row, is never worth
// taking. When a queue wants 15 more nodes and a rack that is already up has 30
// to spare, this removes every other rack from the problem.

// dominated returns the variables that some best solution does without. No cost may be negative.
func dominated(p *problem) []fixing {
	p.index()
	var (
		fixings []fixing
		plain   []int32
	)
	serves := p.termCounts()
	for i := range p.rows {
		r := &p.rows[i]
		plain = plain[:0]
		for _, t := range p.termsOf(r) {
			if len(p.usesOf(t.v)) == 1 {
				plain = append(plain, t.v)
			}
		}
		if r.heaviest != 1 || int64(len(plain)) < r.need {
			continue
		}
		slices.SortFunc(plain, p.byCost)
		costliest := plain[r.need-1]
		for _, t := range p.termsOf(r) {
			isKept := len(p.usesOf(t.v)) == 1 && p.byCost(t.v, costliest) <= 0
			if serves[t.v] == 1 && !isKept && p.vars[t.v].cost >= p.vars[costliest].cost {
				fixings = append(fixings, fixing{t.v, off})
			}
		}
	}
	return fixings
}
