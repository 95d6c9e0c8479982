package planner

import "github.com/napctl/napctl/fleet"

// causesOfMoves says, by name, which guests have a reason to leave their host, and what it is.
func (p *placer) causesOfMoves() map[string]string {
	causes := map[string]string{}
	for _, i := range p.packed {
		g := &p.Guests[i]
		if g.Host == fleet.Nowhere {
			continue
		}
		switch host := p.Fleet.Nodes[g.Host].Name; {
		case p.Nodes[g.Host].Evacuated:
			causes[g.Name] = host + " is to be stopped"
		case p.misplacement(g) != "":
			causes[g.Name] = p.misplacement(g)
		case p.isOverloaded(g.Host):
			causes[g.Name] = host + " is overloaded"
		}
	}
	return causes
}

// explain gives each move its reason. The moves must have been applied.
func (p *placer) explain(moves []Step, causes map[string]string) {
	occupied := make(nodeSet, len(p.Nodes))
	for i := range p.Guests {
		if host := p.Guests[i].Host; host != fleet.Nowhere {
			occupied[host] = true
		}
	}
	for i := range moves {
		move, detail := &moves[i], "for a better placement"
		switch {
		case move.Action == StartVM:
			detail = "not running"
		case move.Action == SetQuota:
			detail = "for the most profit"
		case causes[move.VM] != "":
			detail = causes[move.VM]
		case !occupied[move.Node]:
			detail = "to wait there for room"
		case !occupied[move.From]:
			detail = "to empty " + p.Fleet.Nodes[move.From].Name
		}
		move.Reason = Reason{Cause: Placed, Detail: detail}
	}
}
