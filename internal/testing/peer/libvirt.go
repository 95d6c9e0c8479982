package peer

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	virt "github.com/digitalocean/go-libvirt"
	"github.com/digitalocean/go-libvirt/socket/dialers"
)

const nobody = 65534

var hosts atomic.Int64

// Libvirt is a running libvirtd of its own, without privileges.
type Libvirt struct {
	// URI holds Socket as a parameter. RuntimeDir is the daemon's XDG_RUNTIME_DIR.
	URI, Socket, RuntimeDir string
	// Client bypasses napctl. It also keeps the test driver's domains, which go with its last connection.
	Client *virt.Libvirt

	driver string
}

// StartLibvirt runs libvirtd until the test ends. The driver is "test", whose
// guests obey a shutdown at once, or "qemu", whose diskless guests ignore it.
func StartLibvirt(t testing.TB, driver string) *Libvirt {
	t.Helper()
	args, path := []string{Program(t, "libvirtd")}, "/default"
	// Not t.TempDir: a socket's path must be short, and another user may have to reach it.
	dir, err := os.MkdirTemp("", "lv")
	must(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	l := &Libvirt{Socket: filepath.Join(dir, "libvirt", "libvirt-sock"), RuntimeDir: dir, driver: driver}
	env := []string{"PATH=/usr/sbin:/usr/bin:/bin", "HOME=" + dir, "XDG_RUNTIME_DIR=" + dir, "XDG_CONFIG_HOME=" + dir, "XDG_CACHE_HOME=" + dir}
	if driver == "qemu" {
		Program(t, "qemu-system-x86_64")
		path = "/session"
	} else {
		// With no drivers to load, it does not spend seconds on probing QEMU.
		env = append(env, "LIBVIRT_DRIVER_DIR="+dir)
	}
	l.URI = driver + "+unix://" + path + "?socket=" + l.Socket
	conf := filepath.Join(dir, "libvirt", "qemu.conf")
	must(t, os.Mkdir(filepath.Dir(conf), 0o700))
	appendLine(t, conf, "stdio_handler = \"file\"\nsecurity_driver = \"none\"\nmax_core = 0")
	daemonConf := filepath.Join(dir, "libvirt", "libvirtd.conf")
	// libvirt does not migrate between daemons that take themselves for one host.
	appendLine(t, daemonConf, fmt.Sprintf(`host_uuid = "11111111-2222-3333-4444-%012x"`, hosts.Add(1)))
	// As root it would take over the machine's own sockets and guests.
	if os.Geteuid() == 0 {
		for _, name := range []string{dir, filepath.Dir(conf), conf, daemonConf} {
			must(t, os.Chown(name, nobody, nobody))
		}
		id := strconv.Itoa(nobody)
		args = append([]string{Program(t, "setpriv"), "--reuid", id, "--regid", id, "--clear-groups"}, args...)
	}
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Dir, cmd.Env = dir, env
	var conn net.Conn
	start(t, cmd, func() bool {
		conn, err = net.Dial("unix", l.Socket)
		return err == nil
	})
	t.Cleanup(func() { _ = conn.Close() })
	l.Client = virt.NewWithDialer(dialers.NewAlreadyConnected(conn))
	must(t, l.Client.ConnectToURI(virt.ConnectURI(driver+"://"+path)))
	t.Cleanup(func() { destroyGuests(l) })
	return l
}

// Definition returns the XML of a diskless domain with one CPU and 32 MiB. extra is more of its elements.
func (l *Libvirt) Definition(name string, extra ...string) string {
	return fmt.Sprintf(`<domain type=%q><name>%s</name><memory unit="MiB">32</memory><os><type arch="%s">hvm</type></os>%s</domain>`,
		l.driver, name, map[string]string{"test": "i686", "qemu": "x86_64"}[l.driver], strings.Join(extra, ""))
}

// Define makes the domain of Definition, which is off.
func (l *Libvirt) Define(t testing.TB, name string, extra ...string) virt.Domain {
	t.Helper()
	domain, err := l.Client.DomainDefineXML(l.Definition(name, extra...))
	must(t, err)
	return domain
}

// State returns "running", "shutdown" or "destroyed", or else libvirt's numbers for the state and its reason.
func (l *Libvirt) State(t testing.TB, domain virt.Domain) string {
	t.Helper()
	state, reason, err := l.Client.DomainGetState(domain, 0)
	switch isOff := virt.DomainState(state) == virt.DomainShutoff; {
	case err != nil:
		t.Fatal(err)
	case virt.DomainState(state) == virt.DomainRunning:
		return "running"
	case isOff && virt.DomainShutoffReason(reason) == virt.DomainShutoffShutdown:
		return "shutdown"
	case isOff && virt.DomainShutoffReason(reason) == virt.DomainShutoffDestroyed:
		return "destroyed"
	}
	return fmt.Sprint(state, reason)
}

// SetOn starts or destroys a domain, unless it is so already.
func (l *Libvirt) SetOn(t testing.TB, domain virt.Domain, on bool) {
	t.Helper()
	active, err := l.Client.DomainIsActive(domain)
	switch {
	case err != nil, on == (active == 1):
	case on:
		err = l.Client.DomainCreate(domain)
	default:
		err = l.Client.DomainDestroy(domain)
	}
	must(t, err)
}
