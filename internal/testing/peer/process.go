package peer

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

const startTimeout = time.Minute

// start runs a server until the test ends, and returns once ready says so.
func start(t testing.TB, cmd *exec.Cmd, ready func() bool) {
	t.Helper()
	log, err := os.Create(filepath.Join(t.TempDir(), "output"))
	must(t, err)
	defer log.Close()
	cmd.Stdout, cmd.Stderr = log, log
	// Its own process group, so that the scripts that it spawns end with it.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	must(t, cmd.Start())
	t.Cleanup(func() {
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL)
		_ = cmd.Wait()
	})
	awaitReady(t, cmd.Path, log.Name(), ready)
}

// awaitReady polls ready. After startTimeout it ends the test, and shows the program's log.
func awaitReady(t testing.TB, program, logPath string, ready func() bool) {
	t.Helper()
	for deadline := time.Now().Add(startTimeout); !ready(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			output, _ := os.ReadFile(logPath)
			t.Fatalf("%s did not come up:\n%s", program, output)
		}
	}
}

// run returns the standard output of a command, which must succeed.
func run(t testing.TB, cmd *exec.Cmd) string {
	t.Helper()
	var stderr strings.Builder
	cmd.Stderr = &stderr
	output, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s%s", cmd, err, output, &stderr)
	}
	return string(output)
}
