package views

import (
	"cmp"
	"fmt"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/control/propose"
	"github.com/napctl/napctl/internal/sources/caps"
	"github.com/napctl/napctl/internal/state"
	"github.com/napctl/napctl/internal/util/collect"
	"github.com/napctl/napctl/internal/util/phrase"
	"github.com/napctl/napctl/internal/util/timetext"
	"github.com/napctl/napctl/planner"
)

// CapPreview is a cap that a person has asked for, and what a run would do about it. Its JSON form is that of the API too.
type CapPreview struct {
	FormatVersion int `json:"format_version"`
	// Set is false for a dry run.
	Set bool `json:"set"`
	CapDocument
	// Binds is when the stops begin, for a cap whose window is ahead.
	Binds    time.Time        `json:"binds_from,omitzero"`
	Used     float64          `json:"used_watts"`
	Planned  float64          `json:"planned_watts"`
	Sheds    []nodeReasonJSON `json:"sheds"`
	HeldUpBy string           `json:"held_up_by"`
	Unmet    []unmetJSON      `json:"unmet"`
	// Lower describes the other caps that people have set on the same nodes, which are lower and open at the same time.
	Lower  []CapDocument `json:"lower_caps"`
	Paused string        `json:"paused"`
}

// CapDocument is a cap that a person has set.
type CapDocument struct {
	ID    int     `json:"id"`
	Name  string  `json:"name"`
	Watts float64 `json:"watts"`
	// Nodes is a host list, or empty for the whole site.
	Nodes  string    `json:"nodes"`
	By     string    `json:"by"`
	From   time.Time `json:"from"`
	Until  time.Time `json:"until,omitzero"`
	Reason string    `json:"reason"`
}

// NewCapDocument is the reverse of CapDocument.Cap.
func NewCapDocument(c state.Cap) CapDocument {
	return CapDocument{c.ID, c.Name(), c.Watts.Watts(), c.Nodes, c.By, c.From, c.Until, c.Reason}
}

// Cap returns the cap as it is stored.
func (d CapDocument) Cap() state.Cap {
	return state.Cap{ID: d.ID, Watts: fleet.FromWatts(d.Watts), Nodes: d.Nodes, By: d.By, From: d.From, Until: d.Until, Reason: d.Reason}
}

// NewCapPreview takes a proposal for the time at which the cap's window opens, and when the stops begin.
func NewCapPreview(c state.Cap, binds time.Time, p *propose.Proposal, isSet bool) CapPreview {
	preview := CapPreview{
		FormatVersion: formatVersion, Set: isSet, CapDocument: NewCapDocument(c), Sheds: []nodeReasonJSON{}, Paused: p.Paused,
		Unmet: collect.Map(collect.Filter(p.Plan.Unmet, func(u planner.Unmet) bool { return u.IsCapped }), newUnmetJSON),
	}
	preview.Lower = collect.Map(collect.Filter(p.Observation.Ledger.Caps, func(other state.Cap) bool {
		return other.ID != c.ID && other.Nodes == c.Nodes && other.Watts < c.Watts && !other.HasEnded(c.From) && !c.HasEnded(other.From)
	}), NewCapDocument)
	if binds.After(p.Observation.At) {
		preview.Binds = binds
	}
	for _, use := range collect.Filter(p.Caps, func(use caps.Use) bool { return use.Name == c.Name() }) {
		preview.Used, preview.Planned, preview.HeldUpBy = use.Used.Watts(), use.Planned.Watts(), use.HeldUpBy
	}
	for _, id := range p.Sheds() {
		preview.Sheds = append(preview.Sheds, nodeReasonJSON{p.Input.Fleet.Nodes[id].Name, p.Plan.Why[id].Detail})
	}
	return preview
}

// Capped writes the preview.
func (j JSON) Capped(preview CapPreview) error { return j.write(preview) }

// Capped shows what a cap sheds, and what it cannot.
func (t Text) Capped(preview CapPreview) error {
	p, c := t.page(), preview.Cap()
	p.line("%s %s.", bold.Render(cmp.Or(phrase.If(preview.Set, "Set"), "This would set")), printable(phrase.WithReason(c.Describe(), c.Reason)))
	p.line("Its nodes count as %s now, and as %s under the cap.", watts(preview.Used), watts(preview.Planned))
	var shed namesByReason
	for _, node := range preview.Sheds {
		shed.add(node.Reason, node.Node)
	}
	p.section(red.Render("To be shed:"), shed)
	if preview.HeldUpBy != "" {
		p.line("\n%s the cap stays %s over, held up by %s", red.Render("Cannot be shed:"), watts(preview.Planned-preview.Watts), p.clip(preview.HeldUpBy))
	}
	writeUnmet(p, collect.Map(preview.Unmet, func(u unmetJSON) planner.Unmet { return planner.Unmet{Demand: u.Demand, Reason: u.Reason} }))
	p.line("")
	for _, other := range preview.Lower {
		p.line("%s", yellow.Render(fmt.Sprintf("Note: %s is lower, and still applies. `napctl uncap %d` ends it.", printable(other.Cap().Describe()), other.ID)))
	}
	switch {
	case preview.Paused != "":
		p.line("%s", yellow.Render("Note: nothing is shed unattended, since "+printable(preview.Paused)+"."))
	case !preview.Binds.IsZero():
		p.line("The stops begin on %s. This preview takes the nodes and their jobs as they are now.", timetext.Short(preview.Binds))
	case !preview.Set:
		p.line("The cap has not been set.")
	case len(preview.Sheds) == 0:
		p.line("Nothing is shed now.")
	case t.Managed:
		p.line("`napctl manage` sheds them at once.")
	default:
		p.line("The next `napctl reconcile` or `apply` sheds them.")
	}
	return t.show(p)
}

// Uncapped is what `uncap` has ended. Its JSON form is that of the API too.
type Uncapped struct {
	FormatVersion int           `json:"format_version"`
	Caps          []CapDocument `json:"caps"`
	// Restored names the caps that a meter had lowered.
	Restored []string `json:"restored"`
}

// NewUncapped makes no list nil.
func NewUncapped(ended []state.Cap, restored []string) Uncapped {
	return Uncapped{formatVersion, collect.Map(ended, NewCapDocument), append([]string{}, restored...)}
}

// Uncapped says what has been ended.
func (t Text) Uncapped(ended Uncapped) error {
	if len(ended.Caps)+len(ended.Restored) == 0 {
		return t.say("No changes: there is nothing of that kind to end. A cap block is lifted in the configuration, and a manager's cap by its policy.")
	}
	p := t.page()
	for _, c := range ended.Caps {
		p.line("Ended %s.", printable(c.Cap().Describe()))
	}
	for _, name := range ended.Restored {
		p.line("Restored %s. Another reading above it will lower it again.", printable(caps.Subject(name)))
	}
	return t.show(p)
}

// Uncapped writes what has been ended.
func (j JSON) Uncapped(ended Uncapped) error { return j.write(ended) }
