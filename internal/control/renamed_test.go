package control

import (
	"testing"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/state"
)

func TestAnOverlayOutlastsTheMovedBlocksOfItsNodes(t *testing.T) {
	onVirtualClock(t, []fleet.Node{{Name: "files", Watts: 1}, {Name: "worker", Watts: 1}}, all(1), func(t *testing.T, w *world) {
		w.session(func(site *Site) {
			_, err := site.SetOverlay(t.Context(), w.site, state.Overlay{Node: "worker", Kind: "run", AnyOf: []string{"files"}})
			w.must(err)
		})
		// configure loads the two nodes under new names, as a run would.
		configure := func(moves map[string]fleet.NodeID) {
			w.site = newWorld(t, []fleet.Node{{Name: "nas", Watts: 1}, {Name: "node", Watts: 1}}, all(1)).site
			w.site.Moves = moves
			w.session(func(site *Site) {
				ledger, err := site.ReadLedger(t.Context())
				w.must(err)
				w.site, _ = Overlaid(w.site, ledger)
			})
		}

		configure(map[string]fleet.NodeID{"files": 0, "worker": 1})
		w.expectApply("on nas", "on node")
		configure(nil)
		w.expectApply()
	})
}
