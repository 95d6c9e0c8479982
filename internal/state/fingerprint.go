package state

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/google/renameio/v2"

	"github.com/napctl/napctl/fleet"
)

// Fingerprint is a keyed hash of a power block's settings, so that a corrected password can end a back-off at once.
// Only one user can read the key's file, so a fingerprint reveals nothing about the secrets to a reader of the store.
type Fingerprint struct {
	// Key tells apart the keys of different users.
	Key    string `json:"key"`
	Digest string `json:"digest"`
}

// Differs reports whether the settings are known to differ. Fingerprints with different keys cannot be compared.
func (f Fingerprint) Differs(other Fingerprint) bool {
	return f.Key == other.Key && f.Digest != other.Digest
}

// Fingerprint returns the fingerprint of settings under this user's key.
func (s *Store) Fingerprint(settings fleet.Settings) (Fingerprint, error) {
	key, err := s.key()
	if err != nil {
		return Fingerprint{}, s.explain(err)
	}
	mac := hmac.New(sha256.New, key)
	writeSettings(mac, settings)
	name := sha256.Sum256(key)
	return Fingerprint{Key: hex.EncodeToString(name[:3]), Digest: hex.EncodeToString(mac.Sum(nil)[:3])}, nil
}

// writeSettings reveals the secrets, so it is only for a keyed hash. Its text is part of the stored format.
func writeSettings(mac hash.Hash, settings fleet.Settings) {
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		v := settings.Get(name)
		_, _ = fmt.Fprintf(mac, "%q %q %d %t %d %q %d %q", name, v.Text, v.Int, v.Bool, v.Duration,
			v.TextList, v.IntList, v.Secret.Reveal())
		for _, key := range slices.Sorted(maps.Keys(v.SecretMap)) {
			_, _ = fmt.Fprintf(mac, " %q=%q", key, v.SecretMap[key].Reveal())
		}
	}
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
