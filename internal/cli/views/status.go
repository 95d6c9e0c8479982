package views

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config"
	"github.com/napctl/napctl/internal/config/accepted"
	"github.com/napctl/napctl/internal/control/observe"
	"github.com/napctl/napctl/internal/control/workspace"
	"github.com/napctl/napctl/internal/sources/caps"
	"github.com/napctl/napctl/internal/sources/schedule"
	"github.com/napctl/napctl/internal/sources/signal"
	"github.com/napctl/napctl/internal/util/collect"
	"github.com/napctl/napctl/internal/util/nodeset"
	"github.com/napctl/napctl/internal/util/phrase"
	"github.com/napctl/napctl/internal/util/timetext"
	"github.com/napctl/napctl/planner"
)

// Status is an observation, with the nodes and VMs to show from it.
type Status struct {
	Fleet *fleet.Fleet
	*observe.Observation
	Shown []fleet.NodeID
	VMs   []observe.VM
	// Paused, if set, says why nothing is switched unattended.
	Paused string
	// WaitingJobs counts, for each queue that was read, the jobs that wait for nodes.
	WaitingJobs map[string]int
	Caps        []caps.Use
	Choices     []schedule.Choice
	// Cached says that no device was read.
	Cached bool
}

// NewStatus returns a Status that shows every node and VM.
func NewStatus(site *config.Site, o *observe.Observation, cached bool) Status {
	vms, waiting := o.VMs(site), map[string]int{}
	for queue, backlogs := range o.Waiting {
		waiting[queue] = 0
		for _, backlog := range backlogs {
			waiting[queue] += len(backlog.Since)
		}
	}
	source := caps.New(site)
	return Status{
		Caps:    collect.Map(source.Shown(o.Ledger, o.At), func(w caps.Window) caps.Use { return source.UseOf(w, o.At, o.Statuses) }),
		Choices: schedule.Choices(site, o.Ledger, o.At, o.At),
		Fleet:   site.Fleet, Observation: o.WithBusyHosts(vms, site.Fleet), Shown: nodeset.All(site.Fleet), VMs: vms,
		Paused: workspace.PauseReason(site, o.Ledger, o.At), Cached: cached, WaitingJobs: waiting,
	}
}

// Select narrows the status to a selection from some host lists.
func (s Status) Select(selection observe.Selection, lists []string) (_ Status, err error) {
	s.Shown, s.VMs, err = selection.Pick(s.Fleet, s.Observation, s.VMs, lists)
	return s, err
}

type statusRow struct {
	power                                                  fleet.Power
	ready, scheduler, jobs, measured, holder, until, notes string
}

// Status shows nodes that are alike on one line, and VMs likewise.
func (t Text) Status(s Status) error {
	// Only the VMs and the caps are shortened.
	p := &page{full: true}
	if len(s.Shown) > 0 || len(s.VMs) == 0 {
		writeNodes(p, s)
	}
	if len(s.VMs) > 0 {
		p.full = t.Full
		if len(s.Shown) > 0 {
			p.line("")
		}
		writeVMs(p, s.VMs)
		p.full = true
	}
	for _, queue := range slices.Sorted(maps.Keys(s.WaitingJobs)) {
		if jobs := s.WaitingJobs[queue]; jobs > 0 {
			p.line("Waiting for nodes in queue %q: %s.", queue, count(jobs, "job"))
		}
	}
	if len(s.Ledger.Signals) > 0 {
		p.line("Signals: %s.", signal.Describe(s.Ledger.Signals))
	}
	writeChoices(p, s.Choices)
	if s.Cached && !s.Ledger.Observed.IsZero() {
		p.line("The devices were last read on %s.", timetext.Short(s.Ledger.Observed))
	}
	p.full = t.Full
	writeCaps(p, s.Caps)
	p.full = true
	writeProblems(p, s.Problems)
	if s.Paused != "" {
		p.line("%s", yellow.Render("Note: "+printable(s.Paused)+"."))
	}
	return t.show(p)
}

func writeNodes(p *page, s Status) {
	var (
		rows   groups[statusRow, fleet.NodeID]
		counts = map[fleet.Power]int{}
		draw   fleet.Milliwatts
		cost   fleet.Money
	)
	for _, id := range s.Shown {
		row := newStatusRow(&s.Fleet.Nodes[id], s.Nodes[id], s.Statuses[id])
		rows.add(row, id)
		counts[row.power]++
		draw += s.Fleet.Nodes[id].Draw(s.Statuses[id].DrawsAs())
		cost += s.Fleet.Nodes[id].Cost(s.Statuses[id].DrawsAs())
	}
	slices.SortStableFunc(rows.keys, func(a, b statusRow) int { return -cmp.Compare(a.power, b.power) })

	table := [][]string{heading("POWER", "READY", "NODES", "SCHEDULER", "JOBS", "MEASURED", "HOLDER", "UNTIL", "NOTES")}
	for _, key := range rows.keys {
		table = append(table, []string{
			powerWord(key.power), key.ready, p.names(s.Fleet, rows.items[key]), printable(key.scheduler), printable(key.jobs), key.measured,
			printable(key.holder), key.until, printable(key.notes),
		})
	}
	p.table("", withoutEmpty(table, 3, 4, 5, 6, 7))
	total := "Power: " + draw.Describe()
	if draw == 0 && cost > 0 {
		total = "Cost for an hour: " + money(cost)
	}
	p.line("\n%d on, %d off, %d unknown.   %s", counts[fleet.On], counts[fleet.Off], counts[fleet.Unknown], total)
}

func newStatusRow(declared *fleet.Node, node observe.Node, status planner.Status) statusRow {
	row := statusRow{power: node.Power, ready: "-", scheduler: node.SchedulerState, jobs: accepted.Summarise(node.Jobs), notes: statusNotes(declared, node, status)}
	if node.Ready {
		row.ready = "yes"
	} else if node.Power == fleet.On {
		row.ready = "no"
	}
	var measured, holders, dates []string
	if draw := node.Measured.Draw; draw != nil {
		measured = append(measured, draw.Describe()+" (configured "+declared.Watts.Describe()+")")
	}
	if inlet := node.Measured.InletCelsius; inlet != nil {
		measured = append(measured, "inlet "+fixed(*inlet, 0)+" °C")
	}
	row.measured = strings.Join(measured, ", ")
	if node.Hold != nil {
		holders, dates = []string{node.Hold.By}, []string{"unhold"}
		if !node.Hold.Until.IsZero() {
			dates[0] = timetext.Short(node.Hold.Until)
		}
	}
	for _, lease := range node.Leases {
		holders, dates = append(holders, lease.Owner), append(dates, timetext.Short(lease.Until))
	}
	row.holder, row.until = strings.Join(holders, ", "), strings.Join(dates, ", ")
	return row
}

func statusNotes(declared *fleet.Node, node observe.Node, status planner.Status) string {
	notes := []string{
		phrase.If(declared.AlwaysOn, "always_on"),
		phrase.If(!declared.AlwaysOn && node.Power == fleet.On && !status.Adopted, "not adopted"),
		phrase.If(status.Busy, "busy"),
		phrase.If(node.Degraded, "degraded"),
		phrase.If(node.Assumed, "assumed"),
		phrase.If(node.Drift, "drift: found switched on "+timetext.Short(node.Since)),
	}
	if node.Hold != nil {
		notes = append(notes, node.Hold.Describe())
	}
	for _, lease := range node.Leases {
		notes = append(notes, phrase.If(lease.Shared, "shared"), lease.Reason)
	}
	return joinNonEmpty("; ", append(notes, node.Note)...)
}

type statusJSON struct {
	FormatVersion int                   `json:"format_version"`
	Observed      time.Time             `json:"observed,omitzero"`
	Paused        string                `json:"paused"`
	Problems      []problemJSON         `json:"troubles,omitempty"`
	WaitingJobs   map[string]int        `json:"waiting_jobs,omitempty"`
	Signals       map[string]signalJSON `json:"signals,omitempty"`
	Caps          []capJSON             `json:"caps,omitempty"`
	Flexible      []choiceJSON          `json:"flexible,omitempty"`
	Nodes         []nodeStatusJSON      `json:"nodes"`
	VMs           []VMDocument          `json:"vms"`
}

type nodeStatusJSON struct {
	Name           string      `json:"name"`
	Power          fleet.Power `json:"power"`
	Since          time.Time   `json:"since,omitzero"`
	Assumed        bool        `json:"assumed"`
	Ready          bool        `json:"ready"`
	Busy           bool        `json:"busy"`
	Degraded       bool        `json:"degraded"`
	Drift          bool        `json:"drift"`
	Adopted        bool        `json:"adopted"`
	AlwaysOn       bool        `json:"always_on"`
	Watts          float64     `json:"watts"`
	CostPerHour    float64     `json:"cost_per_hour,omitempty"`
	Measured       *float64    `json:"measured_watts,omitempty"`
	Inlet          *float64    `json:"inlet_celsius,omitempty"`
	SchedulerState string      `json:"scheduler_state,omitempty"`
	Jobs           []string    `json:"jobs,omitempty"`
	Hold           *holdJSON   `json:"hold,omitempty"`
	Leases         []leaseJSON `json:"leases"`
	Reason         string      `json:"reason"`
}

type holdJSON struct {
	By     string    `json:"by"`
	Since  time.Time `json:"since"`
	Until  time.Time `json:"until,omitzero"`
	Absent bool      `json:"absent"`
	Reason string    `json:"reason"`
}

// Status writes one entry for each node and each VM.
func (j JSON) Status(s Status) error { return j.write(s.document()) }

func (s Status) document() statusJSON {
	document := statusJSON{
		FormatVersion: formatVersion, Paused: s.Paused, WaitingJobs: s.WaitingJobs, Problems: collect.Map(s.Problems, newProblemJSON),
		Nodes: collect.Map(s.Shown, s.nodeJSON), VMs: VMDocuments(s.VMs...), Signals: newSignalsJSON(s.Ledger.Signals),
		Caps: collect.Map(s.Caps, newCapJSON), Flexible: collect.Map(s.Choices, newChoiceJSON),
	}
	if s.Cached {
		document.Observed = s.Ledger.Observed
	}
	return document
}

func (s Status) nodeJSON(id fleet.NodeID) nodeStatusJSON {
	declared, node, status := &s.Fleet.Nodes[id], s.Nodes[id], s.Statuses[id]
	entry := nodeStatusJSON{
		Name: declared.Name, Power: node.Power, Since: node.Since, Assumed: node.Assumed, Ready: node.Ready, Busy: status.Busy,
		Degraded: node.Degraded, Drift: node.Drift, Adopted: status.Adopted, AlwaysOn: declared.AlwaysOn,
		Watts: declared.Draw(status.DrawsAs()).Watts(), Inlet: node.Measured.InletCelsius, Leases: collect.Map(node.Leases, newLeaseJSON), Reason: node.Note,
		CostPerHour: declared.Cost(status.DrawsAs()).Amount(), SchedulerState: node.SchedulerState, Jobs: node.Jobs,
	}
	if node.Measured.Draw != nil {
		entry.Measured = new(node.Measured.Draw.Watts())
	}
	if hold := node.Hold; hold != nil {
		entry.Hold = &holdJSON{hold.By, hold.Since, hold.Until, hold.Absent, hold.Reason}
	}
	return entry
}
