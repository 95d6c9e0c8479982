package accepted

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"

	"github.com/napctl/napctl/internal/config"
	"github.com/napctl/napctl/internal/state"
)

// Accept stores a site and makes it the accepted configuration, in one write of the ledger with whatever edit does. edit may refuse.
// It is told whether the configuration is another than before. warn is told what could not be done, and does not hold up the apply.
func (s *Source) Accept(
	ctx context.Context, store *state.Store, site *config.Site, edit func(ledger *state.Ledger, isNew bool) ([]state.Change, error), warn func(string),
) error {
	home, err := store.Home(ctx)
	if err != nil {
		return err
	}
	if err := s.put(ctx, store, site, func(ledger *state.Ledger, isNew bool) ([]state.Change, error) {
		changes, err := edit(ledger, isNew)
		ledger.Home, ledger.MovedTo = home, ""
		return changes, err
	}); err != nil {
		return err
	}
	if err := s.keepCopy(); err != nil {
		warn(fmt.Sprintf("an emergency shutdown will need the state, since no local copy of the configuration could be kept: %v", err))
	}
	return s.MoveHere(ctx, store, s.Ledger.Site, warn)
}

func (s *Source) put(ctx context.Context, store *state.Store, site *config.Site, edit func(*state.Ledger, bool) ([]state.Change, error)) error {
	next, err := encode(site)
	if err := errors.Join(err, s.State.MayChange()); err != nil {
		return err
	}
	if text, err := store.Note(ctx, next.key); err != nil {
		return err
	} else if text != next.text {
		if err := store.SetNote(ctx, next.key, next.text); err != nil {
			return err
		}
	}
	// With etcd, keepCopy writes the receipt.
	if s.State.Etcd == nil {
		admins := s.State.administrators()
		if err := admins.writeReceipt(site, next.key, s.Ledger.Configuration); err != nil && admins.isShared {
			return fmt.Errorf("cannot record who accepts the configuration: %w", err)
		}
	}
	var written state.Ledger
	replaced, digest := "", next.capture.Digest().Whole
	if err := store.Amend(ctx, func(ledger *state.Ledger) ([]state.Change, error) {
		replaced = ledger.Configuration
		changes, err := edit(ledger, replaced != next.key)
		ledger.Configuration, ledger.Accepted = next.key, digest
		if s.State.Etcd != nil {
			ledger.Config = digest
		}
		written = *ledger
		return changes, err
	}); err != nil {
		return err
	}
	s.stored, s.Ledger, s.IsAccepted = next, &written, true
	if replaced != "" && replaced != next.key {
		_ = store.SetNote(ctx, replaced, "") // It only takes room.
	}
	return nil
}

// acceptUnattended needs no run lock, since a run looks for another configuration before each command.
func (s *Source) acceptUnattended(ctx context.Context, site *config.Site) error {
	store, err := s.State.Open(ctx, 0)
	if err != nil {
		return err
	}
	defer store.Close()
	return s.put(ctx, store, site, func(ledger *state.Ledger, isNew bool) ([]state.Change, error) {
		if isNew && ledger.Configuration != s.stored.key {
			return nil, errors.New("another configuration was accepted meanwhile")
		}
		return nil, nil
	})
}

// Previous opens the state that the site has used until now, if that is not the source's. Otherwise it returns nil.
func (s *Source) Previous(ctx context.Context) (*state.Store, Location, error) {
	location, _, found := recorded(s.State.Base)
	if !found {
		location = defaultLocation(s.State.Base)
	}
	// A checkout that is out of date knows only the state that the site has left.
	if filepath.IsAbs(s.movedTo) && (!found || location.Equal(s.State)) {
		location = Location{Base: s.State.Base, Dir: s.movedTo}
	}
	if location.Equal(s.State) {
		return nil, location, nil
	}
	location = s.loader.withPassword(location)
	if exists, err := location.Exists(ctx); err != nil || !exists {
		return nil, location, err
	}
	store, err := location.Open(ctx, 0)
	return store, location, err
}

// MoveHere makes the source's state, which is open, the one that the directory uses. If the one that it used
// before is of the same site, that is marked as moved, so that whatever still finds it switches nothing.
func (s *Source) MoveHere(ctx context.Context, here *state.Store, site string, warn func(string)) error {
	previous, location, err := s.Previous(ctx)
	if previous != nil {
		defer previous.Close()
	}
	// A user who fills a copy from the site's export leaves the site alone.
	if previous != nil && location.MayChange() == nil {
		var isMarked bool
		if isMarked, err = markMoved(ctx, previous, here, site, s.State.String()); isMarked && err == nil {
			warn(fmt.Sprintf("the site has moved from the state in %s, which now switches nothing. If it is still to be used, run `napctl apply` with files that name it", location))
		}
	}
	if err != nil {
		warn(fmt.Sprintf("the state that was used until now, in %s, could not be marked as moved. Make sure that nothing runs on it: %v", location, err))
	}
	if err = s.State.record(s.Site); err != nil && !s.HasMoved() {
		if _, _, found := recorded(s.State.Base); !found && !s.State.Equal(defaultLocation(s.State.Base)) {
			warn(fmt.Sprintf("%v. Other commands will need the files to find it", err))
		}
		return nil
	}
	return err
}

func markMoved(ctx context.Context, previous, here *state.Store, site, to string) (isMarked bool, err error) {
	from, err := previous.Home(ctx)
	if err != nil {
		return false, err
	}
	// Other endpoints may lead to the same cluster.
	if home, err := here.Home(ctx); err != nil || home.IsSameStore(from) {
		return false, err
	}
	err = previous.Amend(ctx, func(ledger *state.Ledger) ([]state.Change, error) {
		isMarked = ledger.Site == site && ledger.MovedTo != to
		if isMarked {
			ledger.MovedTo = to
		}
		return nil, nil
	})
	return isMarked, err
}
