package etcdconn

import (
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"os"
	"sync/atomic"
	"time"
)

// watchdog closes the connection to a frozen member, which gRPC would go on using for ten seconds and more.
type watchdog struct {
	tls     *tls.Config
	timeout time.Duration
}

// watchedConn probes its etcd member when a write has gone unanswered for the timeout.
type watchedConn struct {
	net.Conn
	timeout time.Duration
	waiting atomic.Bool
	timer   *time.Timer
}

func (w watchdog) dial(ctx context.Context, address string) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	c := &watchedConn{Conn: conn, timeout: w.timeout}
	// Silence alone proves nothing: a call may be slow, and some frames get no reply.
	c.timer = time.AfterFunc(w.timeout, func() {
		if c.waiting.Load() && w.isFrozen(address) && c.waiting.Load() {
			_ = conn.Close()
		}
		c.waiting.Store(false)
	})
	return c, nil
}

// isFrozen takes any reply, even a refusal, for a sign of life.
func (w watchdog) isFrozen(address string) bool {
	scheme := "http://"
	if w.tls != nil {
		scheme = "https://"
	}
	client := http.Client{
		Timeout: w.timeout, Transport: &http.Transport{TLSClientConfig: w.tls, DisableKeepAlives: true},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	response, err := client.Get(scheme + address + "/version")
	if err == nil {
		_ = response.Body.Close()
	}
	return os.IsTimeout(err)
}

func (c *watchedConn) Write(data []byte) (int, error) {
	wasWaiting := c.waiting.Swap(true)
	if !wasWaiting {
		c.timer.Reset(c.timeout)
	}
	return c.Conn.Write(data)
}

func (c *watchedConn) Read(data []byte) (int, error) {
	n, err := c.Conn.Read(data)
	c.waiting.Store(false)
	return n, err
}

func (c *watchedConn) Close() error {
	c.timer.Stop()
	return c.Conn.Close()
}
