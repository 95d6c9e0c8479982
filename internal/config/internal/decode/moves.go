package decode

import (
	"slices"

	"github.com/zclconf/go-cty/cty"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config/internal/diag"
	"github.com/napctl/napctl/internal/config/internal/syntax"
)

var (
	movedSchema = schema{attributes: []string{"from", "to"}}
	// A name of the past is not looked up, and its place in the list matters.
	nameSequenceType = &valueType[[]string]{decode: decodeNameSequence}
)

// move is one pair of names, and the places of the attributes that give them.
type move struct {
	from, to       string
	fromPos, toPos diag.Pos
}

func decodeNameSequence(v cty.Value, at *site) []string {
	lists, ok := asTexts(v)
	if !ok {
		at.must("be a host list, or a list of them")
		return nil
	}
	var names []string
	for _, m := range membersOfHostLists(stringValues(lists), at) {
		names = append(names, m.Name)
	}
	return names
}

func stringValues(texts []string) []cty.Value {
	values := make([]cty.Value, len(texts))
	for i, text := range texts {
		values[i] = cty.StringVal(text)
	}
	return values
}

// pairUp reports whether it could read every block.
func (l *loader) pairUp(blocks []*syntax.Block) (moves []move, complete bool) {
	complete = true
	for _, block := range blocks {
		l.noLabel(block)
		c := l.contents(block.Body, movedSchema, "A moved block")
		from, fromOK := requiredNodes(l, block, c, "from", nameSequenceType)
		to, toOK := requiredNodes(l, block, c, "to", nameSequenceType)
		switch {
		case !fromOK || !toOK:
			complete = false
		case len(from) != len(to):
			complete = false
			l.report.Errorf(block.Pos, "Lists of different lengths",
				"Names pair up in the order written, but from has %d and to has %d. Make them equally long.", len(from), len(to))
		case len(moves)+len(from) > fleet.MaxHosts:
			l.report.Errorf(block.Pos, "Too many moves", "With this block more than a million names are moved. Check the ranges of its host lists.")
			return nil, false
		default:
			fromPos, toPos := c.attribute("from").Pos, c.attribute("to").Pos
			for i := range from {
				moves = append(moves, move{from[i], to[i], fromPos, toPos})
			}
		}
	}
	return moves, complete
}

// decodeMoves returns the node that each old name is now.
func (l *loader) decodeMoves(blocks []*syntax.Block) map[string]fleet.NodeID {
	moves, sound := l.pairUp(blocks)
	leaving, arriving := map[string]*move{}, map[string]*move{}
	for i := range moves {
		m := &moves[i]
		if problem := l.conflict(m, leaving[m.from], arriving[m.to]); problem != nil {
			l.report.AddFor(problem.Pos, m.from, *problem)
			sound = false
		}
		leaving[m.from], arriving[m.to] = m, m
	}
	if !sound || len(moves) == 0 {
		return nil
	}
	// No name has two ways in or out, so the moves form plain chains and rings.
	now := make(map[string]fleet.NodeID, len(moves))
	for _, last := range moves {
		if leaving[last.to] != nil {
			continue
		}
		id, declared := l.ids[last.to]
		if !declared && !l.excuses(last.to) && !l.report.Extend(last.toPos, last.from) {
			l.report.AddFor(last.toPos, last.from, l.unknownProblem(last.toPos, []string{last.to}))
		}
		for m := arriving[last.to]; m != nil; m = arriving[m.from] {
			now[m.from] = id
		}
	}
	if i := slices.IndexFunc(moves, func(m move) bool { _, ends := now[m.from]; return !ends }); i >= 0 {
		ring := []string{moves[i].from}
		for name := moves[i].to; name != ring[0]; name = leaving[name].to {
			ring = append(ring, name)
		}
		l.report.Errorf(moves[i].fromPos, "Cycle in moved", "Each name is moved to the next: %s. End the chain at a node that is declared.", diag.Cycle(ring))
	}
	return now
}

// conflict is given the earlier moves, if any, from and to the same names.
func (l *loader) conflict(m, sameFrom, sameTo *move) *diag.Diagnostic {
	switch id, declared := l.ids[m.from]; {
	case declared:
		return new(diag.Errorf(m.fromPos, "Moved node is still declared",
			"A node of this name is declared at %s. Rename it there, or take it out of this block.", l.owners[id].block.Pos))
	case sameFrom != nil:
		return new(diag.Errorf(m.fromPos, "Moved twice", "It is already moved to %s at %s. Remove one of the two.", sameFrom.to, sameFrom.fromPos))
	case sameTo != nil:
		return new(diag.Errorf(m.toPos, "Two nodes moved onto one",
			"%s is already the new name of %s, at %s. If one was renamed to the other first, write that as a move.", m.to, sameTo.from, sameTo.toPos))
	}
	return nil
}
