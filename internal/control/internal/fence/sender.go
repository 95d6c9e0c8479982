package fence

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

	"github.com/napctl/napctl/internal/config"
	"github.com/napctl/napctl/internal/control/executor"
	"github.com/napctl/napctl/internal/state"
	"github.com/napctl/napctl/internal/util/batch"
	"github.com/napctl/napctl/internal/util/process"
	"github.com/napctl/napctl/internal/util/wait"
	"github.com/napctl/napctl/planner"
)

// Options is what a Sender is made from.
type Options struct {
	Site  *config.Site
	Store *state.Store
	// Dir is the local part of the state.
	Dir string
	// By tells a person who has made a claim.
	By  string
	Now func() time.Time
}

// Sender claims the commands of one controller. A nil Sender claims nothing, which is right for a local state, where only the end of a
// process frees the run lock.
type Sender struct {
	Options
	id string
	// alive is locked for as long as the site is open or one of its commands runs, so that another
	// process on this machine can tell when neither is so. It is nil until the first claim.
	alive  *os.File
	writes batch.Batcher[*Intent, error]

	mu sync.Mutex
	// sending has the intents that are claimed and not over.
	sending []*Intent
}

// Intent is a command that is to be sent.
type Intent struct {
	// Epoch is zero for an emergency.
	Epoch  int
	Action planner.Action
	VM     string
	Nodes  []string

	since  time.Time
	isOver bool
}

// NewSender writes nothing until the first claim. Close must follow.
func NewSender(options Options) *Sender {
	x := &Sender{Options: options, id: rand.Text()[:12]}
	x.writes.Run = x.write
	return x
}

func (x *Sender) fileOf(id string) string { return filepath.Join(x.Dir, "sender-"+filepath.Base(id)) }

func (x *Sender) showAlive() (err error) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.alive != nil {
		return nil
	}
	file, err := os.OpenFile(x.fileOf(x.id), os.O_RDONLY|os.O_CREATE, 0o644) //nolint:gosec // Any user of the site may need to try its lock.
	if err != nil {
		return err
	}
	if err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX); err != nil {
		return errors.Join(err, file.Close())
	}
	x.alive = file
	return nil
}

// Send sends a command under a claim.
func (x *Sender) Send(ctx context.Context, i Intent, send func(context.Context) error) error {
	if x == nil {
		return send(ctx)
	}
	if !i.Action.IsOfVM() {
		// Nobody reckons with the command for longer.
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, x.Site.Cluster.FenceAfter)
		defer cancel()
	}
	defer func() {
		x.mu.Lock()
		i.isOver = true
		x.mu.Unlock()
		_, _ = x.writes.Do(context.WithoutCancel(ctx), nil) // GiveUpAgain is for a failure.
	}()
	refusal, err := x.writes.Do(ctx, &i)
	if err != nil {
		wait.For(ctx, time.Second) // The step is planned again at once, and would fail as fast.
	}
	if err := errors.Join(refusal, err, ctx.Err()); err != nil {
		return fmt.Errorf("%w: %w", executor.ErrVetoed, err)
	}
	return send(process.WithInheritedFile(ctx, x.alive))
}

// write claims the new intents that may be sent, and gives up the claims that are over. A nil intent only does the latter.
func (x *Sender) write(ctx context.Context, asked []*Intent) []batch.Result[error] {
	results := make([]batch.Result[error], len(asked))
	err := x.showAlive()
	// An emergency goes on with a disk that is full.
	if err == nil || !slices.ContainsFunc(asked, func(i *Intent) bool { return i != nil && i.Epoch != 0 }) {
		var granted []*Intent
		err = x.Store.Amend(ctx, func(ledger *state.Ledger) ([]state.Change, error) {
			now, others := x.Now(), slices.DeleteFunc(ledger.Claims, func(c state.Claim) bool { return c.Sender == x.id })
			late := lateByNode(x.Site, others, now)
			x.mu.Lock()
			defer x.mu.Unlock()
			granted = slices.DeleteFunc(slices.Clone(x.sending), func(i *Intent) bool { return i.isOver })
			for n, i := range asked {
				if i == nil || i.isOver {
					continue
				}
				results[n].Value = x.objection(i, ledger, late)
				if results[n].Value == nil {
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

func (x *Sender) objection(i *Intent, ledger *state.Ledger, late map[string][]*state.Claim) error {
	if i.Epoch == 0 {
		return nil
	}
	if i.Epoch != ledger.Epoch {
		return ErrOldEpoch
	}
	for _, node := range i.Nodes {
		for _, c := range late[node] {
			if c.Action != string(i.Action) && (c.VM == i.VM || c.Action == string(planner.Stop) || i.Action == planner.Stop) {
				return errors.New(c.Describe())
			}
		}
	}
	return nil
}

// claims turns intents into claims. Consecutive intents that differ only in their node share one.
func (x *Sender) claims(intents []*Intent) (claims []state.Claim) {
	for _, i := range intents {
		c := state.Claim{Sender: x.id, By: x.By, Epoch: i.Epoch, Action: string(i.Action), VM: i.VM, Since: i.since}
		last := len(claims) - 1
		if last >= 0 {
			c.Nodes = claims[last].Nodes
		}
		if last < 0 || !reflect.DeepEqual(c, claims[last]) {
			c.Nodes, last = nil, last+1
			claims = append(claims, c)
		}
		claims[last].Nodes = append(claims[last].Nodes, i.Nodes...)
	}
	return claims
}

// IsOver reports whether another's claim has run out, or its process ran from this directory and has ended with all its commands.
func (x *Sender) IsOver(c state.Claim) bool {
	return c.Sender != x.id && (!x.Now().Before(End(x.Site, &c)) || x.isDead(c.Sender))
}

// isDead reports whether a sender's file exists and is no longer locked. A sender that ended in good order has left no claim, so nobody
// asks about it.
func (x *Sender) isDead(id string) bool {
	probe := flock.New(x.fileOf(id), flock.SetFlag(os.O_RDONLY))
	defer probe.Close()
	isFree, _ := probe.TryRLock()
	return isFree
}

// GiveUpAgain drops those of its own claims that are over, in case a ledger still has some because a write failed.
func (x *Sender) GiveUpAgain(ctx context.Context, ledger *state.Ledger) (err error) {
	if slices.ContainsFunc(ledger.Claims, func(c state.Claim) bool { return c.Sender == x.id && x.Now().Sub(c.Since) > time.Second }) {
		_, err = x.writes.Do(ctx, nil)
	}
	return err
}

// Close leaves the file of a sender that may have claims, as proof that it has ended.
func (x *Sender) Close() error {
	if x == nil {
		return nil
	}
	x.mu.Lock()
	alive := x.alive
	x.mu.Unlock()
	if alive == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	if _, err := x.writes.Do(ctx, nil); err == nil {
		_ = os.Remove(alive.Name())
	}
	return alive.Close()
}
