package observe

import (
	"slices"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/control/internal/devices"
	"github.com/napctl/napctl/internal/control/internal/nodestate"
	"github.com/napctl/napctl/internal/control/workspace"
	"github.com/napctl/napctl/internal/state"
	"github.com/napctl/napctl/internal/util/nodeset"
	"github.com/napctl/napctl/providers"
)

// updateRecords brings the observation's records up to date, and returns the same for the store.
func updateRecords(w *workspace.Workspace, o *Observation, probes []devices.Probe, in scope) (changes []state.Change) {
	now := w.Now()
	// In this order a node's supplies have been seen to before it.
	for _, id := range w.Config.Fleet.RunOrder() {
		node, p, before, hold := &w.Config.Fleet.Nodes[id], probes[id], o.Records[id], o.Index.HoldOf[id]
		if !in.has(id) || w.MayLackSecrets && len(w.Config.Secrets.Lost) > 0 && LacksSecret(node) {
			continue
		}
		around := nodestate.Surroundings{
			IsHeld:      hold != nil && !hold.Absent,
			IsUnpowered: !node.PoweredBy.Holds(func(supply fleet.NodeID) bool { return probes[supply].State != providers.Off }),
			PoweredByHand: !node.PoweredBy.Holds(func(supply fleet.NodeID) bool {
				return o.Records[supply].LastSeen != fleet.Off && !o.Records[supply].Drift
			}),
		}
		nodestate.PullBack(&o.Records[id], now)
		nodestate.ApplyReading(w, &o.Records[id], node, p, around, o.At)
		if o.Records[id] == before {
			continue
		}
		seen := w.Entry(o.RecordNames[id], "", "").Entry
		changes = append(changes, state.Change{Node: o.RecordNames[id], Entry: seen, Edit: func(r *state.Record) {
			if workspace.IsAhead(r.Updated, w.Now()) {
				r.Updated = time.Time{}
			}
			seen.Action = ""
			if r.Updated.After(o.At) {
				return
			}
			earlier := *r
			nodestate.PullBack(r, now)
			nodestate.ApplyReading(w, r, node, p, around, o.At)
			r.Updated = o.At
			if r.LastSeen != earlier.LastSeen {
				seen.Time, seen.Action, seen.Power, seen.Detail = o.At, state.ActionSeen, r.LastSeen, describeReading(earlier, *r, o.Index.IsAbsent(id))
			}
		}})
		if replaced := o.Records[id].Replaced; replaced != before.Replaced {
			changes = append(changes, w.Entry(o.RecordNames[id], state.ActionReplaced, replaced))
		}
	}
	return changes
}

func describeReading(before, after state.Record, absent bool) string {
	switch {
	case absent:
		return "held as absent"
	case after.Drift:
		return "switched on by something other than napctl"
	case before.Starting || before.Stopping:
		return "after a step that was begun earlier"
	case after.LastSeen == fleet.Off && before.FailedStop.Count > 0, after.LastSeen == fleet.On && before.FailedStart.Count > 0:
		return "after a step that had been given up on"
	case before.LastSeen == fleet.Unknown:
		return "first reading"
	default:
		return "no step under way explains it"
	}
}

// refusedLogins is the part of updateRecords that keeps repeated commands from locking an account.
func refusedLogins(w *workspace.Workspace, o *Observation, probes []devices.Probe) (changes []state.Change) {
	for i, p := range probes {
		if p.Refused != 0 {
			changes = append(changes, state.Change{Node: o.RecordNames[i], Edit: func(r *state.Record) { nodestate.NoteRefusal(w, r, &w.Config.Fleet.Nodes[i], p, o.At) }})
		}
	}
	return changes
}

// LacksSecret reports whether a secret of the node's devices, checks or hooks could not be read.
func LacksSecret(node *fleet.Node) bool {
	checkLacks := func(c fleet.Check) bool {
		return c.URL.Err() != nil || c.Stdin.Err() != nil || fleet.SecretsErr(c.Env) != nil
	}
	hookLacks := func(h fleet.Hook) bool { return h.Stdin.Err() != nil || fleet.SecretsErr(h.Env) != nil }
	return slices.ContainsFunc(node.Devices, func(d fleet.Device) bool { return d.Settings.Err() != nil }) ||
		node.Hypervisor != nil && node.Hypervisor.Settings.Err() != nil ||
		slices.ContainsFunc(node.Ready, checkLacks) || slices.ContainsFunc(node.Idle, checkLacks) ||
		slices.ContainsFunc(node.BeforeStop, hookLacks) || slices.ContainsFunc(node.AfterStart, hookLacks)
}

func hasSecretsOfAnyDevice(w *workspace.Workspace) bool {
	return slices.ContainsFunc(nodeset.All(w.Config.Fleet), func(id fleet.NodeID) bool {
		return len(w.Config.Fleet.Nodes[id].Devices) > 0 && !LacksSecret(&w.Config.Fleet.Nodes[id])
	})
}
