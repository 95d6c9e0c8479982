package server

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/cli/views"
	"github.com/napctl/napctl/internal/control/ledger"
	"github.com/napctl/napctl/internal/control/observe"
	"github.com/napctl/napctl/internal/managers/engine"
	"github.com/napctl/napctl/internal/state"
	"github.com/napctl/napctl/internal/util/wait"
)

// Client calls a daemon through its socket. It is an api.Service, and also administers the managers.
type Client struct {
	// StateDir and StatePrefix are those of the daemon.
	StateDir, StatePrefix string
	isWell                bool
	http                  http.Client
	// dir keeps a short name for the socket's directory alive.
	dir *os.File
	// replaced has the ID of each kept lease that was taken anew, by its first.
	replaced sync.Map
}

func send[Answer any](ctx context.Context, c *Client, route string, body any) (answer Answer, err error) {
	var text []byte
	if body != nil {
		if text, err = json.Marshal(body); err != nil {
			return answer, err
		}
	}
	method, path, _ := strings.Cut(route, " ")
	request, err := http.NewRequestWithContext(ctx, method, "http://localhost"+path, bytes.NewReader(text))
	if err != nil {
		return answer, err
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := c.http.Do(request)
	if err != nil {
		return answer, fmt.Errorf("`napctl manage` did not answer: %w", errors.Unwrap(err))
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		refused := &refusal{response.StatusCode, "`napctl manage` answered " + response.Status}
		_ = json.NewDecoder(response.Body).Decode(refused) // Then the status is all there is to tell.
		return answer, refused
	}
	err = json.NewDecoder(response.Body).Decode(&answer)
	return answer, err
}

func isNotFound(err error) bool {
	refused, isRefusal := errors.AsType[*refusal](err)
	return isRefusal && refused.status == http.StatusNotFound
}

func joined(lists []string) string { return strings.Join(lists, ",") }

// Status implements api.Service.
func (c *Client) Status(ctx context.Context, lists []string, s observe.Selection, fresh bool) (views.Status, error) {
	q := url.Values{
		"fresh": {strconv.FormatBool(fresh)}, "state": {joined(s.States)}, "leased": {strconv.FormatBool(s.Leased)},
		"lease": {strconv.Itoa(s.Lease)}, "user": {s.User},
	}
	// A guest's name may have a comma in it.
	q["nodes"] = lists
	return send[views.Status](ctx, c, "GET /v1/nodes?"+q.Encode(), nil)
}

// Request implements api.Service.
func (c *Client) Request(ctx context.Context, lists []string, r ledger.LeaseRequest) (lease state.Lease, extended bool, err error) {
	granted, err := send[grantedJSON](ctx, c, "POST /v1/leases",
		leaseRequest{joined(lists), r.Count, r.From, r.Kind, r.Term.Seconds(), r.Shared, words(r.Reason), words(r.Owner)})
	return granted.lease(), granted.Extended, err
}

// Release implements api.Service.
func (c *Client) Release(ctx context.Context, lists []string, owner string) ([]string, error) {
	changed, err := send[changedJSON](ctx, c, "POST /v1/release", releaseRequest{joined(lists), len(lists) == 0, owner})
	return changed.Nodes, err
}

// Hold implements api.Service.
func (c *Client) Hold(ctx context.Context, lists []string, absent bool, reason string, term time.Duration) (held state.Hold, running []string, err error) {
	answer, err := send[heldJSON](ctx, c, "POST /v1/holds", holdRequest{joined(lists), absent, words(reason), term.Seconds()})
	return state.Hold{Nodes: answer.Nodes, Absent: absent, Reason: reason, Until: answer.Until}, answer.Doubtful, err
}

// Unhold implements api.Service.
func (c *Client) Unhold(ctx context.Context, lists []string) ([]string, error) {
	changed, err := send[changedJSON](ctx, c, "POST /v1/unhold", nodesRequest{joined(lists)})
	return changed.Nodes, err
}

// Unquarantine implements api.Service.
func (c *Client) Unquarantine(ctx context.Context, lists []string) ([]string, error) {
	changed, err := send[changedJSON](ctx, c, "POST /v1/unquarantine", nodesRequest{joined(lists)})
	return changed.Nodes, err
}

// Mark implements api.Service.
func (c *Client) Mark(ctx context.Context, lists []string, power fleet.Power) (marked, readable []string, err error) {
	changed, err := send[changedJSON](ctx, c, "POST /v1/marks", markRequest{joined(lists), power.String()})
	return changed.Nodes, changed.Doubtful, err
}

// Pause implements api.Service.
func (c *Client) Pause(ctx context.Context, term time.Duration, reason string) (*state.Pause, error) {
	paused, err := send[pauseJSON](ctx, c, "PUT /v1/pause", pauseRequest{term.Seconds(), words(reason)})
	return new(state.Pause(paused)), err
}

// Unpause implements api.Service.
func (c *Client) Unpause(ctx context.Context) (wasPaused bool, frozen string, err error) {
	answer, err := send[unpausedJSON](ctx, c, "DELETE /v1/pause", nil)
	return answer.WasPaused, answer.Frozen, err
}

// Managers lists them all.
func (c *Client) Managers(ctx context.Context) ([]engine.Status, error) {
	answer, err := send[managersJSON](ctx, c, "GET /v1/managers", nil)
	return answer.Managers, err
}

// SetProfile changes a manager's profile.
func (c *Client) SetProfile(ctx context.Context, name, profile string) error {
	return c.do(ctx, "PUT /v1/managers/"+url.PathEscape(name)+"/profile", profileRequest{profile})
}

// StopManager leaves its demand, unless that is to be cleared.
func (c *Client) StopManager(ctx context.Context, name string, clearDemand bool) error {
	return c.do(ctx, "POST /v1/managers/"+url.PathEscape(name)+"/stop", stopRequest{clearDemand})
}

// StartManager starts one that is stopped or lost.
func (c *Client) StartManager(ctx context.Context, name string) error {
	return c.do(ctx, "POST /v1/managers/"+url.PathEscape(name)+"/start", empty{})
}

func (c *Client) do(ctx context.Context, route string, body any) error {
	_, err := send[empty](ctx, c, route, body)
	return err
}

// Members implements api.Service.
func (c *Client) Members(ctx context.Context) (views.Members, error) {
	return send[views.Members](ctx, c, "GET /v1/members", nil)
}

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
