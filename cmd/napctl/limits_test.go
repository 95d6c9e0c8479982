package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/napctl/napctl/internal/testing/peer"
)

// scriptedNodes has scripts that fork, and timeouts that are shorter than the whole run takes under the limits here.
const scriptedNodes = `
node "w[1-150]" {
  power "exec" {
    status    = ["sh", "-c", "sleep 0.5 | cat"]
    off_codes = [3]
    timeout   = "5s"
  }
  ready "exec" {
    command = ["sh", "-c", "sleep 0.1 | cat"]
    timeout = "5s"
  }
}`

func newBareSite(t testing.TB, config string) *site {
	s := &site{t: t, dir: t.TempDir(), env: environment()}
	s.write("main.hcl", config)
	return s
}

// startStatus runs status by way of a command that limits it.
func (s *site) startStatus(command ...string) *process {
	s.t.Helper()
	return s.prepareCommand(exec.Command(command[0], append(command[1:], "status")...)).launch()
}

func (p *process) wantAllReady(nodes int) {
	p.t.Helper()
	p.wantExit(0).wantText(fmt.Sprintf("\n%d on", nodes))
	if strings.Contains(p.printed(), "check") {
		p.t.Errorf("a check failed:\n%s", p.printed())
	}
}

func TestAProcessLimitOnlySlowsNapctlDown(t *testing.T) {
	t.Parallel()
	prlimit, setpriv := peer.Program(t, "prlimit"), peer.Program(t, "setpriv")
	if os.Geteuid() != 0 {
		peer.Missing(t, "this needs root, to become a user who has no other processes")
	}
	s, user := newBareSite(t, scriptedNodes), 100_000+os.Getpid()
	program, err := os.ReadFile(binary)
	must(t, err)
	must(t, os.WriteFile(s.path("napctl"), program, 0o700))
	for _, path := range []string{filepath.Dir(s.dir), s.dir, s.path("napctl"), s.path("main.hcl")} {
		must(t, os.Chown(path, user, user))
	}
	// Go would make a thread for each of so many cores.
	s.env = append(s.env, "GOMAXPROCS=128")
	id := strconv.Itoa(user)
	s.startStatus(prlimit, "--nproc=80", setpriv, "--reuid", id, "--regid", id, "--clear-groups", "./napctl").wantAllReady(150)
}

func TestACgroupsLimitOnlySlowsNapctlDown(t *testing.T) {
	t.Parallel()
	// These are where versions 1 and 2 are mounted.
	for _, mount := range []string{"/sys/fs/cgroup/pids", "/sys/fs/cgroup"} {
		if _, err := os.Stat(mount + "/cgroup.procs"); err != nil {
			continue
		}
		group, err := os.MkdirTemp(mount, "napctl-test")
		if err != nil {
			continue
		}
		t.Cleanup(func() { _ = os.Remove(group) })
		if os.WriteFile(group+"/pids.max", []byte("200"), 0o600) == nil {
			// Two share the limit, as a daemon and an administrator's command may.
			command := []string{"sh", "-c", `echo $$ >"$0/cgroup.procs" && exec "$@"`, group, binary}
			first, second := newBareSite(t, scriptedNodes).startStatus(command...), newBareSite(t, scriptedNodes).startStatus(command...)
			first.wantAllReady(150)
			second.wantAllReady(150)
			return
		}
	}
	peer.Missing(t, "this needs root, and the right to make a cgroup with pids.max")
}

func TestADescriptorLimitOnlySlowsCommandsDown(t *testing.T) {
	t.Parallel()
	newBareSite(t, scriptedNodes).startStatus(peer.Program(t, "prlimit"), "--nofile=96", binary).wantAllReady(150)
}

func TestADescriptorLimitOnlySlowsTheNetworkDown(t *testing.T) {
	t.Parallel()
	const each = 60
	prlimit, pdu := peer.Program(t, "prlimit"), peer.StartPDU(t, peer.PDUOptions{Outlets: peer.APCOutlets(each)})
	slow := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { time.Sleep(100 * time.Millisecond) }))
	t.Cleanup(slow.Close)
	var config strings.Builder
	node := func(kind string, i int, attributes string, values ...any) {
		fmt.Fprintf(&config, "node \"%s%d\" {\n power %[1]q {\n timeout = \"30s\"\n %[3]s\n }\n ready \"tcp\" { address = %[4]q }\n ready \"http\" { url = %[5]q }\n}\n",
			kind, i, fmt.Sprintf(attributes, values...), slow.Listener.Addr(), slow.URL)
	}
	const login = "address = %q\n username = %q\n password = %q\n"
	// A UDP and a TCP port may have the same number, and would then be one device.
	taken := map[string]bool{}
	for i := 1; i <= each; i++ {
		bmc, redfish := peer.StartBMC(t, peer.BMCOptions{On: true}), peer.StartRedfish(t, "1")
		if taken[bmc.Address] || taken[redfish.Address] || bmc.Address == redfish.Address {
			i--
			continue
		}
		taken[bmc.Address], taken[redfish.Address] = true, true
		redfish.SetPower("1", "On")
		pdu.SetPower(i, true)
		node("ipmi", i, login, bmc.Address, bmc.Username, bmc.Password)
		node("redfish", i, login+"pin_sha256 = %q", redfish.Address, redfish.Username, redfish.Password, redfish.Fingerprint)
		node("snmp", i, "address = %q\n community = %q\n model = \"apc\"\n outlet = %d", pdu.Address, pdu.ReadCommunity, i)
		node("tcp", i, "address = %q", slow.Listener.Addr())
	}
	newBareSite(t, config.String()).startStatus(prlimit, "--nofile=48", binary).wantAllReady(4 * each)
}

func TestHostsOfVMsBeyondTheDescriptorLimitAreAllRead(t *testing.T) {
	t.Parallel()
	const hosts = 60
	prlimit, daemon := peer.Program(t, "prlimit"), peer.StartLibvirt(t, "test")
	var config strings.Builder
	for i := range hosts {
		name := fmt.Sprint("vm", i)
		daemon.SetOn(t, daemon.Define(t, name), true)
		// With a timeout of its own, each has a connection of its own, as another host would.
		fmt.Fprintf(&config, "node %q {\n power \"libvirt\" {\n uri = %q\n domain = %[1]q\n timeout = \"%[3]ds\"\n }\n}\n", name, daemon.URI, 30+i)
	}
	newBareSite(t, config.String()).startStatus(prlimit, "--nofile=48", binary).wantAllReady(hosts)
}
