package workspace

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
	// Wall is the machine's clock. Schedules go by it even when it is in doubt, since they can then only start nodes.
	Wall   func() time.Time
	Opened time.Time

	mu sync.Mutex
	// lastRun is the ledger's, and learned is when this process first saw it.
	lastRun, learned time.Time
}

func newClock(wall func() time.Time) *clock { return &clock{Wall: wall, Opened: wall()} }

func (c *clock) Follow(ledger *state.Ledger) {
	c.mu.Lock()
	defer c.mu.Unlock()
	// Format 1 has only Observed.
	if lastRun := cmp.Or(ledger.LastRun, ledger.Observed); !lastRun.Equal(c.lastRun) {
		c.lastRun, c.learned = lastRun, time.Now()
	}
}

// Read returns the time, and how far the machine's clock is ahead of it. That is zero unless the clock is in doubt.
// The time then goes on from the last run.
func (c *clock) Read() (now time.Time, jump time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	now, expected := c.Wall(), c.lastRun.Add(time.Since(c.learned))
	jump = now.Sub(expected)
	if c.lastRun.IsZero() || jump <= longestGap {
		return now, 0
	}
	return expected, jump
}

func (c *clock) trusted() time.Time {
	now, _ := c.Read()
	return now
}

// Doubt says what is wrong with the clock, if anything is.
func (c *clock) Doubt() string {
	now, jump := c.Read()
	if jump == 0 {
		return ""
	}
	return fmt.Sprintf("it says %s, which is %d days after the last run, on %s",
		now.Add(jump).Local().Format(time.DateOnly), jump/(24*time.Hour), now.Local().Format(time.DateOnly))
}

// IsAhead reports whether a stored time lies so far ahead that the clock must have been set back. It allows a minute, since machines that
// share a state may differ a little.
func IsAhead(stored, now time.Time) bool { return stored.Sub(now) > time.Minute }
