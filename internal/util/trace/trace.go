// Package trace reports what napctl says to devices and what it decides, for the debug log and for `napctl probe`.
// Its functions format nothing while nobody listens. Callers must keep secrets out of what they report.
package trace

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"
)

// Event is one exchange or one decision.
type Event struct {
	// Time is when it began.
	Time time.Time
	// Topic is a protocol, such as "ipmi", or a part of napctl, such as "plan".
	Topic string
	// Node is empty for an event that is about no node, or about several.
	Node string
	Text string
	// Took is zero for a decision.
	Took time.Duration
	// Body is a device's whole answer, where that helps to find a fault.
	Body string
}

var (
	// listeners has a *func(Event) as each key. listening counts them, so that Enabled is cheap.
	listeners sync.Map
	listening atomic.Int64
)

// Listen passes every event of the process to listener until stop is called. Many goroutines may call listener at once.
func Listen(listener func(Event)) (stop func()) {
	listeners.Store(&listener, nil)
	listening.Add(1)
	return sync.OnceFunc(func() {
		listeners.Delete(&listener)
		listening.Add(-1)
	})
}

// Enabled reports whether anybody listens.
func Enabled() bool { return listening.Load() > 0 }

type nodeKey struct{}

// WithNode names the node that the events under a context are about.
func WithNode(ctx context.Context, name string) context.Context {
	if !Enabled() {
		return ctx
	}
	return context.WithValue(ctx, nodeKey{}, name)
}

// Emit reports an event. Its Node comes from the context.
func Emit(ctx context.Context, event Event) {
	event.Node, _ = ctx.Value(nodeKey{}).(string)
	for listener := range listeners.Range {
		(*listener.(*func(Event)))(event)
	}
}

// Printf reports something that took no time.
func Printf(ctx context.Context, topic, format string, args ...any) {
	if Enabled() {
		Emit(ctx, Event{Time: time.Now(), Topic: topic, Text: fmt.Sprintf(format, args...)})
	}
}

// Exchange reports a request that was made at began, with its answer or else its error.
func Exchange(ctx context.Context, topic string, began time.Time, request, answer string, err error) {
	if !Enabled() {
		return
	}
	if err != nil {
		answer = err.Error()
	}
	Emit(ctx, Event{Time: began, Topic: topic, Text: request + " -> " + answer, Took: time.Since(began)})
}
