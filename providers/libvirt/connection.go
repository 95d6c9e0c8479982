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

// silence is the cause when a device's own timeout ends a call.
type silence time.Duration

func (s silence) Error() string { return fmt.Sprintf("no answer within %v", time.Duration(s)) }

// pool keeps one connection to each host, since sshd turns away a crowd of logins.
type pool struct {
	dir     string
	life    context.Context
	end     context.CancelFunc
	running sync.WaitGroup

	mu   sync.Mutex
	open map[host]*connection
}

func newPool(dir string) *pool {
	p := &pool{dir: dir, open: map[host]*connection{}}
	p.life, p.end = context.WithCancel(context.Background())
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
	// life ends with the connection, and its cause says why.
	life context.Context
	end  context.CancelCauseFunc
	// retire keeps later calls off the connection, and gives those under way their time.
	retire func()

	// users and isKept are under the pool's lock.
	users  int
	isKept bool
}

// use runs f on the host's shared connection.
func (p *pool) use(ctx context.Context, h host, f func(context.Context, *connection) error) error {
	p.mu.Lock()
	c := p.open[h]
	if err := errors.Join(ctx.Err(), p.life.Err()); err != nil {
		p.mu.Unlock()
		return err
	}
	if c == nil || c.life.Err() != nil {
		c = p.begin(h)
		p.open[h] = c
	}
	c.users++
	p.mu.Unlock()
	defer p.leave(c, h)
	if err := c.await(ctx); err != nil {
		return err
	}
	return f(ctx, c)
}

// leave keeps a connection open after its last call, unless processes or descriptors are short.
func (p *pool) leave(c *connection, h host) {
	p.mu.Lock()
	defer p.mu.Unlock()
	c.users--
	if c.users > 0 || c.isKept {
		return
	}
	var release func()
	release, c.isKept = ulimit.Keep(h.cost())
	if c.isKept {
		context.AfterFunc(c.life, release)
	} else {
		c.end(net.ErrClosed)
	}
}

// connectAlone makes a connection that no other call can use or retire. The caller ends it.
func (p *pool) connectAlone(ctx context.Context, h host) (*connection, error) {
	p.mu.Lock()
	if err := errors.Join(ctx.Err(), p.life.Err()); err != nil {
		p.mu.Unlock()
		return nil, err
	}
	c := p.begin(h)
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
	case <-c.life.Done():
	case <-ctx.Done():
	}
	return unreachable(c.failure(ctx))
}

// begin connects in the background, for all who wait: one caller's giving up must not fail the rest.
func (p *pool) begin(h host) *connection {
	c := &connection{ready: make(chan struct{})}
	c.life, c.end = context.WithCancelCause(p.life)
	c.retire = sync.OnceFunc(func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		if p.open[h] == c {
			delete(p.open, h)
		}
		time.AfterFunc(h.timeout, func() { c.end(silence(h.timeout)) })
	})
	p.running.Go(func() {
		late := time.AfterFunc(h.timeout, func() { c.end(silence(h.timeout)) })
		defer late.Stop()
		conn, err := p.dial(c, h)
		if err != nil {
			c.end(err)
			return
		}
		// Closing the socket is the only way to interrupt go-libvirt.
		context.AfterFunc(c.life, func() { _ = conn.Close() })
		c.client = virt.NewWithDialer(dialers.NewAlreadyConnected(&watched{Conn: conn, end: c.end}))
		go func() {
			if err := c.client.ConnectToURI(virt.ConnectURI(h.name())); err == nil {
				close(c.ready)
			} else {
				c.end(err)
			}
		}()
		select {
		case <-c.ready:
		case <-c.life.Done():
		}
	})
	return c
}

// watched ends a connection's life when its socket fails.
type watched struct {
	net.Conn
	end   context.CancelCauseFunc
	heard bool
}

// Close only stops the reader. go-libvirt calls it before it tells why the
// daemon said no, and that reason must be the one that ends the connection.
func (w *watched) Close() error { return w.SetReadDeadline(time.Unix(1, 0)) }

func (w *watched) Read(p []byte) (int, error) {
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
	return context.Cause(c.life)
}

// unreachable sorts a failure to connect.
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

// isAnswer tells the daemon's own refusal from a failure to talk to it.
func isAnswer(err error) bool {
	_, is := errors.AsType[virt.Error](err)
	return is
}

// ask makes a call that changes nothing.
func ask[T any](ctx context.Context, c *connection, name string, f func(*virt.Libvirt) (T, error)) (T, error) {
	return call(ctx, c, name, providers.ErrUnreachable, f)
}

// tell makes a call that may take effect even if no answer comes.
func tell(ctx context.Context, c *connection, name string, f func(*virt.Libvirt) error) error {
	_, err := call(ctx, c, name, providers.ErrUnconfirmed, func(l *virt.Libvirt) (any, error) { return nil, f(l) })
	return err
}

// call gives a context to a call of go-libvirt, which takes none. Where no answer comes, its error wraps unanswered.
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
		if r.err == nil || isAnswer(r.err) {
			return r.value, r.err
		}
		c.end(r.err)
	case <-c.life.Done():
	case <-ctx.Done():
		if _, isSilent := errors.AsType[silence](context.Cause(ctx)); isSilent {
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
