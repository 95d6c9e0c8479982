package process

import (
	"context"
	"fmt"
	"io"
)

// Connect runs a command with conn as its input and output, until it ends or
// ctx does, and says how it ended. The caller then closes conn. The command's
// Stdin must be empty.
func Connect(ctx context.Context, c Command, conn io.ReadWriter) error {
	program, stderr := printable(c.Args[0]), &tail{}
	cmd := c.prepare(ctx)
	cmd.Stdout, cmd.Stderr = conn, stderr
	// With conn as Stdin, Wait would not return before the next input.
	stdin, err := cmd.StdinPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return fmt.Errorf("%w %s: %w", ErrNotRun, program, startFailure(err))
	}
	go func() { _, _ = io.Copy(stdin, conn) }()
	if err = cmd.Wait(); cmd.ProcessState != nil && cmd.ProcessState.Exited() {
		err = &ExitError{Code: cmd.ProcessState.ExitCode(), program: program}
	} else {
		err = fmt.Errorf("%s did not finish: %w", program, err)
	}
	if excerpt := stderr.excerpt(c.secrets()); excerpt != "" {
		return fmt.Errorf("%w: %s", err, excerpt)
	}
	return err
}
