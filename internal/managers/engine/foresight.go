package engine

import (
	"encoding/json"
	"slices"
	"time"

	"github.com/napctl/napctl/internal/managers/forecast"
	"github.com/napctl/napctl/internal/managers/policy"
)

// keepLessonsEvery is how often what a forecast has learned is stored.
const keepLessonsEvery = 10 * time.Minute

// foresight is what a manager knows of the demand on its nodes.
type foresight struct {
	demanded   float64
	forecaster *forecast.Forecaster
	// lessons is the forecaster as it was last stored.
	lessons json.RawMessage
	kept    time.Time
}

func followsDemand(p *policy.Policy) bool {
	for part := range p.Parts() {
		if part.Op == policy.Call && part.Name == policy.Forecast {
			return true
		}
	}
	return slices.Contains(p.On, policy.OnDemand)
}

// Notice is for each time that the World has changed. Managers that follow the demand take note of it.
func (e *Engine) Notice(now time.Time) {
	if len(e.following) == 0 {
		return
	}
	e.now = now
	for _, m := range e.inOrder() {
		if m.halted == "" && m.begun && m.noteDemand() {
			m.handle(message{event: policy.OnDemand})
			e.deliver()
		}
	}
}

// noteDemand reports whether the demand has changed.
func (m *manager) noteDemand() bool {
	if !m.following[m.profile()] {
		return false
	}
	demanded, err := m.sense("nodes_demanded")
	if err != nil {
		return false
	}
	if m.forecaster != nil {
		m.forecaster.See(m.now, int(demanded))
	}
	before := m.demanded
	m.demanded = demanded
	return demanded != before
}

func (m *manager) forecast(patience time.Duration) (float64, error) {
	demanded, err := m.sense("nodes_demanded")
	if err != nil {
		return 0, err
	}
	if m.forecaster == nil {
		var boot time.Duration
		for _, id := range m.has {
			boot = max(boot, m.Fleet.Nodes[id].StartTakes)
		}
		// Lessons that cannot be read are learned again.
		m.forecaster = forecast.New(boot)
		if json.Unmarshal(m.lessons, m.forecaster) != nil {
			m.forecaster = forecast.New(boot)
		}
		m.forecaster.See(m.now, int(demanded))
	}
	if m.now.Sub(m.kept).Abs() >= keepLessonsEvery {
		m.kept = m.now
		m.touch()
	}
	return float64(m.forecaster.Keep(m.now, len(m.pool()), patience)), nil
}

func (m *manager) savedLessons() json.RawMessage {
	if m.forecaster != nil {
		if text, err := json.Marshal(m.forecaster); err == nil {
			m.lessons = text
		}
	}
	return m.lessons
}
