package cli

import (
	"errors"
	"fmt"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
)

// defaultPath serves commands that are named without a path, under a cron that sets none.
const defaultPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

func ensurePath() error {
	if os.Getenv("PATH") != "" {
		return nil
	}
	return os.Setenv("PATH", defaultPath)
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

// typed finds a path from the command line. NAPCTL_DIR, unlike -C, is out of sight, so it moves none.
func (a *app) typed(path string) string {
	if a.startedIn == "" || filepath.IsAbs(path) {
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
	if named, err := user.LookupGroup(group); err == nil {
		group = named.Gid
	}
	id, err := strconv.Atoi(group)
	groups, _ := os.Getgroups() // With none, only the primary group counts.
	return err == nil && slices.Contains(append(groups, os.Getegid()), id)
}

// hostName is empty if the kernel will not tell.
func hostName() string {
	name, _ := os.Hostname()
	return name
}
