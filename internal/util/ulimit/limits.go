package ulimit

import (
	"io/fs"
	"os"
	"path"
	"runtime"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/sys/unix"
)

const (
	// unlimited stands for any limit so high that napctl cannot come near it.
	unlimited = 1 << 20
	// startFiles is for the pipes that one process needs only while it starts.
	startFiles = 8
	// blockedThreads is for goroutines that are in a system call, each of which holds a thread.
	blockedThreads = 8
	// lowTasks is the room below which a few greedy scripts could use up the rest.
	lowTasks = 1024
)

// FitThreads must be called at the start of main. Under a low limit on tasks it uses fewer cores, and creates the threads that Go
// will need while there is still room. Go never ends an idle thread.
func FitThreads() {
	room := taskRoom()
	if room >= lowTasks {
		return
	}
	if cores := int(max(room/32, 1)); cores < runtime.GOMAXPROCS(0) {
		runtime.GOMAXPROCS(cores)
	}
	var locked, ended sync.WaitGroup
	threads := int(max(min(ownThreads(), room/3), 0))
	locked.Add(threads)
	for range threads {
		ended.Go(func() {
			runtime.LockOSThread()
			defer runtime.UnlockOSThread()
			locked.Done()
			locked.Wait()
		})
	}
	ended.Wait()
}

func ownThreads() int64 { return int64(runtime.GOMAXPROCS(0)) + blockedThreads }

// taskRoom is how many more tasks there was room for when napctl started.
var taskRoom = sync.OnceValue(taskRoomNow)

// isNearTaskLimit reports whether most of a low limit on tasks is in use.
func isNearTaskLimit() bool { return taskRoom() < lowTasks && taskRoomNow() < taskRoom()/3 }

func taskRoomNow() int64 {
	room := softLimit(unix.RLIMIT_NPROC)
	// Counting takes a look at every process, which is wasted under an ordinary limit.
	if room < 16*lowTasks {
		room -= tasksOfUser()
	}
	return min(room, cgroupRoom(os.DirFS("/")))
}

func fileRoom() int64 {
	open, _ := os.ReadDir("/dev/fd") // Without it, the spare quarter has to do.
	return softLimit(unix.RLIMIT_NOFILE) - int64(len(open))
}

func softLimit(resource int) int64 {
	var limit unix.Rlimit
	if unix.Getrlimit(resource, &limit) != nil {
		return unlimited
	}
	return int64(min(limit.Cur, unlimited))
}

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
