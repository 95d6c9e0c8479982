package accounts

import (
	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/state"
)

const (
	// longestStep is how long a step that was not seen to end still explains the node's power.
	longestStep = hour
	// journalLag is how far the journal may be behind the records that a frame was made from.
	journalLag = 10 * minute
)

// powerState follows whether a node is on, and why it is off.
type powerState struct {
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
	// StopTimedFrom is set until the step ends. A reading may have found the node off before that.
	StopTimedFrom instant
}

func (s *powerState) class() Class {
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

func (s *powerState) isStopping(now instant) bool {
	return s.StopBegan != 0 && now-s.StopBegan <= longestStep
}

// expireBoot ends a boot whose run died before it could journal the end.
func (s *powerState) expireBoot(now instant) {
	if now-s.StartBegan > longestStep {
		s.StartBegan = 0
	}
}

func (s *powerState) setPower(now instant, power fleet.Power) {
	if power == s.Power || power == fleet.Unknown {
		return
	}
	s.Power, s.Changed, s.OffAs = power, now, Stopped
	if power == fleet.Off {
		if s.isStopping(now) {
			s.OffAs = s.StopsAs
		}
		s.StartBegan = 0
	}
	s.StopBegan = 0
}

// stepTimes has the length of a start or a stop that has just succeeded.
type stepTimes struct{ start, stop instant }

// noteEntry follows a journal entry, and reports whether it ends a start that has had no boot in the accounts.
func (s *powerState) noteEntry(now instant, entry state.Entry) (isStart bool, took stepTimes) {
	switch entry.Action {
	case state.ActionOn:
		return s.noteStart(now, entry)
	case state.ActionOff, state.ActionCut:
		took.stop = s.noteStop(now, entry)
	case state.ActionHold:
		s.Status |= IsHeld
	case state.ActionUnhold:
		s.Status &^= IsHeld | IsAbsent
	}
	s.setPower(now, entry.Power)
	return false, took
}

func (s *powerState) noteStop(now instant, entry state.Entry) (took instant) {
	// The cut of a forced stop is no new beginning. An end may have lost its beginning to history_retention.
	if entry.Event == state.Begun && entry.Action == state.ActionOff || !s.isStopping(now) && entry.Event != state.Skipped {
		s.StopBegan, s.StopsAs = now, Asleep
		// Format 1 of the journal has only the command to tell by.
		if entry.Ordered || entry.Command == "stop" {
			s.StopsAs = Stopped
		}
	}
	if entry.Event == state.Begun {
		s.StopTimedFrom = s.StopBegan
		return 0
	}
	if entry.Event == state.Done && s.StopTimedFrom != 0 && now-s.StopTimedFrom <= longestStep {
		took = max(now-s.StopTimedFrom, 1)
	}
	s.StopTimedFrom = 0
	return took
}

func (s *powerState) noteStart(now instant, entry state.Entry) (isStart bool, took stepTimes) {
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
func (s *powerState) noteStatus(now instant, status Status) {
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
		if now-s.StartBegan > journalLag {
			s.StartBegan = 0
		}
	}
	s.expireBoot(now)
}
