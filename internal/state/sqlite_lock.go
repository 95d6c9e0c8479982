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

func (d *database) lock(ctx context.Context, holder string, patience time.Duration) (unlock func() error, err error) {
	if err := sharedfile.Ensure(d.path(lockName), nil); err != nil {
		return nil, d.failure(err)
	}
	lock := flock.New(d.path(lockName), flock.SetFlag(os.O_RDWR))
	locked, err := lock.TryLock()
	if err == nil && !locked && patience > 0 {
		waiting, cancel := context.WithTimeout(ctx, patience)
		defer cancel()
		if locked, err = lock.TryLockContext(waiting, lockPoll); errors.Is(err, context.DeadlineExceeded) {
			err = ctx.Err()
		}
	}
	if err != nil {
		return nil, d.failure(err)
	}
	if !locked {
		return nil, &LockedError{Holder: d.liveHolder()}
	}
	sign, err := d.announce(holder)
	if err != nil {
		return nil, errors.Join(d.failure(err), lock.Unlock())
	}
	return func() error { return errors.Join(os.Remove(d.path(holderName)), sign.Close(), lock.Unlock()) }, nil
}

// announce names the holder in a file that is locked for as long as it stays
// open, so that what a killed run leaves behind is not believed.
func (d *database) announce(holder string) (*os.File, error) {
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

func (d *database) liveHolder() string {
	const nameless = "one that has only just begun"
	file, err := os.Open(d.path(holderName))
	if err != nil {
		return nameless
	}
	defer file.Close()
	if abandoned := syscall.Flock(int(file.Fd()), syscall.LOCK_SH|syscall.LOCK_NB) == nil; abandoned {
		return nameless
	}
	text, _ := io.ReadAll(file)
	return cmp.Or(strings.TrimSpace(string(text)), nameless)
}
