package accounts

import (
	"math"
	"time"

	"github.com/napctl/napctl/fleet"
)

// leastShare is how much of an hour must have readings for their mean to stand for it.
const leastShare = 0.9

// Hour is the mean of each stored reading over an hour, or over the part of one that the accounts have.
type Hour struct {
	From time.Time
	// Watts is by NodeID, and has a node's standby watts for the time that it was off. IsEstimated marks the nodes that ran
	// with no readings, whose configured watts stand in.
	Watts       []float64
	IsEstimated []bool
	// Inlets is by NodeID, in °C. It is NaN for a node that gave too few readings, as one does that was off for a while.
	Inlets []float64
	// NodesOn is the mean number of nodes that were on.
	NodesOn float64
	// Meters is in watts. It leaves out those that gave too few readings, and so does Signals.
	Meters, Signals map[string]float64
}

// Hours returns the hours of a day that has its details, for a fleet of some number of nodes.
func (d *Day) Hours(nodes int, resolve func(name string) (fleet.NodeID, bool)) []Hour {
	hours := make([]Hour, len(d.Ends))
	from := offset(0)
	for bucket, to := range d.Ends {
		h := Hour{
			From: d.timeAt(from), Watts: make([]float64, nodes), IsEstimated: make([]bool, nodes), Inlets: make([]float64, nodes),
			Meters: meansAt(d.Meters, bucket, 1000), Signals: meansAt(d.Signals, bucket, signalUnit),
		}
		covered := make([]offset, nodes)
		for id := range h.Inlets {
			h.Inlets[id] = math.NaN()
		}
		for i := range d.Nodes {
			id, found := resolve(d.Nodes[i].Name)
			if !found {
				continue
			}
			covered[id] += h.addNode(id, &d.Nodes[i], bucket, from, to)
			if tenths, share := d.details[i].Inlet.at(bucket); share >= leastShare {
				h.Inlets[id] = tenths / 10
			}
		}
		for id, known := range covered {
			h.IsEstimated[id] = float64(known) < leastShare*float64(to-from)
		}
		hours[bucket], from = h, to
	}
	return hours
}

// addNode returns for how much of the bucket the node's draw is known: it was off, or booting, or measured.
func (h *Hour) addNode(id fleet.NodeID, node *nodeDay, bucket int, from, to offset) (known offset) {
	mean, share := node.Watts.at(bucket)
	for i, s := range node.Actual {
		end := to
		if i+1 < len(node.Actual) {
			end = min(end, node.Actual[i+1].At)
		}
		length, draw := max(end-max(s.At, from), 0), s.Activity.Draw.Watts()
		switch class := s.Activity.Class; {
		case class == running && share > 0:
			draw, known = mean/1000, known+offset(float64(length)*share)
		case class != running && class != unrecorded && class != neverRead:
			known += length
		}
		part := float64(length) / float64(to-from)
		h.Watts[id] += part * draw
		if s.Activity.Class.isOn() {
			h.NodesOn += part
		}
	}
	return known
}

func meansAt(series []meterDay, bucket int, unit float64) map[string]float64 {
	means := map[string]float64{}
	for _, each := range series {
		if mean, share := each.Watts.at(bucket); share >= leastShare {
			means[each.Name] = mean / unit
		}
	}
	return means
}
