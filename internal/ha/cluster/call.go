package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"
)

// ErrGone says that a call will never be answered, since one of the two members has died or been
// cut off. The other may have acted on it all the same, and if it is only paused it may yet.
var ErrGone = errors.New("the member is gone")

// RemoteError is the answer of a member that could not serve a call.
type RemoteError string

func (e RemoteError) Error() string { return string(e) }

type handler func(context.Context, json.RawMessage) (json.RawMessage, error)

// Handle has the calls of a method served by serve, each in a goroutine of its own, in the place of any
// earlier function. Its context has the caller's deadline. Only the text of its error reaches the caller.
func Handle[Request, Reply any](m *Member, method string, serve func(context.Context, Request) (Reply, error)) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.handlers[method] = func(ctx context.Context, body json.RawMessage) (json.RawMessage, error) {
		var request Request
		if err := json.Unmarshal(body, &request); err != nil {
			return nil, err
		}
		reply, err := serve(ctx, request)
		if err != nil {
			return nil, err
		}
		return json.Marshal(reply)
	}
}

// Call has a member serve a request, once at most. Calls that come together share one write to etcd, and so do
// their replies. Both are JSON, and stay in etcd's history, so neither may hold a secret.
func Call[Reply, Request any](ctx context.Context, m *Member, to, method string, request Request) (reply Reply, err error) {
	l := letter{Method: method}
	if l.Body, err = json.Marshal(request); err != nil {
		return reply, err
	}
	if deadline, isSet := ctx.Deadline(); isSet {
		l.Within = max(time.Until(deadline), 1)
	}
	if to == m.name {
		l = m.serve(ctx, l)
	} else if l, err = m.exchange(ctx, to, l); err != nil {
		return reply, fmt.Errorf("member %s: %w", to, err)
	}
	if l.Failure != "" {
		return reply, RemoteError(l.Failure)
	}
	return reply, json.Unmarshal(l.Body, &reply)
}

func (m *Member) serve(ctx context.Context, request letter) letter {
	m.mu.Lock()
	serve, reply := m.handlers[request.Method], letter{ID: request.ID}
	m.mu.Unlock()
	if serve == nil {
		reply.Failure = fmt.Sprintf("member %s does not serve %q yet", m.name, request.Method)
		return reply
	}
	if request.Within > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, request.Within)
		defer cancel()
	}
	var err error
	if reply.Body, err = serve(ctx, request.Body); err != nil {
		reply.Failure = err.Error()
	}
	return reply
}

func (m *Member) exchange(ctx context.Context, to string, request letter) (letter, error) {
	m.mu.Lock()
	s, view := m.session, m.view
	m.mu.Unlock()
	peer := view.Find(to)
	if peer == nil {
		return letter{}, ErrGone
	}
	replies, forget := s.post.expect(&request)
	defer forget()
	s.send(peer.lease, request)
	for {
		select {
		case reply := <-replies:
			return reply, nil
		case <-view.Changed():
			view = m.View()
			if now := view.Find(to); now == nil || now.lease != peer.lease {
				return letter{}, ErrGone
			}
		case <-s.life.Done():
			return letter{}, ErrGone
		case <-ctx.Done():
			return letter{}, ctx.Err()
		}
	}
}
