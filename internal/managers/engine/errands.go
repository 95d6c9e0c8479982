package engine

import (
	"errors"

	"github.com/napctl/napctl/internal/managers/policy"
)

// Errand is the reading of one sensor, for the Engine's caller to do.
type Errand struct {
	*policy.Sensor
	// Texts is its arguments, its query, or its address and its OID, as worked out for one object. Err is why it cannot be read.
	Texts []string
	Err   error
}

// Errands returns what has to be read before a manager's cycle.
func (e *Engine) Errands(name string) []Errand {
	m := e.managers[name]
	errands := make([]Errand, len(m.class.Sensors))
	for i, sensor := range m.class.Sensors {
		exprs := []*policy.Expr{sensor.Query}
		if sensor.Exec != nil {
			exprs = sensor.Exec.Args
		} else if sensor.SNMP != nil {
			exprs = []*policy.Expr{sensor.SNMP, sensor.OID}
		}
		errands[i].Sensor = sensor
		if exprs[0] == nil {
			errands[i].Err = errors.New("it is only simulated")
			continue
		}
		errands[i].Texts, errands[i].Err = texts(exprs, m.lookup(message{}))
	}
	return errands
}
