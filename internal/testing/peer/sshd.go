package peer

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// SSHD is a running OpenSSH server, which lets the current user in with a key.
type SSHD struct {
	Port int
	// Config is an ssh_config that sends every host name to this server. NoHostKeyConfig is the same without the host's key, and
	// WrongKeyConfig has a user key that the server does not accept.
	Config, NoHostKeyConfig, WrongKeyConfig string
}

// StartSSHD runs sshd until the test ends.
func StartSSHD(t testing.TB) *SSHD {
	t.Helper()
	sshd, keygen, dir := Program(t, "sshd"), Program(t, "ssh-keygen"), t.TempDir()
	Program(t, "ssh")
	if os.Geteuid() == 0 {
		// As root, sshd insists on the directory that its service would have made.
		must(t, os.MkdirAll("/run/sshd", 0o755))
	}
	in := func(name string) string { return filepath.Join(dir, name) }
	for _, key := range []string{"host", "user", "other"} {
		run(t, exec.Command(keygen, "-q", "-t", "ed25519", "-N", "", "-f", in(key)))
	}
	hostKey, err := os.ReadFile(in("host.pub"))
	must(t, err)
	s := &SSHD{Port: reservePort(t), Config: in("config"), NoHostKeyConfig: in("stranger"), WrongKeyConfig: in("intruder")}
	client := func(key, knownHosts string) string {
		return fmt.Sprintf("HostName 127.0.0.1\nPort %d\nHostKeyAlias peer\nIdentitiesOnly yes\nIdentityAgent none\nIdentityFile %s\n"+
			"UserKnownHostsFile %s\nGlobalKnownHostsFile /dev/null\nKexAlgorithms curve25519-sha256", s.Port, in(key), knownHosts)
	}
	appendLine(t, in("known"), "peer "+string(hostKey))
	appendLine(t, s.Config, client("user", in("known")))
	appendLine(t, s.NoHostKeyConfig, client("user", in("unknown"))+"\nStrictHostKeyChecking no")
	appendLine(t, s.WrongKeyConfig, client("other", in("known")))
	appendLine(t, in("sshd_config"), fmt.Sprintf("ListenAddress 127.0.0.1:%d\nHostKey %s\nAuthorizedKeysFile %s\nPasswordAuthentication no\n"+
		"KbdInteractiveAuthentication no\nStrictModes no\nPidFile none\nMaxStartups 100\nSubsystem sftp internal-sftp", s.Port, in("host"), in("user.pub")))
	start(t, exec.Command(sshd, "-D", "-e", "-f", in("sshd_config")), func() bool { return accepts(s.Port) })
	return s
}
