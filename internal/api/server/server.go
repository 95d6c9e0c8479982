// Package server is a daemon's HTTP API, and the client that the command line
// reaches it with. openapi.json describes it. Its routes and JSON are a public
// format: a field may be added, and none renamed or removed.
package server

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/napctl/napctl/internal/daemon"
	"github.com/napctl/napctl/internal/util/web"
)

// SocketName is where, in a configuration's directory, commands look for its daemon.
// Unlike the state's directory, that is one which every user of the site can enter.
const SocketName = ".napctl.sock"

// Options says where to listen.
type Options struct {
	// Socket is the path of the Unix socket, or of a symbolic link to where it is to be.
	Socket string
	// Address, if set, is listened on with TCP. It takes a TokenFile, and off loopback the two files of TLS.
	Address, TokenFile, CertFile, KeyFile string
	// Static, if set, serves every GET outside the API, to anybody.
	Static http.Handler
}

// Server serves one daemon.
type Server struct {
	Options
	daemon    *daemon.Daemon
	http      *http.Server
	listeners []net.Listener // The socket's is the last.
	serving   sync.WaitGroup

	tokens      atomic.Pointer[[]token]
	certificate atomic.Pointer[tls.Certificate]
	// reads and writes bound the calls at work on the site, and so the memory. Reads hold up no write.
	reads, writes, streams chan struct{}
}

// Listen begins to serve. Close must follow.
func Listen(ctx context.Context, d *daemon.Daemon, options Options) (*Server, error) {
	s := &Server{Options: options, daemon: d, reads: make(chan struct{}, 4), writes: make(chan struct{}, 8), streams: make(chan struct{}, 256)}
	if err := s.Reload(); err != nil {
		return nil, err
	}
	s.http = &http.Server{
		Handler: s.handler(), ConnContext: withPeer, ErrorLog: slog.NewLogLogger(d.Log.Handler(), slog.LevelWarn),
		ReadHeaderTimeout: 10 * time.Second, ReadTimeout: readWithin, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 256 << 10,
	}
	if s.Address != "" {
		listener, err := s.listenTCP(ctx)
		if err != nil {
			return nil, err
		}
		s.listeners = append(s.listeners, listener)
	}
	listener, err := listenUnix(ctx, s.Socket)
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	s.listeners = append(s.listeners, listener)
	for _, listener := range s.listeners {
		s.serve(listener)
	}
	return s, nil
}

func (s *Server) serve(listener net.Listener) {
	s.daemon.Log.Info("listening", "address", listener.Addr().String())
	s.serving.Go(func() {
		if err := s.http.Serve(listener); !errors.Is(err, http.ErrServerClosed) && !errors.Is(err, net.ErrClosed) {
			s.daemon.Log.Error("no longer listening", "address", listener.Addr().String(), "error", err)
		}
	})
}

// RestoreSocket makes the socket again if it has been deleted, as by a deployment. It must not run at the same time as Close.
func (s *Server) RestoreSocket(ctx context.Context) error {
	if _, err := os.Stat(s.Socket); !errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	listener, err := listenUnix(ctx, s.Socket)
	if err != nil {
		return err
	}
	last := len(s.listeners) - 1
	old := s.listeners[last].(*net.UnixListener)
	old.SetUnlinkOnClose(false) // Its path is now the new socket's.
	s.listeners[last] = listener
	s.serve(listener)
	return old.Close()
}

// Reload reads the tokens and the certificate again. Whichever is bad stays as it was.
func (s *Server) Reload() error {
	var errs []error
	if s.TokenFile != "" {
		tokens, err := readTokens(s.TokenFile)
		errs = append(errs, err)
		if err == nil {
			s.tokens.Store(&tokens)
		}
	}
	if s.CertFile != "" {
		certificate, err := web.KeyPair(s.CertFile, s.KeyFile)
		errs = append(errs, err)
		if err == nil {
			s.certificate.Store(&certificate)
		}
	}
	return errors.Join(errs...)
}

// Close gives the calls under way a moment to end, and removes the socket.
func (s *Server) Close() error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	var err error
	if s.http.Shutdown(ctx) != nil {
		err = s.http.Close()
	}
	s.serving.Wait()
	for _, listener := range s.listeners {
		_ = listener.Close() // Those that were served are closed already.
	}
	return err
}

func (s *Server) listenTCP(ctx context.Context) (net.Listener, error) {
	if s.TokenFile == "" {
		return nil, errors.New("--listen needs --token-file: over TCP nothing else tells who is calling")
	}
	address, err := net.ResolveTCPAddr("tcp", s.Address)
	if err != nil {
		return nil, fmt.Errorf("--listen: %w", err)
	}
	if s.CertFile == "" && !address.IP.IsLoopback() {
		return nil, errors.New("--listen off loopback needs --tls-cert and --tls-key, or the tokens would cross the network in the clear")
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address.String())
	if err != nil || s.CertFile == "" {
		return listener, err
	}
	return tls.NewListener(listener, &tls.Config{
		MinVersion:     tls.VersionTLS12,
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return s.certificate.Load(), nil },
	}), nil
}

func listenUnix(ctx context.Context, path string) (net.Listener, error) {
	if target, err := os.Readlink(path); err == nil {
		if !filepath.IsAbs(target) {
			target = filepath.Join(filepath.Dir(path), target)
		}
		path = target
	}
	if info, err := os.Lstat(path); err == nil && info.Mode().Type() == fs.ModeSocket {
		if conn, err := new(net.Dialer).DialContext(ctx, "unix", path); err == nil {
			return nil, errors.Join(fmt.Errorf("something else is listening on %s", path), conn.Close())
		}
		_ = os.Remove(path) // If it stays, listening fails.
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "unix", path)
	if err != nil {
		return nil, fmt.Errorf("%w. To have the socket elsewhere, make %s a symbolic link to that place", err, SocketName)
	}
	// Anybody may connect, since the kernel tells who it is.
	if err := os.Chmod(path, 0o666); err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	return listener, nil
}
