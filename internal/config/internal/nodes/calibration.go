package nodes

import (
	"maps"
	"slices"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config/calibration"
	"github.com/napctl/napctl/internal/config/internal/decode"
	"github.com/napctl/napctl/internal/config/internal/diag"
	"github.com/napctl/napctl/internal/config/internal/eval"
	"github.com/napctl/napctl/internal/config/internal/syntax"
)

// calibrator gives each node the measured figures that its block leaves unset.
type calibrator struct {
	// pos is that of settings.calibration.
	pos    diag.Pos
	byName map[string]calibration.Figures
	// isInvalid says that the file's error has been reported, so that any node may have figures.
	isInvalid bool
}

// load reads the file that a settings block names. The nodes need it before the rest of that block is decoded.
func (c *calibrator) load(d *decode.Decoder, settings []*syntax.Block) {
	if len(settings) == 0 || settings[0].Attribute("calibration") == nil {
		return
	}
	attribute := settings[0].Attribute("calibration")
	path, text, status := d.ReadFileOf(attribute)
	c.pos, c.isInvalid = attribute.Pos, status == decode.Invalid
	if status != decode.Set {
		return
	}
	var err error
	if c.byName, err = calibration.Parse(text); err != nil {
		c.isInvalid = true
		d.Report.Errorf(c.pos, "Invalid calibration", "In %.200q, %v. Correct the file, or write it again with `napctl calibrate --out`.", path, err)
	}
}

// warnOfStrangers catches a node that has been renamed, and has so lost its figures.
func (c *calibrator) warnOfStrangers(report *diag.Report, inventory *Inventory) {
	strangers := slices.DeleteFunc(slices.SortedFunc(maps.Keys(c.byName), fleet.CompareNames), func(name string) bool {
		_, isNode := inventory.IDs[name]
		return isNode || inventory.MayBeHidden(name)
	})
	if len(strangers) > 0 {
		report.Warnf(c.pos, "Calibration of unknown nodes", "The file has figures for %s, and no node is named so. "+
			"Correct the file, or write it again with `napctl calibrate --out`.", diag.Names(strangers))
	}
}

// declaredFigures is called once the node has its declared draws and times. hasWatts says that something has set its idle draw.
func (f *nodeFields) declaredFigures(node *fleet.Node, each *eval.Each, hasWatts bool) calibration.Figures {
	timeOf := func(field *decode.Field[time.Duration]) calibration.Figure {
		length, status := field.Get(each)
		return calibration.Figure{Value: length.Seconds(), IsSet: status != decode.Unset}
	}
	_, peak := f.load.peakWatts.Get(each)
	return calibration.Figures{
		calibration.Watts:      {Value: node.Watts.Watts(), IsSet: hasWatts},
		calibration.PeakWatts:  {Value: node.PeakWatts.Watts(), IsSet: peak != decode.Unset || len(node.LoadWatts)+len(node.Levels) > 0},
		calibration.StartTakes: timeOf(f.startTakes),
		calibration.StopTakes:  timeOf(f.stopTakes),
	}
}

// apply fills in what is not declared, and warns of a declared value that is far from the measured one.
func (c *calibrator) apply(body decode.Body, node *fleet.Node, declared calibration.Figures) {
	for a, measured := range c.byName[node.Name] {
		attribute := calibration.Attribute(a)
		switch {
		case !measured.IsSet:
		case declared[a].IsSet:
			if attribute.IsFar(declared[a].Value, measured.Value) {
				pos := body.PosOf(attribute.String())
				// The negative column is a key of its own for each attribute, so that a warning hides no error on its line.
				body.Report.AddFor(diag.Pos{File: pos.File, Line: pos.Line, Column: -1000 - a}, node.Name, diag.Warnf(pos, "Declared "+attribute.String()+" is far off",
					"%s is %s, and the calibration has %s. Remove the declared value to use the measured one.",
					attribute, attribute.Format(declared[a].Value), attribute.Format(measured.Value)))
			}
		case attribute == calibration.Watts:
			node.Watts = max(measured.Draw(), node.StandbyWatts)
			if declared[calibration.PeakWatts].IsSet {
				node.Watts = min(node.Watts, node.PeakWatts)
			}
		case attribute == calibration.PeakWatts:
			node.PeakWatts = max(measured.Draw(), node.Watts)
		case attribute == calibration.StartTakes:
			node.StartTakes = measured.Duration()
		default:
			node.StopTakes = measured.Duration()
		}
	}
}
