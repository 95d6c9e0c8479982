package control

import (
	"cmp"
	"fmt"
	"sync"
	"time"

	"github.com/napctl/napctl/internal/state"
)

// longestGap is how far past the last run the clock may be, and still be believed.
const longestGap = 30 * 24 * time.Hour

// clock tells whether the machine's clock has jumped ahead. One run that believed it would end every lease, prune the
// history, and leave times in the state that keep timers running for years.
type clock struct {
	// wall is the machine's clock. Schedules go by it even when it is in doubt, since they can then only start nodes.
	wall   func() time.Time
	opened time.Time

	mu sync.Mutex
	// lastRun is the ledger's, and learned is when this process first saw it.
	lastRun, learned time.Time
}

func newClock(wall func() time.Time) *clock { return &clock{wall: wall, opened: wall()} }

func (c *clock) follow(ledger *state.Ledger) {
	c.mu.Lock()
	defer c.mu.Unlock()
	// Format 1 has only Observed.
	if lastRun := cmp.Or(ledger.LastRun, ledger.Observed); !lastRun.Equal(c.lastRun) {
		c.lastRun, c.learned = lastRun, time.Now()
	}
}

// read returns the time, and how far the machine's clock is ahead of it. That is zero unless the clock is in doubt.
// The time then goes on from the last run.
func (c *clock) read() (now time.Time, jump time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	now, expected := c.wall(), c.lastRun.Add(time.Since(c.learned))
	jump = now.Sub(expected)
	if c.lastRun.IsZero() || jump <= longestGap {
		return now, 0
	}
	return expected, jump
}

func (c *clock) believed() time.Time {
	now, _ := c.read()
	return now
}

// doubt says what is wrong with the clock, if anything is.
func (c *clock) doubt() string {
	now, jump := c.read()
	if jump == 0 {
		return ""
	}
	return fmt.Sprintf("it says %s, which is %d days after the last run, on %s",
		now.Add(jump).Local().Format(time.DateOnly), jump/(24*time.Hour), now.Local().Format(time.DateOnly))
}

// isAhead is true of a stored time that only a clock which has been set back explains. Machines that share a state may differ a little.
func isAhead(stored, now time.Time) bool { return stored.Sub(now) > time.Minute }

// pullBack brings a record's times that lie ahead to the present, so that its timers do not wait for the clock to catch up.
func pullBack(r *state.Record, now time.Time) {
	for _, t := range []*time.Time{&r.Since, &r.UnneededSince, &r.UnreadySince, &r.Updated} {
		if isAhead(*t, now) {
			*t = now
		}
	}
	for _, b := range []*state.Backoff{&r.FailedStart, &r.FailedStop, &r.RefusedLogin} {
		if isAhead(b.Until, now.Add(longestBackoff)) {
			b.Until = now.Add(backoffAfter(b.Count - 1))
		}
	}
}
