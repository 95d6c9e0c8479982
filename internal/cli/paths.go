package cli

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/napctl/napctl/internal/cli/views"
	"github.com/napctl/napctl/internal/config"
	"github.com/napctl/napctl/internal/config/accepted"
	"github.com/napctl/napctl/internal/util/textfile"
)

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

// typed finds a path from the command line. NAPCTL_DIR, unlike -C, is out of sight, so it moves none.
func (a *app) typed(path string) string {
	if a.startedIn == "" || path == "" || filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(a.startedIn, path)
}

func (a *app) typedAll(paths []string) []string {
	found := make([]string, len(paths))
	for i, path := range paths {
		found[i] = a.typed(path)
	}
	return found
}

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
	dir, location := filepath.Dir(s.typed(out)), accepted.LocationOf(site, ".")
	if s.source != nil && s.export == nil {
		location = s.source.State
	}
	inState := out != "" && textfile.Same(dir, location.LocalDir())
	// A state_dir of "." shares its directory with the user's own files.
	if filepath.Ext(out) == ".hcl" || filepath.Base(out) == accepted.RecordName || inState && (!textfile.Same(dir, ".") || strings.HasPrefix(filepath.Base(out), "state.db")) {
		return errors.New(flag + " must name neither a *.hcl file nor one of the state's")
	}
	return nil
}
