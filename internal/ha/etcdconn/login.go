package etcdconn

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"

	"github.com/napctl/napctl/fleet"
)

const (
	authenticateMethod = "/etcdserverpb.Auth/Authenticate"
	watchMethod        = "/etcdserverpb.Watch/Watch"
)

// login replaces the etcd client's own login, which asks for a new token with the old one attached. etcd 3.4 refuses that request,
// so a session could never be renewed.
type login struct {
	username string
	password fleet.Secret
	token    atomic.Pointer[string]
}

// begin logs in. It tries for about ttl, with half of that for each attempt in case one member hangs.
func (l *login) begin(ctx context.Context, conn *grpc.ClientConn, ttl time.Duration) error {
	for began := time.Now(); ; time.Sleep(retryPause) {
		attempt, cancel := context.WithTimeout(ctx, ttl/2)
		err := rpctypes.Error(l.renew(attempt, conn))
		cancel()
		if !IsTransient(err) || ctx.Err() != nil || time.Since(began) >= ttl {
			return err
		}
	}
}

func (l *login) renew(ctx context.Context, conn *grpc.ClientConn) error {
	request := &pb.AuthenticateRequest{Name: l.username, Password: l.password.Reveal()}
	response, err := pb.NewAuthClient(conn).Authenticate(ctx, request, grpc.WaitForReady(true))
	if err == nil {
		l.token.Store(&response.Token)
	} else if errors.Is(rpctypes.Error(err), rpctypes.ErrAuthNotEnabled) {
		return nil
	}
	return err
}

func (l *login) withToken(ctx context.Context) context.Context {
	if token := l.token.Load(); token != nil {
		return metadata.AppendToOutgoingContext(ctx, rpctypes.TokenFieldNameGRPC, *token)
	}
	return ctx
}

// call repeats even a write after a refused token, since etcd has not acted on it.
func (l *login) call(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
	if l.username == "" || method == authenticateMethod {
		return invoke(ctx, method, request, reply, conn, options...)
	}
	err := invoke(l.withToken(ctx), method, request, reply, conn, options...)
	if err == nil || !slices.Contains(tokenRefusals, rpctypes.ErrorDesc(err)) {
		return err
	}
	if err := l.renew(ctx, conn); err != nil {
		return err
	}
	return invoke(l.withToken(ctx), method, request, reply, conn, options...)
}

// stream gives a watch a fresh token, as it would report a stale one as a lack of permission.
func (l *login) stream(ctx context.Context, desc *grpc.StreamDesc, conn *grpc.ClientConn, method string, open grpc.Streamer, options ...grpc.CallOption) (grpc.ClientStream, error) {
	if l.username != "" && method == watchMethod {
		if err := l.renew(ctx, conn); err != nil {
			return nil, err
		}
	}
	return open(l.withToken(ctx), desc, conn, method, options...)
}

// tokenRefusals are texts and not codes, since etcd 3.4 gives the last of these errors no code.
var tokenRefusals = []string{
	rpctypes.ErrInvalidAuthToken.Error(), rpctypes.ErrUserEmpty.Error(), rpctypes.ErrAuthOldRevision.Error(), "auth: revision in header is old",
}
