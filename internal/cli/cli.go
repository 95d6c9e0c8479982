// Package cli is the command line. Commands parse their arguments, call
// the controller or a Service, and hand the result to views.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/charmbracelet/colorprofile"
	"github.com/spf13/cobra"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/cli/views"
	"github.com/napctl/napctl/internal/config"
	"github.com/napctl/napctl/internal/config/accepted"
	"github.com/napctl/napctl/internal/util/nodeset"
	"github.com/napctl/napctl/providers"
)

// exit is an exit code, as the error of a command that has said all there is to say.
type exit int

const (
	exitError      exit = 1
	exitChanges    exit = 2
	exitIncomplete exit = 3
)

func (exit) Error() string { return "exit" }

// incomplete is an error that comes after nodes may have been switched.
type incomplete struct{ error }

// app holds the flags that every command has.
type app struct {
	// source is where the site was last loaded from. It is nil until then, and with --observed.
	source  *accepted.Source
	kinds   []providers.Kind
	dir     string
	json    bool
	noColor bool
	full    bool
	signals *signals
	// startedIn is set once NAPCTL_DIR has been entered.
	startedIn string
	// managed is set once a daemon has been found.
	managed bool
}

// Main runs the command in os.Args, and returns its exit code.
func Main(kinds []providers.Kind) int {
	a := &app{kinds: kinds, signals: watchSignals()}
	root := rootCommand(a)
	root.SetArgs(withDoubleDashes(root, os.Args[1:]))
	err := root.ExecuteContext(a.signals.ctx)

	var diagnostics config.Diagnostics
	switch {
	case err == nil, errors.As(err, new(exit)):
	case errors.As(err, &diagnostics):
		views.Diagnostics(a.stderr(), diagnostics)
	case errors.Is(err, context.Canceled):
		views.Error(a.stderr(), errors.New("interrupted; nothing was switched"))
	default:
		views.Error(a.stderr(), explainPendingNodes(a.source, err))
	}
	return int(exitCode(err))
}

// Commands returns the tree of commands, to be described and not run.
func Commands() *cobra.Command { return rootCommand(new(app)) }

func exitCode(err error) exit {
	if code, isCode := errors.AsType[exit](err); isCode || err == nil {
		return code
	}
	if errors.As(err, new(incomplete)) {
		return exitIncomplete
	}
	return exitError
}

func rootCommand(a *app) *cobra.Command {
	root := &cobra.Command{
		Use:   "napctl",
		Short: "napctl keeps powered only what is needed, and gets there in a safe order",
		Long: "napctl keeps powered only what is needed, and gets there in a safe order.\n" +
			"It reads the *.hcl files of the working directory. `napctl init` writes a first site to try.",
		SilenceErrors: true,
		SilenceUsage:  true,
		Args:          noSuchCommand,
		PersistentPreRunE: func(command *cobra.Command, _ []string) error {
			if err := refuseEmptyValues(command); err != nil {
				return err
			}
			a.startDebugLog()
			return errors.Join(ensurePath(), a.enterDir())
		},
	}
	version := root.Flags().BoolP("version", "v", false, "show the version")
	root.RunE = func(*cobra.Command, []string) error {
		if *version {
			return a.view().Version(buildVersion())
		}
		return root.Help()
	}
	root.SetFlagErrorFunc(explainFlagError)
	flags := root.PersistentFlags()
	flags.StringVarP(&a.dir, "chdir", "C", "", "run as if started in `DIR` (default: $NAPCTL_DIR)")
	flags.BoolVar(&a.json, "json", false, "print the result as JSON")
	flags.BoolVar(&a.noColor, "no-color", false, "print no colour, as NO_COLOR does")
	flags.BoolVar(&a.full, "full", false, "do not shorten long lists of nodes")

	cobra.EnableCommandSorting = false
	for _, group := range []struct {
		title    string
		commands []*cobra.Command
	}{
		{"The main loop:", []*cobra.Command{planCommand(a), applyCommand(a), showCommand(a), reconcileCommand(a), manageCommand(a)}},
		{"Looking:", []*cobra.Command{
			statusCommand(a), whyCommand(a), probeCommand(a), graphCommand(a), historyCommand(a), reportCommand(a), calibrateCommand(a), estimateCommand(a),
		}},
		{"Using machines:", slices.Concat(
			[]*cobra.Command{requestCommand(a), releaseCommand(a), runCommand(a)}, wrapperCommands(a), []*cobra.Command{slurmCommand(a)},
		)},
		{"Maintenance:", []*cobra.Command{
			adoptCommand(a), holdCommand(a), unholdCommand(a), stopCommand(a), restartCommand(a), unquarantineCommand(a), markCommand(a),
			pauseCommand(a), unpauseCommand(a), capCommand(a), uncapCommand(a), stateCommand(a),
		}},
		{"Setting up:", []*cobra.Command{
			initCommand(a), importCommand(a), validateCommand(a), fmtCommand(a), simulateCommand(a), learnCommand(a), versionCommand(a),
		}},
	} {
		root.AddGroup(&cobra.Group{ID: group.title, Title: group.title})
		for _, command := range group.commands {
			command.GroupID = group.title
			root.AddCommand(command)
		}
	}
	root.SetCompletionCommandGroupID("Setting up:")
	root.SetHelpCommandGroupID("Setting up:")
	refuseUnknownTopics(root)
	return root
}

// colours returns the colour and emphasis that f can show, and may.
func (a *app) colours(f *os.File) colorprofile.Profile {
	if a.noColor || os.Getenv("NO_COLOR") != "" {
		return colorprofile.NoTTY
	}
	return colorprofile.Detect(f, os.Environ())
}

func (a *app) coloured(f *os.File) io.Writer {
	return &colorprofile.Writer{Forward: f, Profile: a.colours(f)}
}

func (a *app) stderr() io.Writer { return a.coloured(os.Stderr) }

func (a *app) view() views.View {
	if a.json {
		return views.JSON{Out: os.Stdout}
	}
	return views.Text{Out: a.coloured(os.Stdout), Full: a.full, Managed: a.managed}
}

// explainPendingNodes adds to an error about missing nodes that the files have them, if they do. The source may be nil.
func explainPendingNodes(source *accepted.Source, err error) error {
	missing, isMissing := errors.AsType[*nodeset.MissingError](err)
	if !isMissing || source == nil || !source.IsAccepted {
		return err
	}
	if files, unread := source.CurrentFiles(); unread == nil && len(files.ResolveAll(missing.Names)) == len(missing.Names) {
		return fmt.Errorf("%s is only in the files, and becomes a node once `napctl apply` accepts them", fleet.FoldHosts(missing.Names))
	}
	return err
}
