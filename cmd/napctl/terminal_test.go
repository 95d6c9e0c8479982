package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/napctl/napctl/internal/testing/peer"
)

// terminal is a shell in a tmux server of its own.
type terminal struct {
	*site
	program, socket string
}

func openTerminal(s *site, width int) *terminal {
	s.t.Helper()
	program := peer.Program(s.t, "tmux")
	// The path of a socket must be short.
	dir, err := os.MkdirTemp("", "tmux")
	must(s.t, err)
	t := &terminal{s, program, filepath.Join(dir, "socket")}
	t.tmux("new-session", "-d", "-x", strconv.Itoa(width), "-y", "10", "sh")
	s.t.Cleanup(func() {
		t.tmux("kill-server")
		_ = os.RemoveAll(dir)
	})
	return t
}

func (t *terminal) tmux(args ...string) string {
	t.t.Helper()
	cmd := exec.Command(t.program, append([]string{"-u", "-f", os.DevNull, "-S", t.socket}, args...)...)
	cmd.Dir, cmd.Env = t.dir, append([]string{"SHELL=/bin/sh", "LANG=C.UTF-8"}, t.env...)
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.t.Fatalf("tmux %v: %v\n%s", args, err, output)
	}
	return string(output)
}

// await returns all that the terminal has shown, once that holds the text.
func (t *terminal) await(text string) (shown string) {
	t.t.Helper()
	await(t.t, text, func() bool {
		shown = t.tmux("capture-pane", "-p", "-J", "-S", "-")
		return strings.Contains(shown, text)
	})
	return shown
}

func TestLiveProgressLosesNoLineAndLeavesNoTrace(t *testing.T) {
	t.Parallel()
	const workers = 60
	for _, c := range []struct {
		name              string
		width, interrupts int
		bar, want         string
	}{
		{"to the end", 100, 0, "starting slow", "Apply incomplete: 61 on"},
		{"narrow, with one Ctrl-C", 32, 1, "61/62", "Apply interrupted: 61 on"},
		{"with two", 100, 2, "starting slow", "Left while starting: slow"},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t, fmt.Sprintf(`
node "worker[1-%d],broken" {
  power "sim" { fail = each.name == "broken" }
}
node "slow" {
  power "exec" {}
}`, workers))
			s.touch("slow.hold")
			term := openTerminal(s, c.width)
			term.tmux("send-keys", "napctl apply --all-on; echo exit=$?.", "Enter")
			term.await("approves:")
			term.tmux("send-keys", "yes", "Enter")
			term.await("61/62")
			term.await(c.bar)
			for range c.interrupts {
				term.tmux("send-keys", "C-c")
				term.await("interrupt again")
			}
			if c.interrupts < 2 {
				s.remove("slow.hold")
			}
			term.await(c.want)
			shown := term.await("exit=3.")
			if strings.Count(shown, "broken: start failed") != 1 || strings.ContainsAny(shown, "█░^") {
				t.Errorf("the failure is missing, or the bar left a trace:\n%s", shown)
			}
			for n := 1; n <= workers; n++ {
				if strings.Count(shown, fmt.Sprintf("\nworker%d: on after", n)) != 1 {
					t.Fatalf("worker%d does not have one line:\n%s", n, shown)
				}
			}
			if term.tmux("display-message", "-p", "#{cursor_flag}") != "1\n" {
				t.Error("the cursor is hidden")
			}
		})
	}
}
