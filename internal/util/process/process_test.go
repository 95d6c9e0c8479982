package process

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/napctl/napctl/fleet"
)

func shell(t *testing.T, script string) Command {
	return Command{Args: []string{"sh", "-c", script}, Dir: t.TempDir()}
}

// fifo makes a named pipe in the command's directory. Opening it waits for the
// script to open it, and reading it to the end waits for every holder to exit.
func fifo(t *testing.T, c Command) string {
	path := filepath.Join(c.Dir, "fifo")
	if err := syscall.Mkfifo(path, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func pidIn(t *testing.T, path string) int {
	text, err := os.ReadFile(path)
	pid, _ := strconv.Atoi(strings.TrimSpace(string(text)))
	if err != nil || pid <= 1 {
		t.Fatalf("%s holds %q: %v", path, text, err)
	}
	return pid
}

func TestArgumentsMeetNoShell(t *testing.T) {
	c := shell(t, `printf %s "$0" >argument`)
	const argument = `a b; $HOME * "c"`
	c.Args = append(c.Args, argument)
	if err := Run(t.Context(), c); err != nil {
		t.Fatal(err)
	}
	if got, _ := os.ReadFile(filepath.Join(c.Dir, "argument")); string(got) != argument {
		t.Errorf("the argument arrived as %q", got)
	}
}

func TestRelativeProgramStartsAtDir(t *testing.T) {
	dir := t.TempDir()
	if err := os.Symlink("/bin/sh", filepath.Join(dir, "sh")); err != nil {
		t.Fatal(err)
	}
	if err := Run(t.Context(), Command{Args: []string{"./sh", "-c", "true"}, Dir: dir}); err != nil {
		t.Error(err)
	}
}

func TestChildGetsItsOwnSecretsAndNoOthers(t *testing.T) {
	t.Setenv("NAPCTL_VAR_password", "other")
	t.Setenv("INHERITED", "kept")
	t.Setenv("TOKEN", "replaced")
	c := shell(t, `test "$INHERITED/$TOKEN/$(cat)/${NAPCTL_VAR_password-unset}" = kept/one/two/unset`)
	c.Env, c.Stdin = map[string]fleet.Secret{"TOKEN": fleet.NewSecret("one")}, fleet.NewSecret("two")
	if err := Run(t.Context(), c); err != nil {
		t.Error(err)
	}
}

func TestErrors(t *testing.T) {
	for want, tc := range map[string]struct {
		args []string
		code int
	}{
		"sh exited with code 7: no such outlet": {[]string{"sh", "-c", "echo out; echo no such outlet >&2; exit 7"}, 7},
		"sh did not finish: signal: killed":     {[]string{"sh", "-c", "kill -9 $$"}, 0},
		"the command is empty":                  {nil, 0},

		"cannot run ./absent: no such file or directory":       {[]string{"./absent"}, 0},
		"cannot run ls -l: executable file not found in $PATH": {[]string{"ls -l"}, 0},
	} {
		err := Run(t.Context(), Command{Args: tc.args, Dir: t.TempDir()})
		code := 0
		if exit, ok := errors.AsType[*ExitError](err); ok {
			code = exit.Code
		}
		if err == nil || err.Error() != want || code != tc.code {
			t.Errorf("got %v with code %d, want %q with code %d", err, code, want, tc.code)
		}
	}
}

func TestEndOfContextKillsGrandchildren(t *testing.T) {
	c := shell(t, "sleep 3600 >fifo & wait")
	path := fifo(t, c)
	ctx, cancel := context.WithCancel(t.Context())
	done := make(chan error)
	go func() { done <- Run(ctx, c) }()
	held, err := os.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer held.Close()
	cancel()
	if err := <-done; !errors.Is(err, context.Canceled) {
		t.Errorf("Run = %v, want the context's error", err)
	}
	if _, err := io.ReadAll(held); err != nil {
		t.Error(err)
	}
}

func TestChildIsOutOfReachOfCtrlC(t *testing.T) {
	c := shell(t, "echo $$ >fifo; exec sleep 3600")
	path := fifo(t, c)
	ctx, cancel := context.WithCancel(t.Context())
	done := make(chan error)
	go func() { done <- Run(ctx, c) }()
	pid := pidIn(t, path)
	if group, err := syscall.Getpgid(pid); group != pid {
		t.Errorf("process %d is in group %d (%v), want its own", pid, group, err)
	}
	cancel()
	if <-done == nil {
		t.Error("a killed command succeeded")
	}
}

func TestDaemonHoldingThePipesIsNeitherAwaitedNorKilled(t *testing.T) {
	c := shell(t, "exec 3<&0; sleep 3600 <&3 & echo $! >pid")
	c.Stdin = fleet.NewSecret(strings.Repeat("more than a pipe holds\n", 50_000))
	if err := Run(t.Context(), c); err != nil {
		t.Error(err)
	}
	if err := syscall.Kill(pidIn(t, filepath.Join(c.Dir, "pid")), syscall.SIGKILL); err != nil {
		t.Errorf("the daemon did not outlive the command: %v", err)
	}
}
