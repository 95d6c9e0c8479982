package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"
)

// ErrGone means that a call will never be answered, because one of the two members has died or been cut off. The called member may
// still have acted on the call, and if it is only paused it may yet do so.
var ErrGone = errors.New("the member is gone")

// RemoteError is the answer of a member that could not serve a call.
type RemoteError string

func (e RemoteError) Error() string { return string(e) }

type handler func(context.Context, json.RawMessage) (json.RawMessage, error)

// Handle registers serve for a method, replacing any earlier handler. Each call runs in its own goroutine, with the caller's
// deadline. Only the text of an error reaches the caller.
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

// Call sends a request to a member, which serves it at most once. Calls that come together share one write to etcd, and so do
// their replies. Requests and replies are JSON, and stay in etcd's history, so neither may hold a secret.
func Call[Reply, Request any](ctx context.Context, m *Member, to, method string, request Request) (reply Reply, err error) {
	msg := message{Method: method}
	if msg.Body, err = json.Marshal(request); err != nil {
		return reply, err
	}
	if deadline, isSet := ctx.Deadline(); isSet {
		msg.Timeout = max(time.Until(deadline), 1)
	}
	if to == m.name {
		msg = m.serve(ctx, msg)
	} else if msg, err = m.exchange(ctx, to, msg); err != nil {
		return reply, fmt.Errorf("member %s: %w", to, err)
	}
	if msg.Failure != "" {
		return reply, RemoteError(msg.Failure)
	}
	return reply, json.Unmarshal(msg.Body, &reply)
}

func (m *Member) serve(ctx context.Context, request message) message {
	m.mu.Lock()
	serve, reply := m.handlers[request.Method], message{ID: request.ID}
	m.mu.Unlock()
	if serve == nil {
		reply.Failure = fmt.Sprintf("member %s does not serve %q yet", m.name, request.Method)
		return reply
	}
	if request.Timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, request.Timeout)
		defer cancel()
	}
	var err error
	if reply.Body, err = serve(ctx, request.Body); err != nil {
		reply.Failure = err.Error()
	}
	return reply
}

func (m *Member) exchange(ctx context.Context, to string, request message) (message, error) {
	m.mu.Lock()
	s, view := m.session, m.view
	m.mu.Unlock()
	peer := view.Find(to)
	if peer == nil {
		return message{}, ErrGone
	}
	replies, forget := s.mailbox.expect(&request)
	defer forget()
	s.send(peer.lease, request)
	for {
		select {
		case reply := <-replies:
			return reply, nil
		case <-view.Changed():
			view = m.View()
			if now := view.Find(to); now == nil || now.lease != peer.lease {
				return message{}, ErrGone
			}
		case <-s.lifetime.Done():
			return message{}, ErrGone
		case <-ctx.Done():
			return message{}, ctx.Err()
		}
	}
}
