package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/napctl/napctl/internal/suggest"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// withDoubleDashes rewrites Terraform's spellings, such as -auto-approve and
// -chdir=DIR, which would otherwise be read as strings of one-letter flags.
func withDoubleDashes(root *cobra.Command, args []string) []string {
	takesValue := map[string]bool{"help": false, "version": false}
	note := func(flag *pflag.Flag) { takesValue[flag.Name] = flag.NoOptDefVal == "" }
	root.PersistentFlags().VisitAll(note)
	for _, command := range root.Commands() {
		command.Flags().VisitAll(note)
	}
	args = slices.Clone(args)
	for i := 0; i < len(args) && args[i] != "--"; i++ {
		name, _, hasValue := strings.Cut(strings.TrimLeft(args[i], "-"), "=")
		if !strings.HasPrefix(args[i], "-") {
			continue
		}
		if args[i] == "-C" {
			i++
		} else if _, known := takesValue[name]; known || len(name) > 1 && !strings.HasPrefix(args[i], "-C") {
			args[i] = "--" + strings.TrimLeft(args[i], "-")
			if takesValue[name] && !hasValue {
				i++
			}
		}
	}
	return args
}

func explainFlagError(command *cobra.Command, err error) error {
	var unknown *pflag.NotExistError
	if errors.As(err, &unknown) {
		var names []string
		command.Flags().VisitAll(func(flag *pflag.Flag) { names = append(names, flag.Name) })
		if closest, found := suggest.Closest(unknown.GetSpecifiedName(), slices.Values(names)); found {
			return fmt.Errorf("%w; did you mean --%s?", err, closest)
		}
	}
	return fmt.Errorf("%w; see `%s --help`", err, command.CommandPath())
}

// noArgs does not repeat the argument, which may be half of a mistyped --var that holds a password.
func noArgs(command *cobra.Command, args []string) error {
	if len(args) > 0 {
		return fmt.Errorf("%s takes no arguments; see `%[1]s --help`", command.CommandPath())
	}
	return nil
}
