package ledger

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config"
	"github.com/napctl/napctl/internal/control/workspace"
	"github.com/napctl/napctl/internal/state"
	"github.com/napctl/napctl/internal/util/collect"
	"github.com/napctl/napctl/internal/util/nodeset"
	"github.com/napctl/napctl/internal/util/phrase"
)

// An overlay only ever adds to a node's needs. One that could take a need away
// would let a single call switch off what the configuration says must stay on.

// NeedsOf returns the node's needs by the kinds that an overlay can have.
func NeedsOf(node *fleet.Node) map[string]**fleet.Need {
	return map[string]**fleet.Need{"run": &node.RunNeeds, "on": &node.OnNeeds, "off": &node.OffNeeds}
}

// Overlaid returns the site with a ledger's overlays added. An overlay that a change of the configuration has broken is only a warning,
// since an error would bar even an emergency shutdown. The nodes that it names are then kept on with its node.
func Overlaid(site *config.Site, ledger *state.Ledger) (*config.Site, config.Diagnostics) {
	if len(ledger.Overlays) == 0 {
		return site, nil
	}
	f, err := withOverlays(site, site.Fleet, ledger.Overlays...)
	if err == nil {
		return site.WithFleet(f), nil
	}
	var warnings config.Diagnostics
	f = site.Fleet
	for _, overlay := range ledger.Overlays {
		next, err := withOverlays(site, f, overlay)
		if err != nil {
			next = wanting(site, f, overlay)
			warnings = append(warnings, config.Diagnostic{Warning: true, Summary: "Broken overlay", Detail: fmt.Sprintf(
				"The overlay on the %s_needs of %s no longer fits the configuration: %v. Until it is set again or removed, "+
					"the nodes that it names are kept on with that node.", overlay.Kind, overlay.Node, err)})
		}
		f = next
	}
	return site.WithFleet(f), warnings
}

func withOverlays(site *config.Site, f *fleet.Fleet, overlays ...state.Overlay) (*fleet.Fleet, error) {
	nodes := slices.Clone(f.Nodes)
	for _, overlay := range overlays {
		id, found := site.Resolve(overlay.Node)
		if !found {
			return nil, nodeset.Missing(f, []string{overlay.Node})
		}
		slot := NeedsOf(&nodes[id])[overlay.Kind]
		if slot == nil {
			return nil, fmt.Errorf("a need's kind is run, on or off, not %q", overlay.Kind)
		}
		need, err := overlayNeed(site, overlay.AnyOf)
		if err != nil {
			return nil, err
		}
		if *slot != nil {
			need = fleet.AllOf((*slot).Part(), need.Part())
		}
		*slot = need
	}
	return rebuild(nodes)
}

// rebuild hides PoweredBy from fleet.New, which has added it to the run needs once already.
func rebuild(nodes []fleet.Node) (*fleet.Fleet, error) {
	supplies := make([]*fleet.Need, len(nodes))
	for i := range nodes {
		supplies[i], nodes[i].PoweredBy = nodes[i].PoweredBy, nil
	}
	f, err := fleet.New(nodes)
	for i := range nodes {
		nodes[i].PoweredBy = supplies[i]
	}
	return f, err
}

func overlayNeed(site *config.Site, lists []string) (*fleet.Need, error) {
	const mostLists = 64
	if len(lists) == 0 || len(lists) > mostLists {
		return nil, fmt.Errorf("any_of takes from 1 to %d host lists", mostLists)
	}
	var parts []fleet.Part
	for _, list := range lists {
		names, err := nodeset.Expand([]string{list})
		if err != nil {
			return nil, err
		}
		if missing := collect.Filter(names, func(name string) bool { _, found := site.Resolve(name); return !found }); len(missing) > 0 {
			return nil, nodeset.Missing(site.Fleet, missing)
		}
		parts = append(parts, nodeset.NeedAll(site.ResolveAll(names)).Part())
	}
	if len(parts) == 1 {
		return parts[0].Need, nil
	}
	return fleet.AnyOf(parts...), nil
}

func wanting(site *config.Site, f *fleet.Fleet, overlay state.Overlay) *fleet.Fleet {
	id, found := site.Resolve(overlay.Node)
	if !found {
		return f
	}
	names, _ := nodeset.Expand(overlay.AnyOf) // They were checked before they were stored.
	next := *f
	next.Nodes = slices.Clone(f.Nodes)
	wants := append(collect.Filter(site.ResolveAll(names), func(other fleet.NodeID) bool { return other != id }), f.Nodes[id].Wants...)
	next.Nodes[id].Wants = nodeset.Of(wants)
	return &next
}

// SetOverlay stores an overlay in the place of any of its node and kind, if it fits with the others.
// base is the site with no overlay. The open site keeps the needs that it has.
func SetOverlay(ctx context.Context, w *workspace.Workspace, base *config.Site, overlay state.Overlay) (state.Overlay, error) {
	overlay.By, overlay.Since, overlay.AnyOf = w.User, w.Now(), slices.Clone(overlay.AnyOf)
	for i, list := range overlay.AnyOf {
		if !nodeset.HasSelector(list) {
			continue
		}
		// Names are stored, so that a later change of the tags changes no need.
		ids, err := nodeset.Find(base.Fleet, list)
		if err != nil {
			return overlay, fmt.Errorf("%w. No need was changed", err)
		}
		overlay.AnyOf[i] = nodeset.Fold(base.Fleet, ids)
	}
	return overlay, w.Store.Amend(ctx, func(ledger *state.Ledger) ([]state.Change, error) {
		dropOverlay(w, ledger, overlay.Node, overlay.Kind)
		others, _ := Overlaid(base, ledger)
		if _, err := withOverlays(base, others.Fleet, overlay); err != nil {
			return nil, fmt.Errorf("%w. No need was changed", err)
		}
		ledger.Overlays = append(ledger.Overlays, overlay)
		detail := fmt.Sprintf("%s_needs gain %s", overlay.Kind, strings.Join(overlay.AnyOf, " or "))
		return []state.Change{w.Entry(overlay.Node, state.ActionOverlay, phrase.WithReason(detail, overlay.Reason))}, nil
	})
}

// RemoveOverlay removes an overlay, even of a node that has left the configuration.
func RemoveOverlay(ctx context.Context, w *workspace.Workspace, node, kind string) error {
	return w.Store.Amend(ctx, func(ledger *state.Ledger) ([]state.Change, error) {
		if !dropOverlay(w, ledger, node, kind) {
			return nil, NotFoundError(fmt.Sprintf("%q has no overlay of the kind %q", node, kind))
		}
		return []state.Change{w.Entry(node, state.ActionOverlay, kind+"_needs are the configuration's again")}, nil
	})
}

func dropOverlay(w *workspace.Workspace, ledger *state.Ledger, node, kind string) bool {
	i := FindOverlay(w, ledger, node, kind)
	if i >= 0 {
		ledger.Overlays = slices.Delete(ledger.Overlays, i, i+1)
	}
	return i >= 0
}

// FindOverlay returns an index of the ledger's overlays, or -1.
func FindOverlay(w *workspace.Workspace, ledger *state.Ledger, node, kind string) int {
	return slices.IndexFunc(ledger.Overlays, func(o state.Overlay) bool {
		return o.Kind == kind && w.Config.PresentName(o.Node) == w.Config.PresentName(node)
	})
}

// SameFleet reports whether two ledgers have the same configuration, and give it the same nodes and needs.
func SameFleet(site *config.Site, a, b *state.Ledger) bool {
	return a == b || a.Configuration == b.Configuration && SameOverlays(site, a, b) && !slices.ContainsFunc(site.Discoveries, func(d config.Discovery) bool {
		x, y := a.Discovered[d.Name], b.Discovered[d.Name]
		return len(x.Found)+len(y.Found) > 0 && !reflect.DeepEqual(x.Found, y.Found) || (x.Failure == "") != (y.Failure == "")
	})
}

// OverlaysChanged is why a run stops sending commands once an overlay has changed.
const OverlaysChanged = "an overlay has changed a node's needs since the plan was made"

// ErrOverlaysChanged refuses a run before its first step.
var ErrOverlaysChanged = errors.New(OverlaysChanged + ". Nothing was switched; plan again")

// SameOverlays takes a node under its old name and its new one as the same, since a run renames the overlays as it begins.
func SameOverlays(site *config.Site, a, b *state.Ledger) bool {
	return len(a.Overlays)+len(b.Overlays) == 0 || reflect.DeepEqual(a.Overlays, b.Overlays) ||
		reflect.DeepEqual(RenamedOverlays(site, a.Overlays), RenamedOverlays(site, b.Overlays))
}

// RenamedOverlays returns a copy of overlays with the nodes under their present names.
func RenamedOverlays(site *config.Site, overlays []state.Overlay) []state.Overlay {
	overlays = slices.Clone(overlays)
	for i := range overlays {
		o := &overlays[i]
		o.Node, o.AnyOf = site.PresentName(o.Node), slices.Clone(o.AnyOf)
		for j, list := range o.AnyOf {
			o.AnyOf[j] = site.PresentList(list)
		}
	}
	return overlays
}
