package cli

import (
	"os"
	"os/user"
	"strconv"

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
