package config

import (
	"maps"
	"slices"

	"github.com/zclconf/go-cty/cty"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config/internal/decode"
	"github.com/napctl/napctl/internal/config/internal/diag"
	"github.com/napctl/napctl/internal/config/internal/funcs"
	"github.com/napctl/napctl/internal/config/internal/syntax"
)

var movedBlock = blockType{
	names:  []string{"moved"},
	decode: decodeMoves,
	digest: func(d *digester, s *Site) {
		var r record
		for _, from := range slices.Sorted(maps.Keys(s.Moves)) {
			r = r.always(from, s.Fleet.Nodes[s.Moves[from]].Name)
		}
		if r != nil {
			d.add("a moved block", r)
		}
	},
}

var movedSchema = decode.Schema{Attributes: []string{"from", "to"}}

// move is an old and a new name, and the positions of the attributes that give them.
type move struct {
	from, to       string
	fromPos, toPos diag.Pos
}

// nameSequenceType does not look names up, since old names are no longer declared. It keeps their order.
var nameSequenceType = &decode.Type[[]string]{NamesNodes: true, Decode: func(v cty.Value, at *decode.Evaluation) (names []string) {
	lists, ok := decode.AsTexts(v)
	if !ok {
		at.Must("be a host list, or a list of them")
	}
	for _, m := range decode.ExpandHostLists(funcs.Strings(lists).AsValueSlice(), at) {
		names = append(names, m.Name)
	}
	return names
}}

// decodeMovePairs reports whether it could read every block.
func decodeMovePairs(l *loader, blocks []*syntax.Block) (moves []move, complete bool) {
	complete = true
	for _, block := range blocks {
		l.NoLabel(block)
		body := l.Check(block, movedSchema, "A moved block")
		from, fromOK := nameSequenceType.Required(body, "from")
		to, toOK := nameSequenceType.Required(body, "to")
		switch {
		case !fromOK || !toOK:
			complete = false
		case len(from) != len(to):
			complete = false
			l.Report.Errorf(block.Pos, "Lists of different lengths",
				"Names pair up in the order written, but from has %d and to has %d. Make them equally long.", len(from), len(to))
		case len(moves)+len(from) > fleet.MaxHosts:
			l.Report.Errorf(block.Pos, "Too many moves", "With this block more than a million names are moved. Check the ranges of its host lists.")
			return nil, false
		default:
			fromPos, toPos := body.Attribute("from").Pos, body.Attribute("to").Pos
			for i := range from {
				moves = append(moves, move{from[i], to[i], fromPos, toPos})
			}
		}
	}
	return moves, complete
}

// decodeMoves finds the node that each old name is now.
func decodeMoves(l *loader, blocks []*syntax.Block) {
	moves, valid := decodeMovePairs(l, blocks)
	leaving, arriving := map[string]*move{}, map[string]*move{}
	for i := range moves {
		m := &moves[i]
		if diagnostic := moveConflict(l, m, leaving[m.from], arriving[m.to]); diagnostic != nil {
			l.Report.AddFor(diagnostic.Pos, m.from, *diagnostic)
			valid = false
		}
		leaving[m.from], arriving[m.to] = m, m
	}
	if !valid || len(moves) == 0 {
		return
	}
	// No name is moved from or to twice, so the moves form simple chains and cycles.
	now := make(map[string]fleet.NodeID, len(moves))
	for _, last := range moves {
		if leaving[last.to] != nil {
			continue
		}
		id, declared := l.inventory.IDs[last.to]
		if !declared && !l.inventory.MayBeHidden(last.to) {
			l.Report.AddLazily(last.toPos, last.from, func() diag.Diagnostic { return l.inventory.UnknownNodes(last.toPos, []string{last.to}) })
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
		l.Report.Errorf(moves[i].fromPos, "Cycle in moved", "Each name is moved to the next: %s. End the chain at a node that is declared.", diag.Cycle(ring))
	}
	l.site.Moves = now
}

// moveConflict checks m against the earlier moves from and to the same names, which may be nil.
func moveConflict(l *loader, m, sameFrom, sameTo *move) *diag.Diagnostic {
	switch id, declared := l.inventory.IDs[m.from]; {
	case declared:
		return new(diag.Errorf(m.fromPos, "Moved node is still declared",
			"A node of this name is declared at %s. Rename it there, or take it out of this block.", l.inventory.BlockOf(id).Pos))
	case sameFrom != nil:
		return new(diag.Errorf(m.fromPos, "Moved twice", "It is already moved to %s at %s. Remove one of the two.", sameFrom.to, sameFrom.fromPos))
	case sameTo != nil:
		return new(diag.Errorf(m.toPos, "Two nodes moved onto one",
			"%s is already the new name of %s, at %s. If one was renamed to the other first, write that as a move.", m.to, sameTo.from, sameTo.toPos))
	}
	return nil
}
