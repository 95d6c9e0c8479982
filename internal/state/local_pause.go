package state

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/napctl/napctl/internal/util/sharedfile"
)

// An emergency that cannot write the state pauses the site by emptying a local file, which takes no free space and no lock.
const (
	localPauseName = "emergency-pause"
	notPaused      = "An emergency shutdown that cannot write the state empties this file. That pauses the site.\n"
)

// withLocalPause adds that pause to every ledger that is read. The next write of the ledger stores it, and resets the file.
type withLocalPause struct {
	backend
	dir string
}

func (l withLocalPause) path() string { return filepath.Join(l.dir, localPauseName) }

func pauseLocally(dir string) error {
	return os.WriteFile(filepath.Join(dir, localPauseName), nil, 0o660) //nolint:gosec // The site's users may end the pause.
}

// paused returns a paused copy of the ledger if there is a local pause, and otherwise the ledger itself.
func (l withLocalPause) paused(stored *Ledger) (ledger *Ledger, isPaused bool) {
	info, err := os.Stat(l.path())
	if stored == nil || err != nil || info.Size() > 0 {
		return stored, false
	}
	const by = "a run that could not write the state"
	ledger = new(*stored)
	ledger.Pause = &Pause{By: by, Reason: "apply --all-off --emergency", Since: info.ModTime().UTC()}
	ledger.Emergency = &Emergency{Run: fmt.Sprint("local ", info.ModTime().UnixNano()), By: by}
	return ledger, true
}

func (l withLocalPause) ledger(ctx context.Context) (*Ledger, error) {
	ledger, err := l.backend.ledger(ctx)
	ledger, _ = l.paused(ledger)
	return ledger, err
}

func (l withLocalPause) snapshot(ctx context.Context) (Snapshot, error) {
	snapshot, err := l.backend.snapshot(ctx)
	snapshot.Ledger, _ = l.paused(snapshot.Ledger)
	return snapshot, err
}

func (l withLocalPause) amend(ctx context.Context, edit func(*Ledger) ([]Change, error)) error {
	var isPaused bool
	err := l.backend.amend(ctx, func(stored *Ledger) ([]Change, error) {
		var ledger *Ledger
		ledger, isPaused = l.paused(stored)
		*stored = *ledger
		return edit(stored)
	})
	if err != nil || !isPaused {
		return err
	}
	if err := os.WriteFile(l.path(), []byte(notPaused), 0o600); err != nil {
		_ = os.Remove(l.path()) // If the empty file stays, so does the pause.
	}
	return nil
}

// lock creates the file ahead of an emergency, while the disk has room. Every run that switches nodes takes the lock.
func (l withLocalPause) lock(ctx context.Context, holder string, timeout time.Duration) (func() error, error) {
	// Without the file, an emergency makes its own.
	_ = sharedfile.Ensure(l.path(), func(path string) error { return os.WriteFile(path, []byte(notPaused), 0o600) })
	return l.backend.lock(ctx, holder, timeout)
}
