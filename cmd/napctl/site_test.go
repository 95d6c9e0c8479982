package main

import (
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

// patience bounds every wait. It is there to end a test that hangs, and measures nothing.
const patience = time.Minute

// followsFiles lets a test change the configuration and leave all the work to cron or the daemon, which an apply would not.
const followsFiles = "\nsettings { changes_need_apply = false }"

// site is a directory in which napctl is run. It holds the machines of testdata/machines.
type site struct {
	t   testing.TB
	dir string
	env []string
	// buildTime is how much longer than patience a process may take, where one compiles napctl.
	buildTime time.Duration
	// transcript is all that the runs which have ended printed.
	transcript strings.Builder
}

func newSite(t testing.TB, config string) *site {
	t.Helper()
	s := siteFrom(t, "testdata/machines")
	s.write("main.hcl", config)
	return s
}

func siteFrom(t testing.TB, dir string) *site {
	t.Helper()
	if testing.Short() {
		t.Skip("-short drives the binary only with the scripts")
	}
	s := &site{t: t, dir: t.TempDir(), env: environment()}
	t.Cleanup(s.removeDirectory)
	must(t, os.CopyFS(s.dir, sources{os.DirFS(dir)}))
	return s
}

// removeDirectory tries until it works, since a daemon, or a command of a killed napctl, may write there meanwhile.
func (s *site) removeDirectory() {
	await(s.t, "the site to be removed", func() bool { return os.RemoveAll(s.dir) == nil })
}

// sources hides what use leaves in a checkout: somebody may have built the packages, or tried an example where it lies.
type sources struct{ fs.FS }

func (s sources) ReadDir(name string) ([]fs.DirEntry, error) {
	entries, err := fs.ReadDir(s.FS, name)
	return slices.DeleteFunc(entries, func(entry fs.DirEntry) bool {
		return strings.HasPrefix(entry.Name(), ".napctl") || entry.Name() == ".git" || entry.Name() == "dist"
	}), err
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (s *site) path(name string) string { return filepath.Join(s.dir, name) }

func (s *site) write(name, content string) {
	s.t.Helper()
	must(s.t, os.WriteFile(s.path(name), []byte(content), 0o600))
}

func (s *site) touch(names ...string) {
	s.t.Helper()
	for _, name := range names {
		s.write(name, "")
	}
}

func (s *site) remove(names ...string) {
	s.t.Helper()
	for _, name := range names {
		must(s.t, os.Remove(s.path(name)))
	}
}

// lines returns none for a file that is missing.
func (s *site) lines(name string) []string {
	s.t.Helper()
	content, err := os.ReadFile(s.path(name))
	if !errors.Is(err, fs.ErrNotExist) {
		must(s.t, err)
	}
	return strings.FieldsFunc(string(content), func(r rune) bool { return r == '\n' })
}

// wantLog checks all that the machines were told, in order.
func (s *site) wantLog(want ...string) {
	s.t.Helper()
	wantEqual(s.t, "the machines' log", s.lines("log"), want)
}

func (s *site) awaitLine(file, line string) {
	s.t.Helper()
	await(s.t, line+" in "+file, func() bool { return slices.Contains(s.lines(file), line) })
}

func await(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

func wantEqual[T comparable](t testing.TB, what string, got, want []T) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Fatalf("%s:\n got %#v\nwant %#v", what, got, want)
	}
}

func wantContains(t testing.TB, text, part string) {
	t.Helper()
	if !strings.Contains(text, part) {
		t.Fatalf("%q is not in:\n%s", part, text)
	}
}

// output is what a process has printed so far.
type output struct {
	mu   sync.Mutex
	text strings.Builder
}

func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.Write(p)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.String()
}

// process is one run of napctl.
type process struct {
	*site
	cmd            *exec.Cmd
	stdin          io.WriteCloser
	stdout, stderr output
	ended          chan struct{}
}

// prepare takes arguments that are split at spaces.
func (s *site) prepare(args string) *process {
	s.t.Helper()
	p := s.prepareCommand(exec.Command(binary, strings.Fields(args)...))
	var err error
	p.stdin, err = p.cmd.StdinPipe()
	must(s.t, err)
	return p
}

func (s *site) prepareCommand(cmd *exec.Cmd) *process {
	p := &process{site: s, cmd: cmd, ended: make(chan struct{})}
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = s.dir, s.env, &p.stdout, &p.stderr
	return p
}

func (p *process) launch() *process {
	p.t.Helper()
	must(p.t, p.cmd.Start())
	go func() {
		_ = p.cmd.Wait() // wantExit looks at the code.
		close(p.ended)
	}()
	p.t.Cleanup(func() {
		_ = p.cmd.Process.Kill()
		<-p.ended
	})
	return p
}

func (s *site) start(args string) *process {
	s.t.Helper()
	return s.prepare(args).launch()
}

// run runs napctl to its end, which must be the exit code.
func (s *site) run(code int, args string) *process {
	s.t.Helper()
	return s.start(args).wantExit(code)
}

func (p *process) printed() string { return p.stdout.String() + p.stderr.String() }

// killed is the exit code of a process that a signal ended.
const killed = -1

func (p *process) awaitEnd() *process {
	p.t.Helper()
	select {
	case <-p.ended:
	case <-time.After(patience + p.buildTime):
		p.t.Fatalf("%v did not end:\n%s", p.cmd.Args[1:], p.printed())
	}
	p.transcript.WriteString(p.printed())
	return p
}

func (p *process) wantExit(code int) *process {
	p.t.Helper()
	if got := p.awaitEnd().cmd.ProcessState.ExitCode(); got != code {
		p.t.Fatalf("%v exited with %d, want %d:\n%s", p.cmd.Args[1:], got, code, p.printed())
	}
	return p
}

func (p *process) wantText(texts ...string) *process {
	p.t.Helper()
	for _, text := range texts {
		if !strings.Contains(p.printed(), text) {
			p.t.Fatalf("%v did not print %q:\n%s", p.cmd.Args[1:], text, p.printed())
		}
	}
	return p
}

func (p *process) hasEnded() bool {
	select {
	case <-p.ended:
		return true
	default:
		return false
	}
}

func (p *process) awaitText(text string) *process {
	p.t.Helper()
	await(p.t, text, func() bool { return p.hasEnded() || strings.Contains(p.printed(), text) })
	return p.wantText(text)
}

func (p *process) signal(signal os.Signal) *process {
	p.t.Helper()
	must(p.t, p.cmd.Process.Signal(signal))
	return p
}

func (p *process) approve() *process {
	p.t.Helper()
	_, err := io.WriteString(p.stdin, "yes\n")
	must(p.t, err)
	return p
}

func decode[T any](p *process) (document T) {
	p.t.Helper()
	must(p.t, json.Unmarshal([]byte(p.stdout.String()), &document))
	return document
}

type nodeStatus struct{ Name, Power, Reason string }

func nodesOf(status *process) []nodeStatus {
	status.t.Helper()
	return decode[struct{ Nodes []nodeStatus }](status).Nodes
}

// wantOn checks which nodes `status` reads as on, and that the rest are off.
func (s *site) wantOn(flags string, want ...string) {
	s.t.Helper()
	var on []string
	for _, node := range nodesOf(s.run(0, "status --json "+flags)) {
		if node.Power == "on" {
			on = append(on, node.Name)
		} else if node.Power != "off" {
			s.t.Fatalf("%s is %s: %s", node.Name, node.Power, node.Reason)
		}
	}
	wantEqual(s.t, "the nodes that are on", on, want)
}

// wantNoLeak looks for the secrets in all that was printed, and in every file of the state.
func (s *site) wantNoLeak(secrets ...string) {
	s.t.Helper()
	places := map[string]string{"the output": s.transcript.String()}
	must(s.t, filepath.WalkDir(s.path(".napctl"), func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := os.ReadFile(path)
		if errors.Is(err, fs.ErrNotExist) {
			return nil // A daemon that is still running has removed it, as it does with the name of the lock's holder.
		}
		places[path] = string(content)
		return err
	}))
	if len(places) == 1 {
		s.t.Fatal("the state has no file to search")
	}
	places["a process's arguments"] = strings.Join(s.lines("arguments"), "\n")
	for place, content := range places {
		for _, secret := range secrets {
			if strings.Contains(content, secret) {
				s.t.Errorf("%q is in %s", secret, place)
			}
		}
	}
}
