package state

import (
	"context"
	"time"
)

// LockedError says that another run holds the run lock.
type LockedError struct {
	// Holder is what that run said of itself.
	Holder string
}

func (e *LockedError) Error() string { return "another run holds the lock: " + e.Holder }

// Lock takes the run lock, which whoever switches nodes must hold, and waits at
// most patience for it. holder tells other runs who has it. The kernel frees
// the lock when the process ends, however it does. In etcd it runs out after
// TTL, and every write until unlock then fails with ErrLockLost.
func (s *Store) Lock(ctx context.Context, holder string, patience time.Duration) (unlock func() error, err error) {
	return s.backend.lock(ctx, holder, patience)
}
