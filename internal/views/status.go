package views

import (
	"cmp"
	"slices"
	"strings"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/reconcile"
	"github.com/napctl/napctl/planner"
)

// Status shows nodes that are alike on one line.
func (t Text) Status(f *fleet.Fleet, o *reconcile.Observation, ids []fleet.NodeID) error {
	type row struct {
		power fleet.Power
		notes string
	}
	var (
		rows   groups[row]
		counts = map[fleet.Power]int{}
		draw   fleet.Milliwatts
	)
	for _, id := range ids {
		node := o.Nodes[id]
		rows.add(row{node.Power, statusNotes(&f.Nodes[id], node, o.Statuses[id])}, id)
		counts[node.Power]++
		draw += f.Nodes[id].Draw(node.Power)
	}
	slices.SortStableFunc(rows.keys, func(a, b row) int { return -cmp.Compare(a.power, b.power) })

	p := &page{full: true}
	table := [][]string{{bold.Render("POWER"), bold.Render("NODES"), bold.Render("NOTES")}}
	for _, key := range rows.keys {
		table = append(table, []string{powerWord(key.power), p.names(f, rows.nodes[key]), printable(key.notes)})
	}
	p.table("", table)
	p.line("\n%d on, %d off, %d unknown.   Power: %s",
		counts[fleet.On], counts[fleet.Off], counts[fleet.Unknown], power(draw))
	return t.show(p)
}

func statusNotes(declared *fleet.Node, node reconcile.Node, status planner.Status) string {
	var notes []string
	if declared.AlwaysOn {
		notes = append(notes, "always_on")
	} else if node.Power == fleet.On && !status.Adopted {
		notes = append(notes, "not adopted")
	}
	if status.Busy {
		notes = append(notes, "busy")
	}
	if node.Degraded {
		notes = append(notes, "degraded")
	}
	if node.Assumed {
		notes = append(notes, "assumed")
	}
	if node.Note != "" {
		notes = append(notes, node.Note)
	}
	return strings.Join(notes, "; ")
}

type statusJSON struct {
	FormatVersion int              `json:"format_version"`
	Nodes         []nodeStatusJSON `json:"nodes"`
}

type nodeStatusJSON struct {
	Name     string      `json:"name"`
	Power    fleet.Power `json:"power"`
	Assumed  bool        `json:"assumed"`
	Ready    bool        `json:"ready"`
	Busy     bool        `json:"busy"`
	Degraded bool        `json:"degraded"`
	Adopted  bool        `json:"adopted"`
	AlwaysOn bool        `json:"always_on"`
	Watts    float64     `json:"watts"`
	Reason   string      `json:"reason"`
}

// Status writes one entry for each node.
func (j JSON) Status(f *fleet.Fleet, o *reconcile.Observation, ids []fleet.NodeID) error {
	nodes := make([]nodeStatusJSON, len(ids))
	for i, id := range ids {
		declared, node, status := &f.Nodes[id], o.Nodes[id], o.Statuses[id]
		nodes[i] = nodeStatusJSON{
			Name: declared.Name, Power: node.Power, Assumed: node.Assumed, Ready: node.Ready, Busy: status.Busy,
			Degraded: node.Degraded, Adopted: status.Adopted, AlwaysOn: declared.AlwaysOn,
			Watts: declared.Draw(node.Power).Watts(), Reason: node.Note,
		}
	}
	return j.write(statusJSON{formatVersion, nodes})
}
