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

// Program returns the path of a peer's program, or skips the test and names it.
func Program(t testing.TB, name string) string {
	t.Helper()
	// Debian keeps daemons outside an ordinary user's PATH.
	for _, candidate := range []string{name, "/usr/sbin/" + name} {
		if path, err := exec.LookPath(candidate); err == nil {
			return path
		}
	}
	if os.Getenv(RequireVariable) != "" {
		t.Fatalf("%s is not installed, and %s is set", name, RequireVariable)
	}
	t.Skipf("%s is not installed", name)
	return ""
}
