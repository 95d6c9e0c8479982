package cli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/napctl/napctl/internal/util/suggest"
	"github.com/napctl/napctl/internal/util/timetext"
)

// withDoubleDashes rewrites Terraform's spellings, such as -auto-approve and
// -chdir=DIR, which would otherwise be read as strings of one-letter flags.
func withDoubleDashes(root *cobra.Command, args []string) []string {
	takesValue := map[string]bool{"help": false}
	note := func(flag *pflag.Flag) { takesValue[flag.Name] = flag.NoOptDefVal == "" }
	root.PersistentFlags().VisitAll(note)
	root.Flags().VisitAll(note)
	for open := root.Commands(); len(open) > 0; open = slices.Concat(open[1:], open[0].Commands()) {
		open[0].Flags().VisitAll(note)
	}
	args = slices.Clone(args)
	command := ""
	for i := 0; i < len(args) && args[i] != "--"; i++ {
		name, _, hasValue := strings.Cut(strings.TrimLeft(args[i], "-"), "=")
		if !strings.HasPrefix(args[i], "-") {
			if command == "run" {
				break // The rest is the command that it runs.
			} else if command == "" && slices.Contains(wrapperNames, args[i]) {
				// The rest is the wrapped program's, so napctl's own flags move to where the parser looks for them.
				return slices.Concat(args[i:i+1], args[:i], []string{"--"}, args[i+1:])
			}
			command = cmp.Or(command, args[i])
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
	// With `napctl destroy -auto-approve`, the flag is unknown only because the command is.
	if args := command.Flags().Args(); command.HasSubCommands() && len(args) > 0 {
		return noSuchCommand(command, args)
	}
	var unknown *pflag.NotExistError
	if errors.As(err, &unknown) {
		if instead := terraformFlags[unknown.GetSpecifiedName()]; instead != "" {
			return fmt.Errorf("%w. %s; see %s", err, instead, terraformGuide)
		}
		var names []string
		command.Flags().VisitAll(func(flag *pflag.Flag) { names = append(names, flag.Name) })
		if closest, found := suggest.Closest(unknown.GetSpecifiedName(), slices.Values(names)); found {
			return fmt.Errorf("%w; did you mean --%s?", err, closest)
		}
	}
	if invalid, found := errors.AsType[*pflag.InvalidValueError](err); found {
		flag := invalid.GetFlag()
		if wanted := valueForms[flag.Value.Type()]; wanted != "" {
			return fmt.Errorf("--%s takes %s, not %q", flag.Name, wanted, invalid.GetValue())
		}
	}
	return fmt.Errorf("%w; see `%s --help`", err, command.CommandPath())
}

var valueForms = map[string]string{"bool": "true or false", "int": "a whole number", "duration": "a duration such as 90s or 5m"}

// refuseEmptyValues catches an unset variable in a script. Taken for no flag
// at all, -C "$SITE" would work on another site, and --observed "$FILE" on the devices.
func refuseEmptyValues(command *cobra.Command) (err error) {
	command.Flags().Visit(func(flag *pflag.Flag) {
		if flag.Value.Type() == "string" && flag.Value.String() == "" {
			err = fmt.Errorf("--%s is empty; give it a value, or leave it out", flag.Name)
		}
	})
	return err
}

// refuseTogether refuses a flag that is given with any of some others.
func refuseTogether(flags *pflag.FlagSet, name string, others ...string) error {
	if i := slices.IndexFunc(others, flags.Changed); i >= 0 && flags.Changed(name) {
		return fmt.Errorf("--%s and --%s cannot be used together", name, others[i])
	}
	return nil
}

// durationFlag also takes days and weeks, which pflag's own does not:
// flags.Var((*durationFlag)(&term), ...).
type durationFlag time.Duration

func (d *durationFlag) Set(text string) error {
	parsed, err := timetext.ParseDuration(text)
	*d = durationFlag(parsed)
	if err == nil && parsed == 0 {
		// Zero would pass for a flag that was left out.
		return errors.New("must be more than zero")
	}
	return err
}

// String is empty for zero, so that help shows no default.
func (d *durationFlag) String() string {
	if *d == 0 {
		return ""
	}
	return time.Duration(*d).String()
}

// Type is not "duration", for which explainFlagError would drop the cause.
func (*durationFlag) Type() string { return "DURATION" }

// instantFlag takes a date or a time, which is local unless it has an offset:
// flags.Var((*instantFlag)(&at), ...).
type instantFlag time.Time

func (i *instantFlag) Set(text string) error {
	parsed, err := timetext.ParseInstant(text, time.Local)
	*i = instantFlag(parsed)
	return err
}

func (i *instantFlag) String() string {
	if time.Time(*i).IsZero() {
		return ""
	}
	return time.Time(*i).Format(time.RFC3339)
}

func (*instantFlag) Type() string { return "TIME" }

// pastFlag is an instantFlag that also takes a duration, for that long ago.
type pastFlag time.Time

func (p *pastFlag) Set(text string) error {
	if ago, err := timetext.ParseDuration(text); err == nil {
		*p = pastFlag(time.Now().Add(-ago))
		return nil
	}
	return (*instantFlag)(p).Set(text)
}

func (p *pastFlag) String() string { return (*instantFlag)(p).String() }

func (*pastFlag) Type() string { return "TIME" }
