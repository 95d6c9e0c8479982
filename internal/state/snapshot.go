package state

import "context"

// Snapshot is the state at one instant.
type Snapshot struct {
	Ledger *Ledger `json:"ledger"`
	// Nodes is by node name.
	Nodes map[string]Record `json:"nodes"`
}

// Snapshot reads the whole state but the journal and the notes, and checks that
// it is just what was written. Its cost does not grow with the journal.
func (s *Store) Snapshot(ctx context.Context) (Snapshot, error) {
	snapshot, err := s.backend.snapshot(ctx)
	return snapshot, s.failure(err)
}

// Record reads what is remembered of one node.
func (s *Store) Record(ctx context.Context, node string) (Record, error) {
	record, err := s.backend.record(ctx, node)
	return record, s.failure(err)
}
