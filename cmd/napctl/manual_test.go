package main

import (
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/napctl/napctl/internal/testing/peer"
)

const checkout = "../.."

// page is a Markdown file of the manual, named by its path in the checkout.
type page struct{ name, text string }

func readPage(t testing.TB, name string) page {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(checkout, name))
	must(t, err)
	return page{name, string(text)}
}

func manual(t *testing.T) []page {
	pages := []page{readPage(t, "README.md"), readPage(t, "examples/README.md")}
	must(t, fs.WalkDir(os.DirFS(checkout), "docs", func(path string, _ fs.DirEntry, err error) error {
		if filepath.Ext(path) == ".md" {
			pages = append(pages, readPage(t, path))
		}
		return err
	}))
	return pages
}

var fenced = regexp.MustCompile("(?ms)^```(\\w*)\n(.*?)^```")

func (p page) blocks(language string) (texts []string) {
	for _, block := range fenced.FindAllStringSubmatch(p.text, -1) {
		if block[1] == language {
			texts = append(texts, block[2])
		}
	}
	return texts
}

// standIn takes pairs: some text of the page, and what takes its place in the test. Text that is missing ends the test,
// since the page might otherwise reach a real device or a system directory.
func (p *page) standIn(t testing.TB, pairs ...string) {
	for i := 0; i < len(pairs); i += 2 {
		if !strings.Contains(p.text, pairs[i]) {
			t.Fatalf("%s no longer has %q", p.name, pairs[i])
		}
	}
	p.text = strings.NewReplacer(pairs...).Replace(p.text)
}

func (p page) prose() string { return fenced.ReplaceAllString(p.text, "") }

var (
	namedFile = regexp.MustCompile(`^# (\S+\.hcl)\n`)
	inExample = regexp.MustCompile(`a copy of\s+\[examples/([\w-]+)\]`)
)

// TestManual follows each page from top to bottom, in the example that it says to copy or else in an empty directory.
// It is not parallel itself, because the test of awsPage sets environment variables.
func TestManual(t *testing.T) {
	for _, p := range manual(t) {
		for _, block := range p.blocks("sh") {
			// It needs slurmdbd and a database server. Samples of its output are tested.
			if !strings.Contains(block, " sacct ") {
				t.Errorf("%s has an sh block, which nothing runs; make it a console block:\n%s", p.name, block)
			}
		}
		if len(p.blocks("console")) == 0 || p.name == installingPage {
			continue
		}
		t.Run(p.name, func(t *testing.T) {
			if p.name != awsPage {
				t.Parallel()
			}
			if p.name == slurmPage && !peer.Isolate(t, builtVariable+"="+binary) {
				return
			}
			dir := t.TempDir()
			if example := inExample.FindStringSubmatch(p.text); example != nil {
				dir = filepath.Join(examplesDir, example[1])
			}
			s := siteFrom(t, dir)
			if prepare := preparations[p.name]; prepare != nil {
				prepare(s, &p)
			}
			root := p.standInSystem(t)
			s.follow(p)
			s.runCrontab(root + crontab)
		})
	}
}

// crontab is the file in which the guides schedule napctl.
const crontab = "/etc/cron.d/napctl"

// standInSystem moves the system directories that a page writes under a new root, and returns that root.
// The root has an empty /etc/napctl, as the Debian package leaves it.
func (p *page) standInSystem(t testing.TB) string {
	root := t.TempDir()
	for _, dir := range []string{"/etc/napctl", "/etc/cron.d", "/var/lib", "/srv"} {
		must(t, os.MkdirAll(root+dir, 0o755))
	}
	p.text = systemPath.ReplaceAllString(p.text, "${1}"+root+"${2}")
	return root
}

var systemPath = regexp.MustCompile(`([ "=])(/etc/napctl|/etc/cron\.d|/var/lib/napctl|/srv/)`)

// runCrontab runs each command of a crontab once, if the page has written one.
func (s *site) runCrontab(path string) {
	s.t.Helper()
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return
	}
	must(s.t, err)
	for line := range strings.Lines(string(text)) {
		command, found := strings.CutPrefix(line, "*/5 * * * * root ")
		if !found {
			s.t.Fatalf("the crontab has a line that root does not run every five minutes: %s", line)
		}
		s.startShell(command).wantExit(0)
	}
}

// follow saves each hcl block in the file that its first line names, if it names one. Each command of a console
// block must succeed, with "yes" for any prompt, and print the lines below it, where … stands for any text.
func (s *site) follow(p page) {
	shell := &shell{site: s}
	for _, block := range fenced.FindAllStringSubmatch(p.text, -1) {
		if file := namedFile.FindStringSubmatch(block[2]); file != nil {
			s.write(file[1], block[2])
		} else if block[1] == "console" {
			for line := range strings.Lines(strings.ReplaceAll(block[2], "\\\n", "")) {
				shell.read(strings.TrimSuffix(line, "\n"))
			}
		}
	}
}

// shell keeps what lasts from one command to the next: variables, the directory and one job.
type shell struct {
	*site
	last, job *process
}

func (sh *shell) read(line string) {
	if variable, found := strings.CutPrefix(line, "$ export "); found {
		sh.env = append(sh.env, variable)
	} else if dir, found := strings.CutPrefix(line, "$ cd "); found {
		if !filepath.IsAbs(dir) {
			dir = sh.path(dir)
		}
		sh.dir = dir
	} else if line == "$ kill %1" {
		sh.job.signal(syscall.SIGTERM).wantExit(0)
	} else if typed, found := strings.CutPrefix(line, "$ "); !found {
		sh.expect(line)
	} else if typed, found := strings.CutSuffix(typed, " &"); found {
		sh.job = sh.startShell("exec " + typed)
		sh.last = sh.job
	} else {
		sh.last = sh.startShell(typed).wantExit(0)
	}
}

func (sh *shell) expect(line string) {
	pattern := regexp.MustCompile("(?m)^" + strings.ReplaceAll(regexp.QuoteMeta(line), "…", ".*") + "$")
	await(sh.t, line, func() bool { return sh.last.hasEnded() || pattern.MatchString(sh.last.printed()) })
	if !pattern.MatchString(sh.last.printed()) {
		sh.t.Errorf("%s did not print %q:\n%s", sh.last.cmd.Args[2], line, sh.last.printed())
	}
}

func (s *site) startShell(typed string) *process {
	s.t.Helper()
	p := s.prepareCommand(exec.Command("sh", "-c", typed))
	p.cmd.Stdin = strings.NewReader("yes\n")
	return p.launch()
}
