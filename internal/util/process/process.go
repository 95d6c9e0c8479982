// Package process runs the commands that a configuration names. A command is an argument list that never goes through a shell. It
// runs without a terminal, and its secrets are kept out of errors.
package process

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/util/collect"
	"github.com/napctl/napctl/internal/util/fault"
	"github.com/napctl/napctl/internal/util/trace"
	"github.com/napctl/napctl/internal/util/ulimit"
)

const (
	// Variables with this prefix hold every secret of the configuration.
	variablePrefix = "NAPCTL_VAR_"
	// How long a command's pipes may stay open after it has ended. A daemon
	// that it started could hold them for good.
	pipeGrace = 250 * time.Millisecond
	// A command whose stdout is wanted gets longer, so that the output arrives even on a busy machine.
	outputGrace = 5 * time.Second
)

// ErrNotRun is wrapped by the error of a command that never started, and which therefore says nothing about a device.
var ErrNotRun = errors.New("cannot run")

// Command is a program to run.
type Command struct {
	// Args is the program and its arguments. A bare name is looked up in
	// napctl's own PATH, and a relative path starts at Dir.
	Args []string
	Dir  string
	// Env is added to napctl's own environment, less the variables that hold secrets.
	Env   map[string]fleet.Secret
	Stdin fleet.Secret
	// Unset has prefixes of variables that are not inherited. Setenv has NAME=VALUE entries that are no secret.
	Unset, Setenv []string
	// Hidden are further secrets to keep out of errors.
	Hidden []fleet.Secret
	// QuoteStdout adds stdout to the excerpt in an error, for a program that prints its errors there.
	QuoteStdout bool
}

// ExitError says that a command chose to exit with a code other than 0. A
// command that was killed, or never began, gives some other error.
type ExitError struct {
	Code int

	program string
}

func (e *ExitError) Error() string { return fmt.Sprintf("%s exited with code %d", e.program, e.Code) }

// ErrKilled is in the error of a command that a signal ended, other than one from napctl.
var ErrKilled = errors.New("did not finish")

// NeverRan reports whether a command was not started, or exited as a shell does that cannot find or run a program.
func NeverRan(err error) bool {
	const notExecutable, notFound = 126, 127
	exit, exited := errors.AsType[*ExitError](err)
	return errors.Is(err, ErrNotRun) || exited && (exit.Code == notExecutable || exit.Code == notFound)
}

type inheritedFilesKey struct{}

// WithInheritedFile makes each command that is run under the context inherit a file. A lock on
// the file then lasts for as long as the command does, even if napctl is killed first.
func WithInheritedFile(ctx context.Context, file *os.File) context.Context {
	return context.WithValue(ctx, inheritedFilesKey{}, []*os.File{file})
}

// Run returns nil if the command exits 0. If ctx ends first, the command and its children are killed, and the error wraps the
// context's cause. An error ends with an excerpt of the command's stderr. Stdout is discarded. Under a low limit on processes or
// open files, Run first waits for a slot, as ulimit.Run does.
func Run(ctx context.Context, c Command) error { return run(ctx, c, nil) }

// Output is Run for a program whose standard output is wanted. More than limit bytes of it is an error.
func Output(ctx context.Context, c Command, limit int) (output []byte, err error) {
	if err = Stream(ctx, c, limit, func(r io.Reader) { output, _ = io.ReadAll(r) }); err != nil { // The pipe has no error of its own.
		return nil, err
	}
	return output, nil
}

// Stream is Output for a caller that reads the output as it comes. What read has made of it counts only if there is no error.
func Stream(ctx context.Context, c Command, limit int, read func(io.Reader)) error {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	reader, writer := io.Pipe()
	var reading sync.WaitGroup
	reading.Go(func() {
		read(reader)
		_, _ = io.Copy(io.Discard, reader)
	})
	err := run(ctx, c, &limitedOutput{writer, limit, func() { stop(fmt.Errorf("it printed more than %d MiB", limit>>20)) }})
	err = cmp.Or(err, context.Cause(ctx))
	_ = writer.Close()
	reading.Wait()
	return err
}

// limitedOutput keeps each write by itself. One growing slice would take several times the limit before it reached it.
type limitedOutput struct {
	to       io.Writer
	room     int
	overflow func()
}

func (b *limitedOutput) Write(p []byte) (int, error) {
	b.room -= len(p)
	if b.room < 0 {
		b.overflow()
		return len(p), nil
	}
	return b.to.Write(p)
}

func run(ctx context.Context, c Command, stdout io.Writer) error {
	if len(c.Args) == 0 {
		return fault.Mark(errors.New("the command is empty"), ErrNotRun)
	}
	if err := c.secretErr(); err != nil {
		return c.notRun(err)
	}
	began := time.Now()
	err := ulimit.Run(ctx, ulimit.Command, func() error { return runOnce(ctx, c, stdout) })
	// Not the arguments, where a user may have written a password.
	trace.Exchange(ctx, "exec", began, c.Args[0], "exit code 0", err)
	if errors.Is(err, ulimit.ErrNoPlace) {
		return c.notRun(err)
	}
	return err
}

func runOnce(ctx context.Context, c Command, stdout io.Writer) error {
	program := printable(c.Args[0])
	stderr := &tail{}
	cmd := c.prepare(ctx)
	cmd.Stdout, cmd.Stderr = stdout, stderr
	if c.QuoteStdout {
		cmd.Stdout = stderr
	}
	if stdout != nil {
		cmd.WaitDelay = outputGrace
	}
	if err := ulimit.Starting(ctx, cmd.Start); err != nil {
		if ctx.Err() != nil {
			return fault.Mark(fmt.Errorf("%s was not run: %w", program, context.Cause(ctx)), ErrNotRun)
		}
		return c.notRun(startFailure(err))
	}

	awaitExit(cmd.Process.Pid)
	err := cmd.Wait()
	switch state := cmd.ProcessState; {
	case state != nil && state.Success() && stdout != nil && err != nil:
		// Partial output would look complete to the caller.
		err = fmt.Errorf("the output of %s was cut short: %w", program, err)
	case state != nil && state.Success():
		return nil
	case ctx.Err() != nil:
		// Ahead of the exit code, which may be a script's reaction to our killing its child.
		err = fmt.Errorf("%s was stopped: %w", program, context.Cause(ctx))
	case state != nil && state.Exited():
		err = &ExitError{Code: state.ExitCode(), program: program}
	default:
		err = fmt.Errorf("%s %w: %w", program, ErrKilled, err)
	}
	return c.withStderr(err, stderr)
}

// withStderr adds the end of the command's stderr to err, without secrets.
func (c Command) withStderr(err error, stderr *tail) error {
	if excerpt := stderr.excerpt(c.secrets()); excerpt != "" {
		return fmt.Errorf("%w: %s", err, excerpt)
	}
	return err
}

func (c Command) secretErr() error { return cmp.Or(c.Stdin.Err(), fleet.SecretsErr(c.Env)) }

func (c Command) notRun(cause error) error {
	return fmt.Errorf("%w %s: %w", ErrNotRun, printable(c.Args[0]), cause)
}

// Excerpt makes some of the command's output fit to be shown, as Run does with its stderr.
func (c Command) Excerpt(output string) string {
	return (&tail{kept: []byte(output)}).excerpt(c.secrets())
}

func (c Command) prepare(ctx context.Context) *exec.Cmd {
	cmd := exec.CommandContext(ctx, c.Args[0], c.Args[1:]...)
	cmd.Dir = c.Dir
	cmd.Env = append(slices.DeleteFunc(WithoutSecrets(cmd.Environ()), func(entry string) bool {
		return slices.ContainsFunc(c.Unset, func(prefix string) bool { return strings.HasPrefix(entry, prefix) })
	}), c.Setenv...)
	for name, value := range c.Env {
		cmd.Env = append(cmd.Env, name+"="+value.Reveal())
	}
	if stdin := c.Stdin.Reveal(); stdin != "" {
		cmd.Stdin = strings.NewReader(stdin)
	}
	// A session is a process group with no terminal: Ctrl-C does not reach it,
	// and a password prompt fails at once where it would otherwise hang.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.ExtraFiles, _ = ctx.Value(inheritedFilesKey{}).([]*os.File)
	cmd.Cancel = func() error {
		err := syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL)
		if errors.Is(err, syscall.ESRCH) {
			return os.ErrProcessDone
		}
		return err
	}
	cmd.WaitDelay = pipeGrace
	return cmd
}

func (c Command) secrets() []string {
	all := slices.Concat([]fleet.Secret{c.Stdin}, slices.Collect(maps.Values(c.Env)), c.Hidden)
	return collect.Map(all, fleet.Secret.Reveal)
}

// startFailure drops the layers of err that only repeat the program's name.
func startFailure(err error) error {
	if lookup, ok := errors.AsType[*exec.Error](err); ok {
		return lookup.Err
	}
	if path, ok := errors.AsType[*fs.PathError](err); ok && path.Op != "chdir" {
		return path.Err
	}
	return err
}

// Connect runs a command with conn as its stdin and stdout, until the command or ctx ends. The error says how it ended. The caller
// then closes conn. The command's Stdin must be empty. Connect takes no slot from package ulimit, so the caller must hold one.
func Connect(ctx context.Context, c Command, conn io.ReadWriter) error {
	if err := c.secretErr(); err != nil {
		return c.notRun(err)
	}
	program, stderr := printable(c.Args[0]), &tail{}
	cmd := c.prepare(ctx)
	cmd.Stdout, cmd.Stderr = conn, stderr
	var stdin io.Writer
	err := ulimit.Starting(ctx, func() (err error) {
		// With conn as Stdin, Wait would not return before the next input.
		if stdin, err = cmd.StdinPipe(); err != nil {
			return err
		}
		return cmd.Start()
	})
	if err != nil {
		return c.notRun(startFailure(err))
	}
	go func() { _, _ = io.Copy(stdin, conn) }()
	awaitExit(cmd.Process.Pid)
	err = cmd.Wait()
	if cmd.ProcessState != nil && cmd.ProcessState.Exited() {
		err = &ExitError{Code: cmd.ProcessState.ExitCode(), program: program}
	} else {
		err = fmt.Errorf("%s did not finish: %w", program, err)
	}
	return c.withStderr(err, stderr)
}
