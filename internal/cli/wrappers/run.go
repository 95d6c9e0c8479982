package wrappers

import (
	"io"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/napctl/napctl/internal/util/process"
)

var passedOn = []os.Signal{syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGUSR1, syscall.SIGUSR2}

// ignored is as napctl was started, as by nohup. It is noted at once, since to catch a signal ends its being ignored.
var ignored = slices.DeleteFunc(slices.Clone(passedOn), func(s os.Signal) bool { return !signal.Ignored(s) })

// Run runs a program on napctl's own terminal, passes signals on to it, and returns how it ended.
// If seen is set it gets a copy of the output.
func Run(args []string, seen io.Writer) (syscall.WaitStatus, error) {
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	if seen != nil {
		cmd.Stdout = io.MultiWriter(seen, os.Stdout)
	}
	// sbatch and qsub would store the site's secrets with the job.
	cmd.Env = process.WithoutSecrets(os.Environ())
	signals := make(chan os.Signal, len(passedOn))
	for _, each := range passedOn {
		if slices.Contains(ignored, each) {
			signal.Ignore(each) // The program inherits that.
		} else {
			signal.Notify(signals, each)
		}
	}
	if err := cmd.Start(); err != nil {
		return 0, err
	}
	go func() {
		for received := range signals {
			// The keyboard's signals have reached the program already.
			if received != syscall.SIGINT && received != syscall.SIGQUIT || !isInForeground() {
				_ = cmd.Process.Signal(received) // It may have ended.
			}
		}
	}()
	_ = cmd.Wait() // The status tells.
	return cmd.ProcessState.Sys().(syscall.WaitStatus), nil
}

func isInForeground() bool {
	terminal, err := os.Open("/dev/tty")
	if err != nil {
		return false
	}
	defer terminal.Close()
	group, err := unix.IoctlGetInt(int(terminal.Fd()), unix.TIOCGPGRP)
	return err == nil && group == syscall.Getpgrp()
}

// ExitLike ends napctl as the program ended. A shell ends a loop only if its child died of the interrupt.
func ExitLike(status syscall.WaitStatus) {
	if !status.Signaled() {
		os.Exit(status.ExitStatus())
	}
	// For any other signal Go would print its stacks, or do nothing.
	if fatal := status.Signal(); slices.Contains([]syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGKILL}, fatal) {
		signal.Reset(fatal)
		_ = syscall.Kill(os.Getpid(), fatal)
		time.Sleep(time.Second)
	}
	os.Exit(128 + int(status.Signal()))
}
