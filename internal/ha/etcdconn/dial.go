// Package etcdconn connects to etcd with fast failover from a member that is dead, frozen or cut off from the others.
package etcdconn

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"strings"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/status"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/util/textfile"
	"github.com/napctl/napctl/internal/util/web"
)

// Options has the fields of config.Etcd, which converts to it.
type Options struct {
	Endpoints                 []string
	Prefix, Username          string
	Password                  fleet.Secret
	CAFile, CertFile, KeyFile string
	TTL                       time.Duration
}

// DefaultTTL stands for a TTL of zero.
const DefaultTTL = 5 * time.Second

// Dial returns a client that outlives ctx. Relative paths start at dir. Dial waits for etcd only if it must log in, and then for
// at most TTL. The client's calls wait for a member that has a leader, so each call needs a deadline.
func Dial(ctx context.Context, dir string, o Options) (*clientv3.Client, error) {
	o.TTL = cmp.Or(o.TTL, DefaultTTL)
	if err := o.Password.Err(); err != nil {
		return nil, fmt.Errorf("cannot log in to etcd as %q: %w", o.Username, err)
	}
	if o.Username != "" && o.Password.Reveal() == "" {
		return nil, fmt.Errorf("the password of the etcd user %q is not at hand. Every command that uses the state needs it: "+
			"set the variable, or make readable the file, that the state block takes it from", o.Username)
	}
	secure, err := tlsConfig(dir, o)
	if err != nil {
		return nil, err
	}
	session := &login{username: o.Username, password: o.Password}
	client, err := clientv3.New(clientv3.Config{
		Endpoints: o.Endpoints, TLS: secure, Logger: zap.NewNop(),
		// gRPC pings no oftener than this. The watchdog is quicker, but only while a call waits.
		DialKeepAliveTime: 10 * time.Second, DialKeepAliveTimeout: o.TTL,
		DialOptions: []grpc.DialOption{
			grpc.WithContextDialer(watchdog{secure, o.TTL / 4}.dial),
			grpc.WithChainUnaryInterceptor(session.call, seekLeader(o.TTL/3)),
			grpc.WithChainStreamInterceptor(session.stream),
			// The default backs off to two minutes, and would be that late to notice a recovery.
			grpc.WithConnectParams(grpc.ConnectParams{
				Backoff:           backoff.Config{BaseDelay: 100 * time.Millisecond, Multiplier: 1.6, Jitter: 0.2, MaxDelay: time.Second},
				MinConnectTimeout: o.TTL,
			}),
		},
	})
	if err == nil && o.Username != "" {
		if err = session.begin(ctx, client.ActiveConnection(), o.TTL); err != nil {
			_ = client.Close()
		}
	}
	if err != nil {
		return nil, cmp.Or(ctx.Err(), Explain(o, err))
	}
	return client, nil
}

// Explain says which etcd a call failed on, and what to do about it.
func Explain(o Options, err error) error {
	where := "etcd at " + strings.Join(o.Endpoints, ", ")
	switch {
	case errors.Is(err, rpctypes.ErrAuthFailed):
		return fmt.Errorf("%s refuses the user %q or the password. Check them in the state block", where, o.Username)
	case errors.Is(err, rpctypes.ErrUserEmpty), errors.Is(err, rpctypes.ErrPermissionDenied) && o.Username == "":
		return fmt.Errorf("%s requires a login. Set username and password in the state block, or use the certificate of a user with readwrite on the prefix %s/", where, o.Prefix)
	case errors.Is(err, rpctypes.ErrPermissionDenied):
		return fmt.Errorf("%s denies permission. Grant this user readwrite on the prefix %s/", where, o.Prefix)
	case errors.Is(err, rpctypes.ErrNoSpace):
		return fmt.Errorf("%s is out of space. Compact and defragment it, then run `etcdctl alarm disarm`", where)
	case strings.HasPrefix(status.Convert(err).Message(), tlsFailure):
		return fmt.Errorf("%s: %s. Check ca_file, cert_file and key_file in the state block", where, status.Convert(err).Message())
	case IsTransient(err):
		advice := "Check `etcdctl endpoint health`"
		if strings.Contains(where, "https://") {
			// Under TLS 1.3 the client's handshake ends first, so the refusal of its certificate may arrive as a bare reset.
			advice += ". Check ca_file, cert_file and key_file too, since a refused certificate can look the same"
		}
		return fmt.Errorf("%s did not answer within %v: it cannot be reached, or has no quorum. %s", where, cmp.Or(o.TTL, DefaultTTL), advice)
	}
	return fmt.Errorf("%s: %w", where, err)
}

// tlsConfig returns nil for endpoints that are not https.
func tlsConfig(dir string, o Options) (*tls.Config, error) {
	if len(o.Endpoints) == 0 || !strings.HasPrefix(o.Endpoints[0], "https://") {
		return nil, nil
	}
	roots, err := web.Roots(dir, o.CAFile)
	if err != nil {
		return nil, fmt.Errorf("in the state block: %w", err)
	}
	config := &tls.Config{MinVersion: tls.VersionTLS12, RootCAs: roots}
	if o.CertFile != "" {
		pair, err := web.KeyPair(textfile.InDir(dir, o.CertFile), textfile.InDir(dir, o.KeyFile))
		if err != nil {
			return nil, fmt.Errorf("cannot use etcd's cert_file and key_file: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}
