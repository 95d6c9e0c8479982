package peer

import (
	_ "embed" // for the BMC's program
	"net"
	"os/exec"
	"testing"
)

//go:embed pyghmi_bmc.py
var pyghmiProgram string

// StartPyghmi runs pyghmi's BMC, which is off, until the test ends. It cannot tell its Sessions.
func StartPyghmi(t testing.TB) *BMC {
	t.Helper()
	// Debian's modules are for Debian's interpreter, which need not be the first in PATH.
	python := Program(t, "/usr/bin/python3")
	if exec.Command(python, "-c", "import pyghmi").Run() != nil {
		Missing(t, "python3-pyghmi is not installed")
	}
	b := newBMC(t, BMCOptions{})
	_, port, _ := net.SplitHostPort(b.Address)
	cmd := exec.Command(python, "-c", pyghmiProgram, port, b.Username, b.Password)
	cmd.Dir = b.dir
	// Get Channel Authentication Capabilities, since pyghmi answers no presence ping.
	question := []byte{0x06, 0, 0xff, 0x07, 0, 0, 0, 0, 0, 0, 0, 0, 0, 9, 0x20, 0x18, 0xc8, 0x81, 0, 0x38, 0x8e, 0x04, 0xb5}
	start(t, cmd, func() bool { return answersDatagram(b.Address, question) })
	return b
}
