package steering

import (
	"fmt"
	"strings"
	"testing"

	"github.com/napctl/napctl/fleet"
)

func fleetOf(t testing.TB, nodes []fleet.Node) *fleet.Fleet {
	t.Helper()
	for i := range nodes {
		nodes[i].Name = fmt.Sprint("n", i)
	}
	f, err := fleet.New(nodes)
	if err != nil {
		t.Fatal(err)
	}
	return f
}

// sketch is a tree that is written as "a:oo- b:-- | c:o". A bar parts switches, a space groups, and a node is
// o if it is free, - if it is not, and * once it is granted. Its index is the free share, unless a test says otherwise.
type sketch struct {
	*Tree
	readings []Reading
	granted  map[fleet.NodeID]bool
}

func sketchOf(t *testing.T, text string, change func(*Settings)) *sketch {
	t.Helper()
	settings := Defaults()
	settings.Weights = Vector{FreeCapacity: 1}
	change(&settings)
	s, shape := &sketch{granted: map[fleet.NodeID]bool{}}, &Shape{GroupSize: 64, SwitchSize: settings.SwitchSize}
	var nodes []fleet.Node
	for i, sw := range strings.Split(text, "|") {
		for _, group := range strings.Fields(sw) {
			name, marks, _ := strings.Cut(group, ":")
			m := Membership{Name: name, Switch: fmt.Sprint("s", i+1), Nodes: map[string][]fleet.NodeID{}}
			for _, mark := range marks {
				m.Nodes[name] = append(m.Nodes[name], fleet.NodeID(len(nodes)))
				nodes, s.readings = append(nodes, fleet.Node{Group: name}), append(s.readings, Reading{Free: mark == 'o'})
			}
			shape.Groups = append(shape.Groups, m)
		}
	}
	s.Tree = New(Input{Fleet: fleetOf(t, nodes), GroupSize: 64, Settings: &settings, Shape: shape})
	return s
}

func (s *sketch) request(count int) (Grant, error) {
	grant, err := s.Route(Request{Count: count, Readings: s.readings})
	for _, id := range grant.Nodes {
		s.readings[id].Free, s.granted[id] = false, true
	}
	return grant, err
}

func (s *sketch) String() string {
	var switches []string
	for _, sw := range s.Report(s.readings).Children[0].Children {
		var groups []string
		for _, group := range sw.Children {
			granted := 0
			for _, id := range group.Nodes {
				if s.granted[id] {
					granted++
				}
			}
			groups = append(groups, group.Name+":"+strings.Repeat("*", granted)+strings.Repeat("o", group.Free)+strings.Repeat("-", group.Size-group.Free-granted))
		}
		switches = append(switches, strings.Join(groups, " "))
	}
	return strings.Join(switches, " | ")
}

func using(strategy Strategy, rejection Rejection) func(*Settings) {
	return func(s *Settings) { s.GroupStrategy, s.SwitchStrategy, s.Rejection = strategy, strategy, rejection }
}
