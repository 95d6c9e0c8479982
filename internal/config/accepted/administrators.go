package accepted

import (
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/google/renameio/v2"

	"github.com/napctl/napctl/internal/config"
	"github.com/napctl/napctl/internal/util/textfile"
	"github.com/napctl/napctl/internal/util/unixgroup"
)

// A configuration names commands, which cron may run as root. So where users share a state's directory, only its
// administrators may accept one: root, the directory's owner, and the members of admin_group. Two files there prove
// that. Unlike the state's other files they stay the property of their writer, so a user can delete them and not forge them.
const (
	// receiptName has the keys of the accepted configuration and of the one before it, since it is written ahead of the ledger.
	receiptName = "accepted-by"
	// groupName has the number of admin_group. It counts only if it belongs to root or to the directory's owner.
	groupName   = "admin-group"
	groupFormat = "admin_group %d\n"
)

// administrators says who may accept a configuration in a state's directory.
type administrators struct {
	dir string
	// isShared is false if whoever can write the state is an administrator.
	isShared bool
	owner    uint32
	group    uint32
	hasGroup bool
}

func (l Location) administrators() administrators {
	a := administrators{dir: l.LocalDir()}
	info, err := os.Stat(a.dir)
	// A snapshot has no location.
	if err != nil || l.Dir == "" {
		return a
	}
	a.owner, a.isShared = owners(info).Uid, info.Mode()&0o022 != 0
	// A group that shares the configuration's directory, and the state in it, can write the files anyway.
	if base, err := os.Stat(l.Base); err == nil && textfile.Same(filepath.Dir(a.dir), l.Base) && owners(base).Gid == owners(info).Gid {
		a.isShared = info.Mode()&^base.Mode()&0o022 != 0
	}
	if text, file := a.read(groupName); file != nil && a.isOwner(file.Uid) {
		_, err := fmt.Sscanf(text, groupFormat, &a.group)
		a.hasGroup = err == nil
	}
	return a
}

func owners(info fs.FileInfo) *syscall.Stat_t { return info.Sys().(*syscall.Stat_t) }

func (a administrators) isOwner(uid uint32) bool { return uid == 0 || uid == a.owner }

func (a administrators) includeOwnUser() bool {
	return !a.isShared || a.isOwner(uint32(os.Geteuid())) || a.hasGroup && unixgroup.IncludesSelf(a.group)
}

// read ignores a link, and a file that others can write, since the owner of those did not choose their text.
func (a administrators) read(name string) (string, *syscall.Stat_t) {
	const longest = 1024
	file, err := os.OpenFile(filepath.Join(a.dir, name), os.O_RDONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0)
	if err != nil {
		return "", nil
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() || info.Mode()&0o022 != 0 {
		return "", nil
	}
	text, _ := io.ReadAll(io.LimitReader(file, longest)) // A part of the text proves no more than the whole.
	return string(text), owners(info)
}

// write gives the file to admin_group, which only a member of that can do.
func (a administrators) write(name, text string) error {
	file, err := renameio.NewPendingFile(filepath.Join(a.dir, name), renameio.WithStaticPermissions(0o644), renameio.WithTempDir(a.dir))
	if err != nil {
		return err
	}
	defer func() { _ = file.Cleanup() }()
	if a.hasGroup {
		_ = file.Chown(-1, int(a.group)) // The directory's owner need not be a member.
	}
	if _, err := file.WriteString(text); err != nil {
		return err
	}
	return file.CloseAtomicallyReplace()
}

// haveAccepted reports whether an administrator's receipt has the key.
func (a administrators) haveAccepted(key string) bool {
	text, file := a.read(receiptName)
	return file != nil && (a.isOwner(file.Uid) || a.hasGroup && file.Gid == a.group) && slices.Contains(strings.Fields(text), key)
}

// writeReceipt vouches for a site under its key, and goes on vouching for the configuration that it is to replace.
func (a administrators) writeReceipt(site *config.Site, key, replaced string) error {
	if replaced != key && a.haveAccepted(replaced) {
		key += " " + replaced
	}
	if err := a.write(receiptName, key+"\n"); err != nil || !a.isOwner(uint32(os.Geteuid())) {
		return err
	}
	if group, found := unixgroup.ID(site.Settings.AdminGroup); found {
		return a.write(groupName, fmt.Sprintf(groupFormat, group))
	}
	if a.hasGroup {
		return os.Remove(filepath.Join(a.dir, groupName))
	}
	return nil
}
