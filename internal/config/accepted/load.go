// Package accepted finds the configuration that a command is to act on, and the state that goes with it.
//
// An apply accepts the files: it stores them in the state without their secrets, keeps a local copy for emergencies,
// and records beside the files where the state is. Everything but plan and apply starts from that record, so that
// no edit of the files changes what a site does, or which state it uses, before it is applied.
package accepted

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"sync"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config"
	"github.com/napctl/napctl/internal/state"
	"github.com/napctl/napctl/internal/util/collect"
	"github.com/napctl/napctl/internal/util/process"
)

// Loader loads the site of a directory.
type Loader struct {
	config.Input
	// Follow accepts the files without an apply, if the accepted configuration has changes_need_apply = false.
	Follow bool
	// Patience is set in an emergency. If the state does not answer within that time, the local copy is used.
	Patience time.Duration
}

// Source is a loaded site, and where it came from. The site has neither discovered nodes nor overlays.
type Source struct {
	Site  *config.Site
	State Location
	// Ledger is the ledger at the time of loading. It is empty if there is no state yet.
	Ledger *state.Ledger
	// IsAccepted is false for a site that comes from the files, and that no apply is known to have accepted.
	IsAccepted bool
	// unusable is the reason why an emergency has used the local copy in place of the state.
	unusable error

	loader Loader
	// stored is nil if the state has no accepted configuration.
	stored *storedConfig
	// movedTo is where the state had been moved to when the site was loaded. An apply clears that in Ledger.
	movedTo string

	mu      sync.Mutex
	pending string
	checked time.Time
}

// Files reads only the files.
func (l Loader) Files() (*config.Site, error) { return hidingSecrets(config.Load(l.Input)) }

func (l Loader) withoutSecrets() Loader {
	l.WithoutSecrets = true
	return l
}

func hidingSecrets(site *config.Site, err error) (*config.Site, error) {
	if err == nil {
		HideSecrets(site)
	}
	return site, err
}

// HideSecrets keeps a site's secrets from every program that this process runs, and out of their errors.
func HideSecrets(site *config.Site) {
	process.Hide(site.Secrets.Variables, collect.Map(site.Secrets.Texts, fleet.Secret.Reveal))
}

func (l Loader) base() string { return cmp.Or(l.Dir, ".") }

// Locate finds the state without opening it. It tries the file RecordName, then the configuration, then the default.
func (l Loader) Locate() (Location, error) {
	location, _, err := l.locate(l.withoutSecrets().Files)
	return location, err
}

func (l Loader) locate(files func() (*config.Site, error)) (location Location, isRecorded bool, err error) {
	if location, secretVariables, found := recordedLocation(l.base()); found {
		process.Hide(secretVariables, nil)
		return location, true, nil
	}
	site, err := files()
	if err == nil {
		return LocationOf(site, l.base()), false, nil
	}
	location = defaultLocation(l.base())
	if exists, _ := state.Exists(location.LocalDir()); exists {
		return location, false, nil
	}
	return location, false, err
}

// withPassword adds etcd's password to a recorded location. It tries the local copy first, and then the files.
func (l Loader) withPassword(location Location) Location {
	if location.Etcd == nil || location.Etcd.Username == "" || location.Etcd.Password.Reveal() != "" {
		return location
	}
	location.Etcd = new(*location.Etcd)
	fromCopy := func() (*config.Site, error) {
		local, _, err := readCopy(location)
		if err != nil {
			return nil, err
		}
		return local.capture.Load(l.withoutSecrets().Input)
	}
	for _, load := range []func() (*config.Site, error){fromCopy, l.withoutSecrets().Files} {
		if site, err := load(); err == nil && site.Etcd != nil && site.Etcd.Username == location.Etcd.Username && site.Etcd.Password.Reveal() != "" {
			location.Etcd.Password = site.Etcd.Password
			break
		}
	}
	return location
}

// Draft loads the files with the state that they name, as plan and apply do.
func (l Loader) Draft(ctx context.Context) (*Source, error) {
	site, err := l.Files()
	if err != nil {
		return nil, err
	}
	source := &Source{Site: site, State: LocationOf(site, l.base()), loader: l}
	return source, source.read(ctx)
}

// Preview loads the files with the state of the last apply, for a command that changes nothing.
func (l Loader) Preview(ctx context.Context) (*Source, error) {
	site, err := l.Files()
	if err != nil {
		return nil, err
	}
	location, _, _ := l.locate(func() (*config.Site, error) { return site, nil })
	source := &Source{Site: site, State: l.withPassword(location), loader: l}
	return source, source.read(ctx)
}

// Snapshot loads the files, to be compared with the configuration that an export has accepted. It touches no state.
func (l Loader) Snapshot(export *state.Export) (*Source, error) {
	site, err := l.Files()
	if err != nil {
		return nil, err
	}
	source := &Source{Site: site, Ledger: export.Ledger, loader: l}
	if key := export.Ledger.Configuration; key != "" {
		source.stored, err = decode(key, export.Notes[key])
	}
	return source, err
}

// Accepted loads the accepted configuration or, until there is one, the files.
func (l Loader) Accepted(ctx context.Context) (*Source, error) {
	files := sync.OnceValues(l.Files)
	location, isRecorded, err := l.locate(func() (*config.Site, error) {
		if site, err := files(); err == nil || l.WithoutSecrets {
			return site, err
		}
		return l.withoutSecrets().Files()
	})
	if err != nil {
		return nil, err
	}
	s, err := l.acceptedAt(ctx, l.withPassword(location), files)
	// A machine that shares the state may never run an apply, so the location is recorded here too, if this user can.
	if err == nil && !isRecorded && s.IsAccepted && s.unusable == nil && !isCopy(l.base()) {
		_ = s.State.writeLocationFile(s.Site)
	}
	return s, err
}

// Reload is Accepted for the same state, even if the file RecordName now names another.
func (s *Source) Reload(ctx context.Context) (*Source, error) {
	return s.loader.acceptedAt(ctx, s.State, sync.OnceValues(s.loader.Files))
}

func (l Loader) acceptedAt(ctx context.Context, location Location, files func() (*config.Site, error)) (s *Source, err error) {
	s = &Source{State: location, loader: l}
	if err := s.readOrTakeCopy(ctx); err != nil {
		return nil, err
	}
	// An emergency follows a state that has moved, since it cannot wait for anyone to correct the files.
	if next := (Location{Base: location.Base, Dir: s.Ledger.MovedTo}); l.Patience > 0 && filepath.IsAbs(next.Dir) && location.mayRedirectTo(next) {
		s = &Source{State: next, loader: l}
		if err := s.readOrTakeCopy(ctx); err != nil {
			return nil, err
		}
	}
	if s.Ledger.MovedTo != "" {
		return nil, MovedError(s.State, s.Ledger)
	}
	if s.stored == nil {
		if s.Site, err = files(); err != nil {
			return nil, err
		}
		if named := LocationOf(s.Site, l.base()); s.Ledger.Site == "" && !named.Equal(s.State) {
			return nil, fmt.Errorf("there is no state in %s, where the last apply here had it. If it is in %s now, run `napctl apply` once", s.State, named)
		}
		return s, nil
	}
	s.IsAccepted = true
	followed := s.follow(ctx, files)
	if !followed {
		if s.Site, err = s.loadStored(files); err != nil {
			return nil, err
		}
	}
	if s.unusable == nil {
		_ = s.keepCopy() // A user who cannot write the copy does not run the site.
	}
	return s, nil
}

// MovedError says that a state must not be used any more.
func MovedError(location Location, ledger *state.Ledger) error {
	return fmt.Errorf("the state in %s has been moved to %s, and lacks the holds and leases since then. Have state_dir, or the state block, "+
		"name that one again. Only `napctl apply` switches anything with this one, and brings the site back to it", location, ledger.MovedTo)
}

// isFollowing is false with etcd, where each machine has files of its own, and the last to run would win.
// It is also false in a copy of the directory, and for a user who may not apply.
func (s *Source) isFollowing() bool {
	follows := s.stored.capture.Digest.FollowsFiles
	return follows != nil && *follows && s.State.Etcd == nil && s.State.MayChange() == nil && !isCopy(s.State.Base)
}

// follow uses the files as the site, if the accepted configuration allows that and the files load. An unattended run
// also accepts the files, so that after a later error in them it falls back on the last version that loaded.
func (s *Source) follow(ctx context.Context, files func() (*config.Site, error)) bool {
	if !s.isFollowing() || s.loader.Patience > 0 {
		return false
	}
	site, err := files()
	if err != nil || !LocationOf(site, s.State.Base).Equal(s.State) {
		return false
	}
	if s.loader.Follow && !site.WithoutSecrets && len(site.Digest().Changes(s.stored.capture.Digest)) > 0 {
		if err := s.acceptUnattended(ctx, site); err != nil {
			return false
		}
	}
	s.Site = site
	return true
}

func (s *Source) readOrTakeCopy(ctx context.Context) error {
	err := s.read(ctx)
	if s.loader.Patience == 0 || err == nil && s.Ledger.Applied {
		return err
	}
	if local, ledger, uncopied := readCopy(s.State); uncopied == nil {
		s.stored, s.Ledger, s.unusable = local, ledger, cmp.Or(err, fmt.Errorf("the state in %s is missing, or has been made anew", s.State))
		return nil
	}
	return err
}

// read fetches the ledger and the accepted configuration. It does not create a missing state.
func (s *Source) read(ctx context.Context) error {
	s.Ledger = &state.Ledger{}
	if s.loader.Patience > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, 2*s.loader.Patience)
		defer cancel()
	}
	if exists, err := s.State.Exists(ctx); err != nil || !exists {
		return err
	}
	store, err := s.State.Open(ctx, s.loader.Patience)
	if err != nil {
		return err
	}
	defer store.Close()
	for tried := ""; ; tried = s.Ledger.Configuration {
		ledger, err := store.Ledger(ctx)
		if err != nil {
			return err
		}
		s.Ledger, s.movedTo = ledger, ledger.MovedTo
		if ledger.Configuration == "" {
			return nil
		}
		text, err := store.Note(ctx, ledger.Configuration)
		if err != nil {
			return err
		}
		s.stored, err = decode(ledger.Configuration, text)
		if err != nil && tried != ledger.Configuration {
			continue // An apply may have replaced the note between the two reads.
		}
		if s.Site != nil {
			return nil // The site comes from the files, so an apply may replace a damaged configuration.
		}
		return err
	}
}

// Open opens the state, and creates it if it is missing. In an emergency the store never fails: it tells warn when it
// gives up on the state, and continues in memory.
func (s *Source) Open(ctx context.Context, warn func(string)) (store *state.Store, err error) {
	err = s.unusable
	if err == nil {
		store, err = s.State.Open(ctx, s.loader.Patience)
	}
	if s.loader.Patience == 0 {
		return store, err
	}
	if s.stored != nil && !s.isTrusted() {
		warn("the shutdown goes by the files, and misses any node that they lack: " + s.whyUntrusted())
	}
	return state.WithFailover(store, err, s.State.LocalDir(), state.Failover{Patience: s.loader.Patience, Last: s.Ledger, Failed: func(cause, pausing error) {
		warn(fmt.Sprintf("the shutdown goes on without the state, and may be missing from the history: %v", cause))
		if pausing != nil {
			warn(fmt.Sprintf("the site could not be paused, so stop cron and the daemon: %v", pausing))
		}
	}}), nil
}

// CurrentFiles loads the files as they are now, without their secrets.
func (s *Source) CurrentFiles() (*config.Site, error) { return s.loader.withoutSecrets().Files() }

// HasMoved reports whether an apply in the directory has turned to another state since the site was loaded.
func (s *Source) HasMoved() bool {
	location, _, found := recordedLocation(s.State.Base)
	return found && location.String() != s.State.String() && !location.Equal(s.State)
}
