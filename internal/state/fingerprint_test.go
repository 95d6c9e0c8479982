package state

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/napctl/napctl/fleet"
)

func TestAFingerprintFollowsTheSecretAndTheKey(t *testing.T) {
	dir := t.TempDir()
	of := func(dir, password string) Fingerprint {
		text, err := open(t, dir).Fingerprint(fleet.Settings{"password": {Secret: fleet.NewSecret(password)}})
		must(t, err)
		return text
	}
	first, anotherUsers := of(dir, "a"), of(t.TempDir(), "a")
	if first.Differs(of(dir, "a")) || !first.Differs(of(dir, "b")) {
		t.Error("a fingerprint must change with the secret, and only then")
	}
	if first.Digest == anotherUsers.Digest || first.Differs(anotherUsers) {
		t.Error("another key must give another digest, and no sign of a change")
	}
}

// Another digest for the same settings would pass for a corrected password, and end every back-off.
func TestAFingerprintIsTheSameInEveryVersion(t *testing.T) {
	dir := t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, fmt.Sprint("key-", os.Getuid())), []byte("key"), 0o600))
	got, err := open(t, dir).Fingerprint(fleet.Settings{"address": {
		Text: "bmc", Int: 1, Bool: true, Duration: 2, TextList: []string{"a"}, IntList: []int{3},
		Secret: fleet.NewSecret("s"), SecretMap: map[string]fleet.Secret{"k": fleet.NewSecret("v")},
	}})
	must(t, err)
	if want := (Fingerprint{Key: "2c70e1", Digest: "932d7f"}); got != want {
		t.Errorf("got %v, want %v", got, want)
	}
}
