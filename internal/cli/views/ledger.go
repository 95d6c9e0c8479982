package views

import (
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/state"
	"github.com/napctl/napctl/internal/util/collect"
	"github.com/napctl/napctl/internal/util/timetext"
)

// leaseJSON is a lease without its list of nodes.
type leaseJSON struct {
	ID     int       `json:"id"`
	Owner  string    `json:"owner"`
	Since  time.Time `json:"since"`
	Until  time.Time `json:"until"`
	Shared bool      `json:"shared"`
	Reason string    `json:"reason"`
}

func newLeaseJSON(lease *state.Lease) leaseJSON {
	return leaseJSON{lease.ID, lease.Owner, lease.Since, lease.Until, lease.Shared, lease.Reason}
}

// Leased shows a lease that was granted or extended.
func (t Text) Leased(lease state.Lease, extended, ready bool) error {
	p := &page{full: true}
	p.line("Lease %d: %s is %s.", lease.ID, p.fold(lease.Nodes), printable(lease.Describe()))
	if ready {
		p.line("%s", green.Render("Ready."))
	} else if !extended && !t.Managed {
		p.line("What is not on yet is started by the next `napctl reconcile` or `apply`.")
	}
	return t.show(p)
}

// Leased writes the lease.
func (j JSON) Leased(lease state.Lease, extended, ready bool) error {
	return j.write(struct {
		FormatVersion int `json:"format_version"`
		leaseJSON
		Nodes    []string `json:"nodes"`
		Extended bool     `json:"extended"`
		Ready    bool     `json:"ready"`
	}{formatVersion, newLeaseJSON(&lease), lease.Nodes, extended, ready})
}

// NodeChange has the words for what a command did to some nodes. some is a format that takes their host list, and none is
// the line to show when no node changed.
type NodeChange struct {
	some, none string
	// until is when the change ends by itself, if it does.
	until time.Time
}

// The changes.
var (
	Released  = NodeChange{some: "Released %s.", none: "No changes: there was no such lease."}
	Unheld    = NodeChange{some: "Ended the hold of %s. `napctl plan` shows what would now be switched.", none: "No changes: none of these nodes is held."}
	Marked    = NodeChange{some: "Marked %s. A mark lasts until the device can be read again."}
	Unmarked  = NodeChange{some: "Took back any mark of %s."}
	Forgotten = NodeChange{some: "Forgot %s. The history stays."}
	Unfenced  = NodeChange{some: "Dropped the claims on %s."}
)

// Held is the change that places a hold.
func Held(hold state.Hold) NodeChange {
	change, end := NodeChange{some: "Held %s. napctl switches none of them", until: hold.Until}, "`napctl unhold`"
	if hold.Absent {
		change.some = "Held %s as absent: taken as off, not read, and out of every demand"
	}
	if !hold.Until.IsZero() {
		end = timetext.Short(hold.Until)
	}
	change.some += " until " + end + "."
	return change
}

// Changed says which nodes a command changed.
func (t Text) Changed(change NodeChange, names []string) error {
	if len(names) == 0 {
		return t.say("%s", change.none)
	}
	p := t.page()
	p.line(change.some, p.fold(names))
	return t.show(p)
}

// Changed lists the nodes that a command changed.
func (j JSON) Changed(change NodeChange, names []string) error {
	return j.write(struct {
		FormatVersion int       `json:"format_version"`
		Nodes         []string  `json:"nodes"`
		Until         time.Time `json:"until,omitzero"`
	}{formatVersion, collect.OrEmpty(names), change.until})
}

// Paused shows the pause.
func (t Text) Paused(pause *state.Pause) error {
	return t.say("Unattended switching is %s.", printable(pause.Describe()))
}

// Paused writes the pause.
func (j JSON) Paused(pause *state.Pause) error {
	return j.write(struct {
		FormatVersion int       `json:"format_version"`
		By            string    `json:"by"`
		Until         time.Time `json:"until,omitzero"`
		Reason        string    `json:"reason"`
	}{formatVersion, pause.By, pause.Until, pause.Reason})
}

// Unpaused says that the pause has ended, and whether a freeze still holds back unattended runs.
func (t Text) Unpaused(wasPaused bool, frozen string) error {
	p := t.page()
	if wasPaused {
		p.line("The pause has ended.")
	} else {
		p.line("No changes: the site is not paused.")
	}
	if frozen != "" {
		p.line("%s", yellow.Render("Note: "+printable(frozen)+"."))
	}
	return t.show(p)
}

// Unpaused writes whether there was a pause, and any freeze that remains.
func (j JSON) Unpaused(wasPaused bool, frozen string) error {
	return j.write(struct {
		FormatVersion int    `json:"format_version"`
		WasPaused     bool   `json:"was_paused"`
		Frozen        string `json:"frozen"`
	}{formatVersion, wasPaused, frozen})
}

// Imported says what the state now holds, and what it has lost.
func (t Text) Imported(e *state.Export, dropped []string) error {
	p := &page{full: true}
	p.line("Imported %s, %s and %s.", count(len(e.Nodes), "node"), count(len(e.Ledger.Leases), "lease"), count(len(e.Ledger.Holds), "hold"))
	if len(dropped) > 0 {
		p.line("\n%s", red.Render("Dropped, since the export does not have them:"))
	}
	for _, lost := range dropped {
		p.line("  %s", printable(lost))
	}
	p.line("\nThe site is paused. Place any holds and leases again, and then run `napctl apply` and `napctl unpause`.")
	return t.show(p)
}

// Imported writes what the state now holds, and what it has lost.
func (j JSON) Imported(e *state.Export, dropped []string) error {
	return j.write(struct {
		FormatVersion int      `json:"format_version"`
		Nodes         int      `json:"node_count"`
		Leases        int      `json:"lease_count"`
		Holds         int      `json:"hold_count"`
		Dropped       []string `json:"dropped"`
	}{formatVersion, len(e.Nodes), len(e.Ledger.Leases), len(e.Ledger.Holds), collect.OrEmpty(dropped)})
}

// Adopted says which nodes were adopted or given up.
func (t Text) Adopted(f *fleet.Fleet, changed []fleet.NodeID, adopted bool) error {
	p := t.page()
	switch {
	case len(changed) == 0 && adopted:
		p.line("No changes: each of these nodes is adopted already, or is always_on.")
	case len(changed) == 0:
		p.line("No changes: none of these nodes is adopted.")
	case adopted:
		p.line("Adopted %s: %s. `napctl plan` shows what would now be stopped.", count(len(changed), "node"), p.names(f, changed))
	default:
		p.line("Gave up %s: %s. napctl adopts a declared node again when it starts it.", count(len(changed), "node"), p.names(f, changed))
	}
	return t.show(p)
}

// Adopted lists the nodes that were adopted or given up.
func (j JSON) Adopted(f *fleet.Fleet, changed []fleet.NodeID, adopted bool) error {
	return j.write(struct {
		FormatVersion int      `json:"format_version"`
		Adopted       bool     `json:"adopted"`
		Nodes         []string `json:"nodes"`
	}{formatVersion, adopted, f.Names(changed)})
}
