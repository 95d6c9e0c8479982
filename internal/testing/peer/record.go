package peer

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"testing"
	"time"
)

// The scripts of the BMC and the PDU keep their state and their record in files that only grow.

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
	must(t, err)
	defer file.Close()
	_, err = file.WriteString(line + "\n")
	must(t, err)
}
