package ec2

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

var noCapacity = &apiError{code: "InsufficientInstanceCapacity", status: 500}

func numbered(i int) instance { return instance{id: fmt.Sprintf("i-%x", i)} }

// sendAll queues n commands at once on a virtual clock, and counts the requests.
func sendAll(t *testing.T, n int, target func(int) instance, rejects func(ids []string) *apiError) (errs []error, requests int) {
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		q := queue{send: func(_ context.Context, ids []string) error {
			requests++
			if requests > requestBurst+int(time.Since(began)/requestInterval) {
				t.Errorf("request %d came after only %v", requests, time.Since(began))
			}
			if r := rejects(ids); r != nil {
				return r.classified()
			}
			return nil
		}}
		errs = make([]error, n)
		var calls sync.WaitGroup
		for i := range n {
			calls.Go(func() { errs[i] = q.do(t.Context(), target(i), time.Second) })
		}
		calls.Wait()
		time.Sleep(time.Minute) // For the queue's goroutine to end.
	})
	return errs, requests
}

func TestSharedRequestFailsOnlyTheInstancesAtFault(t *testing.T) {
	for name, tc := range map[string]struct {
		faulty      func(i int) bool
		rejection   func(id string) *apiError
		ownPool     bool
		maxRequests int
	}{
		"named": {
			faulty:      func(i int) bool { return i%100 == 1 },
			rejection:   func(id string) *apiError { return &apiError{code: "OperationNotPermitted", message: id} },
			maxRequests: 6,
		},
		"not named": {
			faulty:      func(i int) bool { return i == 7 },
			rejection:   func(string) *apiError { return &apiError{code: notPermittedCode} },
			maxRequests: 19,
		},
		"one without capacity": {
			faulty:      func(i int) bool { return i == 7 },
			rejection:   func(string) *apiError { return noCapacity },
			maxRequests: 19,
		},
		"a pool without capacity": {
			faulty:      func(i int) bool { return i%2 == 0 },
			rejection:   func(string) *apiError { return noCapacity },
			ownPool:     true,
			maxRequests: 3 + 2*maxCapacitySplits,
		},
		"throttled": {
			faulty:      func(int) bool { return true },
			rejection:   func(string) *apiError { return &apiError{code: "RequestLimitExceeded", status: 503} },
			maxRequests: 1,
		},
	} {
		t.Run(name, func(t *testing.T) {
			const n = 500
			faulty := map[string]bool{}
			for i := range n {
				faulty[numbered(i).id] = tc.faulty(i)
			}
			errs, requests := sendAll(t, n, func(i int) instance {
				target := numbered(i)
				if tc.ownPool && tc.faulty(i) {
					target.capacityPool = "scarce"
				}
				return target
			}, func(ids []string) *apiError {
				if i := slices.IndexFunc(ids, func(id string) bool { return faulty[id] }); i >= 0 {
					return tc.rejection(ids[i])
				}
				return nil
			})
			for i, err := range errs {
				if (err != nil) != tc.faulty(i) {
					t.Errorf("instance %d: %v", i, err)
				}
			}
			if requests > tc.maxRequests {
				t.Errorf("%d requests, want at most %d", requests, tc.maxRequests)
			}
		})
	}
}

func TestLargeFleetIsSentInParts(t *testing.T) {
	errs, requests := sendAll(t, 2*maxInstancesPerRequest+1, numbered, func([]string) *apiError { return nil })
	if err := errors.Join(errs...); err != nil || requests != 3 {
		t.Errorf("%d requests, want 3: %v", requests, err)
	}
}

func TestWithdrawnCommandIsNotSentAgainAndShowsTheCause(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var sent []string
		q := queue{send: func(_ context.Context, ids []string) error {
			time.Sleep(time.Second)
			sent = append(sent, strings.Join(ids, " "))
			if len(sent) == 1 {
				return noCapacity.classified()
			}
			return nil
		}}
		go func() { _ = q.do(t.Context(), numbered(1), time.Minute) }()
		synctest.Wait()
		ctx, cancel := context.WithTimeout(t.Context(), 1500*time.Millisecond)
		defer cancel()
		err := q.do(ctx, numbered(2), time.Minute)
		if !errors.Is(err, context.DeadlineExceeded) || !strings.Contains(err.Error(), noCapacity.code) {
			t.Errorf("got %v, want the deadline and the cause", err)
		}
		time.Sleep(time.Minute)
		synctest.Wait()
		if want := []string{"i-1 i-2", "i-1"}; !slices.Equal(sent, want) {
			t.Errorf("sent %q, want %q", sent, want)
		}
	})
}

func TestRequestEndsWithItsTimeoutOrItsLastCaller(t *testing.T) {
	for patience, want := range map[time.Duration]error{time.Second: context.Canceled, time.Hour: context.DeadlineExceeded} {
		synctest.Test(t, func(t *testing.T) {
			ended := make(chan error, 1)
			q := queue{send: func(ctx context.Context, _ []string) error {
				<-ctx.Done()
				ended <- ctx.Err()
				return ctx.Err()
			}}
			ctx, cancel := context.WithTimeout(t.Context(), patience)
			defer cancel()
			_ = q.do(ctx, numbered(1), time.Minute)
			if got := <-ended; !errors.Is(got, want) {
				t.Errorf("the request ended with %v, want %v", got, want)
			}
		})
	}
}
