package circuit

import (
	"iter"
	"slices"
)

// Tally follows which signals hold as inputs are raised and lowered, and the
// order in which they came to hold.
type Tally struct {
	circuit *Circuit
	missing []int64
	// since is the tick at which a signal came to hold, or 0 if it does not.
	since   []int32
	now     int32
	changed []Signal
}

// NewTally returns a tally with every input low. It is of no use once another
// gate has been added.
func (c *Circuit) NewTally() *Tally {
	if c.usersStart == nil {
		c.indexUsers()
	}
	t := &Tally{circuit: c, missing: slices.Clone(c.threshold), since: make([]int32, c.Len())}
	t.Raise(c.True)
	return t
}

// Clone returns an independent copy.
func (t *Tally) Clone() *Tally {
	return &Tally{circuit: t.circuit, missing: slices.Clone(t.missing), since: slices.Clone(t.since), now: t.now}
}

// Holds reports whether s holds.
func (t *Tally) Holds(s Signal) bool { return t.since[s] != 0 }

// Since returns the tick at which s came to hold, or 0 if it does not.
func (t *Tally) Since(s Signal) int32 { return t.since[s] }

// Now returns the latest tick.
func (t *Tally) Now() int32 { return t.now }

// Raise makes an input hold. It returns the signals that came to hold, in a
// slice that the next call reuses.
func (t *Tally) Raise(input Signal) []Signal {
	t.changed = t.changed[:0]
	if t.Holds(input) {
		return t.changed
	}
	t.rise(input)
	for i := 0; i < len(t.changed); i++ {
		for _, user := range t.usersOf(t.changed[i]) {
			t.missing[user.Signal] -= user.Weight
			if t.missing[user.Signal] <= 0 && !t.Holds(user.Signal) {
				t.rise(user.Signal)
			}
		}
	}
	return t.changed
}

func (t *Tally) rise(s Signal) {
	t.now++
	t.since[s] = t.now
	t.changed = append(t.changed, s)
}

// Lower undoes Raise, and returns the signals that ceased to hold. Witness
// cannot be trusted afterwards.
func (t *Tally) Lower(input Signal) []Signal {
	t.changed = t.changed[:0]
	if !t.Holds(input) {
		return t.changed
	}
	t.fall(input)
	for i := 0; i < len(t.changed); i++ {
		for _, user := range t.usersOf(t.changed[i]) {
			t.missing[user.Signal] += user.Weight
			if t.missing[user.Signal] > 0 && t.Holds(user.Signal) {
				t.fall(user.Signal)
			}
		}
	}
	return t.changed
}

func (t *Tally) fall(s Signal) {
	t.since[s] = 0
	t.changed = append(t.changed, s)
}

func (t *Tally) usersOf(s Signal) []Part {
	return t.circuit.users[t.circuit.usersStart[s]:t.circuit.usersStart[s+1]]
}

// Witness yields the parts that first made a gate hold. They are enough to make it hold, and all of them held before it did.
func (t *Tally) Witness(gate Signal) iter.Seq[Signal] {
	return func(yield func(Signal) bool) {
		for _, part := range t.circuit.Parts(gate) {
			if since := t.since[part.Signal]; since != 0 && since < t.since[gate] && !yield(part.Signal) {
				return
			}
		}
	}
}
