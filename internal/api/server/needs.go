package server

import (
	"slices"
	"time"

	"github.com/napctl/napctl/internal/cli/views"
	"github.com/napctl/napctl/internal/control/ledger"
	"github.com/napctl/napctl/internal/state"
	"github.com/napctl/napctl/internal/util/collect"
	"github.com/napctl/napctl/internal/util/nodeset"
)

type overlayJSON struct {
	Node   string    `json:"node"`
	Kind   string    `json:"kind"`
	AnyOf  []string  `json:"any_of"`
	By     string    `json:"by"`
	Since  time.Time `json:"since"`
	Reason string    `json:"reason"`
}

type needJSON struct {
	Text    string       `json:"text"`
	Nodes   string       `json:"nodes"`
	Overlay *overlayJSON `json:"overlay,omitempty"`
}

func getNeeds(c *call) (any, error) {
	id, err := c.node()
	if err != nil {
		return nil, err
	}
	stored, err := c.site.ReadLedger(c.Context())
	if err != nil {
		return nil, err
	}
	f, needs := c.site.Config.Fleet, map[string]needJSON{}
	for kind, need := range ledger.NeedsOf(&f.Nodes[id]) {
		shown := needJSON{Text: views.NeedText(f, *need), Nodes: nodeset.Fold(f, slices.Collect((*need).Names()))}
		if i := ledger.FindOverlay(c.site, stored, f.Nodes[id].Name, kind); i >= 0 {
			shown.Overlay = new(overlayJSON(stored.Overlays[i]))
		}
		needs[kind] = shown
	}
	return needs, nil
}

func getOverlays(c *call) (any, error) {
	ledger, err := c.site.ReadLedger(c.Context())
	if err != nil {
		return nil, err
	}
	overlays := collect.Map(ledger.Overlays, func(overlay state.Overlay) overlayJSON { return overlayJSON(overlay) })
	return map[string][]overlayJSON{"overlays": overlays}, nil
}

func setOverlay(c *call) (any, error) {
	var body struct {
		AnyOf  []string `json:"any_of"`
		Reason words    `json:"reason"`
	}
	if err := c.decode(&body); err != nil {
		return nil, err
	}
	if _, err := c.use(func(c *call) (any, error) { return c.node() }); err != nil {
		return nil, err
	}
	stored, err := c.daemon.SetOverlay(c.Context(), c.caller(), state.Overlay{
		Node: c.PathValue("name"), Kind: c.PathValue("kind"), AnyOf: body.AnyOf, Reason: string(body.Reason),
	})
	return overlayJSON(stored), err
}

func removeOverlay(c *call) (any, error) {
	return empty{}, c.daemon.RemoveOverlay(c.Context(), c.caller(), c.PathValue("name"), c.PathValue("kind"))
}
