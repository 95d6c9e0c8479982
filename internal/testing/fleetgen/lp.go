package fleetgen

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/napctl/napctl/fleet"
)

// lp returns the instance as a 0/1 program in the LP format. Variable x7
// says that node 7 is on, and those past the last node stand for needs. The
// objective is the draw above standby: in watts if all of those are whole, and
// otherwise in milliwatts.
//
// The program is as tight as a careful modeller would make it, so that a
// solver is compared fairly. Equal needs are one variable whatever the order of
// their parts, a need for all of its parts has a row for each, and weights are
// capped at their threshold and divided by their common factor.
func (in *Instance) lp() []byte {
	nodes := in.Fleet.Nodes
	p := program{variables: len(nodes), byNeed: map[*fleet.Need]int{}, byKey: map[string]int{}}
	for id := range nodes {
		if nodes[id].AlwaysOn {
			p.fixed = append(p.fixed, id)
		}
		if need := nodes[id].RunNeeds; need != nil {
			p.rows = append(p.rows, row{owner: id, threshold: 1, terms: []term{{p.variable(need.Part()), 1}}})
		}
	}
	for _, demand := range in.Demands {
		p.fix(demand.Needs.Part())
	}

	out := new(bytes.Buffer)
	fmt.Fprint(out, "Minimize\n draw:\n")
	unit := in.objectiveUnit()
	for v := range p.variables {
		var cost fleet.Milliwatts
		if v < len(nodes) {
			cost = (nodes[v].Watts - nodes[v].StandbyWatts) / unit
		}
		fmt.Fprintf(out, " + %d x%d\n", cost, v)
	}
	fmt.Fprint(out, "Subject To\n")
	for i, v := range p.fixed {
		fmt.Fprintf(out, " f%d: x%d >= 1\n", i, v)
	}
	for i, r := range p.rows {
		fmt.Fprintf(out, " r%d:", i)
		for _, t := range r.terms {
			fmt.Fprintf(out, " + %d x%d\n", t.weight, t.variable)
		}
		fmt.Fprintf(out, " - %d x%d >= 0\n", r.threshold, r.owner)
	}
	fmt.Fprint(out, "Binary\n")
	for v := range p.variables {
		fmt.Fprintf(out, " x%d\n", v)
	}
	fmt.Fprint(out, "End\n")
	return out.Bytes()
}

// objectiveUnit is the draw that 1 in the objective stands for.
func (in *Instance) objectiveUnit() fleet.Milliwatts {
	for i := range in.Fleet.Nodes {
		if node := &in.Fleet.Nodes[i]; (node.Watts-node.StandbyWatts)%watt != 0 {
			return 1
		}
	}
	return watt
}

type program struct {
	variables int
	// fixed lists variables that must be 1.
	fixed  []int
	rows   []row
	byNeed map[*fleet.Need]int
	byKey  map[string]int
}

// row lets owner be 1 only if the terms reach threshold.
type row struct {
	owner     int
	threshold int64
	terms     []term
}

type term struct {
	variable int
	weight   int64
}

func (p *program) fix(part fleet.Part) {
	if part.Need == nil || !part.Need.NeedsAll() {
		p.fixed = append(p.fixed, p.variable(part))
		return
	}
	for _, nested := range part.Need.Parts {
		p.fix(nested)
	}
}

func (p *program) variable(part fleet.Part) int {
	if part.Need == nil {
		return int(part.Node)
	}
	v, known := p.byNeed[part.Need]
	if !known {
		v = p.gate(p.normalise(part.Need))
		p.byNeed[part.Need] = v
	}
	return v
}

// normalise returns an equivalent of need with each variable once, in order,
// and with the smallest coefficients that capping and dividing give.
func (p *program) normalise(need *fleet.Need) (threshold int64, terms []term) {
	if need.Threshold <= 0 {
		return 0, nil
	}
	var all []term
	for _, part := range need.Parts {
		if part.Weight > 0 {
			all = append(all, term{p.variable(part), part.Weight})
		}
	}
	slices.SortFunc(all, func(a, b term) int { return cmp.Compare(a.variable, b.variable) })
	for _, t := range all {
		if len(terms) == 0 || terms[len(terms)-1].variable != t.variable {
			terms = append(terms, term{variable: t.variable})
		}
		last := &terms[len(terms)-1]
		last.weight = min(last.weight+t.weight, need.Threshold)
	}
	var factor int64
	for _, t := range terms {
		for rest := t.weight; rest != 0; {
			factor, rest = rest, factor%rest
		}
	}
	factor = max(factor, 1)
	for i := range terms {
		terms[i].weight /= factor
	}
	return (need.Threshold + factor - 1) / factor, terms
}

// gate returns a variable that can be 1 only if the terms reach threshold.
func (p *program) gate(threshold int64, terms []term) int {
	if len(terms) == 1 && threshold == 1 {
		return terms[0].variable
	}
	key := binary.AppendVarint(nil, threshold)
	spare := -threshold
	for _, t := range terms {
		key = binary.AppendVarint(binary.AppendVarint(key, int64(t.variable)), t.weight)
		spare += t.weight
	}
	if v, known := p.byKey[string(key)]; known {
		return v
	}
	v := p.variables
	p.variables++
	p.byKey[string(key)] = v

	// A term that the rest cannot make up for is better in a row of its own.
	var optional []term
	for _, t := range terms {
		if t.weight > spare {
			p.rows = append(p.rows, row{owner: v, threshold: 1, terms: []term{{t.variable, 1}}})
			threshold -= t.weight
		} else {
			optional = append(optional, t)
		}
	}
	if threshold > 0 {
		p.rows = append(p.rows, row{owner: v, threshold: threshold, terms: optional})
	}
	return v
}
