package run

import (
	"cmp"
	"context"
	"fmt"

	"github.com/napctl/napctl/internal/control/executor"
	"github.com/napctl/napctl/internal/control/ledger"
	"github.com/napctl/napctl/internal/control/workspace"
	"github.com/napctl/napctl/internal/state"
	"github.com/napctl/napctl/internal/util/phrase"
	"github.com/napctl/napctl/internal/util/process"
	"github.com/napctl/napctl/internal/util/ulimit"
)

// Actuate runs a manager's command, and journals it. Whatever would hold back an unattended stop holds it back, since
// what a command does is not known. On a member, so does the end of the manager's term.
//
// It takes no run lock: a manager runs on any member, and must not wait for somebody's apply.
func Actuate(ctx context.Context, w *workspace.Workspace, a *executor.Actuation) error {
	stored, err := w.Store.Ledger(ctx)
	if err != nil {
		return err
	}
	if err := cmp.Or(ledger.CheckTerm(w, stored, a.Manager, a.Term), w.CheckUnattended(stored, stored)); err != nil {
		return err
	}
	if reason := w.ReasonNotToStop(stored); reason != "" {
		return &workspace.PausedError{Reason: reason}
	}
	detail := fmt.Sprintf("actuator %s of manager %s", a.Actuator, a.Manager) + phrase.If(a.Node != "", fmt.Sprint(", to level ", a.Level))
	return w.Journal(ctx, a.Node, state.ActionActuate, detail, func() error {
		ctx, cancel := ulimit.WithTimeoutCause(ctx, a.Timeout, fmt.Errorf("no answer within %v", a.Timeout))
		defer cancel()
		return process.Run(ctx, process.Command{Args: a.Args, Dir: w.Dir, Env: a.Env})
	})
}
