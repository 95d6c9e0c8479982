package solver

// Var is a yes-or-no variable.
type Var int32

// The constants. None is the zero Var, for "not made yet"; it never holds.
const (
	None Var = iota
	False
	True
	firstVar
)

// Term is one operand of a gate.
type Term struct {
	Var    Var
	Weight int64
}

// Model is a problem under construction. Every variable has one requirement:
// it may hold only if the weights of its terms that hold reach its threshold.
// Requirements may form cycles. The zero value is an empty model.
type Model struct {
	vars []variable
	// demanded lists the variables that must hold.
	demanded []Var
}

type variable struct {
	threshold int64
	terms     []Term
	cost      int64
	choiceInfo
}

// choiceInfo is what a variable means to the caller.
type choiceInfo struct {
	// isChoice is false for a gate, which costs nothing and may as well hold whenever it can.
	isChoice bool
	// current marks a choice that holds in the present state. Taking any other choice is a change, unless CountNoChange was
	// called.
	current, isChange bool
}

func (m *Model) add(v variable) Var {
	if m.vars == nil {
		m.vars = make([]variable, firstVar)
	}
	m.vars = append(m.vars, v)
	return Var(len(m.vars) - 1)
}

// Choice adds a variable with a cost, which is not negative. Between solutions
// of equal cost, the solver prefers fewer choices that are not current.
func (m *Model) Choice(cost int64, current bool) Var {
	return m.add(variable{cost: cost, choiceInfo: choiceInfo{isChoice: true, current: current, isChange: !current}})
}

// CountNoChange keeps a choice from counting as a change.
func (m *Model) CountNoChange(choice Var) {
	if choice >= firstVar {
		m.vars[choice].isChange = false
	}
}

// Require lets a choice hold only if condition does. With True for the choice,
// condition must hold.
func (m *Model) Require(choice, condition Var) {
	switch {
	case condition == True || choice == condition:
	case choice == True:
		m.demanded = append(m.demanded, condition)
	default:
		v := &m.vars[choice]
		v.threshold++
		if condition != False {
			v.terms = append(v.terms, Term{condition, 1})
		}
	}
}

// Gate returns a variable that may hold when terms reach threshold. It takes ownership of terms.
func (m *Model) Gate(threshold int64, terms []Term) Var {
	open, available := terms[:0], int64(0)
	for _, term := range terms {
		if term.Var == True {
			threshold -= term.Weight
		} else if term.Var != False && term.Weight > 0 {
			open, available = append(open, term), available+term.Weight
		}
	}
	switch {
	case threshold <= 0:
		return True
	case available < threshold:
		return False
	case len(open) == 1:
		return open[0].Var
	default:
		return m.add(variable{threshold: threshold, terms: open})
	}
}

// AnyOf returns a variable that may hold when one of vars does.
func (m *Model) AnyOf(vars ...Var) Var { return m.Gate(1, unweighted(vars)) }

// AllOf returns a variable that may hold when all of vars do.
func (m *Model) AllOf(vars ...Var) Var { return m.Gate(int64(len(vars)), unweighted(vars)) }

func unweighted(vars []Var) []Term {
	terms := make([]Term, len(vars))
	for i, v := range vars {
		terms[i] = Term{v, 1}
	}
	return terms
}

// Solution is a solution in which no choice could simply be dropped.
type Solution struct {
	holds []bool
	// LowerBound is a lower bound on the cost of any solution.
	LowerBound int64
}

// Holds reports whether v holds in the solution.
func (s Solution) Holds(v Var) bool { return v == True || v >= firstVar && s.holds[v] }
