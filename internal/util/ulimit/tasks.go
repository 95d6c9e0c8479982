package ulimit

import (
	"io/fs"
	"os"
	"path"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// tasksOfUser counts what RLIMIT_NPROC does. It finds none on a system that has no /proc.
func tasksOfUser() (tasks int64) {
	uid := os.Getuid()
	if uid == 0 {
		return 0 // The kernel's own threads are root's, and count against no limit.
	}
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		var stat unix.Stat_t
		if _, err := strconv.Atoi(entry.Name()); err == nil && unix.Stat("/proc/"+entry.Name()+"/task", &stat) == nil && int(stat.Uid) == uid {
			tasks += int64(stat.Nlink) - 2 // The directory has two links, and one for each thread.
		}
	}
	return tasks
}

// cgroupRoom is the least room under the pids.max of napctl's cgroup and those above it, in version 1 or 2.
func cgroupRoom(root fs.FS) int64 {
	number := func(dir, file string) (int64, error) {
		text, _ := fs.ReadFile(root, path.Join(dir, file))
		return strconv.ParseInt(strings.TrimSpace(string(text)), 10, 64)
	}
	room := int64(unlimited)
	memberships, _ := fs.ReadFile(root, "proc/self/cgroup")
	for line := range strings.Lines(string(memberships)) {
		// As in "8:pids:/path", or in version 2 "0::/path".
		fields := strings.SplitN(strings.TrimSpace(line), ":", 3)
		if len(fields) < 3 || fields[1] != "" && fields[1] != "pids" {
			continue
		}
		// A container may see its own cgroup at the top, under another path than this one.
		mount := path.Join("sys/fs/cgroup", fields[1])
		for dir := path.Join(mount, fields[2]); strings.HasPrefix(dir, mount); dir = path.Dir(dir) {
			if most, err := number(dir, "pids.max"); err == nil {
				used, _ := number(dir, "pids.current")
				room = min(room, most-used)
			}
		}
	}
	return room
}
