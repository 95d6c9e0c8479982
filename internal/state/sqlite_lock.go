package state

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/gofrs/flock"

	"github.com/napctl/napctl/internal/util/sharedfile"
)

const lockPoll = 50 * time.Millisecond

func (d *sqliteBackend) lock(ctx context.Context, holder string, timeout time.Duration) (unlock func() error, err error) {
	if err := sharedfile.Ensure(d.path(lockName), nil); err != nil {
		return nil, d.explain(err)
	}
	lock := flock.New(d.path(lockName), flock.SetFlag(os.O_RDWR))
	locked, err := lock.TryLock()
	if err == nil && !locked && timeout > 0 {
		waiting, cancel := context.WithTimeout(ctx, timeout)
		defer cancel()
		locked, err = lock.TryLockContext(waiting, lockPoll)
		if errors.Is(err, context.DeadlineExceeded) {
			err = ctx.Err()
		}
	}
	if err != nil {
		return nil, d.explain(err)
	}
	if !locked {
		return nil, &LockedError{Holder: d.liveHolder()}
	}
	holderFile, err := d.writeHolderFile(holder)
	if err != nil {
		return nil, errors.Join(d.explain(err), lock.Unlock())
	}
	return func() error { return errors.Join(os.Remove(d.path(holderName)), holderFile.Close(), lock.Unlock()) }, nil
}

// writeHolderFile names the holder in a file that stays locked while it is open. The file of a killed run is no longer
// locked, and so is ignored.
func (d *sqliteBackend) writeHolderFile(holder string) (*os.File, error) {
	file, err := sharedfile.CreateTemporary(d.path(holderName))
	if err != nil {
		return nil, err
	}
	_, err = file.WriteString(holder + "\n")
	if err == nil {
		err = syscall.Flock(int(file.Fd()), syscall.LOCK_EX)
	}
	if err == nil {
		err = os.Rename(file.Name(), d.path(holderName))
	}
	if err != nil {
		return nil, errors.Join(err, file.Close(), os.Remove(file.Name()))
	}
	return file, nil
}

func (d *sqliteBackend) liveHolder() string {
	const nameless = "one that has only just begun"
	file, err := os.Open(d.path(holderName))
	if err != nil {
		return nameless
	}
	defer file.Close()
	abandoned := syscall.Flock(int(file.Fd()), syscall.LOCK_SH|syscall.LOCK_NB) == nil
	if abandoned {
		return nameless
	}
	text, _ := io.ReadAll(file)
	return cmp.Or(strings.TrimSpace(string(text)), nameless)
}
