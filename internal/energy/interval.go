package energy

import "time"

// Interval includes From, and not To.
type Interval struct{ From, To time.Time }

// IsEmpty reports whether the interval has no time in it.
func (i Interval) IsEmpty() bool { return !i.To.After(i.From) }

// Within returns the part of the interval that is inside the bounds.
func (i Interval) Within(bounds Interval) Interval {
	if i.From.Before(bounds.From) {
		i.From = bounds.From
	}
	if i.To.After(bounds.To) {
		i.To = bounds.To
	}
	return i
}

func (i Interval) including(other Interval) Interval {
	if other.IsEmpty() {
		return i
	}
	if i.IsEmpty() {
		return other
	}
	if other.From.Before(i.From) {
		i.From = other.From
	}
	if other.To.After(i.To) {
		i.To = other.To
	}
	return i
}
