package exec

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/util/fault"
	"github.com/napctl/napctl/internal/util/process"
	"github.com/napctl/napctl/internal/util/ssh"
	"github.com/napctl/napctl/internal/util/ulimit"
	"github.com/napctl/napctl/providers"
)

const defaultStatusTimeout = 30 * time.Second

var attributeOf = map[fleet.Operation]string{fleet.PowerOn: "on", fleet.Shutdown: "off", fleet.Cut: "cut"}

type provider struct {
	dir string
}

func (p provider) Read(ctx context.Context, device fleet.Device) (providers.State, error) {
	timeout := cmp.Or(device.Settings.Get("timeout").Duration, defaultStatusTimeout)
	ctx, cancel := ulimit.WithTimeoutCause(ctx, timeout, fmt.Errorf("no answer within its timeout of %v", timeout))
	defer cancel()

	err := p.run(ctx, device, "status")
	if err == nil {
		return providers.On, nil
	}
	exit, exited := errors.AsType[*process.ExitError](err)
	if !exited || neverRan(err) {
		return providers.Unknown, fmt.Errorf("the status command failed: %w", err)
	}
	if !slices.Contains(device.Settings.Get("off_codes").IntList, exit.Code) {
		return providers.Unknown, fmt.Errorf("the status command gave neither 0 nor one of off_codes: %w", err)
	}
	return providers.Off, nil
}

func (p provider) Switch(ctx context.Context, device fleet.Device, op fleet.Operation) error {
	if !device.Offers(op) {
		return fmt.Errorf("the power block has no command for the operation %q", op)
	}
	attribute := attributeOf[op]
	err := p.run(ctx, device, attribute)
	// ssh fails like this when the host goes down under it.
	if ssh.Failed(err) && !neverRan(err) {
		return fmt.Errorf("%w: %w", providers.ErrUnconfirmed, err)
	}
	if err != nil {
		return fmt.Errorf("the %s command failed: %w", attribute, err)
	}
	return nil
}

func (provider) Close() error { return nil }

func (p provider) run(ctx context.Context, device fleet.Device, attribute string) error {
	command := process.Command{
		Args:  device.Settings.Get(attribute).TextList,
		Dir:   p.dir,
		Env:   device.Settings.Get("env").SecretMap,
		Stdin: device.Settings.Get("stdin").Secret,
	}
	if !device.Settings.Has("via") {
		err := process.Run(ctx, command)
		// The command may be ssh itself, or a script that ends in it.
		if ssh.IsLocalFault(err) {
			return fault.Mark(err, providers.ErrLocal)
		}
		return providers.MarkIfLocal(err)
	}
	command, err := overSSH(command, device.Settings)
	if err != nil {
		return fault.Mark(err, providers.ErrLocal)
	}
	err = providers.MarkIfLocal(process.Run(ctx, command))
	return cmp.Or(sshFailure(err), err)
}

func neverRan(err error) bool {
	return errors.Is(err, providers.ErrRefused) || errors.Is(err, providers.ErrUnreachable) || errors.Is(err, providers.ErrLocal)
}

// Inspect looks for the programs of the commands, and runs none. It shows no argument, since a user may have written a password there.
func (p provider) Inspect(_ context.Context, device fleet.Device) (found providers.Inspection, _ error) {
	if device.Settings.Has("via") {
		found.Add("commands", "run over SSH, so their programs were not looked for")
		return found, nil
	}
	for _, op := range device.Operations {
		name := attributeOf[op]
		program := device.Settings.Get(name).TextList[0]
		path := program
		if strings.Contains(program, "/") && !filepath.IsAbs(program) {
			path, _ = filepath.Abs(filepath.Join(p.dir, program))
		}
		if _, err := exec.LookPath(path); err != nil {
			found.Warnf("the %s command will fail, since %s is missing or cannot be run by this user", name, program)
		} else {
			found.Add(name+" command", program+" (not tried)")
		}
	}
	return found, nil
}
