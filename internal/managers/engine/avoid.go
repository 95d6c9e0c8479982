package engine

import (
	"fmt"
	"slices"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/managers/policy"
	"github.com/napctl/napctl/internal/util/collect"
	"github.com/napctl/napctl/internal/util/nodeset"
)

// avoid adds nodes to those that the manager keeps work off. With no argument they are its own.
func (m *manager) avoid(args []policy.Value) (string, error) {
	ids, err := m.has, error(nil)
	if len(args) > 0 {
		ids, err = m.nodesNamed(args[0].Text)
	}
	added := collect.Filter(ids, func(id fleet.NodeID) bool { return !nodeset.Has(m.avoids, id) })
	if len(added) == 0 {
		return "", err
	}
	m.avoids = nodeset.Of(m.avoids, added)
	m.markChanged()
	return "avoids " + m.engine.hostList(added), nil
}

// unavoid undoes avoid. With no argument it does so for every node that the manager avoids.
func (m *manager) unavoid(args []policy.Value) (string, error) {
	ids, err := m.avoids, error(nil)
	if len(args) > 0 {
		ids, err = m.nodesNamed(args[0].Text)
	}
	removed := collect.Filter(ids, func(id fleet.NodeID) bool { return nodeset.Has(m.avoids, id) })
	if len(removed) == 0 {
		return "", err
	}
	m.avoids = slices.DeleteFunc(slices.Clone(m.avoids), func(id fleet.NodeID) bool { return nodeset.Has(removed, id) })
	m.markChanged()
	return "no longer avoids " + m.engine.hostList(removed), nil
}

// nodesNamed returns, in order, the nodes of an object, of the manager's children, or of a host list.
func (m *manager) nodesNamed(target string) (ids []fleet.NodeID, err error) {
	switch e := m.engine; {
	case target == policy.Children:
		for _, child := range e.byParent[m.Name] {
			ids = append(ids, child.has...)
		}
	case e.managers[target] != nil:
		ids = e.managers[target].has
	case e.Model.Object(target) != nil:
		ids = e.Model.Object(target).Nodes
	case target != "":
		if ids, err = nodeset.Find(e.Fleet, target); err != nil {
			return nil, fmt.Errorf("%.60q is neither an object nor a host list of nodes: %w", target, err)
		}
	}
	return nodeset.Of(ids), nil
}
