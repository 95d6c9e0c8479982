package main

import (
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"syscall"
	"testing"

	"github.com/napctl/napctl/internal/testing/peer"
)

// binary is the built napctl, which every test here drives.
var binary string

func TestMain(m *testing.M) {
	// With the product linked into the tests, a change to it voids their cached results.
	runtime.KeepAlive(main)
	// Under nohup or in a script's background these are ignored, and the binary would inherit that. One that is caught is not inherited.
	for _, s := range []os.Signal{syscall.SIGHUP, syscall.SIGINT} {
		if signal.Ignored(s) {
			signal.Notify(make(chan os.Signal, 1), s)
		}
	}
	os.Exit(buildAndRun(m))
}

// builtVariable hands the binary to a test that runs itself again in a namespace.
const builtVariable = "NAPCTL_TEST_BINARY"

func buildAndRun(m *testing.M) int {
	binary = os.Getenv(builtVariable)
	if binary != "" {
		return m.Run()
	}
	dir, err := os.MkdirTemp("", "napctl-test")
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	defer os.RemoveAll(dir)
	binary = filepath.Join(dir, "napctl")
	info, _ := debug.ReadBuildInfo()
	race := slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
	build := exec.Command("go", "build", "-buildvcs=false", fmt.Sprint("-race=", race), "-o", binary, ".")
	if output, err := build.CombinedOutput(); err != nil {
		fmt.Fprintf(os.Stderr, "%s: %v\n%s", build, err, output)
		return 1
	}
	return m.Run()
}

// environment is all that the binary is given. Its AWS SDK cannot leave loopback, and Slurm's commands look for no controller.
func environment() []string {
	return []string{
		"PATH=" + filepath.Dir(binary) + string(os.PathListSeparator) + os.Getenv("PATH"),
		"GORACE=atexit_sleep_ms=0",
		"AWS_EC2_METADATA_DISABLED=true",
		"AWS_ACCESS_KEY_ID=dummy-access-key",
		"AWS_SECRET_ACCESS_KEY=dummy-secret-key",
		"AWS_REGION=" + peer.EC2Region,
		"AWS_ENDPOINT_URL=http://127.0.0.1:1",
		"SLURM_CONF=" + os.DevNull,
		"AWS_CONFIG_FILE=" + os.DevNull,
		"AWS_SHARED_CREDENTIALS_FILE=" + os.DevNull,
	}
}
