package libvirt

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"sync"
	"time"

	virt "github.com/digitalocean/go-libvirt"
	"github.com/digitalocean/go-libvirt/socket/dialers"

	"github.com/napctl/napctl/internal/util/trace"
	"github.com/napctl/napctl/internal/util/ulimit"
	"github.com/napctl/napctl/providers"
)

// timeoutError is the cause when a device's own timeout ends a call.
type timeoutError time.Duration

func (e timeoutError) Error() string { return fmt.Sprintf("no answer within %v", time.Duration(e)) }

// pool keeps one connection to each host, because sshd refuses many simultaneous logins.
type pool struct {
	dir      string
	lifetime context.Context
	end      context.CancelFunc
	running  sync.WaitGroup

	mu   sync.Mutex
	open map[host]*connection
}

func newPool(dir string) *pool {
	p := &pool{dir: dir, open: map[host]*connection{}}
	p.lifetime, p.end = context.WithCancel(context.Background())
	return p
}

// Close returns once every ssh has ended.
func (p *pool) Close() error {
	p.mu.Lock()
	p.end()
	p.mu.Unlock()
	p.running.Wait()
	return nil
}

type connection struct {
	// client may be used once ready is closed.
	client *virt.Libvirt
	ready  chan struct{}
	// lifetime ends with the connection, and its cause says why.
	lifetime context.Context
	end      context.CancelCauseFunc
	// retire stops new calls from using the connection, and closes it once the calls under way have had their timeout.
	retire func()

	// users and isKept are under the pool's lock.
	users  int
	isKept bool
}

// use runs f on the host's shared connection.
func (p *pool) use(ctx context.Context, h host, f func(context.Context, *connection) error) error {
	p.mu.Lock()
	c := p.open[h]
	if err := errors.Join(ctx.Err(), p.lifetime.Err()); err != nil {
		p.mu.Unlock()
		if timeout, isTimeout := errors.AsType[timeoutError](context.Cause(ctx)); isTimeout {
			return unreachable(timeout)
		}
		return err
	}
	if c == nil || c.lifetime.Err() != nil {
		c = p.connect(h)
		p.open[h] = c
	}
	c.users++
	p.mu.Unlock()
	defer p.release(c, h)
	if err := c.await(ctx); err != nil {
		return err
	}
	return f(ctx, c)
}

// release ends a call's use of a connection. An unused connection stays open, unless processes or descriptors are short.
func (p *pool) release(c *connection, h host) {
	p.mu.Lock()
	defer p.mu.Unlock()
	c.users--
	if c.users > 0 || c.isKept {
		return
	}
	var release func()
	release, c.isKept = ulimit.Keep(h.cost())
	if c.isKept {
		context.AfterFunc(c.lifetime, release)
	} else {
		c.end(net.ErrClosed)
	}
}

// connectExclusive makes a connection that no other call can use or retire. The caller ends it.
func (p *pool) connectExclusive(ctx context.Context, h host) (*connection, error) {
	p.mu.Lock()
	if err := errors.Join(ctx.Err(), p.lifetime.Err()); err != nil {
		p.mu.Unlock()
		return nil, err
	}
	c := p.connect(h)
	p.mu.Unlock()
	if err := c.await(ctx); err != nil {
		c.end(err)
		return nil, err
	}
	return c, nil
}

func (c *connection) await(ctx context.Context) error {
	select {
	case <-c.ready:
		return nil
	case <-c.lifetime.Done():
	case <-ctx.Done():
	}
	return unreachable(c.failure(ctx))
}

// connect connects in the background, so that one caller's cancellation does not fail the other callers.
func (p *pool) connect(h host) *connection {
	c := &connection{ready: make(chan struct{})}
	c.lifetime, c.end = context.WithCancelCause(p.lifetime)
	c.retire = sync.OnceFunc(func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		if p.open[h] == c {
			delete(p.open, h)
		}
		time.AfterFunc(h.timeout, func() { c.end(timeoutError(h.timeout)) })
	})
	p.running.Go(func() {
		late := time.AfterFunc(h.timeout, func() { c.end(timeoutError(h.timeout)) })
		defer late.Stop()
		conn, err := p.dial(c, h)
		if err != nil {
			c.end(err)
			return
		}
		// Closing the socket is the only way to interrupt go-libvirt.
		context.AfterFunc(c.lifetime, func() { _ = conn.Close() })
		c.client = virt.NewWithDialer(dialers.NewAlreadyConnected(&watchedConn{Conn: conn, end: c.end}))
		go func() {
			if err := c.client.ConnectToURI(virt.ConnectURI(h.name())); err == nil {
				close(c.ready)
			} else {
				c.end(err)
			}
		}()
		select {
		case <-c.ready:
		case <-c.lifetime.Done():
		}
	})
	return c
}

// watchedConn ends a connection when its socket fails.
type watchedConn struct {
	net.Conn
	end   context.CancelCauseFunc
	heard bool
}

// Close only stops the reader. go-libvirt calls it before it tells why the
// daemon said no, and that reason must be the one that ends the connection.
func (w *watchedConn) Close() error { return w.SetReadDeadline(time.Unix(1, 0)) }

func (w *watchedConn) Read(p []byte) (int, error) {
	n, err := w.Conn.Read(p)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return 0, net.ErrClosed
	}
	// The first reply is short, so it begins with a zero. go-libvirt would take text for a length of gigabytes.
	if n > 0 && !w.heard && p[0] != 0 {
		n, err = 0, errors.New("the answer is not libvirt's; a login script that prints something can cause that")
	}
	w.heard = w.heard || n > 0
	if err != nil {
		w.end(fmt.Errorf("the connection ended: %w", err))
	}
	return n, err
}

// failure says why a wait was given up.
func (c *connection) failure(ctx context.Context) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return context.Cause(c.lifetime)
}

// unreachable wraps a failure to connect in ErrRefused or ErrUnreachable.
func unreachable(err error) error {
	switch {
	case errors.Is(err, providers.ErrRefused):
		return err
	case isDenial(err):
		return fmt.Errorf("%w: %w", providers.ErrRefused, err)
	default:
		return fmt.Errorf("%w: %w", providers.ErrUnreachable, err)
	}
}

func isDenial(err error) bool {
	answer, _ := errors.AsType[virt.Error](err)
	code := virt.ErrorNumber(answer.Code)
	return code == virt.ErrAuthFailed || code == virt.ErrAuthCancelled || code == virt.ErrAuthUnavailable || code == virt.ErrAccessDenied
}

// isDaemonError reports whether the daemon answered with an error, as opposed to not answering.
func isDaemonError(err error) bool { return errors.As(err, new(virt.Error)) }

// query makes a call that changes nothing.
func query[T any](ctx context.Context, c *connection, name string, f func(*virt.Libvirt) (T, error)) (T, error) {
	return call(ctx, c, name, providers.ErrUnreachable, f)
}

// execute makes a call that may take effect even if no answer comes.
func execute(ctx context.Context, c *connection, name string, f func(*virt.Libvirt) error) error {
	_, err := call(ctx, c, name, providers.ErrUnconfirmed, func(l *virt.Libvirt) (any, error) { return nil, f(l) })
	return err
}

// call runs a go-libvirt call, which takes no context, until ctx ends. If no answer comes, the error wraps unanswered.
func call[T any](ctx context.Context, c *connection, name string, unanswered error, f func(*virt.Libvirt) (T, error)) (none T, err error) {
	began := time.Now()
	defer func() { traceCall(ctx, began, name, err) }()
	if err := c.failure(ctx); err != nil {
		return none, unreachable(err)
	}
	type result struct {
		value T
		err   error
	}
	done := make(chan result, 1)
	go func() {
		value, err := f(c.client)
		done <- result{value, err}
	}()
	select {
	case r := <-done:
		if r.err == nil || isDaemonError(r.err) {
			return r.value, r.err
		}
		c.end(r.err)
	case <-c.lifetime.Done():
	case <-ctx.Done():
		if _, isSilent := errors.AsType[timeoutError](context.Cause(ctx)); isSilent {
			c.retire()
		}
	}
	return none, fmt.Errorf("%w: %w", unanswered, c.failure(ctx))
}

// traceCall shows only the code of the daemon's error, whose words may quote a guest's definition.
func traceCall(ctx context.Context, began time.Time, name string, err error) {
	if answer, is := errors.AsType[virt.Error](err); is {
		err = fmt.Errorf("%v", virt.ErrorNumber(answer.Code))
	}
	trace.Exchange(ctx, "libvirt", began, name, "ok", err)
}
