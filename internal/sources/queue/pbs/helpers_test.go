package pbs

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/napctl/napctl/internal/config"
	"github.com/napctl/napctl/internal/sources/queue/scheduler"
)

// site is a folder of stand-ins for PBS's commands. Each notes its arguments, and prints the text that it has for them.
type site struct {
	scheduler.Client
	dir string
}

// newSite takes the output of each command line, such as "pbsnodes -a".
func newSite(t testing.TB, queue config.Queue, outputs map[string]string) site {
	t.Helper()
	const script = `#!/bin/sh
line="${0##*/} $*"
{ printf %s "${0##*/}"; printf ' <%s>' "$@"; echo; } >>calls
[ ! -f "$line" ] || exec cat "$line"
case "$line" in *' -- '*) ;; *) echo "no server" >&2; exit 1 ;; esac
`
	dir := t.TempDir()
	for line, output := range outputs {
		for name, text := range map[string]string{line: output, strings.Fields(line)[0]: script} {
			if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o700); err != nil {
				t.Fatal(err)
			}
		}
	}
	queue.Path, queue.Timeout = dir, time.Minute
	return site{New(scheduler.Programs{Queue: queue, Dir: dir}), dir}
}

// calls returns the commands that have run since it was last called.
func (s site) calls() string {
	path := filepath.Join(s.dir, "calls")
	text, _ := os.ReadFile(path)
	_ = os.Remove(path)
	return strings.TrimSpace(string(text))
}

// stanza writes a heading, and under it attributes that are separated by " / ".
func stanza(heading, attributes string) string {
	return heading + "\n    " + strings.ReplaceAll(attributes, " / ", "\n    ") + "\n\n"
}

func vnode(name, attributes string) string {
	host, _, _ := strings.Cut(name, "[")
	attributes = strings.NewReplacer("has.", availablePrefix, "used.", assignedPrefix).Replace(attributes)
	return stanza(name, fmt.Sprintf("Mom = %s / ntype = PBS / %shost = %s / %svnode = %s / %s", host, availablePrefix, host, availablePrefix, name, attributes))
}

func job(id, attributes string) string {
	return stanza("Job Id: "+id+".server", strings.ReplaceAll(attributes, "-l ", resourcePrefix))
}

func readNodes(t testing.TB, text string) ([]scheduler.Node, *cluster) {
	t.Helper()
	hosts, err := parseHosts(strings.NewReader(text))
	if err != nil {
		t.Fatal(err)
	}
	return survey(hosts)
}

func readJobs(t testing.TB, c *cluster, text string) []scheduler.Job {
	t.Helper()
	listing, err := parseJobs(strings.NewReader(text))
	if err != nil {
		t.Fatal(err)
	}
	for _, a := range listing.asks {
		*a.request = c.request(a, false)
	}
	return listing.jobs
}
