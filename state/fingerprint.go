package state

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"
	"github.com/napctl/napctl/fleet"
)

// Fingerprint stands for the settings of a power block, so that a corrected
// password can end a back-off at once. It is keyed by a file that only its user
// can read, and so tells a reader of the store nothing of the secrets.
type Fingerprint struct {
	// Key tells apart the keys of different users.
	Key    string `json:"key"`
	Digest string `json:"digest"`
}

// Differs reports whether the settings are known to differ. Under two keys nothing is known.
func (f Fingerprint) Differs(other Fingerprint) bool {
	return f.Key == other.Key && f.Digest != other.Digest
}

// Fingerprint returns the fingerprint of settings under this user's key.
func (s *Store) Fingerprint(settings fleet.Settings) (Fingerprint, error) {
	key, err := s.key()
	if err != nil {
		return Fingerprint{}, s.failure(err)
	}
	mac := hmac.New(sha256.New, key)
	settings.Digest(mac)
	name := sha256.Sum256(key)
	return Fingerprint{Key: hex.EncodeToString(name[:3]), Digest: hex.EncodeToString(mac.Sum(nil)[:3])}, nil
}

func (s *Store) loadKey() ([]byte, error) {
	path := filepath.Join(s.dir, fmt.Sprintf("key-%d", os.Getuid()))
	key, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		key = []byte(rand.Text())
		err = renameio.WriteFile(path, key, 0o600)
	}
	return key, err
}
