package state

import (
	"fmt"
	"slices"
	"strings"

	"github.com/napctl/napctl/internal/util/phrase"
	"github.com/napctl/napctl/internal/util/timetext"
)

// Describe says who holds the nodes, and why.
func (h *Hold) Describe() string {
	verb := "held"
	if h.Absent {
		verb = "held as absent"
	}
	return phrase.WithReason(fmt.Sprintf("%s by %s since %s", verb, h.By, timetext.Short(h.Since)), h.Reason)
}

// Name is what plans and the history call the lease.
func (l *Lease) Name() string { return fmt.Sprintf("lease %d of %s", l.ID, l.Owner) }

// Describe says who has leased the nodes, and until when.
func (l *Lease) Describe() string {
	verb := "leased"
	if l.Shared {
		verb = "shared"
	}
	return phrase.WithReason(fmt.Sprintf("%s by %s until %s", verb, l.Owner, timetext.Short(l.Until)), l.Reason)
}

// Describe says who paused the site, and until when.
func (p *Pause) Describe() string {
	until := "`napctl unpause`"
	if !p.Until.IsZero() {
		until = timetext.Short(p.Until)
	}
	return phrase.WithReason(fmt.Sprintf("paused by %s until %s", p.By, until), p.Reason)
}

// Describe says whose command may still reach a device.
func (c *Claim) Describe() string {
	return fmt.Sprintf("%s claimed the step %q on %s, and may yet send it", c.By, strings.TrimSpace(c.Action+" "+c.VM), timetext.Short(c.Since))
}

// SubmissionIndex returns where in VMs the submission of a VM is, or would be inserted.
func (l *Ledger) SubmissionIndex(name string) (i int, found bool) {
	return slices.BinarySearchFunc(l.VMs, name, func(s Submission, name string) int { return strings.Compare(s.Name, name) })
}

// Submission returns nil for a VM that has not been submitted.
func (l *Ledger) Submission(name string) *Submission {
	if i, found := l.SubmissionIndex(name); found {
		return &l.VMs[i]
	}
	return nil
}
