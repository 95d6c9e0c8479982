package packing

import "cmp"

// score ranks placements by its fields in order. Less is better.
type score struct {
	// violations counts VMs on a host that is not allowed, pairs that should be apart, and quotas below their range.
	violations int32
	// unplaced comes after overload, so that a new VM never takes the room that a running one needs.
	unplaced int32
	// overload is the use above Limit, in millionths of the largest host.
	overload          int64
	cost              float64
	migrations, woken int32
}

func (s score) plus(t score) score {
	return score{s.violations + t.violations, s.unplaced + t.unplaced, s.overload + t.overload,
		s.cost + t.cost, s.migrations + t.migrations, s.woken + t.woken}
}

func (s score) minus(t score) score {
	return score{s.violations - t.violations, s.unplaced - t.unplaced, s.overload - t.overload,
		s.cost - t.cost, s.migrations - t.migrations, s.woken - t.woken}
}

func (s score) legal() bool { return s.violations == 0 && s.overload == 0 }

// compareConstraints compares the fields that take priority over cost.
func compareConstraints(s, t score) int {
	switch {
	case s.violations != t.violations:
		return cmp.Compare(s.violations, t.violations)
	case s.overload != t.overload:
		return cmp.Compare(s.overload, t.overload)
	}
	return cmp.Compare(s.unplaced, t.unplaced)
}

func (m *model) compare(s, t score) int {
	switch needs := compareConstraints(s, t); {
	case needs != 0:
		return needs
	case s.cost < t.cost-m.tolerance:
		return -1
	case s.cost > t.cost+m.tolerance:
		return 1
	case s.migrations != t.migrations:
		return int(s.migrations - t.migrations)
	}
	return int(s.woken - t.woken)
}

func (m *model) better(s, t score) bool { return m.compare(s, t) < 0 }
