package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/napctl/napctl/internal/cli/views"
	"github.com/napctl/napctl/internal/config"
	"github.com/napctl/napctl/internal/config/accepted"
	"github.com/napctl/napctl/internal/util/collect"
	"github.com/napctl/napctl/internal/util/process"
	"github.com/napctl/napctl/internal/util/textfile"
	"github.com/napctl/napctl/internal/util/trace"
	"github.com/napctl/napctl/internal/util/unixgroup"
)

// defaultPath serves commands that are named without a path, under a cron that sets none.
const defaultPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

func ensurePath() error {
	if os.Getenv("PATH") != "" {
		return nil
	}
	return os.Setenv("PATH", defaultPath)
}

func userName() string {
	if current, err := user.Current(); err == nil {
		return current.Username
	}
	return "uid " + strconv.Itoa(os.Getuid())
}

// isAdmin asks the kernel for the groups, which has them even for a user who is in no local file.
func isAdmin(group string) bool {
	if os.Geteuid() == 0 {
		return true
	}
	id, found := unixgroup.ID(group)
	return found && unixgroup.IncludesSelf(id)
}

// hostName is empty if the kernel will not tell.
func hostName() string {
	name, _ := os.Hostname()
	return name
}

// listen is trace.Listen with the configuration's secrets taken out once more, in case a device has quoted another device's.
func listen(listener func(trace.Event)) (stop func()) {
	return trace.Listen(func(event trace.Event) {
		event.Text, event.Body = process.Redact(event.Text), process.Redact(event.Body)
		listener(event)
	})
}

func (a *app) logHandler() slog.Handler {
	if a.json {
		return slog.NewJSONHandler(os.Stderr, nil)
	}
	return slog.NewTextHandler(os.Stderr, nil)
}

// startDebugLog heeds NAPCTL_LOG. A wrong value is only warned of, since it must not keep cron from its work.
func (a *app) startDebugLog() {
	switch level := os.Getenv("NAPCTL_LOG"); strings.ToLower(strings.TrimSpace(level)) {
	case "", "info":
	case "debug":
		handler := a.logHandler()
		listen(func(event trace.Event) {
			record := slog.NewRecord(event.Time, slog.LevelDebug, event.Text, 0)
			record.AddAttrs(slog.String("topic", event.Topic))
			if event.Node != "" {
				record.AddAttrs(slog.String("node", event.Node))
			}
			if event.Took > 0 {
				record.AddAttrs(slog.Duration("took", event.Took))
			}
			_ = handler.Handle(context.Background(), record) // There is nowhere else to say that stderr has failed.
		})
	default:
		views.Notice(a.stderr(), fmt.Sprintf(`Warning: NAPCTL_LOG is %q, and is ignored. Set it to "debug", or leave it unset.`, level))
	}
}

func (a *app) enterDir() (err error) {
	dir, source := a.dir, ""
	if shared := os.Getenv("NAPCTL_DIR"); dir == "" && shared != "" {
		// A user of a shared site may be in a directory that has gone, or that cannot be read.
		a.startedIn, _ = os.Getwd()
		dir, source = shared, ", which NAPCTL_DIR names"
	}
	if dir == "" {
		return nil
	}
	if err := os.Chdir(dir); err != nil {
		return fmt.Errorf("cannot enter the directory %s%s: %w", dir, source, errors.Unwrap(err))
	}
	return nil
}

// twoSites is an error if NAPCTL_DIR has led away from a directory that has a configuration too. Either could be meant.
func (a *app) twoSites() error {
	entries, _ := os.ReadDir(a.startedIn) // One that cannot be read is no site.
	if textfile.Same(a.startedIn, ".") || !slices.ContainsFunc(entries, func(e os.DirEntry) bool { return filepath.Ext(e.Name()) == ".hcl" }) {
		return nil
	}
	return fmt.Errorf("NAPCTL_DIR names the site in %s, but this directory has *.hcl files too; choose one with -C", os.Getenv("NAPCTL_DIR"))
}

func (a *app) warnOfTwoSites() {
	if doubt := a.twoSites(); doubt != nil {
		views.Notice(a.stderr(), fmt.Sprintf("Warning: %v. This command goes by NAPCTL_DIR.", doubt))
	}
}

// userPath finds a path from the command line. NAPCTL_DIR, unlike -C, is out of sight, so it moves none.
func (a *app) userPath(path string) string {
	if a.startedIn == "" || path == "" || filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(a.startedIn, path)
}

func (a *app) userPaths(paths []string) []string { return collect.Map(paths, a.userPath) }

// whereStarted does some work in the user's own directory, which NAPCTL_DIR must not move.
func (a *app) whereStarted(work func() error) error {
	if a.startedIn == "" {
		return work()
	}
	site, err := os.Getwd()
	if err := errors.Join(err, os.Chdir(a.startedIn)); err != nil {
		return err
	}
	return errors.Join(work(), os.Chdir(site))
}

// checkOut refuses a file, given by a flag, that would replace, or pass for, a part of the site.
func (s *siteFlags) checkOut(site *config.Site, flag, out string) error {
	dir, location := filepath.Dir(s.app.userPath(out)), accepted.LocationOf(site, ".")
	if s.app.source != nil && s.export == nil {
		location = s.app.source.State
	}
	inState := out != "" && textfile.Same(dir, location.LocalDir())
	// A state_dir of "." shares its directory with the user's own files.
	if filepath.Ext(out) == ".hcl" || filepath.Base(out) == accepted.RecordName || inState && (!textfile.Same(dir, ".") || strings.HasPrefix(filepath.Base(out), "state.db")) {
		return errors.New(flag + " must name neither a *.hcl file nor one of the state's")
	}
	return nil
}
