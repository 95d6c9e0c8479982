package accounts

import (
	"math"
	"slices"
	"strconv"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config/calibration"
	"github.com/napctl/napctl/internal/util/collect"
)

// Survey gathers from days what a calibration is made from.
type Survey struct {
	// resolve finds the node that a stored name stands for.
	resolve func(name string) (fleet.NodeID, bool)
	nodes   []nodeDetails
	// hottest has the highest inlet of each node that has had a reading, in tenths of a degree Celsius.
	hottest map[fleet.NodeID]int64
}

// NewSurvey is for a fleet of some number of nodes.
func NewSurvey(nodes int, resolve func(name string) (fleet.NodeID, bool)) *Survey {
	return &Survey{resolve, make([]nodeDetails, nodes), map[fleet.NodeID]int64{}}
}

// Add takes a day with its details.
func (s *Survey) Add(d *Day) {
	for i, details := range d.details {
		if id, found := s.resolve(d.Nodes[i].Name); found {
			all := &s.nodes[id]
			all.Lows, all.Highs = append(all.Lows, details.Lows...), append(all.Highs, details.Highs...)
			all.Starts, all.Stops = append(all.Starts, details.Starts...), append(all.Stops, details.Stops...)
			for bucket, share := range details.Inlet.Shares {
				if hottest, isKnown := s.hottest[id]; share > 0 && (!isKnown || details.Inlet.Peaks[bucket] > hottest) {
					s.hottest[id] = details.Inlet.Peaks[bucket]
				}
			}
		}
	}
}

// Calibrated is what a survey has found of one node.
type Calibrated struct {
	// Findings is by calibration.Attribute.
	Findings [len(calibration.Attributes)]Finding
	// HottestInlet is in degrees Celsius, or nil.
	HottestInlet *float64
}

// Finding is what is known of one attribute of a node. Its values are in watts or in seconds.
type Finding struct {
	Declared calibration.Figure
	// Measured is the node's own figure. Low and High are the 10th and the 90th percentile of the Count values that it is from,
	// which are hours for a draw, and steps for a time.
	Measured  calibration.Figure
	Low, High float64
	Count     int
	// Chosen goes into the calibration. IsMedian says that it is the median of the node's block. Where nothing
	// new is known, it is the figure of the calibration in force, which a person may have entered.
	Chosen   calibration.Figure
	IsMedian bool
}

// IsFar reports whether the node's declared value is far from its own measured one.
func (f Finding) IsFar(a calibration.Attribute) bool {
	return f.Declared.IsSet && f.Measured.IsSet && a.IsFar(f.Declared.Value, f.Measured.Value)
}

// nearMedian is how near to its block's median a node must be in order to take that median. Nodes that differ only by
// noise then get equal figures, so that no plan swaps one for another.
const nearMedian = 0.05

// Calibrate returns the findings by NodeID.
func (s *Survey) Calibrate(declared []calibration.Declared) []Calibrated {
	nodes, blocks := make([]Calibrated, len(s.nodes)), map[fleet.NodeID][]*Calibrated{}
	for id := range nodes {
		details, node := &s.nodes[id], &nodes[id]
		node.Findings = [...]Finding{
			calibration.Watts: findDraw(details.Lows, lowLevel), calibration.PeakWatts: findDraw(details.Highs, highLevel),
			calibration.StartTakes: findTime(details.Starts), calibration.StopTakes: findTime(details.Stops),
		}
		for a := range node.Findings {
			node.Findings[a].Declared, node.Findings[a].Chosen = declared[id].Figures[a], declared[id].InFile[a]
		}
		if hottest, isKnown := s.hottest[fleet.NodeID(id)]; isKnown {
			node.HottestInlet = new(float64(hottest) / 10)
		}
		blocks[declared[id].Block] = append(blocks[declared[id].Block], node)
	}
	for _, block := range blocks {
		for _, a := range calibration.Attributes {
			chooseFor(block, a)
		}
	}
	return nodes
}

func chooseFor(block []*Calibrated, a calibration.Attribute) {
	var values []float64
	for _, node := range block {
		if measured := node.Findings[a].Measured; measured.IsSet {
			values = append(values, measured.Value)
		}
	}
	if len(values) == 0 {
		return
	}
	slices.Sort(values)
	// With an even count it is one of the two middle values, so that a block of two kinds of machine gets no figure in between.
	median := values[len(values)/2]
	for _, node := range block {
		switch f := &node.Findings[a]; {
		case f.Measured.IsSet && math.Abs(f.Measured.Value-median) > nearMedian*median:
			f.Chosen = f.Measured
		case f.Measured.IsSet || !f.Declared.IsSet:
			f.Chosen, f.IsMedian = calibration.Figure{Value: median, IsSet: true}, len(block) > 1
		}
	}
}

func findDraw(draws []fleet.Milliwatts, level func([]fleet.Milliwatts) fleet.Milliwatts) Finding {
	if len(draws) == 0 {
		return Finding{}
	}
	value := level(draws).Watts()
	return newFinding(value, collect.Map(draws, fleet.Milliwatts.Watts), threeDigits)
}

func findTime(milliseconds []int32) Finding {
	if len(milliseconds) == 0 {
		return Finding{}
	}
	slices.Sort(milliseconds)
	seconds := collect.Map(milliseconds, func(ms int32) float64 { return float64(ms) / 1000 })
	return newFinding(seconds[len(seconds)/2], seconds, func(value float64) float64 {
		if value < 10 {
			return math.Round(10*value) / 10
		}
		return math.Round(value)
	})
}

func newFinding(value float64, sorted []float64, round func(float64) float64) Finding {
	tenth := len(sorted) / 10
	return Finding{
		Measured: calibration.Figure{Value: round(value), IsSet: true},
		Low:      round(sorted[tenth]), High: round(sorted[len(sorted)-1-tenth]), Count: len(sorted),
	}
}

func threeDigits(value float64) float64 {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(value, 'e', 2, 64), 64) // It has just been formatted.
	return rounded
}
