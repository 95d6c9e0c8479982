package engine

import (
	"encoding/json"
	"slices"
	"time"

	"github.com/napctl/napctl/internal/managers/forecast"
	"github.com/napctl/napctl/internal/managers/policy"
)

// saveForecastEvery is how often a forecaster's state is stored.
const saveForecastEvery = 10 * time.Minute

// demandState is what a manager knows of the demand on its nodes.
type demandState struct {
	demanded   float64
	forecaster *forecast.Forecaster
	// savedForecast is the forecaster as it was last stored, at savedAt.
	savedForecast json.RawMessage
	savedAt       time.Time
}

func usesDemand(p *policy.Policy) bool {
	for call := range p.Calls() {
		if call.Name == policy.Forecast {
			return true
		}
	}
	return slices.Contains(p.On, policy.OnDemand)
}

// Notice must be called whenever the World has changed. It tells the managers that follow the demand.
func (e *Engine) Notice(now time.Time) {
	if len(e.followsDemand) == 0 {
		return
	}
	e.now = now
	for _, m := range e.inOrder() {
		hasChanged := m.halted == "" && m.hasStarted && m.noteDemand()
		if hasChanged {
			m.handle(message{event: policy.OnDemand})
			e.deliver()
		}
	}
}

// noteDemand records the present demand, and reports whether it has changed.
func (m *manager) noteDemand() bool {
	if !m.followsDemand[m.profile()] {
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
		// A stored forecast that cannot be read is learned again.
		m.forecaster = forecast.New(boot)
		if err := json.Unmarshal(m.savedForecast, m.forecaster); err != nil {
			m.forecaster = forecast.New(boot)
		}
		m.forecaster.See(m.now, int(demanded))
	}
	if m.now.Sub(m.savedAt).Abs() >= saveForecastEvery {
		m.savedAt = m.now
		m.markChanged()
	}
	return float64(m.forecaster.Keep(m.now, len(m.pool()), patience)), nil
}

func (m *manager) encodeForecast() json.RawMessage {
	if m.forecaster != nil {
		if text, err := json.Marshal(m.forecaster); err == nil {
			m.savedForecast = text
		}
	}
	return m.savedForecast
}
