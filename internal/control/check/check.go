// Package check makes one attempt at a node's ready or idle check.
package check

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"path/filepath"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/util/fault"
	"github.com/napctl/napctl/internal/util/process"
	"github.com/napctl/napctl/internal/util/ulimit"
	"github.com/napctl/napctl/internal/util/web"
)

// For a check that sets none: no attempt may go on for ever.
const defaultTimeout = 10 * time.Second

// ErrCannotRun is in the error of a check that could not be made, and so says nothing of the node.
var ErrCannotRun = errors.New("the check cannot be run")

// Run returns nil if the check passes, and otherwise an error that says why
// not and holds no secret. Relative paths start at dir.
func Run(ctx context.Context, dir string, c fleet.Check) error {
	timeout := cmp.Or(c.Timeout, defaultTimeout)
	ctx, cancel := ulimit.WithTimeoutCause(ctx, timeout, fmt.Errorf("no answer within %v", timeout))
	defer cancel()
	err := attempt(ctx, dir, c)
	if process.NeverRan(err) || errors.Is(err, process.ErrKilled) || errors.Is(err, web.ErrNotSent) ||
		fault.IsShortage(err) || errors.Is(err, ulimit.ErrNoPlace) {
		return fault.Mark(err, ErrCannotRun)
	}
	return err
}

func attempt(ctx context.Context, dir string, c fleet.Check) error {
	switch c.Kind {
	case fleet.CheckTCP:
		return ulimit.Run(ctx, ulimit.Socket, func() error { return connect(ctx, c.Address) })
	case fleet.CheckHTTP:
		return fetch(ctx, dir, c)
	case fleet.CheckExec:
		return process.Run(ctx, process.Command{Args: c.Command, Dir: dir, Env: c.Env, Stdin: c.Stdin})
	case fleet.CheckNagios:
		return runPlugin(ctx, dir, c)
	case fleet.CheckSSH:
		return checkActivity(ctx, dir, c.SSH)
	default:
		return fault.Mark(fmt.Errorf("%q is not a kind of check", c.Kind), ErrCannotRun)
	}
}

// The exit codes of a Nagios plugin, after 0 for OK.
const (
	pluginWarning = iota + 1
	pluginCritical
	pluginUnknown
)

// sshFailure is what ssh exits with for a host that is down, which says as much of the node as a refused connection.
const sshFailure = 255

func runPlugin(ctx context.Context, dir string, c fleet.Check) error {
	err := process.Run(ctx, process.Command{Args: c.Command, Dir: dir, Env: c.Env, Stdin: c.Stdin, QuoteStdout: true})
	switch exit, exited := errors.AsType[*process.ExitError](err); {
	case !exited || exit.Code == sshFailure && filepath.Base(c.Command[0]) == "ssh":
		return err
	case exit.Code == pluginWarning && c.WarningPasses:
		return nil
	case exit.Code == pluginWarning:
		return fmt.Errorf("WARNING: %w", err)
	case exit.Code == pluginCritical:
		return fmt.Errorf("CRITICAL: %w", err)
	case exit.Code == pluginUnknown:
		return fault.Mark(fmt.Errorf("UNKNOWN: %w", err), ErrCannotRun)
	default:
		return fault.Mark(err, ErrCannotRun)
	}
}

func connect(ctx context.Context, address string) error {
	var dialer net.Dialer
	conn, err := dialer.DialContext(ctx, "tcp", address)
	if err != nil {
		return fmt.Errorf("cannot connect to %s: %w", address, web.Reason(ctx, err))
	}
	_ = conn.Close() // It has passed, however the connection ends.
	return nil
}

// fetch uses no proxy, so that the answer is the node's own, now.
func fetch(ctx context.Context, dir string, c fleet.Check) error {
	switch got, err := web.Send(ctx, web.Request{URL: c.URL, CAFile: c.CAFile, Dir: dir}); {
	case err != nil:
		return err
	case c.Status != 0 && got != c.Status:
		return fmt.Errorf("the HTTP status is %d, not %d", got, c.Status)
	case c.Status == 0 && got/100 != 2:
		return fmt.Errorf("the HTTP status is %d, not 2xx", got)
	default:
		return nil
	}
}
