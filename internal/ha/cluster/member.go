// Package cluster connects the members of a site through etcd. It tracks which members are alive, which is the leader and which
// nodes each has, and it carries calls between them. It does no consensus of its own, so two members may both believe that they
// lead. Only the run lock and the claims make switching safe.
package cluster

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/napctl/napctl/internal/util/wait"
)

// Options is what a Member is made from.
type Options struct {
	Client *clientv3.Client
	Prefix string
	// TTL is how long a member that has stopped responding still counts as alive.
	TTL time.Duration
	Info
}

// Member is this process's part in a cluster. It is safe for concurrent use.
type Member struct {
	client *clientv3.Client
	keys   keys
	ttl    time.Duration
	name   string
	leave  func()

	mu            sync.Mutex
	info          Info
	configInForce string
	// session is nil while this member is cut off.
	session  *session
	view     *View
	handlers map[string]handler
}

// session lasts as long as one lease. Nothing that was sent to an earlier one reaches it.
type session struct {
	*Member
	lease clientv3.LeaseID
	// lifetime ends with the session.
	lifetime   context.Context
	end        context.CancelFunc
	membership membership
	mailbox    *mailbox
}

type keys string

func keysUnder(prefix string) keys { return keys(strings.TrimSuffix(prefix, "/") + "/cluster/") }

// The names in these keys are shared with running members, and must not change.

func (k keys) membership() string        { return string(k) + "roll/" }
func (k keys) member(name string) string { return k.membership() + "members/" + name }
func (k keys) shares() string            { return k.membership() + "shares" }
func (k keys) inbox(to clientv3.LeaseID) string {
	return string(k) + "mail/" + strconv.FormatInt(int64(to), 16) + "/"
}

var errNameTaken = errors.New("a member of that name is running")

// Join returns once the other members can see this one. The member rejoins by itself
// whenever it has been cut off. The caller must call Leave.
func Join(ctx context.Context, o Options) (*Member, error) {
	m := &Member{client: o.Client, keys: keysUnder(o.Prefix), ttl: o.TTL, name: o.Name, info: o.Info, handlers: map[string]handler{}}
	m.view = newView(membership{}, "")
	lifetime, leave := context.WithCancel(context.WithoutCancel(ctx))
	s, err := m.newSession(lifetime)
	// The lease of a process that was killed has yet to run out.
	for until := time.Now().Add(2 * m.ttl); errors.Is(err, errNameTaken) && time.Now().Before(until) && m.pause(ctx); {
		s, err = m.newSession(lifetime)
	}
	if err != nil {
		leave()
		return nil, fmt.Errorf("%s cannot join: %w", m.name, err)
	}
	left := make(chan struct{})
	m.leave = func() {
		leave()
		<-left
	}
	go func() {
		defer close(left)
		for lifetime.Err() == nil {
			if s != nil {
				s.run()
			}
			m.pause(lifetime)
			s, _ = m.newSession(lifetime) // After a failure, the loop tries again.
		}
	}()
	return m, nil
}

// Leave ends the membership. The other members see that at once, if etcd can be reached.
func (m *Member) Leave() { m.leave() }

// Name returns the member's name.
func (m *Member) Name() string { return m.name }

// FailoverTime is how long it may take for the others to notice a death, and to share out the work again.
func (m *Member) FailoverTime() time.Duration { return 2 * m.ttl }

func (m *Member) pause(ctx context.Context) bool { return wait.For(ctx, m.ttl/20) }

func (m *Member) newSession(lifetime context.Context) (*session, error) {
	ctx, cancel := context.WithTimeout(lifetime, m.ttl)
	defer cancel()
	grant, err := m.client.Grant(ctx, int64((m.ttl+time.Second-1)/time.Second))
	if err != nil {
		return nil, err
	}
	m.mu.Lock()
	text, _ := json.Marshal(m.info) // It has only strings.
	m.mu.Unlock()
	s, key := &session{Member: m, lease: grant.ID}, m.keys.member(m.name)
	answer, err := m.client.Txn(ctx).If(clientv3.Compare(clientv3.CreateRevision(key), "=", 0)).
		Then(clientv3.OpPut(key, string(text), clientv3.WithLease(s.lease)), clientv3.OpGet(m.keys.membership(), clientv3.WithPrefix())).Commit()
	if err != nil || !answer.Succeeded {
		s.revoke()
		return nil, cmp.Or(err, errNameTaken)
	}
	s.lifetime, s.end = context.WithCancel(lifetime)
	s.membership, s.mailbox = membership{revision: answer.Header.Revision}, newMailbox()
	for _, kv := range answer.Responses[1].GetResponseRange().Kvs {
		s.membership.apply(m.keys, kv, false)
	}
	m.update(func() { m.session = s })
	return s, nil
}

// run returns when the lease is lost, or when events may have been missed.
func (s *session) run() {
	defer s.revoke()
	defer s.update(func() { s.session = nil })
	defer s.end()
	renewals, err := s.client.KeepAlive(s.lifetime, s.lease)
	if err != nil {
		return
	}
	// Without this a watch on a node that has lost the quorum would hang, and tell nothing.
	watching, from := clientv3.WithRequireLeader(s.lifetime), clientv3.WithRev(s.membership.revision+1)
	changes := s.client.Watch(watching, s.keys.membership(), clientv3.WithPrefix(), from)
	mail := s.client.Watch(watching, s.keys.inbox(s.lease), clientv3.WithPrefix(), from)
	for {
		select {
		case _, isAlive := <-renewals:
			if !isAlive {
				return
			}
		case response, isOpen := <-changes:
			if !isOpen || response.Err() != nil {
				return
			}
			isListed := s.applyEvents(response.Events)
			if !isListed {
				return
			}
		case response, isOpen := <-mail:
			if !isOpen || response.Err() != nil {
				return
			}
			for _, event := range response.Events {
				s.receive(event.Kv.Key, event.Kv.Value)
			}
		case <-s.lifetime.Done():
			return
		}
	}
}

// applyEvents updates the membership, and reports whether this member is still listed in it.
func (s *session) applyEvents(events []*clientv3.Event) (isListed bool) {
	s.update(func() {
		for _, event := range events {
			s.membership.apply(s.keys, event.Kv, event.Type == clientv3.EventTypeDelete)
		}
		isListed = s.membership.members[s.name].lease == s.lease
	})
	return isListed
}

func (s *session) revoke() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_, _ = s.client.Revoke(ctx, s.lease) // It runs out in any case.
}

// update makes a new view after a change.
func (m *Member) update(change func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	change()
	var current membership
	if m.session != nil {
		current = m.session.membership
	}
	close(m.view.changed)
	m.view = newView(current, m.configInForce)
}

// View returns the current view, which has no members while this member is cut off.
func (m *Member) View() *View {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.view
}

// Leads reports whether this member is the leader, as far as it knows.
func (m *Member) Leads() bool { return m.View().Leader == m.name }

// ReportConfig publishes the digest of this member's configuration, and records the digest of the configuration in force.
func (m *Member) ReportConfig(ctx context.Context, own, inForce string) error {
	m.mu.Lock()
	m.info.Config = own
	s, info, isNew := m.session, m.info, m.configInForce != inForce
	isKnown := s == nil || s.membership.members[m.name].Config == own
	m.mu.Unlock()
	if isNew {
		m.update(func() { m.configInForce = inForce })
	}
	if isKnown {
		return nil
	}
	text, _ := json.Marshal(info) // It has only strings.
	return s.put(ctx, m.keys.member(m.name), string(text), clientv3.WithLease(s.lease))
}

// put writes a key, provided that this session is still listed as a member.
func (s *session) put(ctx context.Context, key, value string, options ...clientv3.OpOption) error {
	ctx, cancel := context.WithTimeout(ctx, s.ttl)
	defer cancel()
	answer, err := s.client.Txn(ctx).If(clientv3.Compare(clientv3.LeaseValue(s.keys.member(s.name)), "=", s.lease)).
		Then(clientv3.OpPut(key, value, options...)).Commit()
	if err == nil && !answer.Succeeded {
		s.end()
		return ErrGone
	}
	return err
}
