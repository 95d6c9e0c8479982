package control

import (
	"fmt"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/control/internal/panel"
	"github.com/napctl/napctl/internal/state"
	"github.com/napctl/napctl/planner"
)

const (
	firstBackoff   = time.Minute
	longestBackoff = time.Hour
)

// backOff records one more failure, and doubles the wait.
func (s *Site) backOff(b *state.Backoff, node *fleet.Node, cause error, now time.Time) {
	settings := s.fingerprint(node)
	if b.Settings.Differs(settings) {
		b.Count = 0
	}
	*b = state.Backoff{Count: b.Count + 1, Until: now.Add(backoffAfter(b.Count)).UTC(), Cause: cause.Error(), Settings: settings}
}

// backoffAfter is the wait that follows so many earlier failures and one more.
func backoffAfter(failures int) time.Duration {
	return min(firstBackoff<<min(failures, 16), longestBackoff)
}

// isInForce reports whether a back-off still holds. A change to the node's
// power block ends it, since that is how most failures are mended.
func (s *Site) isInForce(b state.Backoff, node *fleet.Node) bool {
	return b.Count > 0 && !s.Retry && s.Now().Before(b.Until) && !b.Settings.Differs(s.fingerprint(node))
}

func (s *Site) fingerprint(node *fleet.Node) state.Fingerprint {
	var none state.Fingerprint
	if s.store == nil {
		return none // In a simulation no setting changes.
	}
	settings := fleet.Settings{}
	for i, device := range node.Devices {
		for name, setting := range device.Settings {
			settings[fmt.Sprint(i, name)] = setting
		}
	}
	if node.Hypervisor != nil {
		for name, setting := range node.Hypervisor.Settings {
			settings["hypervisor "+name] = setting
		}
	}
	// Without a key every fingerprint is empty, and a back-off simply runs its course.
	fingerprint, _ := s.store.Fingerprint(settings)
	return fingerprint
}

// blocksWithLogin returns the blocks that can have refused a step.
func blocksWithLogin(node *fleet.Node, action planner.Action) (blocks panel.Blocks) {
	op := fleet.PowerOn
	if action == planner.Stop {
		op = node.StopOperation()
	}
	for i, device := range node.Devices {
		if device.Offers(op) && (device.Account != "" || len(node.Devices) == 1) {
			blocks |= 1 << i
		}
	}
	return blocks
}

func describeBackoff(b state.Backoff) string {
	return fmt.Sprintf("%s; left alone until %s, or until `napctl apply --retry`", b.Cause, FormatTime(b.Until))
}
