package accepted

import (
	"fmt"

	"github.com/napctl/napctl/internal/config"
)

// MayChange refuses a user who shares the state and is none of its administrators. Whoever can write in etcd is one.
func (l Location) MayChange() error {
	if l.Etcd != nil || l.administrators().includeOwnUser() {
		return nil
	}
	return fmt.Errorf("several users can write the state in %s, so only root, the owner of that directory and the members of admin_group may apply or import. "+
		"A new admin_group counts once root or the owner has applied it. To try out a copy of the files, give it a state_dir and devices of its own", l)
}

// mayLeadTo keeps a user of a shared state from marking it as moved to a directory of their own.
func (l Location) mayLeadTo(next Location) bool {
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

// vouchForCopy writes the receipt for the local copy of what is in etcd, since the apply may have run on another machine.
func (s *Source) vouchForCopy() {
	if admins := s.State.administrators(); admins.isShared && admins.includeOwnUser() && !admins.haveAccepted(s.stored.key) {
		_ = admins.writeReceipt(s.Site, s.stored.key, "") // Without it, an emergency may need the files.
	}
}

func (s *Source) distrust() string {
	return fmt.Sprintf("several users can write in %s, and the file %s there does not show that an administrator accepted its configuration", s.State.LocalDir(), receiptName)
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
