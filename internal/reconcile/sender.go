package reconcile

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/gofrs/flock"
	"github.com/napctl/napctl/internal/batch"
	"github.com/napctl/napctl/internal/executor"
	"github.com/napctl/napctl/internal/process"
	"github.com/napctl/napctl/planner"
	"github.com/napctl/napctl/state"
)

// errOldEpoch refuses a command of a run that has lost the lock, or has taken the command back.
var errOldEpoch = errors.New("the run that asked for it has been overtaken")

// sender claims the commands of one open site. Where the run lock dies only with its process, there is none.
type sender struct {
	site   *Site
	id, by string
	// alive is locked for as long as the site is open or one of its commands runs, so that another
	// process on this machine can tell when neither is so. It is nil until the first claim.
	alive  *os.File
	writes batch.Batcher[*intent, error]

	mu sync.Mutex
	// sending has the intents that are claimed and not over.
	sending []*intent
}

// intent is a command that is to be sent.
type intent struct {
	// epoch is zero for an emergency, which no claim and no epoch holds back.
	epoch  int
	action planner.Action
	vm     string
	nodes  []string

	since  time.Time
	isOver bool
}

func newSender(s *Site) *sender {
	host, _ := os.Hostname() // Only to tell a person where to look.
	x := &sender{site: s, id: rand.Text()[:12], by: fmt.Sprintf("%s:%d", host, os.Getpid())}
	if s.Crew != nil {
		x.by = s.Crew.Name()
	}
	x.writes.Run = x.write
	return x
}

func (x *sender) showAlive() (err error) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.alive != nil {
		return nil
	}
	file, err := os.OpenFile(x.site.senderFile(x.id), os.O_RDONLY|os.O_CREATE, 0o644) //nolint:gosec // Any user of the site may need to try its lock.
	if err != nil {
		return err
	}
	if err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX); err != nil {
		return errors.Join(err, file.Close())
	}
	x.alive = file
	return nil
}

func (s *Site) senderFile(id string) string {
	return filepath.Join(StateDir(s.Site, s.Dir), "sender-"+filepath.Base(id))
}

// under sends a command under a claim.
func (x *sender) under(ctx context.Context, i intent, send func(context.Context) error) error {
	if x == nil {
		return send(ctx)
	}
	if !i.action.IsOfVM() {
		// Nobody reckons with the command for longer.
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, x.site.Cluster.FenceAfter)
		defer cancel()
	}
	defer func() {
		x.mu.Lock()
		i.isOver = true
		x.mu.Unlock()
		_, _ = x.writes.Do(context.WithoutCancel(ctx), nil) // SettleClaims tries again.
	}()
	refusal, err := x.writes.Do(ctx, &i)
	if err != nil {
		pauseSince(ctx, time.Now().Add(-10*time.Second)) // The step is planned again at once, and would fail as fast.
	}
	if err := errors.Join(refusal, err, ctx.Err()); err != nil {
		return fmt.Errorf("%w: %w", executor.ErrVetoed, err)
	}
	return send(process.WithWitness(ctx, x.alive))
}

// write claims the new intents that may be sent, and gives up the claims that are over. A nil intent only does the latter.
func (x *sender) write(ctx context.Context, asked []*intent) []batch.Result[error] {
	results := make([]batch.Result[error], len(asked))
	err := x.showAlive()
	if err == nil {
		var granted []*intent
		err = x.site.store.Amend(ctx, func(ledger *state.Ledger) ([]state.Change, error) {
			now, others := x.site.Now(), slices.DeleteFunc(ledger.Claims, func(c state.Claim) bool { return c.Sender == x.id })
			late := lateByNode(x.site.Site, others, now)
			x.mu.Lock()
			defer x.mu.Unlock()
			granted = slices.DeleteFunc(slices.Clone(x.sending), func(i *intent) bool { return i.isOver })
			for n, i := range asked {
				if i == nil || i.isOver {
					continue
				}
				if results[n].Value = i.objection(ledger, late); results[n].Value == nil {
					i.since, granted = now.UTC(), append(granted, i)
				}
			}
			ledger.Claims = slices.Concat(others, x.claims(granted))
			return nil, nil
		})
		x.mu.Lock()
		defer x.mu.Unlock()
		if err == nil {
			x.sending = granted
		}
	}
	for n := range results {
		results[n].Err = err
	}
	return results
}

func (i *intent) objection(ledger *state.Ledger, late map[string][]*state.Claim) error {
	if i.epoch == 0 {
		return nil
	}
	if i.epoch != ledger.Epoch {
		return errOldEpoch
	}
	for _, node := range i.nodes {
		for _, c := range late[node] {
			if c.Action != string(i.action) && (c.VM == i.vm || c.Action == string(planner.Stop) || i.action == planner.Stop) {
				return errors.New(describeClaim(c))
			}
		}
	}
	return nil
}

// claims has one for each run of intents that differ only in their node.
func (x *sender) claims(intents []*intent) (claims []state.Claim) {
	for _, i := range intents {
		c := state.Claim{Sender: x.id, By: x.by, Epoch: i.epoch, Action: string(i.action), VM: i.vm, Since: i.since}
		last := len(claims) - 1
		if last >= 0 {
			c.Nodes = claims[last].Nodes
		}
		if last < 0 || !reflect.DeepEqual(c, claims[last]) {
			c.Nodes, last = nil, last+1
			claims = append(claims, c)
		}
		claims[last].Nodes = append(claims[last].Nodes, i.nodes...)
	}
	return claims
}

// isDead reports whether a claim's process ran from this directory, and has ended with all its commands. One that ended in good order has left no claim.
func (s *Site) isDead(senderID string) bool {
	probe := flock.New(s.senderFile(senderID), flock.SetFlag(os.O_RDONLY))
	defer probe.Close()
	isFree, _ := probe.TryRLock()
	return isFree
}

// SettleClaims drops the claims that are known to be over: this site's own that it could not give up,
// those of processes on this machine that have died, and those that have run out.
func (s *Site) SettleClaims(ctx context.Context) error {
	ledger, err := s.store.Ledger(ctx)
	if err != nil || s.sender == nil || len(ledger.Claims) == 0 {
		return err
	}
	isOver := func(c state.Claim) bool {
		return c.Sender != s.sender.id && (!isInForce(s.Site, &c, s.Now()) || s.isDead(c.Sender))
	}
	if slices.ContainsFunc(ledger.Claims, isOver) {
		if _, err := s.dropClaims(ctx, isOver, "its sender has ended, or fence_after has passed"); err != nil {
			return err
		}
	}
	if slices.ContainsFunc(ledger.Claims, func(c state.Claim) bool { return c.Sender == s.sender.id && s.Now().Sub(c.Since) > time.Second }) {
		_, err = s.sender.writes.Do(ctx, nil)
	}
	return err
}

// close leaves the file of a sender that may have claims, as proof that it has ended.
func (x *sender) close() error {
	if x == nil {
		return nil
	}
	x.mu.Lock()
	alive := x.alive
	if x.mu.Unlock(); alive == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	if _, err := x.writes.Do(ctx, nil); err == nil {
		_ = os.Remove(alive.Name())
	}
	return alive.Close()
}
