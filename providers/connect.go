package providers

import (
	"context"
	"errors"
	"time"

	"github.com/napctl/napctl/internal/util/fault"
	"github.com/napctl/napctl/internal/util/process"
	"github.com/napctl/napctl/internal/util/trace"
	"github.com/napctl/napctl/internal/util/ulimit"
)

// WithSocket runs work, which opens a network connection, once there is room under the process's limit
// on open files. Start the device's timeout inside work, so that the wait does not count towards it.
// The error of work is passed through [MarkIfLocal].
//
// If work fails because no file descriptor is left, WithSocket calls it again. So work must connect
// before it changes anything. Calls must not be nested.
func WithSocket(ctx context.Context, work func() error) error {
	return MarkIfLocal(ulimit.Run(ctx, ulimit.Socket, work))
}

// MarkIfLocal makes err wrap [ErrLocal] if its cause is on this machine: a name that does not resolve, a certificate
// that is not trusted, no route or no file descriptor. The text of the error stays the same.
func MarkIfLocal(err error) error {
	if fault.IsLocal(err) || process.NeverRan(err) || errors.Is(err, ulimit.ErrNoPlace) {
		return fault.Mark(err, ErrLocal)
	}
	return err
}

// Trace reports one exchange with a device to the debug log and to `napctl probe`. It shows the request and the
// answer, or err in place of the answer. None of them may hold a secret. By convention, protocol is the kind's name.
func Trace(ctx context.Context, protocol string, began time.Time, request, answer string, err error) {
	trace.Exchange(ctx, protocol, began, request, answer, err)
}
