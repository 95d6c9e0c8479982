package accounts

import (
	"cmp"
	"slices"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config/calibration"
)

// keptLows is how many hours of running a node's measured idle draw is found from.
const keptLows = 48

// track is all that a Book knows of one node.
type track struct {
	State       powerState
	IsShadowOff bool
	// Idle is the idle draw by the readings, or 0. Lows has what it is found from.
	Idle fleet.Milliwatts
	Lows []fleet.Milliwatts

	Today        nodeDay
	Details      nodeDetails
	Watts, Inlet gauge
	// BootDraw is the last reading in the boot that is under way, or 0.
	BootDraw fleet.Milliwatts

	// terms is nil for a node that is not in the configuration. labels is its index into the day's labels.
	terms  *NodeTerms
	labels int32
	// idleDraws and readyDraws have this hour's readings of the node with no work, and with or without it.
	idleDraws, readyDraws []fleet.Milliwatts
}

// noteDraw takes a reading, or 0 for a gap.
func (t *track) noteDraw(now instant, draw fleet.Milliwatts) {
	class, status, hadReading := t.State.class(), t.State.Status, t.Watts.Until > now
	t.Watts.set(now, int64(draw), draw > 0 && class == running)
	t.BootDraw = 0
	switch {
	case class == booting:
		t.BootDraw = draw
	case draw == 0 && hadReading:
		t.findIdle(0)
	case draw > 0 && class == running && status.has(IsReady) && !status.has(IsApportioned):
		t.readyDraws = append(t.readyDraws, draw)
		if !status.has(IsBusy) {
			t.idleDraws = append(t.idleDraws, draw)
		}
		if t.idleDraw() == 0 {
			t.findIdle(0)
		}
	}
}

// findIdle works the idle draw out again. It keeps the old figure if the new one is within a share of it, which spares a segment.
func (t *track) findIdle(tolerance float64) {
	lows := slices.Clone(t.Lows)
	if len(t.idleDraws) > 0 {
		lows = append(lows, lowLevel(t.idleDraws))
	}
	if len(lows) == 0 {
		return
	}
	if idle := lowLevel(lows); float64(max(idle-t.Idle, t.Idle-idle)) > tolerance*float64(idle) {
		t.Idle = idle
	}
}

// endHour rolls up the hour's readings for the idle draw and for a calibration.
func (t *track) endHour() {
	if len(t.idleDraws) > 0 {
		low := lowLevel(t.idleDraws)
		t.Details.Lows, t.Lows = append(t.Details.Lows, low), append(t.Lows[max(len(t.Lows)+1-keptLows, 0):], low)
		t.idleDraws = t.idleDraws[:0]
		if t.State.Power == fleet.On {
			t.findIdle(0.05)
		}
	}
	if len(t.readyDraws) > 0 {
		t.Details.Highs, t.readyDraws = append(t.Details.Highs, highLevel(t.readyDraws)), t.readyDraws[:0]
	}
}

// idleDraw is what the node would draw if it were on with no work. Unless napctl can tell when that is so, the readings
// may all be of a node at work, and so they can lower the configured draw but not raise it.
func (t *track) idleDraw() fleet.Milliwatts {
	idle := cmp.Or(t.Idle, t.terms.Watts)
	if t.terms.Watts > 0 && !t.terms.TellsIdle {
		idle = min(idle, t.terms.Watts)
	}
	return max(idle, t.terms.StandbyWatts)
}

// activityIn returns what the node draws and saves in a class. A boot with no reading is taken at the node's peak.
func (t *track) activityIn(class Class) activity {
	if t.terms == nil {
		return activity{}
	}
	c, idle := activity{Class: class, Labels: t.labels, Draw: t.terms.StandbyWatts}, t.idleDraw()
	switch class {
	case running:
		c.Draw, c.Cost = idle, t.terms.CostPerHour
	case booting:
		c.Draw, c.IsMeasured, c.Cost = cmp.Or(t.BootDraw, max(idle, t.terms.PeakWatts)), t.BootDraw > 0, t.terms.CostPerHour
		if t.State.IsWoken && idle > 0 {
			c.Saving = idle - c.Draw
		}
	case Asleep:
		c.Saving, c.Cost = idle-t.terms.StandbyWatts, t.terms.CostPerHour
		c.IsUnderrated = idle == 0 && c.Cost == 0 || t.Idle > idle && calibration.Watts.IsFar(idle.Watts(), t.Idle.Watts())
	}
	return c
}

// restate begins new segments if the node's activity has changed.
func (t *track) restate(now instant, at offset, isStart, hasShadow bool) {
	class := t.State.class()
	if class != running || t.terms == nil {
		t.Watts.set(now, 0, false)
	}
	if class != booting {
		t.BootDraw = 0
	}
	if class == Asleep && lastActivity(t.Today.Actual).Class.isOn() {
		t.findIdle(0)
	}
	isStart = isStart || class == running && lastActivity(t.Today.Actual).Class == booting
	actual := segment{At: at, Activity: t.activityIn(class), IsStart: isStart && t.terms != nil}
	t.Today.Actual = withSegment(t.Today.Actual, actual)
	shadow := segment{At: at}
	if hasShadow && t.terms != nil {
		shadow = t.shadowOf(actual)
	}
	t.Today.Shadow = withSegment(t.Today.Shadow, shadow)
}

// shadowOf returns the segment that the node would begin in the place of an actual one. A dry run's steps take no time, so
// the energy of a real start or stop is added as an overhead.
func (t *track) shadowOf(actual segment) segment {
	if !actual.Activity.Class.isOn() {
		return actual
	}
	was := lastActivity(t.Today.Shadow).Class
	if !t.IsShadowOff {
		if was == Asleep && !actual.IsStart {
			actual.IsStart = true
			actual.OverheadWh = float32(max(t.terms.PeakWatts-t.idleDraw(), 0).Watts() * t.terms.StartTakes.Hours())
		}
		return actual
	}
	asleep := segment{At: actual.At}
	if was.isOn() {
		t.findIdle(0)
		asleep.OverheadWh = float32((t.idleDraw() - t.terms.StandbyWatts).Watts() * t.terms.StopTakes.Hours())
	}
	asleep.Activity = t.activityIn(Asleep)
	return asleep
}

func lastActivity(segments []segment) activity {
	if len(segments) == 0 {
		return activity{}
	}
	return segments[len(segments)-1].Activity
}

func withSegment(segments []segment, next segment) []segment {
	if next.Activity == lastActivity(segments) && !next.IsStart {
		return segments
	}
	return append(segments, next)
}

// runningTime returns for how long the node was in the class running between two offsets, the later of which is the present.
func (t *track) runningTime(from, to offset) (length instant) {
	for _, s := range slices.Backward(t.Today.Actual) {
		if s.Activity.Class == running {
			length += instant(to - max(s.At, from))
		}
		if s.At <= from {
			break
		}
		to = s.At
	}
	return length
}
