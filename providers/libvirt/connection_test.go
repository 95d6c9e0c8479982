package libvirt

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	virt "github.com/digitalocean/go-libvirt"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/testing/peer"
	"github.com/napctl/napctl/providers"
	"github.com/napctl/napctl/providers/internal/testkit"
)

func TestASilentDaemonTimesOut(t *testing.T) {
	device := deviceFor(t, "test:///default?socket="+listen(t).Addr().String(), "vm")
	// The first timeout runs out before the connection is begun.
	for _, timeout := range []time.Duration{time.Nanosecond, time.Millisecond} {
		device.Settings["timeout"] = testkit.Duration(timeout)
		wantUnknown(t, open(t), device, providers.ErrUnreachable, "no answer within "+timeout.String())
	}
}

func TestAConnectionThatFailsIsReplaced(t *testing.T) {
	daemon, p := peer.StartLibvirt(t, "test"), open(t).(provider)
	daemon.SetOn(t, daemon.Define(t, "vm"), true)
	device := deviceFor(t, daemon.URI, "vm")
	target, err := parseTarget(device.Settings)
	must(t, err)
	connect := func() (shared *connection, err error) {
		err = p.use(t.Context(), target.host, func(_ context.Context, c *connection) error {
			shared = c
			return nil
		})
		return shared, err
	}
	for name, fail := range map[string]func(*connection, context.CancelCauseFunc){
		"silent": func(_ *connection, giveUp context.CancelCauseFunc) { giveUp(timeoutError(time.Second)) },
		"broken": func(c *connection, _ context.CancelCauseFunc) { _ = c.client.Disconnect() },
	} {
		c, err := connect()
		must(t, err)
		ctx, giveUp := context.WithCancelCause(t.Context())
		err = execute(ctx, c, "ConnectGetLibVersion", func(l *virt.Libvirt) error {
			fail(c, giveUp)
			if name == "silent" {
				<-t.Context().Done()
			}
			_, err := l.ConnectGetLibVersion()
			return err
		})
		giveUp(nil)
		if !errors.Is(err, providers.ErrUnconfirmed) {
			t.Errorf("a command on a %s connection = %v", name, err)
		}
		if next, err := connect(); err != nil || next == c {
			t.Errorf("a %s connection is kept: %v", name, err)
		}
		wantState(t, p, device, providers.On)
	}
}

// sshHosts writes an ssh_config whose hosts are all an sshd on a pipe, with no port.
// "kvm" works, "stranger" has an unknown host key, "locked" takes no key of ours,
// and "chatty" prints a greeting. Each connection adds a line to the file "logins".
func sshHosts(t *testing.T, daemon *peer.Libvirt) (dir string) {
	dir = t.TempDir()
	sshd := peer.Program(t, "sshd")
	peer.Program(t, "ssh")
	session := "SetEnv XDG_RUNTIME_DIR=" + daemon.RuntimeDir + "\n"
	if os.Geteuid() == 0 {
		must(t, os.MkdirAll("/run/sshd", 0o755))
		// For root, virt-ssh-helper takes a session to mean the machine's own daemon.
		session += `ForceCommand setpriv --reuid 65534 --regid 65534 --clear-groups sh -c "$SSH_ORIGINAL_COMMAND"` + "\n"
	}
	for _, name := range []string{"host", "user"} {
		must(t, exec.Command(peer.Program(t, "ssh-keygen"), "-q", "-t", "ed25519", "-N", "", "-f", filepath.Join(dir, name)).Run())
	}
	hostKey, err := os.ReadFile(filepath.Join(dir, "host.pub"))
	must(t, err)
	serve := fmt.Sprintf("sh -c 'echo >>%s/logins; exec %s -i -f %[1]s/sshd_config \"$@\"' sh", dir, sshd)
	for name, content := range map[string]string{
		"known_hosts": "kvm,locked,chatty " + string(hostKey),
		"sshd_config": fmt.Sprintf("HostKey %s/host\nAuthorizedKeysFile %[1]s/user.pub\nStrictModes no\n%s", dir, session),
		"ssh_config": fmt.Sprintf(`Host locked
ProxyCommand %[2]s -o AuthorizedKeysFile=none
Host chatty
ProxyCommand %[2]s -o "ForceCommand=echo Welcome; cat"
Host *
ProxyCommand %[2]s
UserKnownHostsFile %[1]s/known_hosts
StrictHostKeyChecking no
IdentityAgent none
IdentitiesOnly yes
`, dir, serve),
	} {
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	}
	return dir
}

func overSSH(t *testing.T, dir, uri string) fleet.Device {
	me, err := user.Current()
	must(t, err)
	device := deviceFor(t, strings.Replace(uri, "://", "+ssh://"+me.Username+"@", 1)+"keyfile="+dir+"/user", "vm")
	device.Settings["ssh_config"] = text(dir + "/ssh_config")
	return device
}

func TestOverSSH(t *testing.T) {
	peer.Program(t, "nc")
	daemon, p := peer.StartLibvirt(t, "test"), open(t)
	domain, dir := daemon.Define(t, "vm"), sshHosts(t, daemon)
	socket := filepath.Join(daemon.RuntimeDir, `it's $(a) "b"; c`)
	must(t, os.Symlink(daemon.Socket, socket))
	on := func(host string) fleet.Device {
		return overSSH(t, dir, "test://"+host+"/default?socket="+url.QueryEscape(socket)+"&")
	}

	must(t, p.Switch(t.Context(), on("kvm"), fleet.PowerOn))
	if got := daemon.State(t, domain); got != "running" {
		t.Errorf("the domain is %s", got)
	}
	var reads sync.WaitGroup
	device := on("kvm")
	for range 20 {
		reads.Go(func() {
			if state, err := p.Read(t.Context(), device); state != providers.On {
				t.Errorf("Read = %v, %v", state, err)
			}
		})
	}
	reads.Wait()
	if logins, err := os.ReadFile(filepath.Join(dir, "logins")); len(logins) != 1 {
		t.Errorf("there were %d logins, want 1: %v", len(logins), err)
	}

	wantUnknown(t, p, on("stranger"), providers.ErrUnreachable, "Host key verification failed")
	wantUnknown(t, p, on("locked"), providers.ErrRefused, "Permission denied")
	wantUnknown(t, p, on("chatty"), providers.ErrUnreachable, "login script")
	for host, isLocal := range map[string]bool{"stranger": true, "locked": false} {
		if err := p.Switch(t.Context(), on(host), fleet.Shutdown); errors.Is(err, providers.ErrLocal) != isLocal {
			t.Errorf("%s: got %v, want ErrLocal to be %t", host, err, isLocal)
		}
	}
}

func TestOverSSHWithLibvirtsHelper(t *testing.T) {
	t.Parallel()
	peer.Program(t, "virt-ssh-helper")
	daemon := peer.StartLibvirt(t, "qemu")
	daemon.Define(t, "vm")
	wantState(t, open(t), overSSH(t, sshHosts(t, daemon), "qemu://kvm/session?"), providers.Off)
}
