package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/napctl/napctl/internal/util/collect"
	"github.com/napctl/napctl/internal/util/suggest"
)

// commandGroup makes a command do nothing but hold others. what is as in "name a shell".
func commandGroup(command *cobra.Command, what string, subcommands ...*cobra.Command) *cobra.Command {
	command.AddCommand(subcommands...)
	command.Args = noSuchCommand
	command.RunE = func(*cobra.Command, []string) error {
		return fmt.Errorf("name %s: %s", what, eitherOf(subcommandNames(command)))
	}
	return command
}

func subcommandNames(command *cobra.Command) []string {
	return collect.Map(command.Commands(), (*cobra.Command).Name)
}

// eitherOf joins two or more words, as in "a, b or c".
func eitherOf[S ~string](words []S) string {
	last := len(words) - 1
	return strings.Join(collect.Strings(words[:last]), ", ") + " or " + string(words[last])
}

// noSuchCommand refuses the arguments of a command that only holds others.
func noSuchCommand(command *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	typed := command.CommandPath() + " " + args[0]
	if instead := terraformCommands[strings.TrimPrefix(typed, "napctl ")]; instead != "" {
		return fmt.Errorf("%s has no command %q. %s; see %s", command.CommandPath(), args[0], instead, terraformGuide)
	}
	closest, found := suggest.Closest(args[0], slices.Values(subcommandNames(command)))
	for _, known := range command.Commands() {
		if slices.Contains(known.SuggestFor, args[0]) {
			closest, found = known.Name(), true
		}
	}
	if found {
		return fmt.Errorf("%s has no command %q; did you mean %s?", command.CommandPath(), args[0], closest)
	}
	return fmt.Errorf("%s has no command %q; see `%[1]s --help`", command.CommandPath(), args[0])
}

// refuseUnknownTopics makes cobra's own commands fail on a name that they do not
// know. They would print help and exit 0, and a shell would source that.
func refuseUnknownTopics(root *cobra.Command) {
	root.InitDefaultHelpCmd()
	root.InitDefaultCompletionCmd()
	for _, command := range root.Commands() {
		switch command.Name() {
		case "completion":
			commandGroup(command, "a shell").Short = "Print the completion script for a shell"
		case "help":
			command.Args = func(_ *cobra.Command, args []string) error {
				if topic, rest, _ := root.Find(args); topic.HasSubCommands() {
					return noSuchCommand(topic, rest)
				}
				return nil
			}
		}
	}
}

var oneFile = oneArgument("file", "FILE")

func oneArgument(what, placeholder string) cobra.PositionalArgs {
	return func(command *cobra.Command, args []string) error {
		if len(args) != 1 {
			return fmt.Errorf("name one %s, as in `%s %s`", what, command.CommandPath(), placeholder)
		}
		return nil
	}
}

// optionalArgument accepts none or one.
func optionalArgument(what string) cobra.PositionalArgs {
	return func(command *cobra.Command, args []string) error {
		if len(args) > 1 {
			return fmt.Errorf("%s takes one %s at most; see `%[1]s --help`", command.CommandPath(), what)
		}
		return nil
	}
}

func someNodes(command *cobra.Command, lists []string) error {
	if len(lists) == 0 {
		return fmt.Errorf("name the nodes, as in `%s 'worker[001-020]'`", command.CommandPath())
	}
	return nil
}

func nodesOrAll(command *cobra.Command, lists []string, all bool) error {
	if all == (len(lists) > 0) {
		return fmt.Errorf("name the nodes, as in `%s 'worker[001-020]'`, or give --all, but not both", command.CommandPath())
	}
	return nil
}

// noArgs does not repeat the argument, which may be half of a mistyped --var that holds a password.
func noArgs(command *cobra.Command, args []string) error {
	if len(args) > 0 {
		return fmt.Errorf("%s takes no arguments; see `%[1]s --help`", command.CommandPath())
	}
	return nil
}

const terraformGuide = "docs/guides/coming-from-terraform.md"

// terraformCommands says what to do in the place of each of Terraform's commands that napctl lacks.
var terraformCommands = map[string]string{
	"destroy":      "`napctl apply --all-off` shuts the site down, and `napctl stop NODE` stops some nodes",
	"refresh":      "`napctl status` and `napctl plan` read the devices every time",
	"taint":        "`napctl restart NODE` stops a node and starts it again",
	"output":       "`napctl status --json` gives scripts the state of the nodes",
	"workspace":    "One directory is one site, and -C DIR chooses it",
	"force-unlock": "The lock is freed when its process ends, and --lock-timeout waits for that",
	"state list":   "`napctl status --cached` lists the nodes",
	"state show":   "`napctl why NODE` and `napctl status NODE --json` show one node",
	"state rm":     "Take the node out of the configuration, apply, and run `napctl state forget NODE`",
	"state mv":     "A moved block renames a node",
	"state pull":   "`napctl state export` prints the state",
	"state push":   "`napctl state import FILE` replaces the state",
}

// terraformFlags is the same for flags.
var terraformFlags = map[string]string{
	"destroy": "--all-off shuts the site down",
	"replace": terraformCommands["taint"],
	"refresh": terraformCommands["refresh"],
}
