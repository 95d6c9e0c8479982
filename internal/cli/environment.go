package cli

import (
	"os"
	"os/user"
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
