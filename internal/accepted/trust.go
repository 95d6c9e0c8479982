package accepted

import (
	"fmt"
	"os"
	"path/filepath"
	"syscall"

	"github.com/napctl/napctl/config"
)

// A configuration names commands, which cron may run as root. So the users who share a state's directory must not be able
// to replace it. An apply writes the hash of what it accepted beside the files, where those users cannot write, and a
// configuration that comes from a shared directory is loaded only if it has that hash.

// HashName is the file, beside the configuration, that has the hash.
const HashName = ".napctl-accepted"

func (s *Source) hashPath() string { return filepath.Join(s.State.Base, HashName) }

func (s *Source) recordHash() error { return writeBesideFiles(s.hashPath(), []byte(s.stored.key+"\n")) }

func (s *Source) hasRecordedHash() bool {
	text, err := os.ReadFile(s.hashPath())
	return err == nil && string(text) == s.stored.key+"\n"
}

// isShared reports whether a user other than root and the present one can write in LocalDir.
func (l Location) isShared() bool {
	dir, err := os.Stat(l.LocalDir())
	if err != nil {
		return false
	}
	owner := int(dir.Sys().(*syscall.Stat_t).Uid)
	return dir.Mode()&0o022 != 0 || owner != 0 && owner != os.Geteuid()
}

// loadStored loads the accepted configuration, if it can be trusted. Otherwise the files serve if they mean the same, or in an emergency.
func (s *Source) loadStored(files func() (*config.Site, error)) (*config.Site, error) {
	isShared := s.State.isShared()
	// Only members and administrators can write in etcd. The hash is for the local copy, since the apply may have run on another machine.
	isFromEtcd := s.State.Etcd != nil && s.unusable == nil
	if isShared && isFromEtcd {
		_ = s.recordHash() // Without it, an emergency that cannot reach etcd needs the files.
	}
	if !isShared || isFromEtcd || s.hasRecordedHash() {
		site, err := hidingSecrets(s.stored.capture.Load(s.loader.Input))
		if err != nil {
			return nil, fmt.Errorf("the accepted configuration does not load, and `napctl apply` replaces it: %w", err)
		}
		return site, nil
	}
	if site, err := files(); err == nil && (s.loader.Patience > 0 || len(site.Digest().Changes(s.stored.capture.Digest())) == 0) {
		return site, nil
	}
	return nil, fmt.Errorf("other users can write the state in %s, and its accepted configuration was not applied in this directory: %s does not have "+
		"its hash, and the files differ from it. Nothing is switched until `napctl apply` is run here", s.State.LocalDir(), HashName)
}
