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

// Fingerprint returns a short text that changes when the settings do, so that
// a corrected password ends a back-off at once. It is keyed by a file that only
// this user can read, and so tells a reader of the store nothing of the secrets.
func (s *Store) Fingerprint(settings fleet.Settings) (string, error) {
	key, err := s.key()
	if err != nil {
		return "", s.failure(err)
	}
	mac := hmac.New(sha256.New, key)
	settings.Digest(mac)
	return hex.EncodeToString(mac.Sum(nil)[:3]), nil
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
