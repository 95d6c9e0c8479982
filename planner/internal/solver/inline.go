package solver

// Inlining: any_of(spine1, spine2, spine3) is a variable of its own, shared by
// the leaves that are cabled alike. It hides from the search that the spines are
// what ties the leaves together. So a small gate that costs nothing is copied
// into the rows that ask for it, which leaves the relaxation as tight as it was.

const maxInlinedTerms = 4

// inline returns a problem with the same variables, in which nothing needs the
// inlined ones, and a function that turns them back on in a solution.
func inline(p *problem) (*problem, func(on []bool)) {
	p.index()
	definition := make([]*row, len(p.vars))
	for v := range int32(len(p.vars)) {
		definition[v] = soleRow(p, v)
	}
	q := p.withoutRows(p.vars)
	for i := range p.rows {
		r, source := &p.rows[i], &p.rows[i]
		if first := p.terms[r.start].v; r.end-r.start == 1 && definition[first] != nil {
			source = definition[first]
		}
		q.terms = append(q.terms, p.termsOf(source)...)
		q.addRow(r.owner, source.need, r.dualPerWeight())
	}
	return q, func(on []bool) {
		for v, r := range definition {
			on[v] = on[v] || r != nil && p.weightOn(r, on) >= r.need
		}
	}
}

// soleRow returns the row of a variable that is worth inlining, or nil.
func soleRow(p *problem, v int32) *row {
	if p.vars[v].cost != 0 {
		return nil
	}
	var sole *row
	for _, u := range p.usesOf(v) {
		r := &p.rows[u.row]
		if u.weight == 0 && (sole != nil || r.end-r.start > maxInlinedTerms) || u.weight > 0 && r.end-r.start > 1 {
			return nil
		}
		if u.weight == 0 {
			sole = r
		}
	}
	// A single term could be a gate that is inlined in its turn.
	if sole != nil && sole.end-sole.start == 1 {
		return nil
	}
	return sole
}
