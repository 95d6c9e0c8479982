package check_test

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/control/check"
	"github.com/napctl/napctl/internal/testing/peer"
)

// sshNode is a real sshd. Its logins find the programs in a directory of the test before those of the machine.
type sshNode struct {
	t    *testing.T
	sshd *peer.SSHD
	bin  string
}

func startSSHNode(t *testing.T) sshNode {
	n := sshNode{t, peer.StartSSHD(t), t.TempDir()}
	keys := filepath.Join(filepath.Dir(n.sshd.Config), "user.pub")
	key, err := os.ReadFile(keys)
	n.must(err)
	n.must(os.WriteFile(keys, fmt.Appendf(nil, `command="echo Welcome; PATH=%s:$PATH; eval \"$SSH_ORIGINAL_COMMAND\"" %s`, n.bin, key), 0o600))
	return n
}

func (n sshNode) must(err error) {
	n.t.Helper()
	if err != nil {
		n.t.Fatal(err)
	}
}

func (n sshNode) install(scripts map[string]string) {
	for name, script := range scripts {
		n.must(os.WriteFile(filepath.Join(n.bin, name), []byte("#!/bin/sh\n"+script+"\n"), 0o700))
	}
}

func (n sshNode) check(edit func(*fleet.SSHCheck)) fleet.Check {
	c := &fleet.SSHCheck{Host: "node", ConfigFile: n.sshd.Config, MaxLoad: 0.5, MaxGPUPercent: 5}
	if edit != nil {
		edit(c)
	}
	return fleet.Check{Kind: fleet.CheckSSH, Timeout: time.Minute, SSH: c}
}

func nvidiaSMI(utilisation, pids string) string {
	return fmt.Sprintf(`case $1 in --query-gpu=utilization.gpu) printf '%s';; --query-compute-apps=pid) printf '%s';; *) exit 2;; esac`, utilisation, pids)
}

func TestWhatKeepsANodeFromBeingIdleOverSSH(t *testing.T) {
	n := startSSHNode(t)
	quiet := map[string]string{
		"who": "true", "uptime": "echo ' 10:00:00 up 3 days,  0 users,  load average: 0.10, 0.20, 3.00'",
		"ps": `echo /sbin/init; echo "sshd: $(id -un) [priv]"; echo "sshd: $(id -un)@notty"`, "nvidia-smi": nvidiaSMI(`0\n5\n`, ""),
	}
	for _, c := range []struct {
		program, script, reason string
		edit                    func(*fleet.SSHCheck)
	}{
		{"who", `echo "$(id -un) sshd 2027-01-01 10:00 (192.0.2.1)"`, "", nil},
		{"who", `echo "$(id -un) pts/0 2027-01-01 10:00"`, "logged in: ", nil},
		{"who", "echo ada seat0; echo gdm tty1", "logged in: ada, gdm", nil},
		{"who", "echo gdm tty1", "", func(c *fleet.SSHCheck) { c.IgnoredUsers = []string{"gdm"} }},
		{"who", "exit 1", "not known to be idle", nil},
		{"ps", "echo 'sshd-session: ada@notty'", "logged in: ada", nil},
		{"ps", "true", "cannot be read", nil},
		{"uptime", "echo load average: 0.51, 0.00, 0.00", "load average is above 0.5", nil},
		{"uptime", "echo load averages: 0.00 1.00 0.00", "load average is above 0.5", nil},
		{"uptime", "echo up 3 days", "no load average", nil},
		{"nvidia-smi", nvidiaSMI(`0\n6\n`, ""), "more than 5% busy", nil},
		{"nvidia-smi", nvidiaSMI(`0\n`, `4711\n4711\n`), "processes on its GPUs: 1", nil},
		{"nvidia-smi", nvidiaSMI(`0\n`, `4711\n`), "", func(c *fleet.SSHCheck) { c.MaxGPUProcesses = 1 }},
		{"nvidia-smi", nvidiaSMI(`0\n`, `[Insufficient Permissions]\n`), "Insufficient Permissions", func(c *fleet.SSHCheck) { c.MaxGPUProcesses = 9 }},
		{"nvidia-smi", nvidiaSMI(`[N/A]\n`, ""), `gives "[N/A]"`, nil},
		{"nvidia-smi", nvidiaSMI(`[N/A]\n`, ""), "", func(c *fleet.SSHCheck) { c.MaxGPUPercent = 100 }},
		{"nvidia-smi", "true", "lists no GPU", nil},
		{"nvidia-smi", "echo Driver/library version mismatch; exit 18", "nvidia-smi failed: Driver/library version mismatch", nil},
		{"who", "true", "Permission denied", func(c *fleet.SSHCheck) { c.ConfigFile = n.sshd.WrongKeyConfig }},
		{"who", "true", "Host key verification failed", func(c *fleet.SSHCheck) { c.ConfigFile = n.sshd.NoHostKeyConfig }},
	} {
		n.install(quiet)
		n.install(map[string]string{c.program: c.script})
		want(t, "", n.check(c.edit), c.reason)
	}
}

// The machine that runs this test may have users and load of its own, so only what the test adds is looked for.
func TestTheRealProgramsShowARealLogin(t *testing.T) {
	n := startSSHNode(t)
	peer.Program(t, "ps")
	peer.Program(t, "uptime")
	n.install(map[string]string{"nvidia-smi": nvidiaSMI(`0\n`, "")})
	c := n.check(func(c *fleet.SSHCheck) { c.MaxLoad = 1e6 })
	if err := check.Run(t.Context(), "", c); err != nil && !strings.HasPrefix(err.Error(), "logged in: ") {
		t.Fatal(err)
	} else if err != nil {
		t.Logf("the machine is not idle to begin with: %v", err)
	}

	login := exec.CommandContext(t.Context(), "ssh", "-F", n.sshd.Config, "-tt", "node", "read line")
	input, err := login.StdinPipe()
	n.must(err)
	output, err := login.StdoutPipe()
	n.must(err)
	n.must(login.Start())
	_, err = bufio.NewReader(output).ReadString('\n')
	n.must(err)
	self, err := user.Current()
	n.must(err)
	want(t, "", c, self.Username)
	_, err = io.WriteString(input, "\n")
	n.must(errors.Join(err, login.Wait()))
}
