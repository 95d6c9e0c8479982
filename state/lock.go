package state

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"
)

const lockPoll = 50 * time.Millisecond

// LockedError says that another run holds the run lock.
type LockedError struct {
	// Holder is what that run said of itself.
	Holder string
}

func (e *LockedError) Error() string { return "another run holds the lock: " + e.Holder }

// Lock takes the run lock, which whoever switches nodes must hold, and waits at
// most patience for it. holder tells other runs who has it. The kernel frees
// the lock when the process ends, however it does.
func (s *Store) Lock(ctx context.Context, holder string, patience time.Duration) (unlock func() error, err error) {
	path := filepath.Join(s.dir, "lock")
	lock := flock.New(path, flock.SetPermissions(0o666), flock.SetFlag(os.O_CREATE|os.O_RDWR))
	locked, err := lock.TryLock()
	if err == nil && !locked && patience > 0 {
		waiting, cancel := context.WithTimeout(ctx, patience)
		defer cancel()
		if locked, err = lock.TryLockContext(waiting, lockPoll); errors.Is(err, context.DeadlineExceeded) {
			err = ctx.Err()
		}
	}
	if err != nil {
		return nil, fmt.Errorf("lock %s: %w", path, err)
	}
	// A file of its own, because closing any descriptor of a file drops its lock on NFS.
	holderPath := path + "-holder"
	if !locked {
		text, _ := os.ReadFile(holderPath)
		if name := strings.TrimSpace(string(text)); name != "" {
			return nil, &LockedError{Holder: name}
		}
		return nil, &LockedError{Holder: "one that has only just begun"}
	}
	if err := os.WriteFile(holderPath, []byte(holder+"\n"), 0o666); err != nil {
		return nil, errors.Join(err, lock.Unlock())
	}
	return func() error { return errors.Join(os.Remove(holderPath), lock.Unlock()) }, nil
}
