package main

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/napctl/napctl/internal/cli"
)

// wantGenerated checks a page that is made from the code, or with -update writes it.
func wantGenerated(t *testing.T, name, text string) {
	t.Helper()
	if *update {
		must(t, os.WriteFile(filepath.Join(checkout, name), []byte(text), 0o644))
	} else if readPage(t, name).text != text {
		t.Errorf("%s is out of date; run go test ./cmd/napctl -run %s -update", name, t.Name())
	}
}

// commandsUnder leaves out help, and the shells under completion.
func commandsUnder(parent *cobra.Command) (commands []*cobra.Command) {
	for _, command := range parent.Commands() {
		if command.Name() != "help" && parent.Name() != "completion" {
			commands = append(append(commands, command), commandsUnder(command)...)
		}
	}
	return commands
}

func nameOf(command *cobra.Command) string {
	return strings.TrimPrefix(command.CommandPath(), "napctl ")
}

// cli.Commands sets a variable of cobra's, so the tests that call it are not parallel.
func TestReferenceHasEveryFlag(t *testing.T) {
	var text strings.Builder
	usages := func(flags *pflag.FlagSet) string {
		return regexp.MustCompile(`(?m)^ {6}--`).ReplaceAllString(flags.FlagUsages(), "  --")
	}
	root := cli.Commands()
	fmt.Fprintf(&text, "# Flags\n\nThis page is made from the commands' own help. [Commands](commands.md) explains the flags that they share. All take these:\n\n```text\n%s```\n",
		root.PersistentFlags().FlagUsages())
	for _, command := range commandsUnder(root) {
		fmt.Fprintf(&text, "\n## %s\n\n%s.\n\n```text\n%s %s\n%s```\n",
			nameOf(command), strings.ReplaceAll(command.Short, "*", `\*`), command.Parent().CommandPath(), command.Use, usages(command.LocalNonPersistentFlags()))
	}
	wantGenerated(t, "docs/reference/flags.md", text.String())
}

var codeSpan = regexp.MustCompile("`([^`]+)`")

func codeIn(text string) (spans []string) {
	for _, span := range codeSpan.FindAllStringSubmatch(text, -1) {
		spans = append(spans, span[1])
	}
	return spans
}

func TestReferenceHasEveryCommand(t *testing.T) {
	table, _, _ := strings.Cut(readPage(t, "docs/reference/commands.md").text, "\n## ")
	for _, command := range commandsUnder(cli.Commands()) {
		named := func(span string) bool { return strings.HasPrefix(span+" ", nameOf(command)+" ") }
		if !slices.ContainsFunc(codeIn(table), named) {
			t.Errorf("docs/reference/commands.md has no row for %s", nameOf(command))
		}
	}
}

var (
	flagName = regexp.MustCompile(`(?:^|\s)--([a-z][a-z-]*)`)
	word     = regexp.MustCompile(`^[a-z]+$`)
)

// Prose names commands without all of their arguments, so these are looked up and not run.
func TestCommandsInProseExist(t *testing.T) {
	root := cli.Commands()
	for _, p := range manual(t) {
		for _, span := range codeIn(p.prose()) {
			words := strings.Fields(strings.TrimPrefix(span, "napctl "))
			if len(words) < 2 && !strings.HasPrefix(span, "napctl ") || !word.MatchString(words[0]) {
				continue
			}
			command, rest, _ := root.Find(words)
			if command == root && !strings.HasPrefix(span, "napctl ") {
				continue
			}
			if command.HasSubCommands() && len(rest) > 0 && word.MatchString(rest[0]) {
				t.Errorf("%s: `%s` is no command", p.name, span)
			}
			own, _, _ := strings.Cut(span, " -- ")
			for _, flag := range flagName.FindAllStringSubmatch(own, -1) {
				if command.Flag(flag[1]) == nil && flag[1] != "help" && !command.DisableFlagsInUseLine {
					t.Errorf("%s: `%s` has an unknown flag, %s", p.name, span, flag[1])
				}
			}
		}
	}
}

var (
	goCommand   = regexp.MustCompile(`^go (?:test|run) (\./[\w/-]+)(.*)`)
	goFlag      = regexp.MustCompile(` -([a-z.-]+)(?: '?([^-' ][^' ]*))?`)
	goOwnFlags  = []string{"v", "timeout", "benchtime", "race"}
	testsOfFlag = map[string]string{"run": "Test", "bench": "Benchmark"}
)

// These are tests and benchmarks themselves, and some take an hour. So what they name is looked up in the source.
func TestGoCommandsInProseExist(t *testing.T) {
	t.Parallel()
	for _, p := range manual(t) {
		for _, span := range codeIn(p.prose()) {
			typed := goCommand.FindStringSubmatch(span)
			if typed == nil {
				continue
			}
			files, err := filepath.Glob(filepath.Join(checkout, typed[1], "*.go"))
			must(t, err)
			if len(files) == 0 {
				t.Errorf("%s: `%s` names no package", p.name, span)
			}
			var source strings.Builder
			for _, file := range files {
				source.WriteString(readPage(t, filepath.Join(typed[1], filepath.Base(file))).text)
			}
			for _, flag := range goFlag.FindAllStringSubmatch(typed[2], -1) {
				wanted := []string{`flag\.\w+\((?:&[\w.]+, )?"` + flag[1] + `"`}
				if slices.Contains(goOwnFlags, flag[1]) || flag[2] == "^$" {
					continue
				} else if prefix := testsOfFlag[flag[1]]; prefix != "" {
					wanted = nil
					for name := range strings.SplitSeq(strings.Split(flag[2], "/")[0], "|") {
						wanted = append(wanted, `func `+prefix+`\w*`+strings.TrimPrefix(name, prefix))
					}
				}
				for _, pattern := range wanted {
					if !regexp.MustCompile(pattern).MatchString(source.String()) {
						t.Errorf("%s: `%s`: the package has nothing like %s", p.name, span, pattern)
					}
				}
			}
		}
	}
}
