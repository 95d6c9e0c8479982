// Package accounts keeps a site's energy accounts: what each node did and drew, and at which rates. It does no I/O.
//
// A [Book] is fed the journal's entries and the [Frame]s that runs record, in order of time. It rolls the readings up by
// the hour, and turns out a [Day] at each midnight in UTC. A Day has all that a report needs, and is never written again.
// The time that is still open goes through a Book in the same way, so closing it changes no figure. A [Report] adds up
// days, and a [Survey] finds the figures of a calibration in them.
//
// Frame, Book and Day are stored with encoding/gob, so the names of their fields and the values of their constants are
// part of the state's format.
package accounts

import (
	"strings"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/energy"
)

// instant is a time in milliseconds since 1970, and offset is one in milliseconds since the beginning of a Day.
type (
	instant int64
	offset  int32
)

const (
	minute instant = 60_000
	hour           = 60 * minute
	day            = 24 * hour
)

func instantOf(t time.Time) instant { return instant(t.UnixMilli()) }

func (i instant) time() time.Time { return time.UnixMilli(int64(i)).UTC() }

// Day is the accounts of one day in UTC, or of a part of one.
type Day struct {
	From instant
	// Ends has the end of each bucket by which the readings are rolled up. A bucket is an hour, except in a day that is still open.
	Ends []offset
	// Rates begins at the offset 0.
	Rates  []rateChange
	Labels []Labels
	Nodes  []nodeDay
	Meters []meterDay
	// Signals has each signal's values in the place of watts, times signalUnit.
	Signals []meterDay
	// details is by index into Nodes. It is stored apart, so that a report need not unpack it.
	details []nodeDetails
}

// Interval returns the time that the day covers.
func (d *Day) Interval() energy.Interval {
	return energy.Interval{From: d.From.time(), To: d.timeAt(d.length())}
}

func (d *Day) length() offset {
	if len(d.Ends) == 0 {
		return 0
	}
	return d.Ends[len(d.Ends)-1]
}

func (d *Day) timeAt(at offset) time.Time { return (d.From + instant(at)).time() }

// offsetOf gives a time outside the day as the day's beginning or end.
func (d *Day) offsetOf(t time.Time) offset {
	return offset(min(max(instantOf(t)-d.From, 0), instant(d.length())))
}

// rateChange has the site's rates from an instant on.
type rateChange struct {
	At offset
	energy.Prices
	// Cooling is the coolers' watts for each watt of the nodes'.
	Cooling float64
}

// Labels is what a report groups a node by.
type Labels struct {
	Tags []string
	Rack string
}

type nodeDay struct {
	Name string
	// FirstName is set for a node that has been renamed, so that a report counts it once.
	FirstName string
	// Actual is what the node did, and Shadow what it would have done had the dry runs been real.
	Actual, Shadow []segment
	// Watts is in milliwatts. Its shares are of the time in the class running.
	Watts rollup
}

type nodeDetails struct {
	// Lows and Highs have the lowest idle draw and the highest draw of each hour that had such readings.
	Lows, Highs []fleet.Milliwatts
	// Starts and Stops have the length of each step that succeeded, in milliseconds.
	Starts, Stops []int32
	// Inlet is in tenths of a degree Celsius.
	Inlet rollup
}

// signalUnit is what a signal's value is multiplied by to be stored as a whole number. A value above maxSignal is a gap.
const signalUnit, maxSignal = 1e6, 1e12

type meterDay struct {
	Name string
	// Watts is in milliwatts.
	Watts rollup
}

// rollup has a sensor's readings by bucket. The lists leave out the last buckets if those have no readings.
type rollup struct {
	Means []int64
	// Shares says for how much of each bucket there were readings, from 0 to wholeShare.
	Shares []uint16
	// Peaks has the highest reading of each bucket. It is empty for a node's watts, which have nodeDetails.Highs.
	Peaks []int64
}

const wholeShare = 50_000

// at returns a bucket's mean, and the share of the bucket that had readings, from 0 to 1.
func (r *rollup) at(bucket int) (mean, share float64) {
	if bucket >= len(r.Shares) {
		return 0, 0
	}
	return float64(r.Means[bucket]), float64(r.Shares[bucket]) / wholeShare
}

// segment is what a node does from an instant on, until the next segment or the end of the day.
type segment struct {
	At       offset
	Activity activity
	// IsStart says that the segment begins as a start ends, with the node on.
	IsStart bool
	// OverheadWh is what a start or a stop in the shadow would have taken, beyond the segments' draws.
	OverheadWh float32
}

// activity is the part of a segment that lasts.
type activity struct {
	Class Class
	// Labels is an index into Day.Labels.
	Labels int32
	// Draw applies wherever there are no readings. It is itself a reading if IsMeasured is set.
	Draw       fleet.Milliwatts
	IsMeasured bool
	// Saving is how much less the node draws than if it were always on. It is negative in a boot.
	Saving fleet.Milliwatts
	// IsUnderrated says that Saving rests on watts that are missing, or far below the node's readings.
	IsUnderrated bool
	// Cost is for an hour. A node that is on pays it, and one that is asleep saves it.
	Cost fleet.Money
}

// Class says whether a node is on and, if it is off, why.
type Class uint8

const (
	// unrecorded is for a node that is not in the configuration, and for the shadow while there are no dry runs.
	unrecorded Class = iota
	neverRead
	running
	booting
	// Asleep is a node that napctl has switched off because nothing needed it. No other class saves anything.
	Asleep
	// Dead is a node that is off and has failed to start, or that was off and can no longer be read.
	Dead
	// Absent is a node that is held as absent.
	Absent
	// Stopped is a node that is off for any other reason: a person stopped it or holds it, or it was off when it was first read.
	Stopped
	classes
)

func (c Class) isOn() bool { return c == running || c == booting }

// labelIndex finds labels in a day's list, and adds those that it lacks.
type labelIndex struct {
	day   *Day
	byKey map[string]int32
}

func newLabelIndex(d *Day) labelIndex {
	index := labelIndex{d, map[string]int32{}}
	for i, labels := range d.Labels {
		index.byKey[labels.key()] = int32(i)
	}
	return index
}

func (l Labels) key() string { return l.Rack + "\n" + strings.Join(l.Tags, "\n") }

func (index labelIndex) find(labels Labels) int32 {
	key := labels.key()
	if _, found := index.byKey[key]; !found {
		index.byKey[key], index.day.Labels = int32(len(index.day.Labels)), append(index.day.Labels, labels)
	}
	return index.byKey[key]
}
