package state

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/napctl/napctl/fleet"
)

func open(t *testing.T, dir string) *Store {
	t.Helper()
	s, err := Open(t.Context(), dir)
	must(t, err)
	t.Cleanup(func() { s.Close() })
	return s
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestEverythingOutlivesTheStore(t *testing.T) {
	// The directory and the name are text, whatever a URL, SQL or JSON would make of them.
	dir, name := filepath.Join(t.TempDir(), "a b?c#d%41"), `n'"\;--`
	at := time.Date(2026, 1, 2, 3, 4, 5, 6, time.UTC)
	failure := Backoff{Count: 2, Until: at, Cause: "why", Settings: Fingerprint{"abc", "def"}}
	record := Record{
		Adopted: true, AdoptedDevice: "ipmi h:623", LastSeen: fleet.On, UnreadySince: at, Stopping: true,
		FailedStart: failure, FailedStop: failure, RefusedLogin: failure, Updated: at,
	}
	entries := []Entry{{at, "root", "apply", name, "on", Begun, "demand d", fleet.Unknown}, {at.Add(time.Hour), "root", "apply", name, "on", Done, "", fleet.On}}

	first := open(t, dir)
	if snapshot, err := first.Snapshot(t.Context()); err != nil || snapshot.Ledger.Applied || len(snapshot.Nodes) > 0 {
		t.Fatalf("a new state is %+v, %v", snapshot, err)
	}
	must(t, first.Commit(t.Context(),
		Change{Node: name, Edit: func(r *Record) { *r = record }, Entry: &entries[0]}, Change{Entry: &entries[1]}))
	must(t, errors.Join(first.Amend(t.Context(), markApplied), first.SetNote(t.Context(), name, "text"), first.Close()))

	s := open(t, dir)
	if snapshot, err := s.Snapshot(t.Context()); err != nil || !snapshot.Ledger.Applied || snapshot.Nodes[name] != record {
		t.Errorf("the snapshot is %+v, %v", snapshot, err)
	}
	if got, err := s.Record(t.Context(), name); err != nil || got != record {
		t.Errorf("the record is %+v, %v", got, err)
	}
	if got, err := s.Journal(t.Context(), JournalQuery{}); err != nil || !slices.Equal(got, entries) {
		t.Errorf("the journal is %+v, %v", got, err)
	}
	if got, err := s.Journal(t.Context(), JournalQuery{Since: at.Add(time.Minute)}); err != nil || !slices.Equal(got, entries[1:]) {
		t.Errorf("the journal's end is %+v, %v", got, err)
	}
	for key, want := range map[string]string{name: "text", "unset": ""} {
		if got, err := s.Note(t.Context(), key); err != nil || got != want {
			t.Errorf("note %s is %q, %v", key, got, err)
		}
	}
}

func TestStoresOpenedTogetherLoseNoUpdate(t *testing.T) {
	const stores, edits = 6, 20
	dir := t.TempDir()
	var group sync.WaitGroup
	for range stores {
		group.Go(func() {
			s, err := Open(t.Context(), dir)
			if err != nil {
				t.Error(err)
				return
			}
			defer s.Close()
			var editors sync.WaitGroup
			for range edits {
				editors.Go(func() {
					if err := s.Commit(t.Context(), Change{Node: "n", Edit: func(r *Record) { r.FailedStart.Count++ }}); err != nil {
						t.Error(err)
					}
				})
			}
			editors.Wait()
		})
	}
	group.Wait()
	if record, err := open(t, dir).Record(t.Context(), "n"); err != nil || record.FailedStart.Count != stores*edits {
		t.Errorf("got %+v, %v", record, err)
	}
}

func TestOpenRefusesWhatItCannotRead(t *testing.T) {
	for want, spoil := range map[string]func(dir string) error{
		"use a newer napctl": func(dir string) error {
			_, err := open(t, dir).db.Exec(fmt.Sprint("PRAGMA user_version = ", len(migrations)+1))
			return err
		},
		"not a database": func(dir string) error {
			return os.WriteFile(filepath.Join(dir, databaseName), []byte(strings.Repeat("junk", 300)), 0o600)
		},
	} {
		dir := t.TempDir()
		must(t, spoil(dir))
		if _, err := Open(t.Context(), dir); err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), dir) {
			t.Errorf("got %v, want the path and %q", err, want)
		}
	}
}

func TestTheLockNamesItsHolderAndLeavesTheStoreUsable(t *testing.T) {
	dir := t.TempDir()
	first, second := open(t, dir), open(t, dir)
	unlock, err := first.Lock(t.Context(), "the first", 0)
	must(t, err)
	for _, patience := range []time.Duration{0, time.Millisecond} {
		var locked *LockedError
		if _, err := second.Lock(t.Context(), "the second", patience); !errors.As(err, &locked) || locked.Holder != "the first" {
			t.Errorf("with patience %s: %v", patience, err)
		}
	}
	must(t, second.Amend(t.Context(), markApplied))

	time.AfterFunc(2*lockPoll, func() { _ = unlock() })
	unlockSecond, err := second.Lock(t.Context(), "the second", time.Minute)
	must(t, err)
	must(t, unlockSecond())
}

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

func markApplied(ledger *Ledger) ([]Change, error) {
	ledger.Applied = true
	return nil, nil
}
