package solver

import "slices"

// defaultWork is the budget at an effort of one, in terms visited. It lasts a second or two.
const defaultWork = 200_000_000

// Solve returns the cheapest solution that it finds. The model must have one. effort multiplies the budget, and zero means
// one. minSaving is how much a swap must save, where a swap takes new choices in order to drop current ones.
func (m *Model) Solve(effort, minSaving int64) Solution {
	if m.vars == nil {
		return Solution{}
	}
	whole := m.problem()
	r, _ := new(reducer).reduce(whole, nil)
	effort = max(effort, 1)
	// Propagation has had to see that a change is not free. From here on only the true costs count.
	r.cost = 0
	for v, isOn := range r.on {
		if isOn {
			r.cost += m.vars[v].cost
		}
	}
	best := eachPart(r, budget{defaultWork * effort, effort}, func(part *problem, b budget) outcome {
		for v := range part.vars {
			part.vars[v].cost = m.vars[part.vars[v].origin].cost
		}
		return optimiseFromNow(part, b, minSaving)
	})
	return Solution{holds: trim(whole, best.on), LowerBound: best.bound}
}

// problem states the model as rows. The constants become variables that nothing names.
func (m *Model) problem() *problem {
	terms := len(m.demanded)
	for _, variable := range m.vars {
		terms += len(variable.terms)
	}
	p := &problem{vars: make([]column, len(m.vars)), rows: make([]row, 0, terms), terms: make([]term, 0, terms)}
	for v, variable := range m.vars {
		p.vars[v] = column{cost: variable.cost, choiceInfo: variable.choiceInfo}
		if variable.isChange {
			p.vars[v].cost = max(variable.cost, 1)
		}
		spare := -variable.threshold
		for _, t := range variable.terms {
			spare += t.Weight
		}
		// A term that cannot be spared gets a row of its own, which the relaxation holds more tightly.
		need := variable.threshold
		for _, t := range variable.terms {
			if t.Weight > spare && spare >= 0 {
				p.terms, need = append(p.terms, term{weight: 1, v: int32(t.Var)}), need-t.Weight
				p.addRow(int32(v), 1, 0)
			}
		}
		if need > 0 {
			for _, t := range variable.terms {
				if t.Weight <= spare {
					p.terms = append(p.terms, term{weight: t.Weight, v: int32(t.Var)})
				}
			}
			p.addRow(int32(v), need, 0)
		}
	}
	for _, v := range m.demanded {
		p.terms = append(p.terms, term{weight: 1, v: int32(v)})
		p.addRow(demanded, 1, 0)
	}
	return p
}

// trim drops every choice that can simply be dropped. It turns on all the gates
// that can hold, so that none stands in the way.
func trim(p *problem, on []bool) []bool {
	for v := range p.vars {
		on[v] = on[v] || !p.vars[v].isChoice
	}
	d := newAssignment(p, on)
	d.dropUnsupported()
	d.dropUnneeded(slices.DeleteFunc(costliestFirst(p), func(v int32) bool { return !p.vars[v].isChoice }))
	return d.on
}

func costliestFirst(p *problem) []int32 {
	order := sequence(len(p.vars))
	slices.SortFunc(order, func(a, b int32) int { return p.byCost(b, a) })
	return order
}

// dropUnsupported turns off the variables whose needs do not hold.
func (d *assignment) dropUnsupported() {
	for i := range int32(len(d.rows)) {
		if owner := d.rows[i].owner; owner != demanded && d.isBroken(i) {
			d.evict(owner, func(int32) bool { return true })
		}
	}
	d.commit()
}
