package views

import (
	"bytes"
	"cmp"
	"encoding/csv"
	"fmt"
	"slices"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/accounts"
	"github.com/napctl/napctl/internal/config/calibration"
	"github.com/napctl/napctl/internal/util/collect"
	"github.com/napctl/napctl/internal/util/nodeset"
	"github.com/napctl/napctl/internal/util/phrase"
)

// Calibration is what `napctl calibrate` has found.
type Calibration struct {
	Fleet *fleet.Fleet
	// Nodes is by NodeID.
	Nodes []accounts.Calibrated
	// SavedAs is empty unless the file was written.
	SavedAs string
}

// HasFigures reports whether any node has a figure for the file.
func (c Calibration) HasFigures() bool {
	return slices.ContainsFunc(c.Nodes, func(node accounts.Calibrated) bool { return chosenFor(node) != calibration.Figures{} })
}

func chosenFor(node accounts.Calibrated) (figures calibration.Figures) {
	for a, finding := range node.Findings {
		figures[a] = finding.Chosen
	}
	return figures
}

func figureCell(a calibration.Attribute, figure calibration.Figure) string {
	return phrase.If(figure.IsSet, a.Format(figure.Value))
}

// File returns the table that settings.calibration reads. Nodes with equal figures share a row.
func (c Calibration) File() []byte {
	var rows groups[calibration.Figures, fleet.NodeID]
	for id, node := range c.Nodes {
		if figures := chosenFor(node); figures != (calibration.Figures{}) {
			rows.add(figures, fleet.NodeID(id))
		}
	}
	records := [][]string{{calibration.NodesColumn}}
	for _, a := range calibration.Attributes {
		records[0] = append(records[0], a.String())
	}
	for _, figures := range rows.keys {
		record := []string{textCell(nodeset.Fold(c.Fleet, rows.items[figures]))}
		for _, a := range calibration.Attributes {
			record = append(record, figureCell(a, figures[a]))
		}
		records = append(records, record)
	}
	var text bytes.Buffer
	_ = csv.NewWriter(&text).WriteAll(records) // A buffer takes any write.
	return text.Bytes()
}

// Calibrated shows a table for each attribute, with the nodes that get the same figure on one line.
func (t Text) Calibrated(c Calibration) error {
	if !c.HasFigures() {
		return t.say("%s", NothingMeasured+".")
	}
	p := t.page()
	for _, a := range calibration.Attributes {
		writeFindings(p, c, a)
	}
	var unmeasured []fleet.NodeID
	hottest := -1
	for id, node := range c.Nodes {
		if watts := node.Findings[calibration.Watts]; !watts.Chosen.IsSet && !watts.Declared.IsSet {
			unmeasured = append(unmeasured, fleet.NodeID(id))
		}
		if node.HottestInlet != nil && (hottest < 0 || *node.HottestInlet > *c.Nodes[hottest].HottestInlet) {
			hottest = id
		}
	}
	if len(unmeasured) > 0 {
		p.line("No watts are declared or measured for %s.", p.names(c.Fleet, unmeasured))
	}
	if hottest >= 0 {
		p.line("The hottest inlet was that of %s, at %s °C.", printable(c.Fleet.Nodes[hottest].Name), fixed(*c.Nodes[hottest].HottestInlet, 1))
	}
	if c.SavedAs == "" {
		p.line("To use these figures, save them with --out FILE.")
	} else {
		p.line("Saved in %s. With that file as `calibration` in the settings block, the next apply uses it for whatever a node leaves unset.", printable(c.SavedAs))
	}
	return t.show(p)
}

// NothingMeasured says why there is no calibration.
const NothingMeasured = "Nothing has been measured in that time. `napctl reconcile` and `napctl manage` read the sensors, even with --dry-run, and any start or stop is timed"

func writeFindings(p *page, c Calibration, a calibration.Attribute) {
	type key struct {
		chosen, declared            calibration.Figure
		isMedian, isMeasured, isFar bool
	}
	var rows groups[key, fleet.NodeID]
	for id, node := range c.Nodes {
		if f := node.Findings[a]; f.Chosen.IsSet {
			rows.add(key{f.Chosen, f.Declared, f.IsMedian, f.Measured.IsSet, f.IsFar(a)}, fleet.NodeID(id))
		}
	}
	if len(rows.keys) == 0 {
		return
	}
	// The warnings come first, since a long table is shortened.
	rows.keys = append(collect.Filter(rows.keys, func(k key) bool { return k.isFar }), collect.Filter(rows.keys, func(k key) bool { return !k.isFar })...)
	p.line("%s", bold.Render(a.String()+":"))
	p.table("  ", append([][]string{heading("NODES", "MEASURED", "SPREAD", "FROM", "DECLARED", "NOTES")}, firstRows(p, rows.keys, maxStepRows, func(k key) []string {
		row := []string{p.names(c.Fleet, rows.items[k]), a.Format(k.chosen.Value), "-", "-", "-", phrase.If(k.isMedian, "the block's median")}
		if k.isMeasured {
			row[2], row[3] = describeSpread(c, a, rows.items[k])
		} else {
			row[5] = "no readings, so " + cmp.Or(row[5], "kept from the calibration in force")
		}
		if k.declared.IsSet {
			row[4] = a.Format(k.declared.Value)
		}
		if k.isFar {
			row[5] = joinNonEmpty("; ", yellow.Render("Warning: the declared value is far off"), row[5])
		}
		return row
	})...))
	p.line("")
}

func describeSpread(c Calibration, a calibration.Attribute, ids []fleet.NodeID) (spread, from string) {
	all := c.Nodes[ids[0]].Findings[a]
	for _, id := range ids[1:] {
		f := c.Nodes[id].Findings[a]
		all.Low, all.High, all.Count = min(all.Low, f.Low), max(all.High, f.High), all.Count+f.Count
	}
	noun := map[calibration.Attribute]string{calibration.StartTakes: "start", calibration.StopTakes: "stop"}[a]
	if !a.IsTime() {
		noun = "hourly level"
	}
	return fmt.Sprintf("%s to %s", a.Format(all.Low), a.Format(all.High)), count(all.Count, noun)
}

type findingJSON struct {
	Value    *float64 `json:"value,omitempty"`
	IsMedian bool     `json:"block_median"`
	Measured *float64 `json:"measured,omitempty"`
	Low      *float64 `json:"low,omitempty"`
	High     *float64 `json:"high,omitempty"`
	Count    int      `json:"count"`
	Declared *float64 `json:"declared,omitempty"`
	IsFar    bool     `json:"declared_far_off"`
}

type calibratedJSON struct {
	Name         string      `json:"name"`
	Watts        findingJSON `json:"watts"`
	PeakWatts    findingJSON `json:"peak_watts"`
	StartSeconds findingJSON `json:"start_seconds"`
	StopSeconds  findingJSON `json:"stop_seconds"`
	HottestInlet *float64    `json:"hottest_inlet_celsius,omitempty"`
}

// Calibrated writes every node's findings.
func (j JSON) Calibrated(c Calibration) error {
	nodes := make([]calibratedJSON, len(c.Nodes))
	for id, node := range c.Nodes {
		of := func(a calibration.Attribute) findingJSON {
			f := node.Findings[a]
			return findingJSON{
				ifKnown(f.Chosen.Value, f.Chosen.IsSet), f.IsMedian, ifKnown(f.Measured.Value, f.Measured.IsSet), ifKnown(f.Low, f.Measured.IsSet),
				ifKnown(f.High, f.Measured.IsSet), f.Count, ifKnown(f.Declared.Value, f.Declared.IsSet), f.IsFar(a),
			}
		}
		nodes[id] = calibratedJSON{
			c.Fleet.Nodes[id].Name, of(calibration.Watts), of(calibration.PeakWatts), of(calibration.StartTakes), of(calibration.StopTakes), node.HottestInlet,
		}
	}
	return j.write(struct {
		FormatVersion int              `json:"format_version"`
		Nodes         []calibratedJSON `json:"nodes"`
		SavedAs       string           `json:"saved_as"`
	}{formatVersion, nodes, c.SavedAs})
}
