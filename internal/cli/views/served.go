package views

import (
	"cmp"
	"encoding/json"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/control"
	"github.com/napctl/napctl/internal/control/observe"
	"github.com/napctl/napctl/internal/problem"
	"github.com/napctl/napctl/internal/sources/schedule"
	"github.com/napctl/napctl/internal/state"
	"github.com/napctl/napctl/internal/util/collect"
	"github.com/napctl/napctl/internal/util/nodeset"
	"github.com/napctl/napctl/internal/util/phrase"
	"github.com/napctl/napctl/planner"
)

// This file has the documents that the daemon's API serves.

// MarshalJSON gives what `status --json` prints.
func (s Status) MarshalJSON() ([]byte, error) { return json.Marshal(s.document()) }

// CapsDocument lists the caps as `status --json` does, and those that people have set as `cap --json` does.
func (s Status) CapsDocument() any {
	set := collect.Filter(s.Ledger.Caps, func(c state.Cap) bool { return !c.HasEnded(s.At) })
	return struct {
		Caps   []capJSON     `json:"caps"`
		Manual []CapDocument `json:"manual"`
	}{collect.Map(s.Caps, newCapJSON), collect.Map(set, NewCapDocument)}
}

// NodeDocument is the JSON of the first node that is shown.
func (s Status) NodeDocument() any { return s.nodeJSON(s.Shown[0]) }

// UnmarshalJSON reads a daemon's answer. It restores only what a View shows, and the fleet has only the nodes that the
// answer lists.
func (s *Status) UnmarshalJSON(text []byte) error {
	var document statusJSON
	if err := json.Unmarshal(text, &document); err != nil {
		return err
	}
	*s = Status{
		Fleet: &fleet.Fleet{}, Observation: &observe.Observation{Ledger: &state.Ledger{Observed: document.Observed, Signals: map[string]state.Signal{}}},
		Paused: document.Paused, WaitingJobs: document.WaitingJobs, Cached: !document.Observed.IsZero(), Caps: collect.Map(document.Caps, capJSON.use),
		Choices: collect.Map(document.Flexible, func(c choiceJSON) schedule.Choice { return schedule.Choice(c) }),
	}
	for name, signal := range document.Signals {
		s.Ledger.Signals[name] = state.Signal{Value: *cmp.Or(signal.Value, new(0.0)), At: signal.Time, Fault: signal.Fault}
	}
	for _, p := range document.Problems {
		s.Problems = append(s.Problems, problem.New(p.Kind, p.Subject, p.Detail))
	}
	for _, entry := range document.Nodes {
		node := observe.Node{
			Power: entry.Power, Since: entry.Since, Assumed: entry.Assumed, Ready: entry.Ready, Degraded: entry.Degraded, Drift: entry.Drift, Note: entry.Reason,
			SchedulerState: entry.SchedulerState, Jobs: entry.Jobs,
		}
		node.Measured.InletCelsius = entry.Inlet
		if entry.Measured != nil {
			node.Measured.Draw = new(fleet.FromWatts(*entry.Measured))
		}
		if hold := entry.Hold; hold != nil {
			node.Hold = &state.Hold{By: hold.By, Since: hold.Since, Until: hold.Until, Absent: hold.Absent, Reason: hold.Reason}
		}
		for _, l := range entry.Leases {
			node.Leases = append(node.Leases, &state.Lease{ID: l.ID, Owner: l.Owner, Since: l.Since, Until: l.Until, Shared: l.Shared, Reason: l.Reason})
		}
		// The entry's figures are for the node's present state, so the node is restored as one that is running at those figures.
		s.Fleet.Nodes = append(s.Fleet.Nodes, fleet.Node{
			Name: entry.Name, AlwaysOn: entry.AlwaysOn, Watts: fleet.FromWatts(entry.Watts), CostPerHour: fleet.Money(math.Round(entry.CostPerHour * 1e9)),
		})
		s.Nodes, s.Statuses = append(s.Nodes, node), append(s.Statuses, planner.Status{Power: fleet.On, Busy: entry.Busy, Adopted: entry.Adopted})
	}
	s.VMs = collect.Map(document.VMs, VMDocument.vm)
	s.Shown = nodeset.All(s.Fleet)
	return nil
}

// Overview is the dashboard's summary of all nodes.
type Overview struct {
	Observed   time.Time   `json:"observed,omitzero"`
	Paused     string      `json:"paused"`
	Watts      float64     `json:"watts"`
	AllOnWatts float64     `json:"all_on_watts"`
	On         int         `json:"on"`
	Off        int         `json:"off"`
	Unknown    int         `json:"unknown"`
	Groups     []groupJSON `json:"groups"`
}

type groupJSON struct {
	Rack   string      `json:"rack"`
	Power  fleet.Power `json:"power"`
	Flags  []string    `json:"flags"`
	Holder string      `json:"holder"`
	Nodes  string      `json:"nodes"`
	Names  []string    `json:"names"`
}

// NewOverview groups the nodes that are alike.
func NewOverview(s Status) Overview {
	type key struct {
		rack, flags, holder string
		power               fleet.Power
	}
	var alike groups[key, fleet.NodeID]
	for _, id := range s.Shown {
		node := s.Nodes[id]
		var holders []string
		if node.Hold != nil {
			holders = []string{node.Hold.By}
		}
		for _, lease := range node.Leases {
			if !slices.Contains(holders, lease.Owner) {
				holders = append(holders, lease.Owner)
			}
		}
		alike.add(key{s.Fleet.Nodes[id].Rack, s.flagsOf(id), strings.Join(holders, ", "), node.Power}, id)
	}
	m := control.Round{Observation: s.Observation}.Metrics(s.Fleet)
	overview := Overview{s.Ledger.Observed, s.Paused, m.Draw.Watts(), m.AllOnDraw.Watts(), m.On, m.Off, m.Unknown, []groupJSON{}}
	for _, k := range alike.keys {
		names := s.Fleet.Names(alike.items[k])
		overview.Groups = append(overview.Groups, groupJSON{k.rack, k.power, collect.OrEmpty(strings.Fields(k.flags)), k.holder, fleet.FoldHosts(names), names})
	}
	return overview
}

// flagsOf returns the words that apply to a node, separated by spaces.
func (s Status) flagsOf(id fleet.NodeID) string {
	declared, node, status := &s.Fleet.Nodes[id], s.Nodes[id], s.Statuses[id]
	return joinNonEmpty(" ",
		phrase.If(node.Ready, "ready"),
		phrase.If(s.IsStarting(id), "starting"),
		phrase.If(status.Phase == planner.Stopping, "stopping"),
		phrase.If(status.Busy, "busy"),
		phrase.If(node.Degraded, "degraded"),
		phrase.If(node.Drift, "drift"),
		phrase.If(node.Assumed, "assumed"),
		phrase.If(node.Hold != nil, "held"),
		phrase.If(len(node.Leases) > 0, "leased"),
		phrase.If(declared.AlwaysOn, "always_on"),
		phrase.If(!declared.AlwaysOn && node.Power == fleet.On && !status.Adopted, "unadopted"))
}

// NeedText writes a need in the configuration's language.
func NeedText(f *fleet.Fleet, need *fleet.Need) string {
	if need == nil {
		return ""
	}
	var (
		ids   []fleet.NodeID
		parts []string
	)
	for _, part := range need.Parts {
		if part.Need != nil {
			parts = append(parts, NeedText(f, part.Need))
		} else {
			ids = append(ids, part.Node)
		}
	}
	slices.Sort(ids)
	if len(ids) > 0 {
		parts = slices.Insert(parts, 0, strconv.Quote(fleet.FoldHosts(f.Names(ids))))
	}
	function := "any_of"
	switch {
	case need.Resource != "":
		function, parts = "capacity", slices.Insert(parts, 0, strconv.Quote(need.Resource), units(need.Threshold))
	case need.NeedsAll():
		function = "all_of"
	case need.Threshold != 1:
		function, parts = "at_least", slices.Insert(parts, 0, strconv.FormatInt(need.Threshold, 10))
	}
	return function + "(" + strings.Join(parts, ", ") + ")"
}
