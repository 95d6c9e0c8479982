package peer

// What the BMC and the PDU share: both are UDP servers whose scripts keep their
// state and their record in files that only grow.

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"
)

// PowerCommand is one entry in the record that a BMC or a PDU keeps.
type PowerCommand struct {
	// At is the wall-clock time just before the command took effect.
	At time.Time
	// Name is "on", "shutdown" or "cut", or the peer's word for anything else.
	Name string
	// Outlet counts from 1, and is 0 for a BMC.
	Outlet int
}

func readPowerCommands(t testing.TB, path string) []PowerCommand {
	t.Helper()
	var commands []PowerCommand
	for _, line := range fileLines(t, path) {
		var (
			command     PowerCommand
			nanoseconds int64
		)
		if n, err := fmt.Sscan(line, &nanoseconds, &command.Name, &command.Outlet); n < 2 {
			t.Fatalf("%s holds %q: %v", path, line, err)
		}
		command.At = time.Unix(0, nanoseconds)
		commands = append(commands, command)
	}
	return commands
}

func fileLines(t testing.TB, path string) []string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		t.Fatal(err)
	}
	return strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' })
}

func lastLine(t testing.TB, path string) string {
	t.Helper()
	lines := fileLines(t, path)
	if len(lines) == 0 {
		t.Fatalf("%s is empty", path)
	}
	return lines[len(lines)-1]
}

func appendLine(t testing.TB, path, line string) {
	t.Helper()
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	if _, err := file.WriteString(line + "\n"); err != nil {
		t.Fatal(err)
	}
}

// loopbackHost returns the loopback address, or skips a test that needs IPv6
// where there is none.
func loopbackHost(t testing.TB, ipv6 bool) string {
	t.Helper()
	if !ipv6 {
		return "127.0.0.1"
	}
	conn, err := net.ListenPacket("udp", "[::1]:0")
	if err != nil {
		t.Skipf("there is no IPv6 loopback: %v", err)
	}
	_ = conn.Close()
	return "::1"
}

func answersDatagram(address string, request []byte) bool {
	conn, err := net.Dial("udp", address)
	if err != nil {
		return false
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(time.Second))
	_, _ = conn.Write(request)
	reply := make([]byte, 1500)
	n, err := conn.Read(reply)
	// A socket that is handed the very port that it calls hears itself.
	return err == nil && !bytes.Equal(reply[:n], request)
}

func clientOutput(t testing.TB, cmd *exec.Cmd) string {
	t.Helper()
	var stderr strings.Builder
	cmd.Stderr = &stderr
	output, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s", cmd.Path, err, stderr.String())
	}
	return string(output)
}
