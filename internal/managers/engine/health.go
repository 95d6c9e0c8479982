package engine

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/napctl/napctl/internal/managers/policy"
	"github.com/napctl/napctl/internal/util/phrase"
)

// health is what is wrong with a manager's sensors and actuators.
type health struct {
	manager *manager
	// sensorFaults is from the last period. It includes the children's built-in sensors that did not answer.
	sensorFaults []string
	// silentPeriods counts the periods in a row in which none of the class's own sensors answered.
	silentPeriods int
	// failures has the last failure of each actuator, until that actuator next works.
	failures      map[string]string
	hasNewFailure bool
	// problem is all of that in words, or empty.
	problem string
}

func newHealth(m *manager) health { return health{manager: m, failures: map[string]string{}} }

func (h *health) isLost() bool { return h.silentPeriods >= max(h.manager.class.Manager.MaxTries, 1) }

// checkSensors looks at the class's own sensors, and at the other sensors and the signals that the policies use.
func (h *health) checkSensors() (hasFailed bool) {
	m := h.manager
	h.sensorFaults = nil
	answering, lookup := 0, m.lookup(message{})
	for _, e := range m.uses().sensors {
		if _, err := e.Eval(lookup); err != nil && !errors.Is(err, policy.ErrPending) {
			hasFailed = true
			h.noteSensorFault(fmt.Sprintf("its %s %q cannot be read: %v", e.Op, e.Name, errors.Unwrap(err)))
		} else if e.Op == policy.SensorRef && m.class.Sensor(e.Name) != nil {
			answering++
		}
	}
	wasLost := h.isLost()
	h.silentPeriods++
	if answering > 0 || len(m.class.Sensors) == 0 {
		h.silentPeriods = 0
	}
	if h.isLost() && !wasLost {
		m.log.record("", "", fmt.Sprintf("its sensors have failed %d times. Keeping the last demand, and trying again every %s", h.silentPeriods, m.class.Manager.Period), true)
	} else if wasLost && !h.isLost() {
		m.log.record("", "", "its sensors answer again", false)
	}
	return hasFailed
}

func (h *health) noteSensorFault(fault string) {
	if !slices.Contains(h.sensorFaults, fault) {
		h.sensorFaults = append(h.sensorFaults, fault)
	}
}

// review brings problem up to date.
func (h *health) review() {
	const mostFaults = 5
	faults := slices.Concat(h.sensorFaults[:min(len(h.sensorFaults), mostFaults)], slices.Sorted(maps.Values(h.failures)))
	if fault := h.manager.log.firstFault(); len(faults) == 0 && fault != "" {
		faults = []string{"its policies cannot run " + fault}
	}
	problem := strings.Join(faults, "; ") + phrase.If(h.isLost(), ". Its last demand stays, and it resumes by itself once a sensor answers")
	if problem != h.problem {
		h.problem = problem
		h.manager.markChanged()
	}
}
