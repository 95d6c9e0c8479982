package nodestate

import (
	"fmt"
	"slices"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/control/internal/devices"
	"github.com/napctl/napctl/internal/control/workspace"
	"github.com/napctl/napctl/internal/state"
	"github.com/napctl/napctl/internal/util/timetext"
	"github.com/napctl/napctl/planner"
)

const (
	firstBackoff = time.Minute
	// LongestBackoff is where the doubling of the wait ends.
	LongestBackoff = time.Hour
)

// backOff records one more failure, and doubles the wait.
func backOff(w *workspace.Workspace, b *state.Backoff, node *fleet.Node, cause error, now time.Time) {
	settings := settingsFingerprint(w, node)
	if b.Settings.Differs(settings) {
		b.Count = 0
	}
	*b = state.Backoff{Count: b.Count + 1, Until: now.Add(BackoffAfter(b.Count)).UTC(), Cause: cause.Error(), Settings: settings}
}

// BackoffAfter is the wait that follows so many earlier failures and one more.
func BackoffAfter(failures int) time.Duration {
	return min(firstBackoff<<min(failures, 16), LongestBackoff)
}

// BackoffApplies reports whether a back-off still holds. A change to the node's
// power block or hooks ends it, since that is how most failures are mended.
func BackoffApplies(w *workspace.Workspace, b state.Backoff, node *fleet.Node) bool {
	return b.Count > 0 && !w.Retry && w.Now().Before(b.Until) && !b.Settings.Differs(settingsFingerprint(w, node))
}

func settingsFingerprint(w *workspace.Workspace, node *fleet.Node) state.Fingerprint {
	var none state.Fingerprint
	if w.Store == nil {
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
	for i, hook := range slices.Concat(node.BeforeStop, node.AfterStart) {
		settings[fmt.Sprint("hook ", i)] = &fleet.Setting{TextList: slices.Concat(hook.Command, hook.Undo)}
	}
	// Without a key every fingerprint is empty, and a back-off simply runs its course.
	fingerprint, _ := w.Store.Fingerprint(settings)
	return fingerprint
}

// blocksWithLogin returns the blocks that can have refused a step.
func blocksWithLogin(node *fleet.Node, action planner.Action) (blocks devices.Blocks) {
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

// DescribeBackoff gives the cause of a back-off, and how it ends.
func DescribeBackoff(b state.Backoff) string {
	return fmt.Sprintf("%s; left alone until %s, or until `napctl apply --retry`", b.Cause, timetext.Short(b.Until))
}

// BackoffRule returns the test of whether a back-off still holds for a node.
func BackoffRule(w *workspace.Workspace) func(state.Backoff, *fleet.Node) bool {
	return func(b state.Backoff, node *fleet.Node) bool { return BackoffApplies(w, b, node) }
}
