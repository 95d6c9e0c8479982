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

// MayChange refuses a user of a shared state who is not an administrator. With etcd, every writer is an administrator.
func (l Location) MayChange() error {
	if l.Etcd != nil || l.administrators().includeOwnUser() {
		return nil
	}
	return fmt.Errorf("several users can write the state in %s, so only root, the owner of that directory and the members of admin_group may apply or import. "+
		"A new admin_group counts once root or the owner has applied it. To try out a copy of the files, give it a state_dir and devices of its own", l)
}

// mayRedirectTo keeps a user of a shared state from marking it as moved to a directory of their own.
func (l Location) mayRedirectTo(next Location) bool {
	admins := l.administrators()
	return !admins.isShared || admins.isOwner(next.administrators().owner)
}

// isTrusted reports whether an administrator has accepted the stored configuration.
func (s *Source) isTrusted() bool {
	if s.State.Etcd != nil && s.unusable == nil {
		return true
	}
	admins := s.State.administrators()
	return !admins.isShared || admins.haveAccepted(s.stored.key)
}

// writeReceiptForCopy covers the local copy of a configuration in etcd, which another machine may have applied.
func (s *Source) writeReceiptForCopy() {
	if admins := s.State.administrators(); admins.isShared && admins.includeOwnUser() && !admins.haveAccepted(s.stored.key) {
		_ = admins.writeReceipt(s.Site, s.stored.key, "") // Without it, an emergency may need the files.
	}
}

func (s *Source) whyUntrusted() string {
	return fmt.Sprintf("several users can write in %s, and the file %s there does not show that an administrator accepted its configuration", s.State.LocalDir(), receiptName)
}

// loadStored loads the accepted configuration if it can be trusted. Otherwise it uses the files, provided that they
// mean the same or that this is an emergency.
func (s *Source) loadStored(files func() (*config.Site, error)) (*config.Site, error) {
	if s.isTrusted() {
		site, err := hidingSecrets(s.stored.capture.Load(s.loader.Input))
		if err != nil {
			return nil, fmt.Errorf("the accepted configuration does not load, and `napctl apply` replaces it: %w", err)
		}
		return site, nil
	}
	site, err := files()
	if err != nil {
		return nil, fmt.Errorf("%s. Until `napctl apply` is run, the files are needed, and they do not load: %w", s.whyUntrusted(), err)
	}
	if changes := site.Digest().Changes(s.stored.capture.Digest); len(changes) > 0 && s.loader.Patience == 0 {
		return nil, fmt.Errorf("%s. Nothing is switched until `napctl apply` is run, since the files differ from it: %s", s.whyUntrusted(), Summarise(changes))
	}
	return site, nil
}

// A configuration names commands, which cron may run as root. So where users share a state's directory, only its
// administrators may accept a configuration: root, the directory's owner, and the members of admin_group. Two files in
// the directory prove who did. These files stay owned by their writer, so a user can delete them but not forge them.
const (
	// receiptName has the keys of the accepted configuration and of the previous one, since it is written before the ledger.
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

// read ignores a symbolic link, and a file that others can write, since the owner may not have chosen their text.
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
	text, _ := io.ReadAll(io.LimitReader(file, longest)) // A partial read can only prove less.
	return string(text), owners(info)
}

// write gives the file to admin_group, which only a member of that group can do.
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

// writeReceipt records that an administrator has accepted the site under key. It keeps the receipt for the replaced key.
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
