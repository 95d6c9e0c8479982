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

// demandTracker is what a manager knows of the demand on its nodes.
type demandTracker struct {
	// last is the number of nodes that were demanded at the last look.
	last float64
	// forecaster is nil until a policy asks for a forecast.
	forecaster *forecast.Forecaster
	// saved is the forecaster as it was last stored, at savedAt.
	saved   json.RawMessage
	savedAt time.Time
}

func (d *demandTracker) see(now time.Time, demanded float64) {
	d.last = demanded
	if d.forecaster != nil {
		d.forecaster.See(now, int(demanded))
	}
}

// startForecasting resumes the stored forecast. A forecast that cannot be read is learned again.
func (d *demandTracker) startForecasting(now time.Time, boot time.Duration, demanded float64) {
	d.forecaster = forecast.New(boot)
	_ = json.Unmarshal(d.saved, d.forecaster) // An error leaves the forecaster as it was.
	d.forecaster.See(now, int(demanded))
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
	if !m.engine.followsDemand[m.profile()] {
		return false
	}
	demanded, err := m.sense("nodes_demanded")
	if err != nil {
		return false
	}
	before := m.demand.last
	m.demand.see(m.engine.now, demanded)
	return demanded != before
}

func (m *manager) forecast(patience time.Duration) (float64, error) {
	demanded, err := m.sense("nodes_demanded")
	if err != nil {
		return 0, err
	}
	if m.demand.forecaster == nil {
		var boot time.Duration
		for _, id := range m.has {
			boot = max(boot, m.engine.Fleet.Nodes[id].StartTakes)
		}
		m.demand.startForecasting(m.engine.now, boot, demanded)
	}
	if m.engine.now.Sub(m.demand.savedAt).Abs() >= saveForecastEvery {
		m.demand.savedAt = m.engine.now
		m.markChanged()
	}
	return float64(m.demand.forecaster.Keep(m.engine.now, len(m.pool()), patience)), nil
}

func (d *demandTracker) encode() json.RawMessage {
	if d.forecaster != nil {
		if text, err := json.Marshal(d.forecaster); err == nil {
			d.saved = text
		}
	}
	return d.saved
}
