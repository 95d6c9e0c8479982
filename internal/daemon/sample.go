package daemon

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/napctl/napctl/internal/api/metrics"
	"github.com/napctl/napctl/internal/util/phrase"
)

// sampler keeps the energy accounts and gives the managers their measurements, about once in each interval. It reads the sensors just after an observation, and
// so in that observation's sessions: a login of its own would make the next step wait, since logins to a BMC are kept apart.
type sampler struct {
	g       *generation
	running sync.WaitGroup
	isBusy  atomic.Bool
	// began is used only by the loop of observations, and lastFailure only by the sampling under way.
	began       time.Time
	lastFailure string
}

// prepare is called before an observation, and its result afterwards. That does not wait for the sampling.
func (s *sampler) prepare(ctx context.Context) (observed func(err error)) {
	if !s.g.daemon.leads() || s.isBusy.Load() || time.Since(s.began) < s.g.daemon.Interval*3/4 {
		return func(error) {}
	}
	releaseDevices := s.g.useDevices()
	return func(err error) {
		if err != nil {
			releaseDevices()
			s.post(nil)
			return
		}
		s.began = time.Now()
		s.isBusy.Store(true)
		s.running.Go(func() {
			defer s.isBusy.Store(false)
			s.sample(ctx, releaseDevices)
		})
	}
}

// sample records through the callers' connection to the state, so that no step's journal entry queues behind it.
func (s *sampler) sample(ctx context.Context, releaseDevices func()) {
	var energy *metrics.Energy
	readings, measurements, err := s.g.forRounds.ReadSensors(ctx, releaseDevices)
	if err == nil && ctx.Err() == nil {
		s.g.managers.Measured(measurements)
		energy, err = s.g.forCallers.RecordReadings(ctx, readings)
	}
	if ctx.Err() != nil {
		return
	}
	s.post(energy)
	if err != nil && err.Error() != s.lastFailure {
		s.g.log.Warn("cannot keep the energy accounts", "error", err)
	}
	s.lastFailure = phrase.OfError(err)
}

// post takes nil where there are no present readings, so that the metrics do not show old ones.
func (s *sampler) post(energy *metrics.Energy) {
	s.g.board.update(func() { s.g.board.health.Energy = energy })
}
