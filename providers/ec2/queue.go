package ec2

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awsec2 "github.com/aws/aws-sdk-go-v2/service/ec2"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/util/collect"
)

const (
	// EC2 allows an account only a few StartInstances requests at once, and
	// about two a second after that.
	requestBurst    = 5
	requestInterval = 500 * time.Millisecond

	maxInstancesPerRequest = 1000
)

// queue sends the commands of one action in shared, rate-limited requests. It is not a batch.Batcher, because a rejected request
// is split and sent again. Meanwhile each caller must be able to get its answer, or to cancel, by itself.
type queue struct {
	send func(ctx context.Context, ids []string) error

	mu       sync.Mutex
	arrivals []*command
	working  bool

	// These belong to the one goroutine that is working.
	retries []request
	retried bool
	// refilled is when the whole burst will be available again.
	refilled time.Time
}

// command is one caller's command for one instance.
type command struct {
	instance
	ctx     context.Context
	timeout time.Duration
	done    chan error
	// lastRejection is the last rejection of a request that the command was part of.
	lastRejection atomic.Pointer[apiError]
}

// do waits for the outcome of a command. Once ctx has ended, it is not sent.
func (q *queue) do(ctx context.Context, target instance, timeout time.Duration) error {
	c := &command{instance: target, ctx: ctx, timeout: timeout, done: make(chan error, 1)}
	q.mu.Lock()
	q.arrivals = append(q.arrivals, c)
	if !q.working {
		q.working = true
		go q.work()
	}
	q.mu.Unlock()

	select {
	case err := <-c.done:
		return err
	case <-ctx.Done():
		if rejected := c.lastRejection.Load(); rejected != nil {
			return fmt.Errorf("%w, after a request for this and other instances failed: %w", ctx.Err(), rejected)
		}
		return ctx.Err()
	}
}

func (q *queue) work() {
	time.Sleep(window)
	for {
		time.Sleep(time.Until(q.refilled.Add(-(requestBurst - 1) * requestInterval)))
		r, found := q.next()
		if !found {
			return
		}
		r.commands = slices.DeleteFunc(r.commands, func(c *command) bool { return c.ctx.Err() != nil })
		if len(r.commands) == 0 {
			continue
		}
		q.refilled = time.Now().Add(max(time.Until(q.refilled), 0) + requestInterval)
		q.retries = append(r.resolve(q.attempt(r.commands)), q.retries...)
	}
}

// next takes from the arrivals and the retries in turn, so that neither starves.
func (q *queue) next() (request, bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	switch {
	case len(q.retries) > 0 && (!q.retried || len(q.arrivals) == 0):
		r := q.retries[0]
		q.retries, q.retried = q.retries[1:], true
		return r, true
	case len(q.arrivals) > 0:
		n := min(len(q.arrivals), maxInstancesPerRequest)
		r := newRequest(q.arrivals[:n:n])
		q.arrivals, q.retried = q.arrivals[n:], false
		return r, true
	default:
		q.working = false
		return request{}, false
	}
}

// attempt makes one request, and abandons it when every caller has given up.
func (q *queue) attempt(commands []*command) error {
	timeout := slices.Max(collect.Map(commands, func(c *command) time.Duration { return c.timeout }))
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	var waiting atomic.Int32
	waiting.Store(int32(len(commands)))
	for _, c := range commands {
		defer context.AfterFunc(c.ctx, func() {
			left := waiting.Add(-1)
			if left == 0 {
				cancel()
			}
		})()
	}
	return q.send(ctx, collect.Map(commands, func(c *command) string { return c.id }))
}

// action is a request to EC2 with its options. Only commands with the same
// action share a request, so that none is stopped more harshly than it asked.
type action uint8

const (
	start action = iota
	stop
	hibernate
	forceStop
)

func actionFor(op fleet.Operation, hibernates bool) action {
	switch {
	case op == fleet.PowerOn:
		return start
	case op == fleet.Cut:
		return forceStop
	case hibernates:
		return hibernate
	default:
		return stop
	}
}

// send makes one request for all the instances.
func (c *client) send(ctx context.Context, act action, ids []string) error {
	api, credentials, err := c.open(ctx)
	if err != nil {
		return err
	}
	switch act {
	case start:
		_, err = api.startInstances(ctx, &awsec2.StartInstancesInput{InstanceIds: ids})
	case stop:
		_, err = api.stopInstances(ctx, &awsec2.StopInstancesInput{InstanceIds: ids})
	case hibernate:
		_, err = api.stopInstances(ctx, &awsec2.StopInstancesInput{InstanceIds: ids, Hibernate: aws.Bool(true)})
	case forceStop:
		// With Force alone, EC2 would first wait for another graceful shutdown.
		_, err = api.stopInstances(ctx, &awsec2.StopInstancesInput{InstanceIds: ids, Force: aws.Bool(true), SkipOsShutdown: aws.Bool(true)})
	}
	if err != nil {
		return explainCommand(err, credentials)
	}
	return nil
}
