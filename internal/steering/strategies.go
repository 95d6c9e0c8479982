package steering

import (
	"cmp"
	"slices"

	"github.com/napctl/napctl/internal/util/collect"
)

// deal gives a part the free nodes that it lacks. A deal with no loans is a refusal.
type deal struct {
	loans []loan
	// splits says that a new part is made of the loans and of the borrower's offer.
	splits bool
}

// loan moves children permanently. Lending all of them merges the two parts.
type loan struct {
	from     *part
	children []*part
}

// freeChildren returns the children that have a free node, in the order in which they are granted or lent.
func freeChildren(p *part) []*part {
	offer := slices.DeleteFunc(slices.Clone(p.children), func(child *part) bool { return child.free == 0 })
	slices.SortStableFunc(offer, func(a, b *part) int {
		return cmp.Or(b.free-a.free, a.drawbacks-b.drawbacks,
			cmp.Compare(rounded(b.efficiency), rounded(a.efficiency)), cmp.Compare(rounded(b.headroom), rounded(a.headroom)), cmp.Compare(a.node, b.node))
	})
	return offer
}

func freeIn(parts []*part) (free int) {
	for _, p := range parts {
		free += p.free
	}
	return free
}

// enough returns the shortest prefix of an offer that meets a need, or else the whole offer.
func enough(offer []*part, need int) []*part {
	for i, child := range offer {
		need -= child.free
		if need <= 0 {
			return offer[:i+1]
		}
	}
	return offer
}

func mostFreeFirst(a, b *part) int { return b.free - a.free }

// negotiate finds a deal by the borrower's strategy. It does not change the tree.
func (r *routing) negotiate(parent, borrower *part) deal {
	strategy := r.strategyOf(borrower)
	if strategy == None {
		return deal{}
	}
	need, lenders := r.Count-borrower.free, slices.DeleteFunc(slices.Clone(parent.children), func(p *part) bool {
		return p == borrower || p.free == 0 || p.site != borrower.site
	})
	slices.SortStableFunc(lenders, mostFreeFirst)
	switch strategy {
	case Dominate:
		return r.dominate(borrower, lenders, need)
	case WinWin:
		return inTurn(lenders, need, r.harmlessLoan)
	case Balanced:
		return balanced(lenders, need)
	case BestFit:
		return bestFit(lenders, need)
	default:
		return r.twoStage(parent, borrower, lenders, need)
	}
}

func (r *routing) strategyOf(p *part) Strategy {
	switch p.level {
	case groupLevel:
		return r.settings.GroupStrategy
	case switchLevel:
		return r.settings.SwitchStrategy
	default:
		return None
	}
}

// inTurn asks each lender for what is still needed.
func inTurn(lenders []*part, need int, lend func(lender *part, need int) []*part) (d deal) {
	for _, lender := range lenders {
		if children := lend(lender, need); len(children) > 0 {
			d.loans = append(d.loans, loan{lender, children})
			need -= freeIn(children)
			if need <= 0 {
				return d
			}
		}
	}
	return deal{}
}

func lendFreely(lender *part, need int) []*part { return enough(freeChildren(lender), need) }

// dominate takes from the lenders whose index is at most the borrower's, the lowest first.
func (r *routing) dominate(borrower *part, lenders []*part, need int) deal {
	lenders = slices.DeleteFunc(lenders, func(p *part) bool { return r.index(p) > r.index(borrower) })
	slices.SortStableFunc(lenders, func(a, b *part) int { return cmp.Compare(r.index(a), r.index(b)) })
	return inTurn(lenders, need, lendFreely)
}

// harmlessLoan returns the largest loan that does not lower the lender's index. A lender that lends everything has no index
// to lose.
func (r *routing) harmlessLoan(lender *part, need int) (harmless []*part) {
	offer, left, index := lendFreely(lender, need), lender.tally, r.index(lender)
	for i, child := range offer {
		left = r.withFitness(lender, left.minus(child.tally))
		if left.nodes == 0 || r.indexWith(lender, left) >= index {
			harmless = offer[:i+1]
		}
	}
	return harmless
}

// balanced takes each child from the lender that has the most free nodes left.
func balanced(lenders []*part, need int) deal {
	type turn struct{ lender, left, free int }
	var turns []turn
	for i, lender := range lenders {
		left := lender.free
		for _, child := range freeChildren(lender) {
			turns, left = append(turns, turn{i, left, child.free}), left-child.free
		}
	}
	slices.SortFunc(turns, func(a, b turn) int { return cmp.Or(b.left-a.left, a.lender-b.lender) })
	shares, lacking := map[*part]int{}, need
	for _, turn := range turns {
		if lacking > 0 {
			shares[lenders[turn.lender]] += turn.free
			lacking -= turn.free
		}
	}
	return inTurn(lenders, need, func(lender *part, need int) []*part {
		if shares[lender] == 0 {
			return nil
		}
		return lendFreely(lender, min(shares[lender], need))
	})
}

// bestFit leaves the fewest free nodes behind: it empties the largest lenders until one would do, and then takes the smallest that does.
func bestFit(lenders []*part, need int) deal {
	lacking := need
	for i, lender := range lenders {
		if lender.free >= lacking {
			return inTurn(append(lenders[:i:i], tightest(lenders[i:], lacking)), need, lendFreely)
		}
		lacking -= lender.free
	}
	return deal{}
}

// tightest returns the first lender with the fewest free nodes that still meet a need. Some lender must meet the need.
func tightest(lenders []*part, need int) *part {
	able := collect.Filter(lenders, func(p *part) bool { return p.free >= need })
	return slices.MinFunc(able, func(a, b *part) int { return a.free - b.free })
}

// twoStage borrows from as few lenders as it can, and merges only if that is not enough. In the first stage a lender keeps
// one child. If it could lend everything, the second stage would never find anything new.
func (r *routing) twoStage(parent, borrower *part, lenders []*part, need int) deal {
	d := inTurn(lenders, need, func(lender *part, need int) []*part {
		offer := freeChildren(lender)
		return enough(offer[:min(len(offer), len(lender.children)-1)], need)
	})
	if len(d.loans) > 0 {
		d.splits = 2*borrower.free < r.Count && len(freeChildren(borrower)) < len(borrower.children) && r.hasRoomForAnother(borrower)
		return d
	}
	if len(lenders) > 0 && lenders[0].free >= need && !r.settings.MergeWithMostFree {
		lenders = []*part{tightest(lenders, need)}
	}
	d = inTurn(lenders, need, func(lender *part, _ int) []*part { return lender.children })
	if borrower.level == groupLevel && len(parent.children)-len(d.loans) < r.settings.MinGroups {
		return deal{}
	}
	return d
}
