package observe

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/control/check"
	"github.com/napctl/napctl/internal/control/internal/devices"
	"github.com/napctl/napctl/internal/control/internal/dispatch"
	"github.com/napctl/napctl/internal/control/workspace"
	"github.com/napctl/napctl/internal/sources"
	"github.com/napctl/napctl/internal/state"
	"github.com/napctl/napctl/internal/util/collect"
	"github.com/napctl/napctl/internal/util/nodeset"
	"github.com/napctl/napctl/providers"
)

// Observer reads a site's devices and polls its sources.
type Observer struct {
	workspace  *workspace.Workspace
	dispatcher *dispatch.Dispatcher
	sources    sources.Set
	// prepare is called before the state is read for an observation.
	prepare func(context.Context)
}

// NewObserver reads nothing yet.
func NewObserver(w *workspace.Workspace, dispatcher *dispatch.Dispatcher, set sources.Set, prepare func(context.Context)) *Observer {
	return &Observer{w, dispatcher, set, prepare}
}

// Observe reads every device, runs the checks, and stores what it saw.
func (ob *Observer) Observe(ctx context.Context) (*Observation, error) {
	return ob.observeWithin(ctx, ctx, nil)
}

// ObserveWithin is Observe for an emergency, which cannot wait for dead devices. Those that are slower than limit count as unreadable.
func (ob *Observer) ObserveWithin(ctx context.Context, limit time.Duration) (*Observation, error) {
	probing, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	return ob.observeWithin(ctx, probing, nil)
}

// observeWithin takes a device as unreadable if it has not answered when probing ends.
func (ob *Observer) observeWithin(ctx, probing context.Context, in scope) (*Observation, error) {
	w, f := ob.workspace, ob.workspace.Config.Fleet
	if _, err := w.ReadLedger(ctx); err != nil {
		return nil, err
	}
	ob.prepare(ctx)
	began := w.Now()
	snapshot, err := w.Store.Snapshot(ctx)
	if err != nil {
		return nil, err
	}
	o := NewObservation(w.Config, snapshot, began)
	noteDoubts(w, o)
	addLockouts(w, o)

	probes, polled, changes := ob.read(probing, o, in)
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	for i := range probes {
		o.completeProbe(fleet.NodeID(i), &probes[i], polled)
	}
	polled.Apply(o.Ledger)
	o.Index = workspace.NewLedgerIndex(w.Config, o.Ledger, began)
	o.Waiting, o.jobs, o.TakenOut, o.Problems = polled.Waiting, polled.Jobs, polled.TakenOut, append(o.Problems, polled.Problems...)

	changes = append(changes, updateRecords(w, o, probes, in)...)
	o.Problems = append(o.Problems, o.Judge(w, probes, func(id fleet.NodeID, p *devices.Probe) {
		if node := &f.Nodes[id]; len(node.Ready)+len(node.Idle) > 0 && in.has(id) {
			p.Unready, p.Busy = ob.dispatcher.Check(probing, id)
		}
		o.completeProbe(id, p, polled)
	})...)
	for id, inScheduler := range polled.States {
		o.Nodes[id].SchedulerState, o.Nodes[id].Jobs = inScheduler, polled.Jobs[id]
	}
	if in == nil {
		polled.Finish(o.Judged())
	}
	switch {
	case !w.IsApply && w.IsDraft(o.Ledger):
		// The files may name other devices than the site has.
		err = w.Store.Commit(ctx, refusedLogins(w, o, probes)...)
	case in != nil:
		// The site as a whole has not been read, so its time of observation stays.
		err = w.Store.Commit(ctx, changes...)
	case !w.MayLackSecrets || len(w.Config.Secrets.Lost) == 0 || hasSecretsOfAnyDevice(w):
		err = storeReadings(ctx, w, began, changes, polled)
	}
	if err != nil {
		return nil, err
	}

	o.Problems = append(o.Problems, o.sharedDeviceProblems(f)...)
	o.Warnings = append(EqualMachines(f, func(id fleet.NodeID) devices.Machines { return probes[id].Machines }), EmptyListings(w.Config)...)
	o.Took = w.Now().Sub(began)
	o.traceNodes(ctx, w, in)
	return o, nil
}

// read asks the devices, the sources and the name servers, all at once. The changes forget discovered instances that have ended.
func (ob *Observer) read(ctx context.Context, o *Observation, in scope) (probes []devices.Probe, polled *sources.Reading, changes []state.Change) {
	site, known := ob.workspace.Config, o.absentProbes()
	o.unlistedProbes(site, known)
	in.recallOthers(site.Fleet, o.Records, known)

	var others sync.WaitGroup
	polled, probed := sources.NewReading(), make(chan struct{})
	hasSay := func(poller sources.Poller) bool { return slices.ContainsFunc(poller.Nodes(), in.has) }
	if in == nil || slices.ContainsFunc(sources.Of[sources.Poller](ob.sources), hasSay) {
		readsOff := func(id fleet.NodeID) bool {
			<-probed
			return probes[id].State == providers.Off
		}
		others.Go(func() {
			polled = ob.sources.Poll(ctx, sources.PollInput{Workspace: ob.workspace, Ledger: o.Ledger, Records: o.Records, ReadsOff: readsOff})
		})
	}
	if in == nil {
		others.Go(func() { changes = ob.forgetEnded(ctx, o) })
	}
	others.Go(func() { o.SharedDevices = FindSharedDevices(ctx, site.Fleet) })
	probes = ob.dispatcher.ProbeAll(ctx, known, o.Lockouts)
	close(probed)
	others.Wait()
	return probes, polled, changes
}

// completeProbe adds what the sources say of a node, and tells a check that failed from one that could not be run.
func (o *Observation) completeProbe(id fleet.NodeID, p *devices.Probe, polled *sources.Reading) {
	for _, result := range []*error{&p.Unready, &p.Busy} {
		if errors.Is(*result, check.ErrCannotRun) {
			p.Doubt, *result = *result, nil
		}
	}
	p.Doubt = cmp.Or(o.SharedDevices[id], p.Doubt)
	o.notIdle[id] = p.Busy
	if errors.Is(polled.Busy[id], sources.ErrNotListed) {
		o.notIdle[id] = polled.Busy[id]
	}
	if p.State == providers.On {
		p.Busy, p.Unready = cmp.Or(polled.Busy[id], p.Busy), cmp.Or(p.Unready, polled.Unready[id])
	}
}

func storeReadings(ctx context.Context, w *workspace.Workspace, began time.Time, changes []state.Change, polled *sources.Reading) error {
	return w.Store.Amend(ctx, func(ledger *state.Ledger) ([]state.Change, error) {
		// A later reading may have been stored first. One from the future means that the clock was set back.
		if !began.After(ledger.Observed) && !ledger.Observed.After(w.Now()) {
			return changes, nil
		}
		if w.Clock.Doubt() == "" {
			ledger.LastRun = began
		} else {
			ledger.LastRun = cmp.Or(ledger.LastRun, ledger.Observed)
		}
		ledger.Observed = began
		return slices.Concat(changes, polled.Apply(ledger)), nil
	})
}

// measureTimeout keeps a slow sensor from holding up a status.
const measureTimeout = 10 * time.Second

// Measure reads the sensors of those nodes that are on. One that fails is left out.
func (ob *Observer) Measure(ctx context.Context, o *Observation) {
	ob.MeasureWithin(ctx, o, measureTimeout, false)
}

// MeasureWithin is Measure with another timeout. With evenIfOff it also reads the nodes that are off and have power at their BMC.
func (ob *Observer) MeasureWithin(ctx context.Context, o *Observation, timeout time.Duration, evenIfOff bool) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	addLockouts(ob.workspace, o) // An observation of the last readings has none yet.
	ids := o.shown
	if ids == nil {
		ids = nodeset.All(ob.workspace.Config.Fleet)
	}
	ids = collect.Filter(ids, func(id fleet.NodeID) bool {
		isOffWithPower := o.Nodes[id].Power == fleet.Off && o.Records != nil && !o.Records[id].Unpowered && !o.Index.IsAbsent(id)
		return (o.Nodes[id].Power == fleet.On || evenIfOff && isOffWithPower) && !o.Nodes[id].Assumed
	})
	ob.dispatcher.Measure(ctx, ids, o.Lockouts, func(id fleet.NodeID, m providers.Measurement) { o.Nodes[id].Measured = m })
}
