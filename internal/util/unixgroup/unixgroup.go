// Package unixgroup resolves admin_group.
package unixgroup

import (
	"os"
	"os/user"
	"slices"
	"strconv"
)

// ID finds a Unix group by its name or its number.
func ID(group string) (id uint32, found bool) {
	if named, err := user.LookupGroup(group); err == nil {
		group = named.Gid
	}
	number, err := strconv.ParseUint(group, 10, 32)
	return uint32(number), err == nil
}

// IncludesSelf reports whether this process is a member of a group.
func IncludesSelf(id uint32) bool {
	groups, _ := os.Getgroups() // With none, only the primary group counts.
	return slices.Contains(append(groups, os.Getegid()), int(id))
}
