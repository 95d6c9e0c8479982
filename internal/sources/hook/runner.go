package hook

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/control/workspace"
	"github.com/napctl/napctl/internal/state"
	"github.com/napctl/napctl/internal/util/process"
	"github.com/napctl/napctl/internal/util/ulimit"
	"github.com/napctl/napctl/internal/util/wait"
)

// runner runs the hooks of one node.
type runner struct {
	workspace *workspace.Workspace
	node      *fleet.Node
}

func (r runner) edit(ctx context.Context, edit func(*state.Hooks)) error {
	return r.workspace.Store.Commit(ctx, state.Change{Node: r.node.Name, Edit: func(record *state.Record) { edit(&record.Hooks) }})
}

// run runs one command of a hook, and journals it. The journal has none of its arguments.
func (r runner) run(ctx context.Context, action state.Action, hook fleet.Hook, args []string) error {
	name := cmp.Or(hook.Name, args[0])
	err := r.workspace.Journal(ctx, r.node.Name, action, name, func() error {
		running, err := r.takeTurn(ctx)
		if err != nil {
			return err
		}
		defer running.Close()
		defer os.Remove(running.Name()) // A file that stays has no lock.
		ctx, cancel := ulimit.WithTimeoutCause(process.WithInheritedFile(ctx, running), hook.Timeout, fmt.Errorf("it has not ended within %v", hook.Timeout))
		defer cancel()
		return process.Run(ctx, process.Command{Args: args, Dir: r.workspace.Dir, Env: hook.Env, Stdin: hook.Stdin})
	})
	if err != nil {
		return fmt.Errorf("its %s hook %q failed: %w", action, name, err)
	}
	return nil
}

// takeTurn returns a locked file, for the command to inherit. A command outlives a napctl that is killed, and keeps the lock. Without
// this wait it could take the node out of service after the next run had put it back. The wait ends with the longest timeout of the hooks.
func (r runner) takeTurn(ctx context.Context) (*os.File, error) {
	const pollEvery = 100 * time.Millisecond
	path := filepath.Join(r.workspace.Location.LocalDir(), fmt.Sprintf("hook-%.12x.lock", sha256.Sum256([]byte(r.node.Name))))
	var patience time.Duration
	for _, hook := range slices.Concat(r.node.BeforeStop, r.node.AfterStart) {
		patience = max(patience, hook.Timeout)
	}
	for deadline := time.Now().Add(patience); ctx.Err() == nil; wait.For(ctx, pollEvery) {
		file, err := os.OpenFile(path, os.O_RDONLY|os.O_CREATE, 0o644)
		if err != nil {
			return nil, err
		}
		// On a file system that has no locks, the command runs without one.
		if !errors.Is(syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB), syscall.EWOULDBLOCK) || time.Now().After(deadline) {
			return file, nil
		}
		_ = file.Close() // Nothing was written to it.
	}
	return nil, context.Cause(ctx)
}
