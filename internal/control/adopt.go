package control

import (
	"context"
	"slices"
	"strings"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config"
	"github.com/napctl/napctl/internal/control/internal/panel"
	"github.com/napctl/napctl/internal/state"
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
		adoptByDiscovery(s.Site, node, &record)
		if record.Replaced == "" && (adopted && (node.AlwaysOn || isAdopted(record, node)) || !adopted && !record.Adopted) {
			continue
		}
		change := s.note(keys[id], action, "")
		change.Edit = func(r *state.Record) {
			setAdopted(r, node, adopted && !node.AlwaysOn)
			r.Replaced, r.Disowned = "", !adopted && len(node.Discoveries) > 0
		}
		changed, changes = append(changed, id), append(changes, change)
	}
	return changed, s.store.Commit(ctx, changes...)
}

func isAdopted(r state.Record, node *fleet.Node) bool {
	return r.Adopted && r.AdoptedDevice == identity(node)
}

// mayBeAdoptedUnasked is false where only `napctl adopt` will do.
func mayBeAdoptedUnasked(r *state.Record) bool { return !r.Disowned && r.Replaced == "" }

// adoptByDiscovery adopts a node of which a discover block says so, in a record that is not stored.
func adoptByDiscovery(site *config.Site, node *fleet.Node, r *state.Record) {
	for _, discovery := range site.Discoveries {
		if discovery.Adopt && mayBeAdoptedUnasked(r) && slices.Contains(node.Discoveries, discovery.Name) {
			setAdopted(r, node, true)
		}
	}
}

func setAdopted(r *state.Record, node *fleet.Node, adopted bool) {
	r.Adopted, r.AdoptedDevice = adopted, ""
	if adopted {
		r.AdoptedDevice = identity(node)
	}
}

// identity names the devices that can stop the node. The kind is part of it, so that a rehearsal
// on sim adopts nothing real.
func identity(node *fleet.Node) string {
	var names []string
	for _, device := range node.Devices {
		if device.Offers(fleet.Shutdown) || device.Offers(fleet.Cut) {
			names = append(names, panel.DeviceName(device))
		}
	}
	slices.Sort(names)
	return strings.Join(slices.Compact(names), ", ")
}
