// Package peer starts the real servers that napctl's tests run against, on
// loopback and on free ports. Only tests import it.
package peer

import (
	"bytes"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

// RequireVariable names the environment variable that turns the skip for a
// missing peer into a failure.
const RequireVariable = "NAPCTL_REQUIRE_PEERS"

// Program returns the path of a peer's program, or skips the test and names it. Every peer
// is found through Program, so this is also where go test -short skips the tests that need one.
func Program(t testing.TB, name string) string {
	t.Helper()
	if testing.Short() {
		t.Skipf("-short leaves out the tests that run a real %s", name)
	}
	// Debian keeps daemons outside an ordinary user's PATH.
	for _, candidate := range []string{name, "/usr/sbin/" + name} {
		if path, err := exec.LookPath(candidate); err == nil {
			return path
		}
	}
	Missing(t, name+" is not installed")
	return ""
}

// Missing skips a test for want of something that the clause names.
func Missing(t testing.TB, clause string) {
	t.Helper()
	if os.Getenv(RequireVariable) != "" {
		t.Fatalf("%s, and %s is set", clause, RequireVariable)
	}
	t.Skip(clause)
}

// must ends the test at an error.
func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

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

func answersOK(client *http.Client, url string) bool {
	response, err := client.Get(url)
	return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
}

func accepts(port int) bool {
	conn, err := net.Dial("tcp", loopbackAt(port))
	return err == nil && conn.Close() == nil
}

func answersDatagram(address string, request []byte) bool {
	conn, err := net.Dial("udp", address)
	if err != nil {
		return false
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(time.Second))
	_, _ = conn.Write(request)
	reply := make([]byte, 1500)
	n, err := conn.Read(reply)
	// A socket that is handed the very port that it calls hears itself.
	return err == nil && !bytes.Equal(reply[:n], request)
}
