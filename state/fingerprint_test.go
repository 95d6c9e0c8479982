package state

import (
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
