package engine

import (
	"errors"

	"github.com/napctl/napctl/internal/managers/policy"
)

// SensorRead is the reading of one sensor, which the Engine's caller carries out.
type SensorRead struct {
	*policy.Sensor
	// Texts has the sensor's arguments, its query, or its address and OID, evaluated for one object. Err says why it cannot
	// be read.
	Texts []string
	Err   error
}

// SensorReads returns the sensors that have to be read before a manager's cycle.
func (e *Engine) SensorReads(name string) []SensorRead {
	m := e.managers[name]
	reads := make([]SensorRead, len(m.class.Sensors))
	for i, sensor := range m.class.Sensors {
		exprs := []*policy.Expr{sensor.Query}
		if sensor.Exec != nil {
			exprs = sensor.Exec.Args
		} else if sensor.SNMP != nil {
			exprs = []*policy.Expr{sensor.SNMP, sensor.OID}
		}
		reads[i].Sensor = sensor
		if exprs[0] == nil {
			reads[i].Err = errors.New("it is only simulated")
			continue
		}
		reads[i].Texts, reads[i].Err = texts(exprs, m.lookup(message{}))
	}
	return reads
}
