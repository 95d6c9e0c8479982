package accounts

import (
	"cmp"
	"slices"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/state"
)

const (
	// longestStep is how long a step that was not seen to end still explains the node's power.
	longestStep = hour
	// journalLag is how far the journal may be behind the records that a frame was made from.
	journalLag = 10 * minute
)

// standing follows whether a node is on, and why it is off.
type standing struct {
	Power fleet.Power
	// Changed is when Power last changed. OffAs is the class that the node has while it is off, unless Status says more.
	Changed instant
	OffAs   Class
	// Status is from the last frame, and from the holds that were journalled since.
	Status Status

	// StartBegan is set during a boot. IsWoken says that the boot ends a sleep, and so would not happen if the node were always on.
	StartBegan instant
	IsWoken    bool
	// HasFailed says that the last start failed, and that the node has not been ready since.
	HasFailed bool
	// StopBegan is when the last stop began, and StopsAs is the class that the node gets from it.
	StopBegan instant
	StopsAs   Class
}

func (s *standing) class() Class {
	switch {
	case s.Status.has(IsAbsent):
		return Absent
	case s.Power == fleet.Unknown:
		return neverRead
	case s.Power == fleet.On && s.StartBegan != 0:
		return booting
	case s.Power == fleet.On:
		return running
	case s.HasFailed || s.Status.has(IsUnreadable):
		return Dead
	case s.Status.has(IsHeld):
		return Stopped
	default:
		return s.OffAs
	}
}

func (s *standing) setPower(now instant, power fleet.Power) {
	if power == s.Power || power == fleet.Unknown {
		return
	}
	s.Power, s.Changed, s.OffAs = power, now, Stopped
	if power == fleet.Off {
		if s.StopBegan != 0 && now-s.StopBegan <= longestStep {
			s.OffAs = s.StopsAs
		}
		s.StartBegan, s.StopBegan = 0, 0
	}
}

// stepTimes has the length of a start or a stop that has just succeeded.
type stepTimes struct{ start, stop instant }

// noteEntry follows a journal entry, and reports whether it ends a start that has had no boot in the accounts.
func (s *standing) noteEntry(now instant, entry state.Entry) (isStart bool, took stepTimes) {
	switch entry.Action {
	case state.ActionOn:
		return s.noteStart(now, entry)
	case state.ActionOff, state.ActionCut:
		isUnderWay := s.StopBegan != 0 && now-s.StopBegan <= longestStep
		if entry.Event == state.Done && isUnderWay && s.Power == fleet.On {
			took.stop = max(now-s.StopBegan, 1)
		}
		// The cut of a forced stop is no new beginning. An end may have lost its beginning to history_retention.
		if entry.Event == state.Begun && entry.Action == state.ActionOff || !isUnderWay && entry.Event != state.Skipped {
			s.StopBegan, s.StopsAs = now, Asleep
			// Format 1 of the journal has only the command to tell by.
			if entry.Ordered || entry.Command == "stop" {
				s.StopsAs = Stopped
			}
		}
	case state.ActionHold:
		s.Status |= IsHeld
	case state.ActionUnhold:
		s.Status &^= IsHeld | IsAbsent
	}
	s.setPower(now, entry.Power)
	return false, took
}

func (s *standing) noteStart(now instant, entry state.Entry) (isStart bool, took stepTimes) {
	if entry.Event == state.Begun {
		// Another try at a node that has failed counts only if it works.
		if entry.Power == fleet.On && s.Power != fleet.On && !s.HasFailed {
			s.StartBegan, s.IsWoken = now, s.class() == Asleep
			s.setPower(now, fleet.On)
		}
		return false, took
	}
	if entry.Event == state.Done && s.StartBegan != 0 {
		took.start = max(now-s.StartBegan, 1)
	}
	isStart = entry.Power == fleet.On && s.Power != fleet.On && s.HasFailed
	if entry.Event != state.Skipped {
		s.HasFailed = entry.Event == state.Failed
	} else if entry.Power == fleet.Off && s.StartBegan != 0 && s.IsWoken {
		s.StopBegan, s.StopsAs = now, Asleep // The command was withdrawn, so the node sleeps on.
	}
	s.setPower(now, entry.Power)
	s.StartBegan = 0
	return isStart, took
}

// noteStatus follows a frame. It also mends a power that the journal has missed, as after an import with no history.
func (s *standing) noteStatus(now instant, status Status) {
	s.Status = status
	if s.Power == fleet.Unknown || now-s.Changed > journalLag && s.StartBegan == 0 {
		if status.has(IsOn) {
			s.setPower(now, fleet.On)
		} else if status.has(IsOff) {
			s.setPower(now, fleet.Off)
		}
	}
	if status.has(IsReady) {
		s.HasFailed = false
	}
	if now-s.StartBegan > longestStep || status.has(IsReady) && now-s.StartBegan > journalLag {
		s.StartBegan = 0
	}
}

// keptLows is how many hours of running a node's measured idle draw is found from.
const keptLows = 48

// track is all that a Book knows of one node.
type track struct {
	Standing    standing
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
	class, status, hadReading := t.Standing.class(), t.Standing.Status, t.Watts.Until > now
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

// findIdle works the idle draw out again. It keeps the old figure if the new one is within a share of it, which spares a spell.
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
		if t.Standing.Power == fleet.On {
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

// conductIn returns what the node draws and saves in a class. A boot with no reading is taken at the node's peak.
func (t *track) conductIn(class Class) conduct {
	if t.terms == nil {
		return conduct{}
	}
	c, idle := conduct{Class: class, Labels: t.labels, Draw: t.terms.StandbyWatts}, t.idleDraw()
	switch class {
	case running:
		c.Draw, c.Cost = idle, t.terms.CostPerHour
	case booting:
		c.Draw, c.IsMeasured, c.Cost = cmp.Or(t.BootDraw, max(idle, t.terms.PeakWatts)), t.BootDraw > 0, t.terms.CostPerHour
		if t.Standing.IsWoken && idle > 0 {
			c.Saving = idle - c.Draw
		}
	case Asleep:
		c.Saving, c.Cost = idle-t.terms.StandbyWatts, t.terms.CostPerHour
	}
	return c
}

// restate begins new spells if the node's conduct has changed.
func (t *track) restate(now instant, at offset, isStart, hasShadow bool) {
	class := t.Standing.class()
	if class != running || t.terms == nil {
		t.Watts.set(now, 0, false)
	}
	if class != booting {
		t.BootDraw = 0
	}
	if class == Asleep && lastConduct(t.Today.Actual).Class.isOn() {
		t.findIdle(0)
	}
	isStart = isStart || class == running && lastConduct(t.Today.Actual).Class == booting
	actual := spell{At: at, Conduct: t.conductIn(class), IsStart: isStart && t.terms != nil}
	t.Today.Actual = withSpell(t.Today.Actual, actual)
	shadow := spell{At: at}
	if hasShadow && t.terms != nil {
		shadow = t.shadowOf(actual)
	}
	t.Today.Shadow = withSpell(t.Today.Shadow, shadow)
}

// shadowOf returns the spell that the node would begin in the place of an actual one. A dry run's steps take no time, so
// the energy of a real start or stop is added as an overhead.
func (t *track) shadowOf(actual spell) spell {
	if !actual.Conduct.Class.isOn() {
		return actual
	}
	was := lastConduct(t.Today.Shadow).Class
	if !t.IsShadowOff {
		if was == Asleep && !actual.IsStart {
			actual.IsStart = true
			actual.OverheadWh = float32(max(t.terms.PeakWatts-t.idleDraw(), 0).Watts() * t.terms.StartTakes.Hours())
		}
		return actual
	}
	asleep := spell{At: actual.At}
	if was.isOn() {
		t.findIdle(0)
		asleep.OverheadWh = float32((t.idleDraw() - t.terms.StandbyWatts).Watts() * t.terms.StopTakes.Hours())
	}
	asleep.Conduct = t.conductIn(Asleep)
	return asleep
}

func lastConduct(spells []spell) conduct {
	if len(spells) == 0 {
		return conduct{}
	}
	return spells[len(spells)-1].Conduct
}

func withSpell(spells []spell, next spell) []spell {
	if next.Conduct == lastConduct(spells) && !next.IsStart {
		return spells
	}
	return append(spells, next)
}

// runningTime returns for how long the node was in the class running between two offsets, the later of which is the present.
func (t *track) runningTime(from, to offset) (length instant) {
	for _, s := range slices.Backward(t.Today.Actual) {
		if s.Conduct.Class == running {
			length += instant(to - max(s.At, from))
		}
		if s.At <= from {
			break
		}
		to = s.At
	}
	return length
}
