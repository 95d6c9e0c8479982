package process

import (
	"os"

	"golang.org/x/sys/unix"
)

// awaitExit waits for a child without holding a thread, as Cmd.Wait would. It leaves the child to be
// reaped, and returns at once where it cannot wait, as before Linux 5.10.
func awaitExit(pid int) {
	fd, err := unix.PidfdOpen(pid, unix.PIDFD_NONBLOCK)
	if err != nil {
		return
	}
	file := os.NewFile(uintptr(fd), "pidfd")
	defer file.Close()
	if conn, err := file.SyscallConn(); err == nil {
		_ = conn.Read(func(uintptr) (isDone bool) {
			var info unix.Siginfo
			// With WNOHANG, a child that is still running leaves info empty.
			err := unix.Waitid(unix.P_PIDFD, fd, &info, unix.WEXITED|unix.WNOWAIT|unix.WNOHANG, nil)
			return err != nil || info.Signo != 0
		})
	}
}
