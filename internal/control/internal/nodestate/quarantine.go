package nodestate

import (
	"fmt"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/state"
)

// NoteFailedBoot counts a start that has failed by the node's own fault. It reports whether that has put the node in quarantine.
func NoteFailedBoot(r *state.Record, node *fleet.Node) (isNew bool) {
	if node.Quarantine.After == 0 {
		return false
	}
	r.FailedBoots++
	if r.FailedBoots < node.Quarantine.After {
		return false
	}
	isNew = r.Quarantine == ""
	switch r.FailedBoots {
	case 1:
		r.Quarantine = "boot failed once"
	case 2:
		r.Quarantine = "boot failed twice"
	default:
		r.Quarantine = fmt.Sprintf("boot failed %d times", r.FailedBoots)
	}
	return isNew
}

// IsLastBoot reports whether one more failed boot would put the node in quarantine.
func IsLastBoot(r state.Record, node *fleet.Node) bool {
	return r.Quarantine == "" && r.FailedBoots == node.Quarantine.After-1
}

// EndQuarantine lets the node be started again at once.
func EndQuarantine(r *state.Record) {
	r.Quarantine, r.FailedBoots, r.FailedStart = "", 0, state.Backoff{}
}

// DescribeQuarantine gives the reason for a quarantine, and how it ends.
func DescribeQuarantine(r state.Record) string {
	return "quarantined (" + r.Quarantine + ") until `napctl unquarantine` or a successful `napctl restart`"
}
