package devices

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/util/trace"
	"github.com/napctl/napctl/internal/util/wait"
	"github.com/napctl/napctl/providers"
)

// Reading is what a node's blocks say together.
type Reading struct {
	State providers.State
	// Unreadable is why the state is unknown.
	Unreadable error
	// Disagreement says which feeds are not on while the node is.
	Disagreement string
	// LacksFeed says that one of them cannot be read, so that a stop would only take away the redundancy.
	LacksFeed bool
	// Refused holds the blocks whose login was refused, and Refusal the last one's error.
	Refused Blocks
	Refusal error
	// Fallback says which blocks could not be read before another could.
	Fallback string
	// StartFailure is why a device that is off has given up on a start. Only ReadUntilChanged asks.
	StartFailure string
	// answered has the blocks that gave the state.
	answered Blocks
}

func (p *Devices) read(ctx context.Context, node *fleet.Node, barred Lockout) (r Reading) {
	if len(node.Devices) == 0 {
		return Reading{State: providers.On}
	}
	states, errs := make([]providers.State, len(node.Devices)), make([]error, len(node.Devices))
	for _, feeds := range waysOf(node, func(i int) bool { return !node.Devices[i].SendOnly }) {
		byFeed := make([]providers.State, len(feeds))
		wait.All(len(feeds), len(feeds), func(feed int) {
			for _, i := range feeds[feed] {
				errs[i] = barred.Cause
				if !barred.Blocks.has(i) {
					states[i], errs[i] = p.ReadBlock(ctx, node.Devices[i])
				}
				byFeed[feed] = states[i]
				if errs[i] == nil {
					return
				}
			}
		})
		r.State, r.Disagreement = combineFeeds(node, feeds, byFeed)
		if r.State != providers.Unknown {
			r.LacksFeed = slices.Contains(byFeed, providers.Unknown)
			break
		}
	}
	var all failures
	var answerers []string
	for i, err := range errs {
		if states[i] != providers.Unknown {
			r.answered, answerers = r.answered|1<<i, append(answerers, BlockName(node, i))
		}
		if errors.Is(err, providers.ErrRefused) {
			r.Refused, r.Refusal = r.Refused|1<<i, err
		}
		if err != nil {
			all.add(node, i, err)
		}
	}
	if r.State == providers.Unknown {
		r.Unreadable = all
	} else if !r.LacksFeed {
		r.Fallback = all.fallbackTo(answerers...)
	}
	return r
}

// combineFeeds takes a node as off only when every feed is.
func combineFeeds(node *fleet.Node, feeds way, states []providers.State) (state providers.State, disagreement string) {
	powered := slices.IndexFunc(states, func(s providers.State) bool { return s != providers.Off && s != providers.Unknown })
	if powered < 0 {
		return slices.Min(states), ""
	}
	var clauses []string
	for feed, state := range states {
		if state == providers.Off || state == providers.Unknown {
			clauses = append(clauses, fmt.Sprintf("feed %s is %s", node.Devices[feeds[feed][0]].Feed, state))
		}
	}
	return states[powered], strings.Join(clauses, ", ")
}

// ReadBlock reads one block by itself, with no fallback.
func (p *Devices) ReadBlock(ctx context.Context, device fleet.Device) (providers.State, error) {
	ctx, began := trace.WithNode(ctx, device.Node), time.Now()
	state, err := p.provider(device.Kind).Read(ctx, device)
	trace.Exchange(ctx, "device", began, device.Kind+" status", state.String(), err)
	return state, err
}

// ReadUntilChanged reads a node for as long as its state is was, but no longer than hold, and at least once.
func (p *Devices) ReadUntilChanged(ctx context.Context, node *fleet.Node, barred Lockout, was providers.State, hold time.Duration) Reading {
	began, polls, poll := time.Now(), p.Polls(), time.Duration(0)
	for _, device := range node.Devices {
		poll = max(poll, polls[device.Kind])
	}
	for {
		r := p.read(ctx, node, barred)
		if r.State == providers.Off {
			r.StartFailure = p.startFailure(ctx, node, r.answered)
		}
		pause := max(poll, time.Since(began)/20)
		if r.State != was || r.Unreadable != nil || r.StartFailure != "" || time.Since(began)+pause >= hold || !wait.For(ctx, pause) {
			return r
		}
	}
}

func (p *Devices) startFailure(ctx context.Context, node *fleet.Node, answered Blocks) string {
	for i, device := range node.Devices {
		if !answered.has(i) {
			continue
		}
		if reason := p.provider(device.Kind).(providers.StartWatcher).StartFailure(trace.WithNode(ctx, node.Name), device); reason != "" {
			return reason
		}
	}
	return ""
}

// ReadsTruly reports whether a reading of off proves that the node is off. A closed TCP port, for example, does not.
func ReadsTruly(node *fleet.Node) bool {
	return !slices.ContainsFunc(node.Devices, func(d fleet.Device) bool { return !d.SendOnly && d.Settle > 0 })
}
