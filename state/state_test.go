package state_test

import (
	"testing"

	"github.com/napctl/napctl/fleet"
	stored "github.com/napctl/napctl/internal/state"
	"github.com/napctl/napctl/state"
)

func TestAnEditKeepsTheFieldsThatRecordDoesNotShow(t *testing.T) {
	dir := t.TempDir()
	whole, err := stored.Open(t.Context(), dir)
	if err != nil {
		t.Fatal(err)
	}
	defer whole.Close()
	want := stored.Record{Adopted: true, AdoptedDevice: "bmc1", Declared: true, LastSeen: fleet.On, Busy: "a job is running"}
	if err := whole.Commit(t.Context(), stored.Change{Node: "a", Edit: func(r *stored.Record) { *r = want }}); err != nil {
		t.Fatal(err)
	}

	store, err := state.Open(t.Context(), dir)
	if err != nil {
		t.Fatal(err)
	}
	defer store.Close()
	var given state.Record
	reset := func(r *state.Record) { given, *r = *r, state.Record{} }
	if err := store.Commit(t.Context(), state.Change{Node: "a"}, state.Change{Node: "a", Edit: reset}); err != nil {
		t.Fatal(err)
	}
	if given != (state.Record{Adopted: true, AdoptedDevice: "bmc1"}) {
		t.Errorf("Edit was given %+v", given)
	}
	want.Adopted, want.AdoptedDevice = false, ""
	if got, err := whole.Record(t.Context(), "a"); got != want || err != nil {
		t.Errorf("the stored record is %+v (%v), want %+v", got, err, want)
	}
}
