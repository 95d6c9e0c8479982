package accepted

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/google/renameio/v2"
	"golang.org/x/sys/unix"

	"github.com/napctl/napctl/config"
)

// A configuration names commands, which cron may run as root. So the users who share a state's directory must not be able
// to replace it. An apply leaves a receipt there, which unlike the state's other files stays the property of its writer.
// A configuration from a shared directory is loaded only if the owner of its receipt could have written the files as well.

const (
	receiptName    = "accepted-by"
	longestReceipt = 8 << 10
)

// receipt is stored as lines: the keys, separated by spaces, and then the directory.
type receipt struct {
	// keys has the configuration before the latest too, since the receipt is written ahead of the ledger.
	keys []string
	// dir is the configuration's directory, whose writers may apply.
	dir      string
	uid, gid uint32
}

// readReceipt ignores a link, and a file that others can write, since the owner of those did not choose their text.
func (l Location) readReceipt() (r receipt, found bool) {
	file, err := os.OpenFile(filepath.Join(l.LocalDir(), receiptName), os.O_RDONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0)
	if err != nil {
		return r, false
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() || info.Mode()&0o022 != 0 {
		return r, false
	}
	text, err := io.ReadAll(io.LimitReader(file, longestReceipt))
	keys, dir, _ := strings.Cut(strings.TrimSuffix(string(text), "\n"), "\n")
	return receipt{strings.Fields(keys), dir, owners(info).Uid, owners(info).Gid}, err == nil
}

func owners(info fs.FileInfo) *syscall.Stat_t { return info.Sys().(*syscall.Stat_t) }

// isByWriterOf reports whether the receipt's owner can write in dir. Only a member can give a file to a group.
func (r receipt) isByWriterOf(dir string) bool {
	info, err := os.Stat(dir)
	return r.uid == 0 || err == nil && (r.uid == owners(info).Uid || info.Mode()&0o020 != 0 && r.gid == owners(info).Gid)
}

// trustedKeys returns the configurations that this user, or a writer of the files, has accepted.
func (l Location) trustedKeys() []string {
	if r, found := l.readReceipt(); found && (int(r.uid) == os.Geteuid() || r.isByWriterOf(l.Base)) {
		return r.keys
	}
	return nil
}

// writeReceipt vouches for a configuration, and goes on vouching for the one that it is to replace.
func (l Location) writeReceipt(key, replaced string) error {
	keys := []string{key}
	if replaced != key && slices.Contains(l.trustedKeys(), replaced) {
		keys = append(keys, replaced)
	}
	dir, err := filepath.Abs(l.Base)
	if err != nil {
		return err
	}
	// An apply in a second checkout leaves the site with its directory. Root takes the site back from a user's.
	if old, found := l.readReceipt(); found && (os.Geteuid() != 0 || old.isByWriterOf(l.Base)) {
		if _, err := os.Stat(old.dir); err == nil {
			dir = old.dir
		}
	}
	file, err := renameio.NewPendingFile(filepath.Join(l.LocalDir(), receiptName), renameio.WithStaticPermissions(0o644), renameio.WithTempDir(l.LocalDir()))
	if err != nil {
		return err
	}
	defer func() { _ = file.Cleanup() }()
	if info, err := os.Stat(dir); err == nil {
		_ = file.Chown(-1, int(owners(info).Gid)) // It fails for a user outside that group.
	}
	if _, err := fmt.Fprintf(file, "%s\n%s\n", strings.Join(keys, " "), dir); err != nil {
		return err
	}
	return file.CloseAtomicallyReplace()
}

// isShared reports whether a user other than root and the present one can write in LocalDir.
func (l Location) isShared() bool {
	info, err := os.Stat(l.LocalDir())
	return err == nil && (info.Mode()&0o022 != 0 || owners(info).Uid != 0 && int(owners(info).Uid) != os.Geteuid())
}

// MayAccept refuses a user who shares the state and cannot write the site's files. Cron would not trust that user's apply.
func (s *Source) MayAccept() error {
	r, found := s.State.readReceipt()
	if !found || s.State.Etcd != nil || !s.State.isShared() || int(r.uid) == os.Geteuid() || !errors.Is(unix.Access(r.dir, unix.W_OK), fs.ErrPermission) {
		return nil
	}
	return fmt.Errorf("the state in %s belongs to the site in %s, so only a user who can write in that directory may apply. "+
		"To try out a copy of the files, give it a state_dir and devices of its own", s.State, r.dir)
}

// isTrusted takes etcd's word, since only members and administrators can write there, and an apply may have run on any machine.
func (s *Source) isTrusted() bool {
	return s.State.Etcd != nil && s.unusable == nil || !s.State.isShared() || slices.Contains(s.State.trustedKeys(), s.stored.key)
}

func (s *Source) distrust() string {
	return fmt.Sprintf("other users can write in %s, and the file %s there does not show that an administrator accepted its configuration", s.State.LocalDir(), receiptName)
}

// loadStored loads the accepted configuration, if it can be trusted. Otherwise the files serve if they mean the same, or in an emergency.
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
		return nil, fmt.Errorf("%s. Until `napctl apply` is run, the files are needed, and they do not load: %w", s.distrust(), err)
	}
	if changes := site.Digest().Changes(s.stored.capture.Digest()); len(changes) > 0 && s.loader.Patience == 0 {
		return nil, fmt.Errorf("%s. Nothing is switched until `napctl apply` is run, since the files differ from it: %s", s.distrust(), Summarise(changes))
	}
	return site, nil
}
