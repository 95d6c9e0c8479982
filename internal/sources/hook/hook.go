// Package hook runs the before_stop and after_start commands of nodes, as a drainer.
//
// The node's record says what is left to do. It is written before a before_stop command begins, and after an undo or an
// after_start command has succeeded. A run that dies may therefore have a command run twice, but never has one left out.
package hook

import (
	"cmp"
	"context"
	"slices"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config"
	"github.com/napctl/napctl/internal/control/workspace"
	"github.com/napctl/napctl/internal/sources"
	"github.com/napctl/napctl/internal/state"
	"github.com/napctl/napctl/internal/util/collect"
	"github.com/napctl/napctl/internal/util/nodeset"
)

// Sources returns one source for all the hooks of a site.
func Sources(site *config.Site, _ string) sources.Set { return sources.Set{source{site.Fleet}} }

type source struct{ fleet *fleet.Fleet }

func (source) Demands(sources.Input) []fleet.Demand { return nil }

func (s source) Nodes() []fleet.NodeID {
	return collect.Filter(nodeset.All(s.fleet), func(id fleet.NodeID) bool { return s.fleet.Nodes[id].HasHooks() })
}

// Drain agrees at once. The hooks wait for PrepareStop.
func (source) Drain(context.Context, *workspace.Workspace, sources.Step) (sources.Verdict, error) {
	return sources.Verdict{}, nil
}

func (source) CheckReady(context.Context, *workspace.Workspace, fleet.NodeID) error { return nil }

// PrepareStop runs the before_stop hooks until one fails. That one is to be undone too, since it may have done part of its work.
func (s source) PrepareStop(ctx context.Context, w *workspace.Workspace, id fleet.NodeID) error {
	r := runner{w, &s.fleet.Nodes[id]}
	for i, hook := range r.node.BeforeStop {
		err := r.edit(ctx, func(h *state.Hooks) {
			*h = r.afterBoot(*h)
			h.ToUndo |= 1 << i
		})
		if err == nil {
			err = r.run(ctx, state.ActionBeforeStop, hook, hook.Command)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Resume undoes the before_stop hooks of a stop that was called off, or runs the after_start hooks of a node that has been off.
// Where the node lacks the one kind of command, the other kind stands in.
func (s source) Resume(ctx context.Context, w *workspace.Workspace, id fleet.NodeID) error {
	r := runner{w, &s.fleet.Nodes[id]}
	record, err := w.Store.Record(ctx, r.node.Name)
	if err != nil || !record.Hooks.ArePending() {
		return err
	}
	pending := r.withStandIns(r.afterBoot(record.Hooks))
	if err := r.edit(ctx, func(h *state.Hooks) { *h = pending }); err != nil {
		return err
	}
	return cmp.Or(r.undo(ctx, pending.ToUndo), r.afterStart(ctx, pending.ToRun))
}

// afterBoot has the after_start hooks take the place of the undo commands, if the node has been off and has such hooks.
func (r runner) afterBoot(h state.Hooks) state.Hooks {
	if h.WasOff && len(r.node.AfterStart) > 0 {
		h.ToUndo, h.ToRun = 0, len(r.node.AfterStart)
	}
	h.WasOff = false
	return h
}

// withStandIns has the after_start hooks undo each before_stop hook that has no undo command, or has left the configuration.
func (r runner) withStandIns(h state.Hooks) state.Hooks {
	var undoable uint16
	for i, hook := range r.node.BeforeStop {
		if len(hook.Undo) > 0 {
			undoable |= 1 << i
		}
	}
	if h.ToUndo&^undoable != 0 || h.ToRun > len(r.node.AfterStart) {
		h.ToRun = len(r.node.AfterStart)
	}
	h.ToUndo &= undoable
	return h
}

// undo goes from the last hook to the first. It goes on after a failure, so that one service that is down does not keep the node out of another.
func (r runner) undo(ctx context.Context, toUndo uint16) (failure error) {
	for i, hook := range slices.Backward(r.node.BeforeStop) {
		if toUndo&(1<<i) == 0 {
			continue
		}
		err := r.run(ctx, state.ActionUndo, hook, hook.Undo)
		if err == nil {
			err = r.edit(ctx, func(h *state.Hooks) { h.ToUndo &^= 1 << i })
		}
		failure = cmp.Or(failure, err)
	}
	return failure
}

// afterStart ends at the first failure, since a later hook may rely on an earlier one.
func (r runner) afterStart(ctx context.Context, toRun int) error {
	for ; toRun > 0; toRun-- {
		hook := r.node.AfterStart[len(r.node.AfterStart)-toRun]
		if err := r.run(ctx, state.ActionAfterStart, hook, hook.Command); err != nil {
			return err
		}
		if err := r.edit(ctx, func(h *state.Hooks) { h.ToRun = toRun - 1 }); err != nil {
			return err
		}
	}
	return nil
}
