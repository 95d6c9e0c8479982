package wrappers

import (
	"os"
	"os/exec"
	"os/signal"
	"syscall"
	"testing"
)

func TestNohupReachesTheProgram(t *testing.T) {
	const isUnderNohup = "NAPCTL_TEST_NOHUP"
	if os.Getenv(isUnderNohup) == "" {
		again := exec.Command("sh", "-c", `trap "" HUP; exec "$@"`, "sh", os.Args[0], "-test.run=^"+t.Name()+"$")
		again.Env = append(os.Environ(), isUnderNohup+"=1")
		if output, err := again.CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, output)
		}
		return
	}
	// A wrapper does this while it starts its nodes.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP)
	if status, err := Run([]string{"sh", "-c", "kill -HUP $$"}, nil); err != nil || status.Signaled() {
		t.Errorf("the program ended with %v, %v", status.Signal(), err)
	}
}
