package config

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config/calibration"
	"github.com/napctl/napctl/internal/config/internal/decode"
	"github.com/napctl/napctl/internal/config/internal/diag"
	"github.com/napctl/napctl/internal/config/internal/management"
	"github.com/napctl/napctl/internal/config/internal/syntax"
	"github.com/napctl/napctl/internal/managers/policy"
	"github.com/napctl/napctl/internal/util/collect"
	"github.com/napctl/napctl/internal/util/nodeset"
	"github.com/napctl/napctl/internal/util/phrase"
)

// Cap is a cap block: a limit on what some nodes may draw together.
type Cap struct {
	Name  string
	Nodes []fleet.NodeID
	// Watts is the limit, unless Condition has a Count, which is then the limit in watts.
	Watts  fleet.Milliwatts
	During fleet.Schedule
	// Condition is nil for a cap that follows no signal. Such a cap is raised or lifted only once it has been higher at
	// every reading for ReleaseAfter.
	Condition    *policy.Condition
	ReleaseAfter time.Duration
}

// Subject names the cap in a message, as in cap "rack3".
func (c Cap) Subject() string { return fmt.Sprintf("cap %q", c.Name) }

var capBlock = blockType{
	names: []string{"cap"}, decode: decodeCaps, decodeLast: true,
	digest: func(d *digester, s *Site) {
		for _, c := range s.Caps {
			r := record{}.list("nodes", s.Fleet.Names(c.Nodes)).number("watts", int64(c.Watts)).number("release_after", int64(c.ReleaseAfter))
			d.addNamed("cap", c.Name, append(unordered(r, "during", c.During, windowRecord), jsonRecord(c.Condition)...))
		}
	},
}

var capSchema = decode.Schema{Attributes: []string{"nodes", "watts", "when", "for", "release_after"}, Blocks: []string{"during"}}

const defaultReleaseAfter = 5 * time.Minute

// MaxCapWatts bounds a cap.
const MaxCapWatts = 1e9

func decodeCaps(l *loader, blocks []*syntax.Block) {
	l.site.OwnNodes = l.nodes.OwnNodes()
	seen := map[string]diag.Pos{}
	for _, block := range blocks {
		c, errorsBefore := Cap{Nodes: l.site.OwnNodes}, l.Report.Errors()
		c.Name, _ = l.UniqueLabel(block, "NAME", seen)
		body := l.Check(block, capSchema, "A cap")
		if body.Attribute("nodes") != nil {
			c.Nodes = l.nodes.NamesType.Value(body, "nodes")
		}
		c.During = l.during.Decode(body.Blocks)
		applies := c.decodeLimit(l, body)
		if l.Report.Errors() == errorsBefore {
			l.checkCap(block.Pos, body.PosOf("watts"), c)
		}
		if applies {
			l.site.Caps = append(l.site.Caps, c)
		}
	}
	slices.SortFunc(l.site.Caps, func(a, b Cap) int { return fleet.CompareNames(a.Name, b.Name) })
	l.checkManagersCaps()
}

// decodeLimit returns false for a cap whose when is always false.
func (c *Cap) decodeLimit(l *loader, body decode.Body) (applies bool) {
	condition := &policy.Condition{
		When: l.plannedExpr(body.Attribute("when"), policy.Bool), Count: l.plannedExpr(body.Require("watts"), policy.Number), For: management.HoldsFor(body),
	}
	if watts := condition.Count; watts != nil && watts.Op == policy.Constant {
		if watts.Value.Number < 0 || watts.Value.Number > MaxCapWatts {
			l.Report.Errorf(body.PosOf("watts"), "Invalid watts", "watts must be a number from 0 to %d, such as 17000 for 17 kW.", int(MaxCapWatts))
		}
		c.Watts, condition.Count = fleet.FromWatts(watts.Value.Number), nil
	}
	applies = true
	if when := condition.When; when != nil && when.Op == policy.Constant {
		applies, condition.When, condition.For = when.Value.Number != 0, nil, 0
	}
	if condition.When != nil || condition.Count != nil {
		c.Condition, c.ReleaseAfter = condition, decode.Duration.Or(body, "release_after", defaultReleaseAfter)
	} else if body.Attribute("release_after") != nil && body.Attribute("when") == nil {
		l.Report.Errorf(body.PosOf("release_after"), "Invalid release_after", "The cap follows no signal, so it is never released. Remove release_after.")
	}
	return applies
}

func (l *loader) checkCap(block, watts diag.Pos, c Cap) {
	nodes := l.inventory.Nodes
	if len(c.Nodes) == 0 && len(l.site.Discoveries) == 0 {
		l.Report.Warnf(block, "Cap has no effect", "It has no nodes. Name some, with nodes.")
	}
	lowest := c.Watts
	if c.Condition != nil && c.Condition.Count != nil {
		lowest = fleet.FromWatts(lowestChoice(c.Condition.Count))
	}
	if unrated := unratedAmong(nodes, l.nodes.Declared, c.Nodes); unrated != "" {
		l.Report.Errorf(block, "Missing peak_watts", "%s. Give each such node a peak_watts, which may be 0, or leave it out of the cap.", unrated)
	} else if fault := BelowFloor(nodes, c.Nodes, lowest); fault != "" {
		l.Report.Errorf(watts, "Cap too low", "%s. Raise watts, or leave such nodes out of the cap.", fault)
	}
}

// lowestChoice returns the lowest constant that the conditionals of an expression may choose, or MaxCapWatts.
func lowestChoice(e *policy.Expr) float64 {
	switch {
	case e.Op == policy.Constant:
		return e.Value.Number
	case e.Op == policy.Call && e.Name == "?":
		return min(lowestChoice(e.Args[1]), lowestChoice(e.Args[2]))
	default:
		return MaxCapWatts
	}
}

// checkManagersCaps checks the nodes of each object whose manager may set a cap.
func (l *loader) checkManagersCaps() {
	model := l.site.Management
	if model == nil || model.Cycle() != nil {
		return
	}
	for _, block := range syntax.BlocksOf(l.blocks, "mo") {
		object := model.Object(cmp.Or(append(block.Labels, "")...))
		if object == nil || model.Classes[object.Class] == nil || model.Classes[object.Class].Manager == nil || !model.MayCall(model.Classes[object.Class], "", "cap") {
			continue
		}
		ids := object.Nodes
		if len(ids) == 0 {
			ids = l.site.OwnNodes
		}
		if unrated := unratedAmong(l.inventory.Nodes, l.nodes.Declared, ids); unrated != "" {
			l.Report.Errorf(block.Pos, "Missing peak_watts", "Its manager may set a cap. %s. Give each such node a peak_watts, which may be 0.", unrated)
		}
	}
}

// unratedAmong says which of a cap's nodes have no declared peak, if any have none.
func unratedAmong(nodes []fleet.Node, declared []calibration.Declared, ids []fleet.NodeID) string {
	unrated := collect.Filter(ids, func(id fleet.NodeID) bool { return !declared[id].Figures[calibration.PeakWatts].IsSet })
	if len(unrated) == 0 {
		return ""
	}
	return "A cap counts each node at its declared peak_watts, or its highest level's, and these nodes have neither: " +
		diag.Names(collect.Map(unrated, func(id fleet.NodeID) string { return nodes[id].Name }))
}

// BelowFloor says why no plan could ever get some nodes under a cap, if none could.
func BelowFloor(nodes []fleet.Node, ids []fleet.NodeID, watts fleet.Milliwatts) string {
	var alwaysOn, standby fleet.Milliwatts
	var names []string
	for _, id := range ids {
		if node := &nodes[id]; node.AlwaysOn {
			alwaysOn, names = alwaysOn+node.HighestWatts(), append(names, node.Name)
		} else {
			standby += node.StandbyWatts
		}
	}
	switch {
	case alwaysOn+standby <= watts:
		return ""
	case alwaysOn == 0:
		return fmt.Sprintf("The cap is %s, and its nodes draw %s when they are all off", watts.Describe(), standby.Describe())
	default:
		return fmt.Sprintf("The cap is %s, and the always_on nodes under it (%s) count as %s", watts.Describe(), diag.Names(names), alwaysOn.Describe()) +
			phrase.If(standby > 0, fmt.Sprintf(", and the others as %s when they are off", standby.Describe()))
	}
}

// ObjectionToCap says, in a sentence, why some nodes cannot have a cap of so many watts, if they cannot.
func (s *Site) ObjectionToCap(ids []fleet.NodeID, watts fleet.Milliwatts) string {
	ids = nodeset.Of(ids)
	return cmp.Or(unratedAmong(s.Fleet.Nodes, s.Declared, ids), BelowFloor(s.Fleet.Nodes, ids, watts))
}
