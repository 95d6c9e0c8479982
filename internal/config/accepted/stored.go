package accepted

import (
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

// stored is an accepted configuration as the state keeps it: a note whose key has the hash of its text.
type stored struct {
	key, text string
	capture   *config.Capture
}

var errDamaged = errors.New("the accepted configuration in the state is missing or damaged. `napctl apply` stores it again")

func keyOf(text string) string { return fmt.Sprintf("configuration/%x", sha256.Sum256([]byte(text))) }

func encode(site *config.Site) (*stored, error) {
	capture, err := site.Capture()
	if err != nil {
		return nil, err
	}
	text, err := json.Marshal(capture)
	return &stored{keyOf(string(text)), string(text), capture}, err
}

func decode(key, text string) (*stored, error) {
	s := &stored{key, text, &config.Capture{}}
	if keyOf(text) != key || json.Unmarshal([]byte(text), s.capture) != nil {
		return nil, errDamaged
	}
	return s, nil
}

// The local copy is two files beside the state, since the ledger's part changes more often and is small.
const (
	copyName       = "accepted.json"
	ledgerCopyName = "accepted-ledger.json"
)

func (s *Source) keepCopy() error {
	if s.State.Etcd != nil {
		s.vouchForCopy()
	}
	return errors.Join(sharedfile.Replace(filepath.Join(s.State.LocalDir(), copyName), []byte(s.stored.text)), s.KeepLedger(s.Ledger))
}

// KeepLedger copies what an emergency needs of a ledger in order to know every node and need.
func (s *Source) KeepLedger(ledger *state.Ledger) error {
	text, err := json.Marshal(state.Ledger{
		Site: ledger.Site, Applied: ledger.Applied, Home: ledger.Home, MovedTo: ledger.MovedTo, Overlays: ledger.Overlays, Discovered: ledger.Discovered,
	})
	if err != nil {
		return err
	}
	return sharedfile.Replace(filepath.Join(s.State.LocalDir(), ledgerCopyName), text)
}

func readCopy(location Location) (*stored, *state.Ledger, error) {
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
