package dispatch

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/control/executor"
	"github.com/napctl/napctl/internal/control/internal/devices"
	"github.com/napctl/napctl/internal/control/internal/fence"
	"github.com/napctl/napctl/internal/ha/cluster"
	"github.com/napctl/napctl/internal/util/collect"
	"github.com/napctl/napctl/internal/util/nodeset"
	"github.com/napctl/napctl/internal/util/wait"
	"github.com/napctl/napctl/providers"
)

func (c *Dispatcher) doAllHere(ctx context.Context, ids []fleet.NodeID, w work) []outcome {
	outcomes := make([]outcome, len(ids))
	wait.All(len(ids), devices.MaxProbes, func(i int) { outcomes[i] = c.doHere(ctx, ids[i], w) })
	return outcomes
}

// do has work done wherever the node is looked after.
func (c *Dispatcher) do(ctx context.Context, id fleet.NodeID, w work) outcome {
	if c.Member == nil {
		return c.doHere(ctx, id, w)
	}
	return c.doAll(ctx, []fleet.NodeID{id}, w)[0]
}

// doAll is do for work that may be repeated, so that it follows the nodes of a member that dies. Each member gets one call.
func (c *Dispatcher) doAll(ctx context.Context, ids []fleet.NodeID, w work) []outcome {
	if c.Member == nil {
		return c.doAllHere(ctx, ids, w)
	}
	var (
		mu       sync.Mutex
		outcomes = make(map[fleet.NodeID]outcome, len(ids))
		mayRetry = c.retrier()
	)
	isDone := func(id fleet.NodeID) bool { _, found := outcomes[id]; return found }
	for left := slices.Clone(ids); len(left) > 0; left = slices.DeleteFunc(left, isDone) {
		var asking sync.WaitGroup
		for member, own := range c.awaitOwners(ctx, left) {
			asking.Go(func() {
				answers, err := c.ask(ctx, member, own, w)
				if mayRetry(ctx, err) {
					return
				}
				mu.Lock()
				defer mu.Unlock()
				for i := range own {
					if err != nil {
						outcomes[own[i]] = failed(err)
					} else {
						outcomes[own[i]] = answers[i]
					}
				}
			})
		}
		asking.Wait()
	}
	return collect.Map(ids, func(id fleet.NodeID) outcome { return outcomes[id] })
}

// doAlike is doAll for nodes of which a few have blocks that are barred. It may call take for several at once.
func (c *Dispatcher) doAlike(ctx context.Context, ids []fleet.NodeID, kind workKind, barred map[fleet.NodeID]devices.Lockout, take func(fleet.NodeID, outcome)) {
	alike := map[work][]fleet.NodeID{}
	for _, id := range ids {
		w := work{Kind: kind}.barring(barred[id])
		alike[w] = append(alike[w], id)
	}
	var working sync.WaitGroup
	for w, ids := range alike {
		working.Go(func() {
			for i, out := range c.doAll(ctx, ids, w) {
				take(ids[i], out)
			}
		})
	}
	working.Wait()
}

// retrier says whether a call that failed is to be made again: the member has died, or for a short while it is reloading.
func (c *Dispatcher) retrier() func(context.Context, error) bool {
	firstRefusal := sync.OnceValue(time.Now)
	return func(ctx context.Context, err error) bool {
		if _, isDeclined := errors.AsType[cluster.RemoteError](err); isDeclined {
			return time.Since(firstRefusal()) < c.Member.FailoverTime() && wait.Backoff(ctx, firstRefusal())
		}
		return errors.Is(err, cluster.ErrGone)
	}
}

// awaitOwners gives the leader time to share out the nodes that have no member. Those that still have none are under "".
func (c *Dispatcher) awaitOwners(ctx context.Context, ids []fleet.NodeID) map[string][]fleet.NodeID {
	late := time.After(c.Member.FailoverTime())
	for {
		view, owners, isSettled := c.Member.View(), map[string][]fleet.NodeID{}, true
		for _, id := range ids {
			owner := view.OwnerOf(c.Fleet.Nodes[id].Name)
			owners[owner] = append(owners[owner], id)
			isSettled = isSettled && (owner != "" || view.Leader != "" && !view.Reaches(c.Fleet.Nodes[id].Site))
		}
		if isSettled {
			return owners
		}
		select {
		case <-view.Changed():
		case <-late:
			return owners
		case <-ctx.Done():
			return owners
		}
	}
}

// ErrNoMember is why a node cannot be reached while no member has it.
var ErrNoMember = fmt.Errorf("%w: no member that is at work has its site", providers.ErrUnreachable)

func (c *Dispatcher) ask(ctx context.Context, member string, ids []fleet.NodeID, w work) ([]outcome, error) {
	switch member {
	case "":
		return nil, ErrNoMember
	case c.Member.Name():
		w.Hold = 0
		return c.doAllHere(ctx, ids, w), nil
	}
	answers, err := cluster.Call[[]answer](ctx, c.Member, member, workMethod, order{c.Config(), nodeset.Fold(c.Fleet, ids), w})
	if err != nil {
		return nil, err
	}
	return unfoldOutcomes(c.Fleet, ids, answers)
}

// command sends something to a node's devices in the run's epoch. A member that does not answer may have sent it, or may
// yet: ending the epoch leaves only the case in which it has a claim. The command is then sent through the node's
// next member if isNeeded, which is nil for a command that is never repeated. veto is asked just before each
// sending, since a node can be held or leased while it waits for a member.
func (c *Dispatcher) command(ctx context.Context, epoch *fence.Epoch, id fleet.NodeID, w work, veto func() error, isNeeded func() bool) outcome {
	for mayRetry, unanswered := c.retrier(), false; ; {
		var owners map[string][]fleet.NodeID
		if c.Member != nil {
			owners = c.awaitOwners(ctx, []fleet.NodeID{id})
		}
		err := veto()
		if err != nil && unanswered {
			// The veto is not wrapped, since that would say that nothing was sent.
			return outcome{err: fmt.Errorf("%w: %s", executor.ErrAbandoned, err.Error())}
		} else if err != nil {
			return outcome{err: err}
		}
		if w.Epoch, err = epoch.Number(); err != nil {
			return outcome{err: fmt.Errorf("%w: %w", executor.ErrVetoed, err)}
		}
		if c.Member == nil {
			return c.doHere(ctx, id, w)
		}
		var outcomes []outcome
		for member := range owners {
			outcomes, err = c.ask(ctx, member, []fleet.NodeID{id}, w)
		}
		switch number, _ := epoch.Number(); {
		case err == nil && errors.Is(outcomes[0].err, fence.ErrOldEpoch) && number != w.Epoch:
			continue // The epoch was ended for the sake of another command.
		case err == nil:
			return outcomes[0]
		case errors.Is(err, ErrNoMember):
			return outcome{err: err}
		}
		if epoch.End(context.WithoutCancel(ctx), w.Epoch) != nil || isNeeded == nil || !mayRetry(ctx, err) {
			return outcome{err: fmt.Errorf("%w: %w", providers.ErrUnconfirmed, err)}
		}
		unanswered = true
		if !isNeeded() {
			return outcome{}
		}
	}
}

// probeInWaves makes one call to each member for each wave, which has the nodes whose supplies have been read.
func (c *Dispatcher) probeInWaves(ctx context.Context, known map[fleet.NodeID]devices.Probe, barred map[fleet.NodeID]devices.Lockout) []devices.Probe {
	probes, depth := make([]devices.Probe, len(c.Fleet.Nodes)), make([]int, len(c.Fleet.Nodes))
	var waves [][]fleet.NodeID
	for _, id := range c.Fleet.RunOrder() {
		for source := range c.Fleet.Nodes[id].PoweredBy.Names() {
			depth[id] = max(depth[id], depth[source]+1)
		}
		if depth[id] == len(waves) {
			waves = append(waves, nil)
		}
		waves[depth[id]] = append(waves[depth[id]], id)
	}
	for _, wave := range waves {
		asked := slices.DeleteFunc(wave, func(id fleet.NodeID) bool {
			p, isSettled := devices.KnownWithoutReading(c.Fleet, id, known, func(source fleet.NodeID) *devices.Probe { return &probes[source] })
			probes[id] = p
			return isSettled
		})
		c.doAlike(ctx, asked, probing, barred, func(id fleet.NodeID, out outcome) {
			probes[id] = out.Probe
			if out.err != nil {
				probes[id].Unready, probes[id].Busy = nil, nil
			}
		})
	}
	return probes
}
