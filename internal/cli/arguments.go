package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/napctl/napctl/internal/util/collect"
	"github.com/napctl/napctl/internal/util/suggest"
)

// holding makes a command do nothing but hold others. what is as in "name a shell".
func holding(command *cobra.Command, what string, subcommands ...*cobra.Command) *cobra.Command {
	command.AddCommand(subcommands...)
	command.Args = noSuchCommand
	command.RunE = func(*cobra.Command, []string) error {
		return fmt.Errorf("name %s: %s", what, eitherOf(subcommandNames(command)))
	}
	return command
}

func subcommandNames(command *cobra.Command) (names []string) {
	for _, subcommand := range command.Commands() {
		names = append(names, subcommand.Name())
	}
	return names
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

// tightenBuiltIns makes cobra's own commands fail on a name that they do not
// know. They would print help and exit 0, and a shell would source that.
func tightenBuiltIns(root *cobra.Command) {
	root.InitDefaultHelpCmd()
	root.InitDefaultCompletionCmd()
	for _, command := range root.Commands() {
		switch command.Name() {
		case "completion":
			holding(command, "a shell").Short = "Print the completion script for a shell"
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
