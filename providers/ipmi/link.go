package ipmi

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"syscall"
	"time"

	"github.com/napctl/napctl/internal/util/fault"
	"github.com/napctl/napctl/internal/util/trace"
	"github.com/napctl/napctl/providers"
)

const (
	// topic labels the package's trace events.
	topic = "ipmi"

	sendsPerTimeout = 4
	usualResend     = time.Second
)

var errPortClosed = errors.New("nothing listens on that port")

// timeoutError is the error of a request that had no answer in that time.
type timeoutError time.Duration

func (e timeoutError) Error() string {
	return fmt.Sprintf("no answer within %v", time.Duration(e).Round(time.Millisecond))
}

func isTimeout(err error) bool { return errors.As(err, new(timeoutError)) }

// link is a UDP socket to one BMC.
type link struct {
	conn    net.Conn
	timeout time.Duration
	// roundTrip is what the last answer took.
	roundTrip time.Duration
	// sent counts the datagrams that have left, and answers the requests that were answered.
	sent, answers int
}

func dial(ctx context.Context, t target) (*link, error) {
	conn, err := (&net.Dialer{Timeout: t.timeout}).DialContext(ctx, "udp", t.endpoint.String())
	if err != nil {
		return nil, fmt.Errorf("%w: %w; check the address", providers.ErrUnreachable, err)
	}
	return &link{conn: conn, timeout: t.timeout}, nil
}

// changePort moves the link to a new local port, so that a BMC cannot take a late
// copy of an earlier datagram for part of what follows.
func (l *link) changePort() error {
	conn, err := net.Dial("udp", l.conn.RemoteAddr().String())
	if err != nil {
		return err
	}
	_ = l.conn.Close()
	l.conn = conn
	return nil
}

// timing is how long to wait for an answer in all, and after how long to send the request again.
type timing struct{ total, resendAfter time.Duration }

func withoutResend(total time.Duration) timing { return timing{total, total} }

// usualTiming resends late enough that a slow BMC's answer is not still on its way.
func (l *link) usualTiming() timing {
	return timing{l.timeout, max(min(l.timeout/sendsPerTimeout, usualResend), 2*l.roundTrip)}
}

// shortTiming is for a request that some BMCs ignore. It allows for one lost packet.
func (l *link) shortTiming() timing {
	p := l.usualTiming()
	p.total = min(p.resendAfter*3/2, p.total)
	return p
}

func (l *link) send(datagram []byte) error {
	_, err := l.conn.Write(datagram)
	if err == nil {
		l.sent++
	}
	return err
}

// exchange sends request() until accept takes a reply.
func (l *link) exchange(ctx context.Context, p timing, request func() []byte, accept func(reply []byte) bool) error {
	began := time.Now()
	for sends := 1; ; sends++ {
		left := p.total - time.Since(began)
		switch {
		case ended(ctx):
			return context.Cause(ctx)
		case left <= 0:
			return timeoutError(p.total)
		case sends > 1:
			trace.Printf(ctx, topic, "sending the request again")
		}
		err := l.send(request())
		if err == nil {
			err = l.await(ctx, min(p.resendAfter, left), accept)
		}
		switch {
		case err == nil:
			// After a resend, the answer may be to either send.
			l.answers++
			if sends == 1 || l.roundTrip == 0 {
				l.roundTrip = time.Since(began)
			}
			return nil
		case errors.Is(err, syscall.ECONNREFUSED):
			return fault.Mark(errPortClosed, providers.ErrUnreachable)
		case !errors.Is(err, os.ErrDeadlineExceeded):
			return err
		}
	}
}

// await reads until accept takes a reply. It fails with os.ErrDeadlineExceeded
// after wait, or when the context ends.
func (l *link) await(ctx context.Context, wait time.Duration, accept func(reply []byte) bool) error {
	if err := l.conn.SetReadDeadline(time.Now().Add(wait)); err != nil {
		return err
	}
	interrupted := make(chan struct{})
	stop := context.AfterFunc(ctx, func() {
		_ = l.conn.SetReadDeadline(time.Now())
		close(interrupted)
	})
	defer func() {
		// A late interruption would cut short the logout's wait.
		isPrevented := stop()
		if !isPrevented {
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
