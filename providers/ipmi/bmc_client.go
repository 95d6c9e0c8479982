package ipmi

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/bougou/go-ipmi/pkg/types"

	"github.com/napctl/napctl/internal/util/fault"
	"github.com/napctl/napctl/internal/util/trace"
	"github.com/napctl/napctl/internal/util/ulimit"
	"github.com/napctl/napctl/internal/util/wait"
	"github.com/napctl/napctl/providers"
)

const (
	// sessionIdleTime is how long a session outlives its last call: long enough for the next poll.
	sessionIdleTime = loginInterval + 3*time.Second
	// maxLogins bounds the logins of one call when lost packets disrupt them.
	maxLogins = 3
)

// bmcClient is one BMC, as one account reaches it.
type bmcClient struct {
	target
	provider *provider
	lock     chan struct{}

	// The fields below are guarded by lock.

	// kept is the session that is open between calls, if there is one.
	kept     *session
	lastUsed time.Time
	// suites are tried in order, and level is the privilege that logins ask for.
	suites []cipherSuite
	level  types.PrivilegeLevel
	guids  guidHistory
	start  startWatch
}

func newBMCClient(p *provider, t target) *bmcClient {
	b := &bmcClient{
		target: t, provider: p, lock: make(chan struct{}, 1), suites: []cipherSuite{suite17, suite3},
		// The least that may switch power, so it suits an account of either level.
		level: cmp.Or(t.privilege, types.PrivilegeLevelOperator),
	}
	if t.suite != (cipherSuite{}) {
		b.suites = []cipherSuite{t.suite}
	}
	return b
}

// mayBecomeAdministrator reports whether to try the administrator level after the BMC has refused the operator level.
func (b *bmcClient) mayBecomeAdministrator() bool {
	return b.privilege == 0 && b.level != types.PrivilegeLevelAdministrator
}

// inSession runs work in the kept session, or else in a new one. work must not change anything before it has had an answer.
func (b *bmcClient) inSession(ctx context.Context, work func(context.Context, *session) error) error {
	if s := b.kept; s != nil {
		answers := s.link.answers
		err := b.run(ctx, s, work)
		// A BMC that has dropped a session ignores its packets.
		if !isTimeout(err) || s.link.answers > answers {
			return err
		}
	}
	return ulimit.Run(ctx, ulimit.Socket, func() error {
		s, err := b.login(ctx)
		if err != nil {
			return err
		}
		isKept := b.keep(ctx, s)
		if !isKept {
			defer s.logout(ctx)
		}
		return b.run(ctx, s, work)
	})
}

// run runs work in a session, and logs out if a request was left unanswered. A measurement that gives way leaves the
// session to the next call, which would otherwise have to wait for its turn to log in.
func (b *bmcClient) run(ctx context.Context, s *session, work func(context.Context, *session) error) error {
	err := work(ctx, s)
	if err != nil && !isDeclined(err) && !errors.Is(context.Cause(ctx), providers.ErrGaveWay) {
		b.logout(ctx)
	}
	b.lastUsed = time.Now()
	if isTimeout(err) && !errors.Is(err, providers.ErrUnconfirmed) {
		return fault.Mark(err, providers.ErrUnreachable)
	}
	return err
}

func (b *bmcClient) login(ctx context.Context) (*session, error) {
	for logins := 1; ; logins++ {
		if err := b.provider.logins.await(ctx, b.target); err != nil {
			return nil, err
		}
		l, err := dial(ctx, b.target)
		if err != nil {
			return nil, err
		}
		s := newSession(l, b.target, b.level)
		if err = s.askCapabilities(ctx); err == nil {
			err = s.login(ctx, b.suites)
			b.provider.logins.record(b.target)
		}
		if err == nil {
			i := slices.Index(b.suites, s.suite)
			b.suites[0], b.suites[i] = b.suites[i], b.suites[0]
			return s, nil
		}
		s.logout(ctx)
		switch {
		case errors.Is(err, errRole) && b.mayBecomeAdministrator():
			b.level = types.PrivilegeLevelAdministrator
		case !errors.Is(err, errLoginDisrupted) || logins >= maxLogins:
			return nil, err
		}
		trace.Printf(ctx, topic, "logging in again, after: %v", err)
	}
}

// keep leaves a session open until it has been idle for sessionIdleTime, unless descriptors are short.
func (b *bmcClient) keep(ctx context.Context, s *session) bool {
	release, isKept := ulimit.Keep(ulimit.Socket)
	if !isKept {
		return false
	}
	b.kept = s
	b.provider.running.Go(func() {
		defer release()
		for left := sessionIdleTime; left > 0; {
			isClosing := !wait.For(b.provider.lifetime, left)
			left = b.logoutIfIdle(ctx, s, isClosing)
		}
	})
	return true
}

// logoutIfIdle takes the lock, and returns how much longer the session is to be kept. It returns 0 once the session has ended.
func (b *bmcClient) logoutIfIdle(ctx context.Context, s *session, isClosing bool) time.Duration {
	b.lock <- struct{}{}
	defer func() { <-b.lock }()
	if b.kept != s {
		return 0
	}
	if left := sessionIdleTime - time.Since(b.lastUsed); left > 0 && !isClosing {
		return left
	}
	b.logout(ctx)
	return 0
}

// logout ends the kept session, if there is one.
func (b *bmcClient) logout(ctx context.Context) {
	if b.kept != nil {
		b.kept.logout(ctx)
		b.kept = nil
	}
}

// loginInterval is the least time between two logins to a BMC, and between two polls.
// OpenStack Ironic keeps the same distance, because some BMCs crash under less.
const loginInterval = 5 * time.Second

// processLogins outlives each provider, since a daemon opens new ones whenever it has been idle.
var processLogins = &loginLimiter{interval: loginInterval}

// loginLimiter keeps the logins to each BMC apart.
type loginLimiter struct {
	interval time.Duration
	// last has a time.Time by target.
	last sync.Map
}

func (p *loginLimiter) record(t target) { p.last.Store(t, time.Now()) }

// await waits until the next login is due. It does not wait if the call would then miss its deadline, as in an emergency.
func (p *loginLimiter) await(ctx context.Context, t target) error {
	last, found := p.last.Load(t)
	if !found {
		return nil
	}
	left := p.interval - time.Since(last.(time.Time))
	if deadline, isSet := ctx.Deadline(); left <= 0 || isSet && time.Until(deadline) < left+time.Second {
		return nil
	}
	trace.Printf(ctx, topic, "waiting %v, so that logins are %v apart", left.Round(time.Millisecond), p.interval)
	if !wait.For(ctx, left) {
		return context.Cause(ctx)
	}
	return nil
}
