package peer

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/napctl/napctl/internal/util/collect"
)

const isolatedVariable = "NAPCTL_TEST_ISOLATED"

// Isolate reports whether the test is in namespaces of its own, whose network is
// loopback alone. If it is not, Isolate runs it again in some, with env added,
// and the caller must return. Slurm's daemons need that, since they bind to every address.
func Isolate(t *testing.T, env ...string) bool {
	t.Helper()
	unshare, ip := Program(t, "unshare"), Program(t, "ip")
	if os.Getenv(isolatedVariable) != "" {
		// Slurm resolves with AI_ADDRCONFIG, which fails while 127.0.0.1 is the only address.
		run(t, exec.Command("sh", "-c", `"$0" link set lo up && "$0" addr add 127.0.0.2/8 dev lo && hostname localhost`, ip))
		return true
	}
	// With a pid namespace, whatever the daemons leave behind ends with the test.
	namespaces := []string{"--net", "--uts", "--pid", "--fork", "--kill-child", "--mount-proc"}
	if os.Geteuid() != 0 || exec.Command(unshare, append(namespaces, "true")...).Run() != nil {
		Missing(t, "this needs root, and the right to make namespaces")
	}
	// The shell stays as the first process, and reaps the orphans.
	again := exec.Command(unshare, append(namespaces, "sh", "-c", `"$@"; exit $?`, "sh", os.Args[0], "-test.v", "-test.run", "^"+strings.ReplaceAll(t.Name(), "/", "$/^")+"$")...)
	again.Args = append(again.Args, collect.Filter(os.Args[1:], func(arg string) bool { return !strings.HasPrefix(arg, "-test.") })...)
	again.Env = append(append(os.Environ(), isolatedVariable+"=1"), env...)
	if output := run(t, again); strings.Contains(output, "--- SKIP") {
		t.Skip(output)
	} else if !strings.Contains(output, "--- PASS: "+t.Name()) {
		t.Fatalf("the test did not run:\n%s", output)
	} else {
		t.Log(output)
	}
	return false
}
