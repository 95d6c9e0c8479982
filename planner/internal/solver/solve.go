package solver

import (
	"cmp"
	"math"
	"slices"
)

// workBudget is how many terms the search may visit in all.
const workBudget = 20_000_000

type value int8

const (
	free value = iota
	yes
	no
)

// search is a depth-first branch and bound.
type search struct {
	*Model
	users [][]Term
	// price is a variable's cost and whether it is a change, in one number.
	price []int64
	scale int64

	value []value
	// possible is the weight of a variable's terms that are not ruled out, and
	// certain of those that hold.
	possible, certain []int64
	trail             []Var
	spent             int64

	estimate []float64
	best     []bool
	bestCost int64
	work     int
}

// Solve returns the cheapest answer that it finds. The model must have one.
func (m *Model) Solve() Solution {
	if m.vars == nil {
		return Solution{}
	}
	s := newSearch(m)
	for v := firstVar; int(v) < len(m.vars); v++ {
		if s.possible[v] < m.vars[v].threshold {
			s.assign(v, no)
		}
	}
	for _, v := range m.demanded {
		s.assign(v, yes)
	}
	s.offer(func(v Var) bool { return m.vars[v].current })
	s.offer(func(Var) bool { return true })
	bound, _ := s.bound()
	if s.branch() {
		bound = s.bestCost
	}
	return Solution{holds: s.best, LowerBound: bound / s.scale}
}

func newSearch(m *Model) *search {
	n := len(m.vars)
	s := &search{
		Model: m, users: make([][]Term, n), price: make([]int64, n), scale: 1, value: make([]value, n),
		possible: make([]int64, n), certain: make([]int64, n), estimate: make([]float64, n), bestCost: math.MaxInt64,
	}
	var total float64
	for v, variable := range m.vars {
		total += float64(variable.cost)
		for _, term := range variable.terms {
			s.users[term.Var] = append(s.users[term.Var], Term{Var(v), term.Weight})
			s.possible[v] += term.Weight
		}
	}
	if total*float64(n) < 1<<61 {
		s.scale = int64(n)
	}
	for v, variable := range m.vars {
		if s.price[v] = variable.cost * s.scale; variable.isChange && s.scale > 1 {
			s.price[v]++
		}
	}
	return s
}

// assign fixes a variable and all that follows, and reports whether that is consistent.
func (s *search) assign(v Var, to value) bool {
	if s.value[v] != free {
		return s.value[v] == to
	}
	s.value[v], s.trail = to, append(s.trail, v)
	s.count(v, 1)
	if to == yes {
		return s.force(v)
	}
	for _, user := range s.users[v] {
		if s.possible[user.Var] < s.vars[user.Var].threshold && !s.assign(user.Var, no) ||
			s.value[user.Var] == yes && !s.force(user.Var) {
			return false
		}
	}
	return true
}

// force takes the terms that a variable that holds cannot do without.
func (s *search) force(v Var) bool {
	s.work += len(s.vars[v].terms)
	for _, term := range s.vars[v].terms {
		if s.value[term.Var] == free && s.possible[v]-term.Weight < s.vars[v].threshold && !s.assign(term.Var, yes) {
			return false
		}
	}
	return s.possible[v] >= s.vars[v].threshold
}

func (s *search) count(v Var, sign int64) {
	if s.value[v] == yes {
		s.spent += sign * s.price[v]
	}
	for _, user := range s.users[v] {
		if s.value[v] == yes {
			s.certain[user.Var] += sign * user.Weight
		} else {
			s.possible[user.Var] -= sign * user.Weight
		}
	}
}

func (s *search) undo(to int) {
	for _, v := range slices.Backward(s.trail[to:]) {
		s.count(v, -1)
		s.value[v] = free
	}
	s.trail = s.trail[:to]
}

// bound shares each variable's price equally among its users, which no answer
// can beat. It also returns the most promising variable to take next.
func (s *search) bound() (int64, Var) {
	for v := range s.estimate {
		s.estimate[v] = -1
	}
	total, next := 0.0, None
	for _, v := range s.trail {
		if s.value[v] == yes && s.certain[v] < s.vars[v].threshold {
			cost, cheapest := s.fill(v)
			total, next = total+cost, cheapest
		}
	}
	s.work += len(s.vars)
	return s.spent + int64(total*(1-1e-9)), next
}

// fill is the fractional knapsack that meets a variable's requirement.
func (s *search) fill(v Var) (float64, Var) {
	missing := s.vars[v].threshold - s.certain[v]
	if missing <= 0 {
		return 0, None
	}
	var open []Term
	for _, term := range s.vars[v].terms {
		if s.value[term.Var] == free {
			open = append(open, Term{term.Var, min(term.Weight, missing)})
			if s.estimate[term.Var] < 0 {
				s.estimate[term.Var] = 0
				below, _ := s.fill(term.Var)
				s.estimate[term.Var] = (float64(s.price[term.Var]) + below) / float64(len(s.users[term.Var]))
			}
		}
	}
	s.work += len(open)
	rate := func(t Term) float64 { return s.estimate[t.Var] / float64(t.Weight) }
	slices.SortStableFunc(open, func(a, b Term) int { return cmp.Compare(rate(a), rate(b)) })
	cost := 0.0
	for _, term := range open {
		taken := min(term.Weight, missing)
		cost, missing = cost+rate(term)*float64(taken), missing-taken
	}
	return cost, open[0].Var
}

// branch reports whether it searched to the end.
func (s *search) branch() bool {
	bound, next := s.bound()
	switch {
	case bound >= s.bestCost:
		return true
	case next == None:
		s.offer(func(v Var) bool { return s.value[v] == yes })
		return true
	case s.work > workBudget:
		return false
	}
	mark := len(s.trail)
	for _, to := range []value{yes, no} {
		complete := !s.assign(next, to) || s.branch()
		s.undo(mark)
		if !complete {
			return false
		}
	}
	return true
}

// offer takes the given choices, drops those that are not needed, dearest
// first, and keeps the result if it is the best so far.
func (s *search) offer(chosen func(Var) bool) {
	t := newSearch(s.Model)
	var choices []Var
	for v := firstVar; int(v) < len(s.vars); v++ {
		if s.vars[v].isChoice && !chosen(v) || t.possible[v] < s.vars[v].threshold {
			t.assign(v, no)
		} else if s.vars[v].isChoice {
			choices = append(choices, v)
		}
	}
	for _, v := range s.demanded {
		if !t.assign(v, yes) {
			return
		}
	}
	slices.SortStableFunc(choices, func(a, b Var) int { return cmp.Compare(s.price[b], s.price[a]) })
	for _, v := range choices {
		if mark := len(t.trail); !t.assign(v, no) {
			t.undo(mark)
			t.assign(v, yes)
		}
	}
	if s.work += t.work; t.spent < s.bestCost {
		s.bestCost, s.best = t.spent, make([]bool, len(s.vars))
		for v, value := range t.value {
			s.best[v] = value != no
		}
	}
}
