package server

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

func peerOf(fd int) process {
	credentials, err := unix.GetsockoptUcred(fd, unix.SOL_SOCKET, unix.SO_PEERCRED)
	if err != nil {
		return process{err: err}
	}
	return process{uid: credentials.Uid, groups: append(otherGroups(fd), credentials.Gid)}
}

// otherGroups asks the kernel, which has the groups even of a user who is in no local file. x/sys has no call for it.
func otherGroups(fd int) []uint32 {
	for size := uint32(256); ; {
		groups := make([]uint32, size/4)
		_, _, errno := unix.Syscall6(unix.SYS_GETSOCKOPT, uintptr(fd), unix.SOL_SOCKET, unix.SO_PEERGROUPS,
			uintptr(unsafe.Pointer(&groups[0])), uintptr(unsafe.Pointer(&size)), 0)
		if errno == 0 {
			return groups[:size/4]
		}
		if errno != unix.ERANGE {
			return nil
		}
	}
}
