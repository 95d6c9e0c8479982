package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

var fenced = regexp.MustCompile("(?s)```(console|hcl)\n(.*?)```")

// TestGuides follows each page from top to bottom. An hcl block is saved in the
// file that its first line names. In a console block each command must succeed,
// with "yes" for any prompt, and print the lines below it, where … stands for any text.
func TestGuides(t *testing.T) {
	t.Parallel()
	for _, page := range []string{"adopting", "change-control", "cron", "maintenance"} {
		t.Run(page, func(t *testing.T) {
			t.Parallel()
			s := siteFrom(t, filepath.Join(examplesDir, "lab"))
			s.followPage(page)
			s.run(0, "history --action apply").wantText("done")
		})
	}
}

func (s *site) followPage(page string) {
	text, err := os.ReadFile(filepath.Join("../../docs", page+".md"))
	must(s.t, err)
	for _, block := range fenced.FindAllStringSubmatch(string(text), -1) {
		if first, _, _ := strings.Cut(block[2], "\n"); block[1] == "hcl" {
			s.write(strings.TrimPrefix(first, "# "), block[2])
		} else {
			s.follow(block[2])
		}
	}
}

func (s *site) follow(console string) {
	var command, printed string
	for line := range strings.Lines(console) {
		line = strings.TrimSuffix(line, "\n")
		if variable, found := strings.CutPrefix(line, "$ export "); found {
			s.env = append(s.env, variable)
		} else if typed, found := strings.CutPrefix(line, "$ "); found {
			shell := exec.Command("sh", "-c", typed)
			shell.Dir, shell.Env, shell.Stdin = s.dir, s.env, strings.NewReader("yes\n")
			output, err := shell.CombinedOutput()
			if command, printed = typed, string(output); err != nil {
				s.t.Fatalf("%s: %v\n%s", command, err, printed)
			}
		} else if pattern := strings.ReplaceAll(regexp.QuoteMeta(line), "…", ".*"); !regexp.MustCompile("(?m)^" + pattern + "$").MatchString(printed) {
			s.t.Errorf("%s did not print %q:\n%s", command, line, printed)
		}
	}
}
