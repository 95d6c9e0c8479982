package views

import (
	"fmt"
	"strconv"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/control/observe"
)

// Graph is a fleet's dependency graph. Nodes that are alike are merged into one vertex.
type Graph struct {
	FormatVersion int      `json:"format_version"`
	Vertices      []vertex `json:"vertices"`
	Edges         []edge   `json:"edges"`
}

type vertex struct {
	ID string `json:"id"`
	// Kind is "nodes", "demand", or "choice" for a need that not all of its parts must meet.
	Kind  string `json:"kind"`
	Label string `json:"label"`
	// Power is set for nodes.
	Power string `json:"power,omitempty"`
}

// edge leads from a node or a demand to what it needs.
type edge struct {
	From string `json:"from"`
	To   string `json:"to"`
	// Kind is "run", "on", "off", "demand", or "option" for a part of a choice.
	Kind string `json:"kind"`
}

type graphBuilder struct {
	Graph
	vertexOf []string
	choices  map[*fleet.Need]string
	drawn    map[edge]bool
}

// NewGraph builds the dependency graph of a fleet and its demands.
func NewGraph(f *fleet.Fleet, demands []fleet.Demand, o *observe.Observation) *Graph {
	b := &graphBuilder{
		Graph:    Graph{FormatVersion: formatVersion, Vertices: []vertex{}, Edges: []edge{}},
		vertexOf: make([]string, len(f.Nodes)), choices: map[*fleet.Need]string{}, drawn: map[edge]bool{},
	}
	alike := foldAlike(f, demands, o)
	for _, key := range alike.keys {
		id := b.add("nodes", fleet.FoldHosts(f.Names(alike.items[key])), key.power.String())
		for _, member := range alike.items[key] {
			b.vertexOf[member] = id
		}
	}
	for _, demand := range demands {
		b.connect(b.add("demand", demand.Name, ""), demand.Needs, "demand")
	}
	for _, key := range alike.keys {
		from := b.vertexOf[alike.items[key][0]]
		b.connect(from, key.run, "run")
		b.connect(from, key.on, "on")
		b.connect(from, key.off, "off")
	}
	return &b.Graph
}

// likeness is equal for nodes that can share a vertex.
type likeness struct {
	run, on, off *fleet.Need
	power        fleet.Power
	// namedBy stands for the set of needs that name the node.
	namedBy int
}

func foldAlike(f *fleet.Fleet, demands []fleet.Demand, o *observe.Observation) groups[likeness, fleet.NodeID] {
	var (
		namedBy = make([]int, len(f.Nodes))
		sets    int
		walked  = map[*fleet.Need]bool{nil: true}
		walk    func(*fleet.Need)
	)
	walk = func(need *fleet.Need) {
		if walked[need] {
			return
		}
		walked[need] = true
		withThisNeed := map[int]int{}
		for _, part := range need.Parts {
			if part.Need == nil {
				if withThisNeed[namedBy[part.Node]] == 0 {
					sets++
					withThisNeed[namedBy[part.Node]] = sets
				}
				namedBy[part.Node] = withThisNeed[namedBy[part.Node]]
			}
		}
		for _, part := range need.Parts {
			walk(part.Need)
		}
	}
	for _, demand := range demands {
		walk(demand.Needs)
	}
	for i := range f.Nodes {
		walk(f.Nodes[i].RunNeeds)
		walk(f.Nodes[i].OnNeeds)
		walk(f.Nodes[i].OffNeeds)
	}
	var alike groups[likeness, fleet.NodeID]
	for i := range f.Nodes {
		node := &f.Nodes[i]
		alike.add(likeness{node.RunNeeds, node.OnNeeds, node.OffNeeds, o.Nodes[i].Power, namedBy[i]}, fleet.NodeID(i))
	}
	return alike
}

func (b *graphBuilder) add(kind, label, power string) string {
	id := "v" + strconv.Itoa(len(b.Vertices)+1)
	b.Vertices = append(b.Vertices, vertex{id, kind, label, power})
	return id
}

func (b *graphBuilder) draw(e edge) {
	if !b.drawn[e] {
		b.drawn[e], b.Edges = true, append(b.Edges, e)
	}
}

func (b *graphBuilder) connect(from string, need *fleet.Need, kind string) {
	if need == nil {
		return
	}
	if !need.NeedsAll() {
		b.draw(edge{from, b.choice(need), kind})
		return
	}
	for _, part := range need.Parts {
		if part.Need != nil {
			b.connect(from, part.Need, kind)
		} else {
			b.draw(edge{from, b.vertexOf[part.Node], kind})
		}
	}
}

func (b *graphBuilder) choice(need *fleet.Need) string {
	if id, drawn := b.choices[need]; drawn {
		return id
	}
	id := b.add("choice", choiceLabel(need), "")
	b.choices[need] = id
	for _, part := range need.Parts {
		to := b.vertexOf[part.Node]
		if part.Need != nil {
			to = b.choice(part.Need)
		}
		b.draw(edge{id, to, "option"})
	}
	return id
}

func choiceLabel(need *fleet.Need) string {
	switch {
	case need.Resource != "":
		return units(need.Threshold) + " " + need.Resource
	case need.NeedsAll():
		return "all of"
	case need.Threshold == 1:
		return "any of"
	default:
		return fmt.Sprintf("%d of", need.Threshold)
	}
}
