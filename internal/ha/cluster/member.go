// Package cluster is what the members of a site know of each other through etcd: who is alive, who
// leads, who has which nodes, and calls from one to another. It does no consensus of its own, and two
// members may both believe that they lead: only the run lock and the claims make switching safe.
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

	"github.com/napctl/napctl/internal/util/wait"
	clientv3 "go.etcd.io/etcd/client/v3"
)

// Options is what a Member is made from.
type Options struct {
	Client *clientv3.Client
	Prefix string
	// TTL is how long a member that has fallen silent still counts.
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

	mu        sync.Mutex
	info      Info
	reference string
	// session is nil while this member is cut off.
	session  *session
	view     *View
	handlers map[string]handler
}

// session lasts as long as one lease. Nothing that was sent to an earlier one reaches it.
type session struct {
	*Member
	lease clientv3.LeaseID
	// life ends with the session.
	life context.Context
	end  context.CancelFunc
	roll roll
	post *post
}

type keys string

func keysUnder(prefix string) keys { return keys(strings.TrimSuffix(prefix, "/") + "/cluster/") }

func (k keys) roll() string              { return string(k) + "roll/" }
func (k keys) member(name string) string { return k.roll() + "members/" + name }
func (k keys) shares() string            { return k.roll() + "shares" }
func (k keys) mail(to clientv3.LeaseID) string {
	return string(k) + "mail/" + strconv.FormatInt(int64(to), 16) + "/"
}

var errNameTaken = errors.New("a member of that name is running")

// Join returns once the others can see the member. It joins again by itself whenever it has been cut off. Leave must follow.
func Join(ctx context.Context, o Options) (*Member, error) {
	m := &Member{client: o.Client, keys: keysUnder(o.Prefix), ttl: o.TTL, name: o.Name, info: o.Info, handlers: map[string]handler{}}
	m.view = newView(roll{}, "")
	living, leave := context.WithCancel(context.WithoutCancel(ctx))
	s, err := m.begin(living)
	// The lease of a process that was killed has yet to run out.
	for until := time.Now().Add(2 * m.ttl); errors.Is(err, errNameTaken) && time.Now().Before(until) && m.rest(ctx); {
		s, err = m.begin(living)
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
		for living.Err() == nil {
			if s != nil {
				s.run()
			}
			m.rest(living)
			s, _ = m.begin(living) // After a failure, the next turn tries again.
		}
	}()
	return m, nil
}

// Leave tells the others at once, if it can.
func (m *Member) Leave() { m.leave() }

// Name is the member's own.
func (m *Member) Name() string { return m.name }

// Patience is how long it may take for the others to notice a death, and to share out the work again.
func (m *Member) Patience() time.Duration { return 2 * m.ttl }

func (m *Member) rest(ctx context.Context) bool { return wait.For(ctx, m.ttl/20) }

func (m *Member) begin(living context.Context) (*session, error) {
	ctx, cancel := context.WithTimeout(living, m.ttl)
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
		Then(clientv3.OpPut(key, string(text), clientv3.WithLease(s.lease)), clientv3.OpGet(m.keys.roll(), clientv3.WithPrefix())).Commit()
	if err != nil || !answer.Succeeded {
		s.revoke()
		return nil, cmp.Or(err, errNameTaken)
	}
	s.life, s.end = context.WithCancel(living)
	s.roll, s.post = roll{revision: answer.Header.Revision}, newPost()
	for _, kv := range answer.Responses[1].GetResponseRange().Kvs {
		s.roll.enter(m.keys, kv, false)
	}
	m.update(func() { m.session = s })
	return s, nil
}

// run returns when the lease is lost, or when events may have been missed.
func (s *session) run() {
	defer s.revoke()
	defer s.update(func() { s.session = nil })
	defer s.end()
	renewals, err := s.client.KeepAlive(s.life, s.lease)
	if err != nil {
		return
	}
	// Without this a watch on a node that has lost the quorum would hang, and tell nothing.
	watching, from := clientv3.WithRequireLeader(s.life), clientv3.WithRev(s.roll.revision+1)
	rolls := s.client.Watch(watching, s.keys.roll(), clientv3.WithPrefix(), from)
	mail := s.client.Watch(watching, s.keys.mail(s.lease), clientv3.WithPrefix(), from)
	for {
		select {
		case _, isAlive := <-renewals:
			if !isAlive {
				return
			}
		case news, isOpen := <-rolls:
			if !isOpen || news.Err() != nil {
				return
			}
			isListed := s.follow(news.Events)
			if !isListed {
				return
			}
		case news, isOpen := <-mail:
			if !isOpen || news.Err() != nil {
				return
			}
			for _, event := range news.Events {
				s.receive(event.Kv.Key, event.Kv.Value)
			}
		case <-s.life.Done():
			return
		}
	}
}

// follow is false once this member's own entry has gone.
func (s *session) follow(events []*clientv3.Event) (isListed bool) {
	s.update(func() {
		for _, event := range events {
			s.roll.enter(s.keys, event.Kv, event.Type == clientv3.EventTypeDelete)
		}
		isListed = s.roll.members[s.name].lease == s.lease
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
	var r roll
	if m.session != nil {
		r = m.session.roll
	}
	close(m.view.changed)
	m.view = newView(r, m.reference)
}

// View has no members while this one is cut off.
func (m *Member) View() *View {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.view
}

// Leads reports whether this member is the leader, as far as it knows.
func (m *Member) Leads() bool { return m.View().Leader == m.name }

// Compare says which configuration this member has, and which is in force.
func (m *Member) Compare(ctx context.Context, own, inForce string) error {
	m.mu.Lock()
	m.info.Config = own
	s, info, isNew := m.session, m.info, m.reference != inForce
	isKnown := s == nil || s.roll.members[m.name].Config == own
	m.mu.Unlock()
	if isNew {
		m.update(func() { m.reference = inForce })
	}
	if isKnown {
		return nil
	}
	text, _ := json.Marshal(info) // It has only strings.
	return s.put(ctx, m.keys.member(m.name), string(text), clientv3.WithLease(s.lease))
}

// put writes only while the session is listed.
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
