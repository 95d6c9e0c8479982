package reconcile

import (
	"context"
	"slices"
	"strings"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/state"
)

// Adopt gives napctl the right to stop the nodes, or takes it away. It returns
// those for which that is a change. always_on nodes are passed over.
func (s *Site) Adopt(ctx context.Context, ids []fleet.NodeID, adopted bool) ([]fleet.NodeID, error) {
	snapshot, err := s.store.Snapshot(ctx)
	if err != nil {
		return nil, err
	}
	var (
		changed []fleet.NodeID
		changes []state.Change
		action  = "adopt"
	)
	if !adopted {
		action = "unadopt"
	}
	keys := recordKeys(s.Site, snapshot.Nodes)
	for _, id := range ids {
		node, record := &s.Fleet.Nodes[id], snapshot.Nodes[keys[id]]
		if adopted && (node.AlwaysOn || isAdopted(record, node)) || !adopted && !record.Adopted {
			continue
		}
		change := s.note(keys[id], action, "")
		change.Edit = func(r *state.Record) { setAdopted(r, node, adopted) }
		changed, changes = append(changed, id), append(changes, change)
	}
	return changed, s.store.Commit(ctx, changes...)
}

func isAdopted(r state.Record, node *fleet.Node) bool {
	return r.Adopted && r.AdoptedDevice == identity(node)
}

func setAdopted(r *state.Record, node *fleet.Node, adopted bool) {
	if r.Adopted, r.AdoptedDevice = adopted, ""; adopted {
		r.AdoptedDevice = identity(node)
	}
}

// identity names the devices that can stop the node. The kind is part of it, so that a rehearsal
// on sim adopts nothing real.
func identity(node *fleet.Node) string {
	var names []string
	for _, device := range node.Devices {
		if device.Offers(fleet.Shutdown) || device.Offers(fleet.Cut) {
			names = append(names, device.Kind+" "+device.Identity)
		}
	}
	slices.Sort(names)
	return strings.Join(slices.Compact(names), ", ")
}
