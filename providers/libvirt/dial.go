package libvirt

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"strconv"

	"github.com/napctl/napctl/internal/util/fault"
	"github.com/napctl/napctl/internal/util/process"
	"github.com/napctl/napctl/internal/util/ssh"
	"github.com/napctl/napctl/internal/util/ulimit"
	"github.com/napctl/napctl/providers"
)

const systemDir = "/var/run/libvirt"

var loginRefused = regexp.MustCompile(`Permission denied|Too many authentication failures`)

// dial opens the byte stream to a daemon, for as long as the connection lives.
func (p *pool) dial(c *connection, h host) (net.Conn, error) {
	if h.remote.Host == "" {
		conn, err := new(net.Dialer).DialContext(c.lifetime, "unix", cmp.Or(h.socket, h.usualSocket()))
		if errors.Is(err, fs.ErrPermission) {
			err = fmt.Errorf("%w: %w; the user may have to join the libvirt group", providers.ErrRefused, fault.Mark(err, providers.ErrLocal))
		}
		return conn, providers.MarkIfLocal(err)
	}
	near, far := net.Pipe()
	p.running.Go(func() {
		defer far.Close()
		err := process.Connect(c.lifetime, process.Command{Args: h.sshCommand(), Dir: p.dir}, far)
		if loginRefused.MatchString(err.Error()) {
			err = fmt.Errorf("%w: %w", providers.ErrRefused, err)
		} else if ssh.IsLocalFault(err) {
			err = fault.Mark(err, providers.ErrLocal)
		}
		c.end(providers.MarkIfLocal(err))
	})
	return near, nil
}

// cost returns the processes and descriptors that one connection to the host uses.
func (h host) cost() ulimit.Cost {
	if h.remote.Host == "" {
		return ulimit.Socket
	}
	return ulimit.Command
}

// usualSocket prefers the driver's own daemon to the monolithic one, as virsh does.
func (h host) usualSocket() string {
	dir := systemDir
	if h.path == "/session" {
		cache, _ := os.UserCacheDir()
		dir = filepath.Join(cmp.Or(os.Getenv("XDG_RUNTIME_DIR"), cache), "libvirt")
	}
	own := filepath.Join(dir, "virt"+h.driver+"d-sock")
	if _, err := os.Stat(own); err == nil {
		return own
	}
	return filepath.Join(dir, "libvirt-sock")
}

func (h host) sshCommand() []string {
	var args []string
	for _, option := range [][]string{{"-F", h.sshConfig}, {"-l", h.user}, {"-i", h.keyFile}} {
		if option[1] != "" {
			args = append(args, option...)
		}
	}
	if h.remote.Port != 0 {
		args = append(args, "-p", strconv.Itoa(int(h.remote.Port)))
	}
	return ssh.Command(args, h.remote.Host, []string{"sh", "-c", h.relayScript()})
}

// relayScript joins the remote daemon's socket to standard input and output.
func (h host) relayScript() string {
	// Debian's nc outlives its input without -q0, which other kinds reject.
	netcat := `q=; nc -h 2>&1 | grep -q -e "-q secs" && q=-q0; exec nc $q -U `
	helper := "exec virt-ssh-helper " + ssh.Quote(h.name())
	switch {
	case h.socket != "":
		// An older helper would pass over the socket, and reach another daemon.
		return netcat + ssh.Quote(h.socket)
	case h.path == "/session":
		return helper
	default:
		return "command -v virt-ssh-helper >/dev/null && " + helper + "; " + netcat + systemDir + "/libvirt-sock"
	}
}
