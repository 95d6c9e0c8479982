package server

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/control/ledger"
	"github.com/napctl/napctl/internal/state"
	"github.com/napctl/napctl/internal/util/wait"
)

// Await returns once a lease's nodes are ready. It outlasts a restart of the daemon, and calls onWait once at most.
func (c *Client) Await(ctx context.Context, lease state.Lease, onWait func(what string)) error {
	const first, longest = 50 * time.Millisecond, 500 * time.Millisecond
	pending := fleet.FoldHosts(lease.Nodes)
	for delay := first; ; delay = min(2*delay, longest) {
		progress, err := send[progressJSON](ctx, c, fmt.Sprintf("GET /v1/leases/%d", c.idOf(lease)), nil)
		switch {
		case isNotFound(err):
			return fmt.Errorf("%s is not ready: the lease has ended", pending)
		case err != nil:
		case progress.Ready:
			return nil
		case progress.Fault != "":
			return errors.New(progress.Fault)
		default:
			pending = progress.Pending
		}
		if delay == first {
			onWait("`napctl manage` to start " + pending)
		}
		if !wait.For(ctx, delay) {
			return fmt.Errorf("%s is not ready: %w", pending, context.Cause(ctx))
		}
	}
}

// Keep implements api.Service.
func (c *Client) Keep(ctx context.Context, command string, hosts, lists []string) (state.Lease, error) {
	asked := keepRequest{command, joined(lists), hosts}
	kept, err := send[keptJSON](ctx, c, "POST /v1/kept-leases", asked)
	if err != nil || kept.Lease == nil {
		return state.Lease{}, err
	}
	go c.renew(ctx, asked, kept.Lease.lease())
	return kept.Lease.lease(), nil
}

// renew replaces a lease that ran out meanwhile, as when the wrapper was suspended, but not one that was released.
func (c *Client) renew(ctx context.Context, asked keepRequest, lease state.Lease) {
	for wait.For(ctx, ledger.KeptTerm/5) {
		// A failure leaves four more tries before the lease ends.
		renewed, err := send[leaseJSON](ctx, c, fmt.Sprintf("POST /v1/kept-leases/%d/renew", c.idOf(lease)), empty{})
		switch {
		case err == nil:
			lease.Until = renewed.Until
		case !isNotFound(err):
		case time.Now().Before(lease.Until):
			return
		default:
			if kept, err := send[keptJSON](ctx, c, "POST /v1/kept-leases", asked); err == nil && kept.Lease != nil {
				c.replaced.Store(lease.ID, kept.Lease.ID)
				lease.Until = kept.Lease.Until
			}
		}
	}
}

func (c *Client) idOf(lease state.Lease) int {
	id, _ := c.replaced.LoadOrStore(lease.ID, lease.ID)
	return id.(int)
}

// EndKept ends a lease from Keep, unless it has ended.
func (c *Client) EndKept(ctx context.Context, lease state.Lease) error {
	if err := c.do(ctx, fmt.Sprintf("DELETE /v1/leases/%d", c.idOf(lease)), nil); !isNotFound(err) {
		return err
	}
	return nil
}

// KeepForJob implements api.Service.
func (c *Client) KeepForJob(ctx context.Context, lease state.Lease, kind, job string) error {
	if err := c.do(ctx, fmt.Sprintf("POST /v1/kept-leases/%d/job", c.idOf(lease)), jobRequest{kind, job}); !isNotFound(err) {
		return err
	}
	return nil
}
