package ipmi

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"syscall"
	"time"

	"github.com/napctl/napctl/providers"
)

const (
	sendsPerTimeout = 4
	longestResend   = time.Second
)

var errPortClosed = errors.New("nothing listens on that port")

// link is a UDP socket to one BMC that repeats a request until it is answered.
type link struct {
	conn        net.Conn
	resendAfter time.Duration
	// sent counts the datagrams that have left.
	sent int
}

func dial(ctx context.Context, t target) (*link, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "udp", t.endpoint.String())
	if err != nil {
		return nil, fmt.Errorf("%w: %w; check the address", providers.ErrUnreachable, err)
	}
	return &link{conn: conn, resendAfter: min(t.timeout/sendsPerTimeout, longestResend)}, nil
}

func (l *link) send(datagram []byte) error {
	_, err := l.conn.Write(datagram)
	if err == nil {
		l.sent++
	}
	return err
}

// exchange sends request() until accept takes a reply, or the context ends.
func (l *link) exchange(ctx context.Context, request func() []byte, accept func(reply []byte) bool) error {
	for {
		if ended(ctx) {
			return context.Cause(ctx)
		}
		err := l.send(request())
		if err == nil {
			err = l.await(ctx, accept)
		}
		if errors.Is(err, syscall.ECONNREFUSED) {
			return errPortClosed
		}
		if !errors.Is(err, os.ErrDeadlineExceeded) {
			return err
		}
	}
}

// await reads until accept takes a reply. It fails with os.ErrDeadlineExceeded
// when it is time to resend, or when the context ends.
func (l *link) await(ctx context.Context, accept func(reply []byte) bool) error {
	if err := l.conn.SetReadDeadline(time.Now().Add(l.resendAfter)); err != nil {
		return err
	}
	interrupted := make(chan struct{})
	stop := context.AfterFunc(ctx, func() {
		_ = l.conn.SetReadDeadline(time.Now())
		close(interrupted)
	})
	defer func() {
		// A late interruption would cut short the logout's wait.
		if !stop() {
			<-interrupted
		}
	}()
	for {
		reply := make([]byte, 512)
		n, err := l.conn.Read(reply)
		if err != nil {
			return err
		}
		if accept(reply[:n]) {
			return nil
		}
	}
}

// ended is true from the context's deadline on, even if its timer is running
// late, so that no request is sent with no time left for its answer.
func ended(ctx context.Context) bool {
	if deadline, ok := ctx.Deadline(); ok && time.Until(deadline) <= 0 {
		<-ctx.Done()
	}
	return ctx.Err() != nil
}
