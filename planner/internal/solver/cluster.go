package solver

import "slices"

// Clustering: fleets consist of pods and teams, which are closely connected inside and loosely to each other. The rows do
// not say so, but community detection finds them (the Louvain method of Blondel and others, 2008). The rows between clusters
// are the ones to price, and their variables are the ones to branch on first.

const (
	// A wide row is ignored in clustering. It has more terms than wideRow, or asks for several out of more than wideCount.
	wideRow, wideCount = 48, 12
	// maxModularityTotal caps the graph size in the modularity formula. Plain modularity makes clusters grow with the graph,
	// which teams do not.
	maxModularityTotal = 12_000
	// Hubs and wide rows are few if they are at most one in this many.
	fewRatio = 12
)

func (r *row) isWide() bool {
	return r.end-r.start > wideRow || r.end-r.start > wideCount && r.need > r.heaviest
}

// graph is undirected, with each edge listed from both ends.
type graph struct {
	start  []int32
	to     []int32
	degree []int32
}

type edge struct{ a, b int32 }

func newGraph(degree []int32, edges []edge) *graph {
	g := &graph{start: make([]int32, len(degree)+2), to: make([]int32, 2*len(edges)), degree: degree}
	for _, e := range edges {
		g.start[e.a+2]++
		g.start[e.b+2]++
	}
	for i := 2; i < len(g.start); i++ {
		g.start[i] += g.start[i-1]
	}
	for _, e := range edges {
		g.to[g.start[e.a+1]], g.to[g.start[e.b+1]] = e.b, e.a
		g.start[e.a+1]++
		g.start[e.b+1]++
	}
	return g
}

// clusters returns a label for each variable.
func clusters(p *problem) []int32 {
	edges := make([]edge, 0, len(p.terms))
	degree := make([]int32, len(p.vars))
	for i := range p.rows {
		if r := &p.rows[i]; !r.isWide() {
			centre := p.centre(r)
			for _, t := range p.termsOf(r) {
				if t.v != centre {
					edges = append(edges, edge{centre, t.v})
					degree[centre]++
					degree[t.v]++
				}
			}
		}
	}
	return cluster(degree, edges, min(2*float64(len(edges)), maxModularityTotal))
}

// centre returns a variable of the row to stand for it.
func (p *problem) centre(r *row) int32 {
	if r.owner == demanded {
		return p.terms[r.start].v
	}
	return r.owner
}

// cluster groups the vertices, then the groups, and so on. On the way back each vertex may move again, which corrects early
// mistakes.
func cluster(degree []int32, edges []edge, total float64) []int32 {
	g, label := newGraph(degree, edges), sequence(len(degree))
	g.moveVertices(label, total)

	number, coarseDegree := make([]int32, len(degree)), []int32{}
	for v, l := range label {
		if number[l] == 0 {
			coarseDegree = append(coarseDegree, 0)
			number[l] = int32(len(coarseDegree))
		}
		label[v] = number[l] - 1
		coarseDegree[label[v]] += degree[v]
	}
	if len(coarseDegree) == len(degree) {
		return label
	}
	var between []edge
	for _, e := range edges {
		if label[e.a] != label[e.b] {
			between = append(between, edge{label[e.a], label[e.b]})
		}
	}
	coarse := cluster(coarseDegree, between, total)
	for v := range label {
		label[v] = coarse[label[v]]
	}
	g.moveVertices(label, total)
	return label
}

// moveVertices moves each vertex to the neighbouring cluster that it has the most
// edges to, beyond what chance would give it.
func (g *graph) moveVertices(label []int32, total float64) {
	const sweeps = 3
	mass, links := make([]int32, len(label)), make([]int32, len(label))
	for v, l := range label {
		mass[l] += g.degree[v]
	}
	for sweep, moved := 0, true; moved && sweep < sweeps; sweep++ {
		moved = false
		for v, home := range label {
			neighbours, chance := g.to[g.start[v]:g.start[v+1]], float64(g.degree[v])/total
			for _, n := range neighbours {
				links[label[n]]++
			}
			mass[home] -= g.degree[v]
			best, highest := home, float64(links[home])-chance*float64(mass[home])
			for _, n := range neighbours {
				if l := label[n]; links[l] > 0 {
					if gain := float64(links[l]) - chance*float64(mass[l]); gain > highest {
						best, highest = l, gain
					}
					links[l] = 0
				}
			}
			mass[best] += g.degree[v]
			label[v], moved = best, moved || best != home
		}
	}
}

// crosses reports whether a row has variables of two clusters.
func (p *problem) crosses(r *row, label []int32) bool {
	home := label[p.centre(r)]
	return slices.ContainsFunc(p.termsOf(r), func(t term) bool { return label[t.v] != home })
}

func (p *problem) hasHub() bool {
	return slices.ContainsFunc(p.vars, func(c column) bool { return c.hub })
}

// markHubs flags a few variables without which the clusters would come apart.
// It reports false, and flags none, if that would take more than a few.
func markHubs(p *problem, label []int32) bool {
	var between []edge
	wide := 0
	crossings := make([]int32, len(p.vars))
	for i := range p.rows {
		if r := &p.rows[i]; r.isWide() {
			wide++
		} else {
			centre := p.centre(r)
			for _, t := range p.termsOf(r) {
				if label[t.v] != label[centre] {
					between = append(between, edge{centre, t.v})
					crossings[centre]++
					crossings[t.v]++
				}
			}
		}
	}
	isHub, hubs := make([]bool, len(p.vars)), 0
	for _, e := range between {
		if !isHub[e.a] && !isHub[e.b] {
			hubs++
			if crossings[e.a] > crossings[e.b] {
				isHub[e.a] = true
			} else {
				isHub[e.b] = true
			}
		}
	}
	if hubs*fewRatio > len(p.vars) || wide*fewRatio > len(p.rows) {
		return false
	}
	for v := range p.vars {
		p.vars[v].hub = isHub[v]
	}
	return true
}
