package etcdconn

import (
	"context"
	"errors"
	"strings"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

const (
	rangeMethod = "/etcdserverpb.KV/Range"
	tlsFailure  = "TLS failed: "
	retryPause  = 20 * time.Millisecond
)

// seekLeader skips etcd members that are cut off, which answer pings but not calls. A member that knows it has no leader refuses a
// call before acting on it, so even a write can safely go to the next member. A member that does not know yet may hold a read for
// readTimeout, after which the client repeats the read.
func seekLeader(readTimeout time.Duration) grpc.UnaryClientInterceptor {
	return func(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
		ctx = clientv3.WithRequireLeader(ctx)
		if method == rangeMethod {
			var cancel context.CancelFunc
			ctx, cancel = context.WithTimeout(ctx, readTimeout)
			defer cancel()
		}
		for {
			err := invoke(ctx, method, request, reply, conn, options...)
			if !errors.Is(rpctypes.Error(err), rpctypes.ErrNoLeader) {
				return recodeTimeout(ctx, method, err)
			}
			time.Sleep(retryPause)
		}
	}
}

// recodeTimeout sets the gRPC code of a call that timed out, so that the client retries the call only if that is safe.
func recodeTimeout(ctx context.Context, method string, err error) error {
	fault := status.Convert(err)
	// A member that sees the deadline pass before the caller does reports it with no code.
	late := fault.Code() == codes.DeadlineExceeded || fault.Message() == context.DeadlineExceeded.Error()
	if _, cause, ok := strings.Cut(fault.Message(), "tls: "); ok && late {
		// The client would put the end of the context in place of the cause.
		return status.Error(codes.FailedPrecondition, tlsFailure+strings.TrimRight(cause, `"`))
	}
	// The client repeats a call with these codes, even a write, which could then be applied twice.
	if (late || fault.Code() == codes.Canceled) && (ctx.Err() == nil || method == rangeMethod) {
		return status.Error(codes.Unavailable, fault.Message())
	}
	if late {
		return status.Error(codes.DeadlineExceeded, fault.Message())
	}
	return err
}

// IsTransient reports whether a call failed because no answer came. A write that failed in this way may still have been applied.
func IsTransient(err error) bool {
	code := status.Code(err)
	if fault, ok := errors.AsType[rpctypes.EtcdError](err); ok {
		code = fault.Code()
	}
	return errors.Is(err, context.DeadlineExceeded) || code == codes.Unavailable || code == codes.DeadlineExceeded
}
