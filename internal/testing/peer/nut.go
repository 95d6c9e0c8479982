package peer

import (
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// UPS is a running upsd of Network UPS Tools, with one UPS behind its dummy-ups driver.
type UPS struct {
	// Address is UPS@HOST:PORT.
	Address string
	driver  *exec.Cmd
	t       testing.TB
}

// StartUPS runs the server and its driver until the test ends. variables has lines such as "battery.charge: 100".
func StartUPS(t testing.TB, variables ...string) *UPS {
	t.Helper()
	driver, server, client := Program(t, "/lib/nut/dummy-ups"), Program(t, "/lib/nut/upsd"), Program(t, "upsc")
	// The driver's socket needs a short path, which a test's own directory may not have.
	dir, err := os.MkdirTemp("", "nut")
	must(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	self, err := user.Current()
	must(t, err)
	address := ReserveAddress(t)
	host, port, _ := net.SplitHostPort(address)
	appendLine(t, filepath.Join(dir, "ups.dev"), strings.Join(variables, "\n"))
	appendLine(t, filepath.Join(dir, "ups.conf"), "[ups]\ndriver = dummy-ups\nport = ups.dev")
	appendLine(t, filepath.Join(dir, "upsd.conf"), "LISTEN "+host+" "+port)
	appendLine(t, filepath.Join(dir, "upsd.users"), "[test]\npassword = test\nactions = SET")
	command := func(program string, args ...string) *exec.Cmd {
		cmd := exec.Command(program, append(args, "-u", self.Username, "-F")...)
		cmd.Dir, cmd.Env = dir, append(os.Environ(), "NUT_CONFPATH="+dir, "NUT_STATEPATH="+dir, "NUT_ALTPIDPATH="+dir)
		return cmd
	}
	u := &UPS{Address: "ups@" + address, driver: command(driver, "-a", "ups"), t: t}
	start(t, u.driver, func() bool { _, err := os.Stat(filepath.Join(dir, "dummy-ups-ups")); return err == nil })
	start(t, command(server), func() bool {
		listing, _ := exec.Command(client, u.Address).Output()
		return !slices.ContainsFunc(variables, func(line string) bool { return !strings.Contains(string(listing), line) })
	})
	return u
}

// Set changes a variable that the UPS was started with, and waits until the server gives the new value.
func (u *UPS) Set(variable, value string) {
	u.t.Helper()
	output, err := exec.Command(Program(u.t, "upsrw"), "-w", "-u", "test", "-p", "test", "-s", variable+"="+value, u.Address).CombinedOutput()
	if err != nil {
		u.t.Fatalf("upsrw: %v: %s", err, output)
	}
}

// StopDriver leaves the server running with no UPS behind it.
func (u *UPS) StopDriver() {
	u.t.Helper()
	must(u.t, u.driver.Process.Kill())
}
