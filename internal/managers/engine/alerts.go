package engine

import (
	"fmt"
	"time"
)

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
