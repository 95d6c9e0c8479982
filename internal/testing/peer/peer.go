// Package peer starts the real servers that napctl's tests run against, on
// loopback and on free ports. Only tests import it.
package peer

import (
	"os"
	"os/exec"
	"testing"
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
