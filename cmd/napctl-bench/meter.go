package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"strings"
	"syscall"
	"time"
)

// meterArgument makes this program run the rest of its arguments as a command,
// and print what that used. Linux starts a child's peak memory at its parent's,
// so a parent that has held large fleets cannot measure a child directly.
const meterArgument = "--as-meter"

// noAWS gives the AWS SDK, which napctl links, no account and no host to reach.
var noAWS = []string{
	"AWS_EC2_METADATA_DISABLED=true", "AWS_ENDPOINT_URL=http://127.0.0.1:1",
	"AWS_ACCESS_KEY_ID=unused", "AWS_SECRET_ACCESS_KEY=unused",
}

type usage struct {
	time      time.Duration
	peakBytes int64
}

// measure runs a command, which must succeed, and discards its output.
func measure(ctx context.Context, command []string) (usage, error) {
	self, err := os.Executable()
	if err != nil {
		return usage{}, err
	}
	meter := exec.CommandContext(ctx, self, append([]string{meterArgument}, command...)...)
	meter.Env = append(os.Environ(), noAWS...)
	meter.Cancel = func() error { return meter.Process.Signal(syscall.SIGTERM) }
	var stderr strings.Builder
	meter.Stderr = &stderr
	output, err := meter.Output()
	if err != nil {
		return usage{}, fmt.Errorf("%s failed: %w\n%.2000s", command[0], err, stderr.String())
	}
	var used usage
	_, err = fmt.Sscan(string(output), &used.time, &used.peakBytes)
	return used, err
}

// serveAsMeter returns only if this process was not started by measure.
func serveAsMeter() {
	if len(os.Args) < 3 || os.Args[1] != meterArgument {
		return
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	command := exec.CommandContext(ctx, os.Args[2], os.Args[3:]...)
	command.Stderr = os.Stderr
	began := time.Now()
	err := command.Run()
	took := time.Since(began)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	peak := command.ProcessState.SysUsage().(*syscall.Rusage).Maxrss
	if runtime.GOOS != "darwin" {
		peak *= 1024 // Only macOS counts in bytes.
	}
	fmt.Println(took.Nanoseconds(), peak)
	os.Exit(0)
}
