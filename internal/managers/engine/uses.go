package engine

import (
	"slices"

	"github.com/napctl/napctl/internal/managers/policy"
)

// uses is what the events of a class and the policies of a profile refer to.
type uses struct {
	// sensors has a reference to each of the class's own sensors, and to each other sensor or signal that is read.
	sensors  []*policy.Expr
	averages []*policy.Expr
	// demandsNodes is false for a manager that only watches.
	demandsNodes bool
}

type classAndProfile struct {
	class   *policy.Class
	profile string
}

func (m *manager) uses() *uses {
	key := classAndProfile{m.class, m.profile()}
	if m.engine.uses[key] != nil {
		return m.engine.uses[key]
	}
	u := &uses{demandsNodes: m.engine.Model.DemandsNodes(m.class, key.profile)}
	for _, sensor := range m.class.Sensors {
		u.sensors = append(u.sensors, &policy.Expr{Op: policy.SensorRef, Name: sensor.Name})
	}
	for e := range m.engine.Model.PartsOf(m.class, key.profile) {
		switch {
		case e.Op == policy.Call && e.Name == policy.Average:
			u.averages = append(u.averages, e)
		case e.Op == policy.Call && e.Name == policy.Forecast:
			e = &policy.Expr{Op: policy.SensorRef, Name: "nodes_demanded"}
		}
		isListed := slices.ContainsFunc(u.sensors, func(other *policy.Expr) bool { return other.Op == e.Op && other.Name == e.Name })
		if (e.Op == policy.SensorRef || e.Op == policy.SignalRef) && !isListed {
			u.sensors = append(u.sensors, e)
		}
	}
	m.engine.uses[key] = u
	return u
}
