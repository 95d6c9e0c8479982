package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"os/signal"
	"regexp"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/napctl/napctl/internal/api/dashboard"
	"github.com/napctl/napctl/internal/api/server"
	"github.com/napctl/napctl/internal/control/workspace"
	"github.com/napctl/napctl/internal/daemon"
	"github.com/napctl/napctl/internal/managers/supervisor"
)

// longestInterval keeps the readings young enough for `request --wait` to believe them.
const longestInterval = 5 * time.Minute

// memberName is fit to be a part of a file's name.
var memberName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,62}$`)

type manageFlags struct {
	site     *siteFlags
	request  *requestFlags
	interval time.Duration
	dryRun   bool
	name     string
	sites    []string
	listen   server.Options
}

func manageCommand(a *app) *cobra.Command {
	command := &cobra.Command{
		Use:   "manage",
		Short: "Keep reconciling as things happen, run the managers, and serve the API",
		Long: "Manage runs until it is stopped. It serves requests at once, reads the devices at an interval,\n" +
			"and takes up each configuration that an apply accepts. Other commands find it, and go through it.",
		Example: "  napctl -C /etc/napctl manage\n  napctl manage --listen 127.0.0.1:8490 --token-file tokens\n  napctl manage list",
		Args:    noSuchCommand,
	}
	f, flags := &manageFlags{site: withVariables(a, command), request: withPace(command).withAllow(), interval: time.Minute}, command.Flags()
	flags.Var((*durationFlag)(&f.interval), "interval", "read the devices every `DURATION`")
	flags.BoolVar(&f.dryRun, "dry-run", false, "switch nothing, but decide, log, and record what would have been done for report --shadow")
	flags.StringVar(&f.name, "name", "", "be the member `NAME` of a state in etcd (default: this host's name)")
	flags.StringSliceVar(&f.sites, "site", nil, "as a member, reach the nodes that have the site `LABEL`")
	flags.StringVar(&f.listen.Address, "listen", "", "also serve the API over TCP, on `HOST:PORT`")
	flags.StringVar(&f.listen.TokenFile, "token-file", "", "admit over TCP the tokens in `FILE`")
	flags.StringVar(&f.listen.CertFile, "tls-cert", "", "serve TCP with TLS, and the certificate in `FILE`")
	flags.StringVar(&f.listen.KeyFile, "tls-key", "", "the certificate's key is in `FILE`")
	command.RunE = func(command *cobra.Command, _ []string) error {
		switch l := f.listen; {
		case f.interval <= 0 || f.interval > longestInterval:
			return errors.New("--interval must be above 0, and 5m at most")
		case f.name != "" && !memberName.MatchString(f.name):
			return errors.New("--name is 1 to 63 letters, digits, dots, dashes and underscores, and begins with a letter or a digit")
		case (l.CertFile == "") != (l.KeyFile == ""):
			return errors.New("--tls-cert and --tls-key go together")
		case l.Address == "" && l.TokenFile+l.CertFile != "":
			return errors.New("--token-file and --tls-cert are for --listen")
		}
		if err := a.twoSites(); err != nil {
			return err
		}
		return f.manage(command.Context())
	}
	command.AddCommand(managerCommands(a)...)
	return command
}

func (f *manageFlags) logger() *slog.Logger { return slog.New(f.site.app.logHandler()) }

func (f *manageFlags) manage(ctx context.Context) error {
	outliveOutput()
	if !f.dryRun {
		f.site.choice = followedSite
	}
	f.site.pendingAge = f.interval
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	d, err := daemon.New(ctx, daemon.Options{
		Load: f.site.loader().Accepted, Open: f.site.openAs, Name: cmp.Or(f.name, hostName()), Sites: f.sites,
		Request: f.request.Request, Interval: f.interval, DryRun: f.dryRun, Log: f.logger(),
		NewManagers: func(ctx context.Context, w *workspace.Workspace, dryRun bool) (daemon.Managers, error) {
			return supervisor.New(ctx, w, dryRun)
		},
	})
	if err != nil {
		return err
	}
	defer d.Close()
	f.listen.Socket, f.listen.Static = server.SocketName, dashboard.Handler()
	if f.name != "" {
		f.listen.Socket = server.SocketOf(f.name)
	}
	for _, path := range []*string{&f.listen.TokenFile, &f.listen.CertFile, &f.listen.KeyFile} {
		*path = f.site.app.userPath(*path)
	}
	api, err := server.Listen(ctx, d, f.listen)
	if err != nil {
		return err
	}
	defer api.Close()
	go func() {
		for range hangups {
			if err := api.Reload(); err != nil {
				d.Log.Error("the old tokens or certificate stay in force", "error", err)
			}
			_ = d.Reload(ctx) // It logs how that went.
		}
	}()
	f.site.app.signals.switching.Store(true)
	d.Log.Info("managing", "state", d.StateDir, "dry_run", f.dryRun)
	drain, ended := make(chan struct{}), make(chan error, 1)
	go func() {
		ended <- f.watchDirectory(ctx, api, d.Log)
		close(drain)
	}()
	d.Run(ctx, drain)
	if err := <-ended; ctx.Err() == nil {
		return err
	}
	return exitIncomplete
}

// watchDirectory keeps the socket in place until a signal comes. It fails once the configuration's directory has been deleted,
// since commands and secrets cannot be found from there any more, even if a deployment has put another in its place.
func (f *manageFlags) watchDirectory(ctx context.Context, api *server.Server, log *slog.Logger) error {
	for hadSocket := true; ; {
		select {
		case <-f.site.app.signals.windDown:
			return nil
		case <-ctx.Done():
			return nil
		case <-time.After(time.Second):
		}
		if _, err := syscall.Getwd(); errors.Is(err, fs.ErrNotExist) {
			return errors.New("the configuration's directory has been deleted. Start `napctl manage` again in the one that replaces it")
		}
		err := api.RestoreSocket(ctx)
		if err != nil && hadSocket {
			log.Error("the socket has been deleted, and cannot be made again", "error", err)
		}
		hadSocket = err == nil
	}
}

// managerCommands administer the managers of a running daemon.
func managerCommands(a *app) []*cobra.Command {
	newCommand := func(use, short string, arguments int, work func(context.Context, *server.Client, []string) error) *cobra.Command {
		command := &cobra.Command{Use: use, Short: short, Args: func(_ *cobra.Command, args []string) error {
			if len(args) != arguments {
				return fmt.Errorf("the form is `napctl manage %s`", use)
			}
			return nil
		}}
		flags := withStateOnly(a, command)
		command.RunE = func(command *cobra.Command, args []string) error {
			client, err := flags.connect(command.Context())
			if err != nil {
				return err
			}
			a.warnOfTwoSites()
			return work(command.Context(), client, args)
		}
		return command
	}
	show := func(name, change string, err error) error {
		if err != nil {
			return err
		}
		return a.view().ManagerChanged(name, change)
	}
	var clearDemand bool
	stop := newCommand("stop NAME", "Stop a manager, and leave its demand", 1, func(ctx context.Context, c *server.Client, args []string) error {
		change := "is stopped, and its demand stays"
		if clearDemand {
			change = "is stopped, and its demand is cleared"
		}
		return show(args[0], change, c.StopManager(ctx, args[0], clearDemand))
	})
	stop.Flags().BoolVar(&clearDemand, "clear", false, "drop its demand too, so that its nodes may be stopped")
	return []*cobra.Command{
		newCommand("list", "Show the managers", 0, func(ctx context.Context, c *server.Client, _ []string) error {
			statuses, err := c.Managers(ctx)
			if err != nil {
				return err
			}
			return a.view().Managers(statuses)
		}),
		newCommand("profile NAME PROFILE", "Change a manager's profile", 2, func(ctx context.Context, c *server.Client, args []string) error {
			return show(args[0], "has the profile "+args[1], c.SetProfile(ctx, args[0], args[1]))
		}),
		stop,
		newCommand("start NAME", "Start a manager that is stopped or lost", 1, func(ctx context.Context, c *server.Client, args []string) error {
			return show(args[0], "is running", c.StartManager(ctx, args[0]))
		}),
	}
}
