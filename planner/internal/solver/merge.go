package solver

// Merging: some variables can only ever follow another. A RAID that one file
// server alone needs is on exactly when the server is, and a node that a priced
// row pays for is on whenever its rack is. Each is folded into the variable
// that it follows, cost and all, which leaves fewer to search and to relax.

// merged is a problem with fewer variables, and the mapping back to its source.
type merged struct {
	*problem
	// into holds, for each variable of the source, its variable here.
	into []int32
}

func (m merged) expand(answer outcome) outcome {
	if answer.on != nil {
		on := make([]bool, len(m.into))
		for v, to := range m.into {
			on[v] = answer.on[to]
		}
		answer.on = on
	}
	return answer
}

func merge(p *problem) merged {
	sets := followers(p)
	m := merged{p.withoutRows(make([]column, 0, len(p.vars))), make([]int32, len(p.vars))}
	for v, c := range p.vars {
		if first := find(sets, int32(v)); int(first) == v {
			m.into[v], m.vars = int32(len(m.vars)), append(m.vars, c)
		} else {
			m.into[v] = m.into[first]
			m.vars[m.into[v]].cost += c.cost
		}
	}
	// place is where a variable stands among the terms, in case a row comes to name it twice.
	place := make([]int, len(m.vars))
	for i := range p.rows {
		r := &p.rows[i]
		owner, need, start := int32(demanded), r.need, len(m.terms)
		if r.owner != demanded {
			owner = m.into[r.owner]
		}
		for _, t := range p.termsOf(r) {
			switch v := m.into[t.v]; {
			case v == owner:
				need -= t.weight
			case place[v] >= start && place[v] < len(m.terms) && m.terms[place[v]].v == v:
				m.terms[place[v]].weight += t.weight
			default:
				place[v], m.terms = len(m.terms), append(m.terms, term{weight: t.weight, v: v})
			}
		}
		if need > 0 {
			m.addRow(owner, need, r.dualPerWeight())
		} else {
			m.terms = m.terms[:start]
		}
	}
	return m
}

// followers returns sets of variables that some best solution has all on or all
// off. Each joins the two ends of a row that says "this one needs that one".
func followers(p *problem) []int32 {
	sets := sequence(len(p.vars))
	owns, serves := make([]int32, len(p.vars)), p.termCounts()
	for i := range p.rows {
		if owner := p.rows[i].owner; owner != demanded {
			owns[owner]++
		}
	}

	for i := range p.rows {
		r := &p.rows[i]
		if r.owner == demanded || r.end-r.start != 1 {
			continue
		}
		needed := p.terms[r.start].v
		onlyForOwner := serves[needed] == 1 && p.vars[needed].cost >= 0
		paysWhenAble := owns[r.owner] == 1 && serves[r.owner] == 0 && p.vars[r.owner].cost <= 0 && serves[needed] > 1
		if onlyForOwner || paysWhenAble {
			unite(sets, r.owner, needed)
		}
	}
	return sets
}
