package control

import (
	"context"
	"encoding/json"
	"fmt"
	"sync"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/api/metrics"
	"github.com/napctl/napctl/internal/control/metering"
	"github.com/napctl/napctl/internal/control/observe"
	"github.com/napctl/napctl/internal/control/propose"
	"github.com/napctl/napctl/internal/managers/policy"
	"github.com/napctl/napctl/internal/util/collect"
	"github.com/napctl/napctl/providers"
)

// samplingTimeout is how long all of a site's devices have to give their readings. A meter has its own timeout.
const samplingTimeout = 30 * time.Second

// ReadSensors reads the meters, and the sensors of the nodes that were last seen on. It also reads the nodes that are off if a
// policy needs their inlets: a rack that has been emptied for its heat must still be seen to cool. It calls devicesDone once
// it has no more use for the devices, since a meter may take much longer.
func (c *Controller) ReadSensors(ctx context.Context, devicesDone func()) (*metering.Readings, *metering.Measurements, error) {
	o, err := observe.LastReadings(ctx, c.Workspace)
	if err != nil {
		devicesDone()
		return nil, nil, err
	}
	readings := c.readSensors(ctx, o, c.Workspace.Config.Management.ReadsSensor(policy.MeasuredInlet, policy.OverRedLine), devicesDone)
	return readings, metering.Measure(c.Workspace.Config, o, readings), nil
}

// readSensorsOfRun is ReadSensors for a run that has no managers, and so needs only the readings of the nodes that are on.
func (c *Controller) readSensorsOfRun(ctx context.Context) (*metering.Readings, error) {
	// The next run may begin during a slow meter, and must find the BMCs' sessions free.
	closeDevices := func() { _ = c.CloseDevices() }
	o, err := observe.LastReadings(ctx, c.Workspace)
	if err != nil {
		closeDevices()
		return nil, err
	}
	return c.readSensors(ctx, o, false, closeDevices), nil
}

// Measure reads the meters, and the sensors of the nodes that are on in an observation. It stores nothing.
func (c *Controller) Measure(ctx context.Context, o *observe.Observation) *metering.Measurements {
	return metering.Measure(c.Workspace.Config, o, c.readSensors(ctx, o, false, func() {}))
}

func (c *Controller) readSensors(ctx context.Context, o *observe.Observation, evenIfOff bool, devicesDone func()) *metering.Readings {
	readings := &metering.Readings{}
	var meters sync.WaitGroup
	meters.Go(func() { readings.Meters = metering.ReadMeters(ctx, c.Workspace.Config, c.Workspace.Dir) })
	c.Observer.MeasureWithin(ctx, o, samplingTimeout, evenIfOff)
	devicesDone()
	meters.Wait()
	readings.Nodes = collect.Map(o.Nodes, func(node observe.Node) providers.Measurement { return node.Measured })
	return readings
}

// RecordReadings is for a daemon. Its result is nil if nothing was recorded.
func (c *Controller) RecordReadings(ctx context.Context, readings *metering.Readings) (*metrics.Energy, error) {
	return c.recorder.Record(ctx, metering.Update{Readings: readings})
}

// record brings the energy accounts up to date once a job has released the lock. A daemon does that by itself,
// and an emergency has no time for it. A failure is no failure of the job.
func (c *Controller) record(ctx context.Context, job Job, round *Round) {
	if round.Observation == nil || job.Observe != nil || job.Request.IsEmergency() || job.Request.Mode == propose.MeetLeases || ctx.Err() != nil {
		return
	}
	update := metering.Update{Began: round.Observation.At}
	var err error
	if job.Samples {
		update.Readings, err = c.readSensorsOfRun(ctx)
	}
	if err == nil && (job.Samples || round.Result != nil) {
		round.Energy, err = c.recorder.Record(ctx, update)
	}
	if err != nil && ctx.Err() == nil {
		c.Workspace.Warn(err.Error())
	}
}

// shadowKey is the key of the note that holds the propose.Shadow.
const shadowKey = "shadow"

// ShadowChange is what a dry run would have switched, had every node been adopted and the earlier dry runs been real.
type ShadowChange struct{ Started, Stopped []fleet.NodeID }

// recordShadow follows a dry run's observation in the shadow, and records that in the energy accounts.
func (c *Controller) recordShadow(ctx context.Context, o *observe.Observation, request propose.Request) (change ShadowChange, _ error) {
	w := c.Workspace
	if w.IsDraft(o.Ledger) || w.IsSuperseded(o.Ledger) || w.Clock.Doubt() != "" {
		return change, nil
	}
	stored, err := w.Store.Note(ctx, shadowKey)
	if err != nil {
		return change, err
	}
	var before propose.Shadow
	_ = json.Unmarshal([]byte(stored), &before) // With none, the shadow begins as the site is.
	after, err := before.Next(w.Config, o, request)
	if err != nil {
		return change, err
	}
	off := make([]bool, len(o.Nodes))
	for id := range off {
		name := w.Config.Fleet.Nodes[id].Name
		off[id] = after[name].IsOff
		if off[id] && !before[name].IsOff {
			change.Stopped = append(change.Stopped, fleet.NodeID(id))
		} else if !off[id] && before[name].IsOff && o.Statuses[id].Power == fleet.On {
			change.Started = append(change.Started, fleet.NodeID(id))
		}
	}
	if text, _ := json.Marshal(after); string(text) != stored { // Marshal fails only on a time that is out of range.
		if err := w.Store.SetNote(ctx, shadowKey, string(text)); err != nil {
			return change, err
		}
	}
	_, err = c.recorder.Record(ctx, metering.Update{ShadowOff: off})
	return change, err
}

// dryRun proposes, and records the shadow of a full observation. It takes no lock.
func (c *Controller) dryRun(ctx context.Context, job Job) Round {
	round := c.Propose(ctx, job)
	if o := round.Observation; o != nil && !o.OnlyStarts && (round.Err == nil || isPause(round.Err)) {
		var err error
		if round.Shadow, err = c.recordShadow(ctx, o, job.Request); err != nil {
			round.Err = fmt.Errorf("cannot record what the dry run would have done: %w", err)
		}
	}
	return round
}
