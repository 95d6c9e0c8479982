package process

import (
	"context"
	"fmt"
	"io"

	"github.com/napctl/napctl/internal/util/ulimit"
)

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
