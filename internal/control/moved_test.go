package control

import (
	"testing"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/control/ledger"
	"github.com/napctl/napctl/internal/control/workspace"
	"github.com/napctl/napctl/internal/state"
)

func TestAnOverlayOutlastsTheMovedBlocksOfItsNodes(t *testing.T) {
	onVirtualClock(t, []fleet.Node{{Name: "files", Watts: 1}, {Name: "worker", Watts: 1}}, allOf(1), func(t *testing.T, w *world) {
		w.open(func(site *workspace.Workspace) {
			_, err := ledger.SetOverlay(t.Context(), site, w.site, state.Overlay{Node: "worker", Kind: "run", AnyOf: []string{"files"}})
			w.must(err)
		})
		// configure loads the two nodes under new names, as a run would.
		configure := func(moves map[string]fleet.NodeID) {
			w.site = newWorld(t, []fleet.Node{{Name: "nas", Watts: 1}, {Name: "node", Watts: 1}}, allOf(1)).site
			w.site.Moves = moves
			w.open(func(site *workspace.Workspace) {
				stored, err := site.ReadLedger(t.Context())
				w.must(err)
				w.site, _ = ledger.Overlaid(w.site, stored)
			})
		}

		configure(map[string]fleet.NodeID{"files": 0, "worker": 1})
		w.expectApply("on nas", "on node")
		configure(nil)
		w.expectApply()
	})
}
