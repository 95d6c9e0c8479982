package main

import "github.com/napctl/napctl/internal/state"

func (s *site) openState() *state.Store {
	s.t.Helper()
	store, err := state.Open(s.t.Context(), s.path(".napctl"))
	must(s.t, err)
	return store
}

func editRecord(s *site, node string, edit func(*state.Record)) {
	s.t.Helper()
	store := s.openState()
	defer store.Close()
	must(s.t, store.Commit(s.t.Context(), state.Change{Node: node, Edit: edit}))
}

// awaitSimCommand returns once a simulated device has taken its first command.
func awaitSimCommand(s *site, node string) {
	s.t.Helper()
	await(s.t, "a command to "+node, func() bool {
		store := s.openState()
		defer store.Close()
		note, err := store.Note(s.t.Context(), "sim/"+node)
		must(s.t, err)
		return note != ""
	})
}
