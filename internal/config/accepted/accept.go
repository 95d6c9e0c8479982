package accepted

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/napctl/napctl/internal/config"
	"github.com/napctl/napctl/internal/state"
	"github.com/napctl/napctl/internal/util/sharedfile"
)

// Accept stores a site and makes it the accepted configuration. edit runs in the same write of the ledger, and may
// refuse with an error. Its isNew says whether the configuration differs from the one accepted before. warn is told of
// failures that do not stop the apply.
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
	replaced, digest := "", next.capture.Digest.Whole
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
		_ = store.SetNote(ctx, replaced, "") // If this fails, the old text only wastes space.
	}
	return nil
}

// acceptUnattended needs no run lock, since a run checks for a new configuration before each command.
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

// Previous opens the state that the site has used until now. It returns nil if that is the source's own state.
func (s *Source) Previous(ctx context.Context) (*state.Store, Location, error) {
	location, _, found := recordedLocation(s.State.Base)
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

// MoveHere makes the source's state, which is open as here, the state of the configuration's directory. If the previous
// state is of the same site, it is marked as moved, so that a run which still finds it switches nothing.
func (s *Source) MoveHere(ctx context.Context, here *state.Store, site string, warn func(string)) error {
	previous, location, err := s.Previous(ctx)
	if previous != nil {
		defer previous.Close()
	}
	// A user who imports the site's export into a copy must not mark the site's own state as moved.
	if previous != nil && location.MayChange() == nil {
		var isMarked bool
		isMarked, err = markMoved(ctx, previous, here, site, s.State.String())
		if isMarked && err == nil {
			warn(fmt.Sprintf("the site has moved from the state in %s, which now switches nothing. If it is still to be used, run `napctl apply` with files that name it", location))
		}
	}
	if err != nil {
		warn(fmt.Sprintf("the state that was used until now, in %s, could not be marked as moved. Make sure that nothing runs on it: %v", location, err))
	}
	err = s.State.writeLocationFile(s.Site)
	if err != nil && !s.HasMoved() {
		if _, _, found := recordedLocation(s.State.Base); !found && !s.State.Equal(defaultLocation(s.State.Base)) {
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

// storedConfig is an accepted configuration as the state keeps it: a note whose key has the hash of its text.
type storedConfig struct {
	key, text string
	capture   *config.Capture
}

func keyOf(text string) string { return fmt.Sprintf("configuration/%x", sha256.Sum256([]byte(text))) }

func encode(site *config.Site) (*storedConfig, error) {
	capture, err := site.Capture()
	if err != nil {
		return nil, err
	}
	text, err := json.Marshal(capture)
	return &storedConfig{keyOf(string(text)), string(text), capture}, err
}

func decode(key, text string) (*storedConfig, error) {
	s := &storedConfig{key, text, &config.Capture{}}
	if keyOf(text) != key || json.Unmarshal([]byte(text), s.capture) != nil {
		return nil, errors.New("the accepted configuration in the state is missing or damaged. `napctl apply` stores it again")
	}
	return s, nil
}

// The local copy is two files beside the state, since the part from the ledger is small and changes more often.
const (
	copyName       = "accepted.json"
	ledgerCopyName = "accepted-ledger.json"
)

func (s *Source) keepCopy() error {
	if s.State.Etcd != nil {
		s.writeReceiptForCopy()
	}
	return errors.Join(sharedfile.Replace(filepath.Join(s.State.LocalDir(), copyName), []byte(s.stored.text)), s.KeepLedger(s.Ledger))
}

// KeepLedger makes a local copy of the parts of a ledger that an emergency needs in order to know every node and need.
func (s *Source) KeepLedger(ledger *state.Ledger) error {
	text, err := json.Marshal(state.Ledger{
		Site: ledger.Site, Applied: ledger.Applied, Home: ledger.Home, MovedTo: ledger.MovedTo, Overlays: ledger.Overlays, Discovered: ledger.Discovered,
	})
	if err != nil {
		return err
	}
	return sharedfile.Replace(filepath.Join(s.State.LocalDir(), ledgerCopyName), text)
}

func readCopy(location Location) (*storedConfig, *state.Ledger, error) {
	text, err := os.ReadFile(filepath.Join(location.LocalDir(), copyName))
	if err != nil {
		return nil, nil, err
	}
	local, err := decode(keyOf(string(text)), string(text))
	if err != nil {
		return nil, nil, err
	}
	ledger := &state.Ledger{Applied: true}
	if text, err := os.ReadFile(filepath.Join(location.LocalDir(), ledgerCopyName)); err == nil {
		_ = json.Unmarshal(text, ledger) // Without it, the declared nodes can still be stopped.
	}
	ledger.Configuration = local.key
	return local, ledger, nil
}
