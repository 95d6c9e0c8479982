package scheduler

import (
	"context"
	"fmt"
	"io"
	"path/filepath"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config"
	"github.com/napctl/napctl/internal/util/process"
	"github.com/napctl/napctl/internal/util/ulimit"
)

// maxOutput is what some 120,000 jobs take in the JSON of Slurm 25.11.
const maxOutput = 1 << 30

// Programs runs the programs of a queue block. Relative paths start at Dir.
type Programs struct {
	config.Queue
	Dir string
	// Unset has the prefixes of the inherited environment variables that would filter a listing. Setenv has NAME=VALUE entries to add.
	Unset, Setenv []string
	Stdin         string
}

// Command returns the argument list for one of the scheduler's own programs.
func (p Programs) Command(name string, args ...string) []string {
	if p.Path != "" {
		// Join would make a bare name of "./name".
		name = filepath.Clean(p.Path) + "/" + name
	}
	return append([]string{name}, args...)
}

// Run runs a command whose output is of no interest.
func (p Programs) Run(ctx context.Context, args []string) error {
	_, err := Read(ctx, p, args, func(io.Reader) (struct{}, error) { return struct{}{}, nil })
	return err
}

// Read parses the output of a command as it comes. A failure of the command goes before one of the parser.
func Read[T any](ctx context.Context, p Programs, args []string, parse func(io.Reader) (T, error)) (result T, err error) {
	ctx, cancel := ulimit.WithTimeoutCause(ctx, p.Timeout, fmt.Errorf("no answer within %v", p.Timeout))
	defer cancel()
	var unparsed error
	command := process.Command{Args: args, Dir: p.Dir, Env: p.Env, Unset: p.Unset, Setenv: p.Setenv, Stdin: fleet.NewSecret(p.Stdin)}
	err = process.Stream(ctx, command, maxOutput, func(output io.Reader) { result, unparsed = parse(output) })
	if err == nil && unparsed != nil {
		err = fmt.Errorf("%s: %s", args[0], command.Excerpt(unparsed.Error()))
	}
	return result, err
}
