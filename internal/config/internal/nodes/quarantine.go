package nodes

import (
	"cmp"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config/internal/decode"
)

// DecodeQuarantines gives each node its quarantine attributes, with the defaults that the settings block has. It returns those defaults.
// Of several discover blocks that find a node, the last one that sets an attribute counts.
func (l *Loader) DecodeQuarantines(settings decode.Body) fleet.Quarantine {
	defaults := fleet.Quarantine{
		After:      naturalType.Value(settings, "quarantine_after"),
		PowerCycle: decode.Bool.Value(settings, "quarantine_power_cycle"),
		LeaveOn:    decode.Bool.Value(settings, "quarantine_leave_on"),
	}
	for i := range l.Inventory.Nodes {
		l.Inventory.Nodes[i].Quarantine = defaults
	}
	for _, g := range l.groups.groups {
		after := naturalType.Field(g.Body, "quarantine_after")
		powerCycle, leaveOn := decode.Bool.Field(g.Body, "quarantine_power_cycle"), decode.Bool.Field(g.Body, "quarantine_leave_on")
		for i := range g.members {
			m := &g.members[i]
			node, each := &l.Inventory.Nodes[m.id], &m.Each
			m.isolate(g.Report, func() {
				q := &node.Quarantine
				q.After, q.PowerCycle, q.LeaveOn = after.Or(each, q.After), powerCycle.Or(each, q.PowerCycle), leaveOn.Or(each, q.LeaveOn)
			})
			node.Doubts.Fault = cmp.Or(node.Doubts.Fault, m.fault)
		}
	}
	return defaults
}
