package control

import (
	"errors"
	"fmt"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/state"
	"github.com/napctl/napctl/planner"
)

// DescribeHold says who holds a node, and why.
func DescribeHold(hold *state.Hold) string {
	verb := "held"
	if hold.Absent {
		verb = "held as absent"
	}
	return withReason(fmt.Sprintf("%s by %s since %s", verb, hold.By, FormatTime(hold.Since)), hold.Reason)
}

// DescribeLease says who has leased a node, and until when.
func DescribeLease(lease *state.Lease) string {
	verb := "leased"
	if lease.Shared {
		verb = "shared"
	}
	return withReason(fmt.Sprintf("%s by %s until %s", verb, lease.Owner, FormatTime(lease.Until)), lease.Reason)
}

// DescribePause says who paused the site, and until when.
func DescribePause(pause *state.Pause) string {
	until := "`napctl unpause`"
	if !pause.Until.IsZero() {
		until = FormatTime(pause.Until)
	}
	return withReason(fmt.Sprintf("paused by %s until %s", pause.By, until), pause.Reason)
}

// DescribeStep gives a step's reason, and for a VM its hosts too.
func DescribeStep(f *fleet.Fleet, step planner.Step) string {
	if step.Action.IsOfVM() {
		return DescribeMove(f, step) + ", " + step.Reason.Describe(f)
	}
	return step.Reason.Describe(f)
}

// DescribeMove says where a step of a VM takes place.
func DescribeMove(f *fleet.Fleet, step planner.Step) string {
	where := "on " + f.Nodes[step.Node].Name
	if step.Action == planner.Migrate {
		where = f.Nodes[step.From].Name + " -> " + f.Nodes[step.Node].Name
	}
	if step.Quota > 0 {
		where += fmt.Sprintf(" with %g cores", float64(step.Quota)/fleet.Unit)
	}
	return where
}

// FormatTime leaves out the seconds, so that nodes which failed together share a line.
func FormatTime(t time.Time) string {
	if !t.Before(forever) {
		return "further notice"
	}
	return t.Local().Format("Jan 2 15:04")
}

func withReason(text, reason string) string {
	if reason == "" {
		return text
	}
	return text + " (" + reason + ")"
}

func joinNotes(first, second string) string {
	if second == "" {
		return first
	}
	return first + "; " + second
}

func errorText(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}

func textError(text string) error {
	if text == "" {
		return nil
	}
	return errors.New(text)
}
