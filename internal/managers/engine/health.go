package engine

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/napctl/napctl/internal/managers/policy"
	"github.com/napctl/napctl/internal/util/phrase"
)

// health is what is wrong with a manager's sensors and actuators.
type health struct {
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

func (m *manager) isLost() bool { return m.silentPeriods >= max(m.class.Manager.MaxTries, 1) }

// checkSensors looks at the class's own sensors, and at the other sensors and the signals that the policies use.
func (m *manager) checkSensors() (hasFailed bool) {
	m.sensorFaults = nil
	answering, lookup := 0, m.lookup(message{})
	for _, e := range m.uses().sensors {
		if _, err := e.Eval(lookup); err != nil && !errors.Is(err, policy.ErrPending) {
			hasFailed = true
			m.noteSensorFault(fmt.Sprintf("its %s %q cannot be read: %v", e.Op, e.Name, errors.Unwrap(err)))
		} else if e.Op == policy.SensorRef && m.class.Sensor(e.Name) != nil {
			answering++
		}
	}
	wasLost := m.isLost()
	m.silentPeriods++
	if answering > 0 || len(m.class.Sensors) == 0 {
		m.silentPeriods = 0
	}
	if m.isLost() && !wasLost {
		m.log.record("", "", fmt.Sprintf("its sensors have failed %d times. Keeping the last demand, and trying again every %s", m.silentPeriods, m.class.Manager.Period), true)
	} else if wasLost && !m.isLost() {
		m.log.record("", "", "its sensors answer again", false)
	}
	return hasFailed
}

func (m *manager) noteSensorFault(fault string) {
	if !slices.Contains(m.sensorFaults, fault) {
		m.sensorFaults = append(m.sensorFaults, fault)
	}
}

// reviewProblem brings problem up to date.
func (m *manager) reviewProblem() {
	const mostFaults = 5
	faults := slices.Concat(m.sensorFaults[:min(len(m.sensorFaults), mostFaults)], slices.Sorted(maps.Values(m.failures)))
	if fault := m.log.firstFault(); len(faults) == 0 && fault != "" {
		faults = []string{"its policies cannot run " + fault}
	}
	problem := strings.Join(faults, "; ") + phrase.If(m.isLost(), ". Its last demand stays, and it resumes by itself once a sensor answers")
	if problem != m.problem {
		m.problem = problem
		m.markChanged()
	}
}

// alert is what a policy has to tell people, by the action notify.
type alert struct {
	text string
	// checked is when its policy last ran, or tried to. isOver says that the policy then did not repeat it.
	checked time.Time
	isOver  bool
}

// keepUntold is how long an alert that is over waits to be delivered.
const keepUntold = time.Hour

// alertName tells apart the alerts that one policy raises for different senders.
func (h *handler) alertName() string {
	name := fmt.Sprintf("policy %q", h.policy.Name)
	if h.event.from != nil {
		name += ", on a message from " + h.event.from.Name
	}
	return name
}

// notify raises an alert. One that is raised already keeps its first text, so that a changing reading is no news.
func (h *handler) notify(text string) string {
	h.hasNotified = true
	if h.alerts[h.alertName()] != nil {
		return ""
	}
	h.alerts[h.alertName()] = &alert{text: text}
	h.markChanged()
	return "notified: " + text
}

// noteAlert is called once a policy has run, or has failed to.
func (h *handler) noteAlert(hasDecided bool) {
	if len(h.alerts) == 0 {
		return
	}
	if a := h.alerts[h.alertName()]; a != nil && (h.hasNotified || !a.isOver) {
		a.checked, a.isOver = h.engine.now, hasDecided && !h.hasNotified
	}
}

// endAlerts ends those that are over or whose event has ceased, once people have been told of them.
func (m *manager) endAlerts() {
	for name, a := range m.alerts {
		age := m.engine.now.Sub(a.checked)
		if (a.isOver || age > stalePeriods*m.class.Manager.Period) && (age > keepUntold || m.engine.World.HasTold(m.Name, name)) {
			delete(m.alerts, name)
			m.markChanged()
		}
	}
}
