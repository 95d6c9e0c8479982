package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"syscall"
	"time"
)

// ErrNoDaemon says that nothing listens on any socket, whether or not its file is there.
var ErrNoDaemon = errors.New("no `napctl manage` is running in this directory")

// SocketOf is where, in a configuration's directory, commands look for a daemon that has a name.
func SocketOf(name string) string { return ".napctl-" + name + ".sock" }

// Connect finds a daemon of the working directory: of several members that suit, the first to answer. The client goes on working in any other directory.
func Connect(ctx context.Context, suits func(*Client) bool) (*Client, error) {
	sockets, _ := filepath.Glob(SocketOf("*")) // The pattern is valid.
	sockets = append(sockets, SocketName)
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	type attempt struct {
		client *Client
		err    error
	}
	attempts := make(chan attempt, len(sockets))
	for _, socket := range sockets {
		go func() {
			client, err := connectTo(ctx, socket)
			attempts <- attempt{client, err}
		}()
	}
	var (
		failure error
		ailing  *Client
	)
	for range sockets {
		switch a := <-attempts; {
		case a.err == nil && !suits(a.client):
		case a.err == nil && a.client.isWell:
			return a.client, nil
		case a.err == nil:
			ailing = a.client
		case !errors.Is(a.err, ErrNoDaemon):
			failure = a.err
		}
	}
	if ailing != nil {
		return ailing, nil
	}
	return nil, cmp.Or(failure, ErrNoDaemon)
}

func connectTo(ctx context.Context, socket string) (*Client, error) {
	path, err := filepath.Abs(socket)
	if _, missing := os.Stat(socket); err != nil || missing != nil {
		return nil, ErrNoDaemon
	}
	c := &Client{}
	const longestAddress = 103
	if len(path) > longestAddress {
		if c.dir, err = os.Open("."); err != nil {
			return nil, err
		}
		path = fmt.Sprintf("/proc/self/fd/%d/%s", c.dir.Fd(), socket)
	}
	// With a connection for each call, a daemon that has restarted is reached at the first try.
	c.http.Transport = &http.Transport{DisableKeepAlives: true, DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", path)
	}}
	found, err := send[daemonJSON](ctx, c, "GET /v1/daemon", nil)
	if errors.Is(err, syscall.ECONNREFUSED) || errors.Is(err, os.ErrNotExist) {
		return nil, ErrNoDaemon
	}
	c.StateDir, c.StatePrefix, c.isWell = found.StateDir, found.StatePrefix, found.Error == ""
	return c, err
}
