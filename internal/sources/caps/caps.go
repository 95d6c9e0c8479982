// Package caps works out which caps bind a site at an instant: those of its cap blocks, those that people have set with
// `napctl cap`, and those of its managers. It does no I/O.
package caps

import (
	"maps"
	"slices"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config"
	"github.com/napctl/napctl/internal/sources/manager"
	"github.com/napctl/napctl/internal/sources/signal"
	"github.com/napctl/napctl/internal/state"
	"github.com/napctl/napctl/internal/util/collect"
	"github.com/napctl/napctl/internal/util/nodeset"
	"github.com/napctl/napctl/planner"
)

// Window is a cap for one stretch of time.
type Window struct {
	// Cap has the limit as it was set.
	planner.Cap
	// From is zero for a cap that has always been there, and Until for one with no known end.
	From, Until time.Time
	// Binds is when plans begin to obey it, which is early enough for the stops to have ended at From.
	Binds  time.Time
	Reason string
	// Lowered is what plans take off the limit, because a measurement has been above it.
	Lowered fleet.Milliwatts
}

// IsOpen reports whether the nodes must be under the cap at an instant. Plans obey it earlier.
func (w Window) IsOpen(at time.Time) bool {
	return !at.Before(w.From) && (w.Until.IsZero() || at.Before(w.Until))
}

// Limit is the cap that plans obey.
func (w Window) Limit() planner.Cap {
	w.Watts = max(w.Watts-w.Lowered, 0)
	return w.Cap
}

// Source caches what it works out, and so is not safe for concurrent use.
type Source struct {
	site    *config.Site
	ratings []planner.Rating
	leads   map[leadKey]time.Duration
	// chains is by node, and is nil until a lead is asked for.
	chains []time.Duration
}

// New returns the source of a site's caps.
func New(site *config.Site) *Source { return &Source{site: site, leads: map[leadKey]time.Duration{}} }

// Ratings returns what a cap counts each node at. The caller must not alter it.
func (s *Source) Ratings() []planner.Rating {
	if s.ratings == nil {
		s.ratings = make([]planner.Rating, len(s.site.Fleet.Nodes))
		for id := range s.ratings {
			node := &s.site.Fleet.Nodes[id]
			s.ratings[id] = planner.Rating{On: max(node.HighestWatts(), node.StandbyWatts), Off: node.StandbyWatts}
		}
	}
	return s.ratings
}

// Windows returns those that bind at some time from an instant until a horizon later, by name and then in order of time.
// A cap that follows signals or a manager is taken to stay as it is.
func (s *Source) Windows(ledger *state.Ledger, at time.Time, horizon time.Duration) (windows []Window) {
	for _, c := range s.site.Caps {
		windows = append(windows, s.windowsOfBlock(c, ledger, at, at.Add(horizon))...)
	}
	for _, name := range slices.SortedFunc(maps.Keys(ledger.Managers), fleet.CompareNames) {
		if m := ledger.Managers[name]; manager.SetsCap(s.site, name, m) {
			w := Window{Cap: planner.Cap{Name: "manager " + name, Nodes: s.site.OwnNodes, Watts: m.Cap.Watts}, From: m.Cap.Since}
			if m.Declared != "" || m.Has != "" {
				w.Nodes = nodeset.Of(s.site.ResolveList(m.Has))
			}
			windows = append(windows, w)
		}
	}
	for _, c := range ledger.Caps {
		if w := s.WindowOf(c); !c.HasEnded(at) && !w.Binds.After(at.Add(horizon)) {
			windows = append(windows, w)
		}
	}
	for i := range windows {
		if overdraw := ledger.Overdraws[windows[i].Name]; at.Before(overdraw.Until) && !windows[i].Binds.After(at) {
			windows[i].Lowered = overdraw.Lowers
		}
	}
	return windows
}

// WindowOf returns the window of a cap that a person has set.
func (s *Source) WindowOf(c state.Cap) Window {
	w := Window{Cap: planner.Cap{Name: c.Name(), Nodes: s.site.OwnNodes, Watts: c.Watts}, From: c.From, Until: c.Until, Reason: c.Reason}
	if c.Nodes != "" {
		w.Nodes = nodeset.Of(s.site.ResolveList(c.Nodes))
	}
	w.Binds = w.From.Add(-s.lead(w.Cap))
	return w
}

func (s *Source) windowsOfBlock(c config.Cap, ledger *state.Ledger, from, to time.Time) (windows []Window) {
	w := Window{Cap: planner.Cap{Name: c.Name, Nodes: c.Nodes, Watts: c.Watts}}
	if c.Condition != nil {
		standing := signal.StandingCap(ledger, c)
		if standing == nil {
			return nil
		}
		w.Watts, w.From = standing.Watts, standing.Since
	}
	if len(c.During) == 0 {
		return []Window{w}
	}
	lead := s.lead(w.Cap)
	for i := range c.During {
		for w.From, w.Until = range c.During[i].Openings(from, to.Add(lead+time.Nanosecond)) {
			w.Binds = w.From.Add(-lead)
			windows = append(windows, w)
		}
	}
	slices.SortStableFunc(windows, func(a, b Window) int { return a.From.Compare(b.From) })
	return windows
}

// InForce returns the windows that bind at an instant, with one for each cap.
func (s *Source) InForce(ledger *state.Ledger, at time.Time) []Window {
	return slices.CompactFunc(s.Windows(ledger, at, 0), func(a, b Window) bool { return a.Name == b.Name && a.Watts == b.Watts })
}

// Limits returns the caps that a plan for an instant obeys.
func (s *Source) Limits(ledger *state.Ledger, at time.Time) []planner.Cap {
	return collect.Map(s.InForce(ledger, at), Window.Limit)
}

// Changes calls add with the instants after at, and up to limit, at which a cap begins or ceases to bind or to be lowered.
func (s *Source) Changes(ledger *state.Ledger, at, limit time.Time, add func(time.Time)) {
	// A simulation asks at every step, and a limit may be months away.
	const farthest = 8 * 24 * time.Hour
	if limit.Sub(at) > farthest && slices.ContainsFunc(s.site.Caps, func(c config.Cap) bool { return len(c.During) > 0 }) {
		limit = at.Add(farthest)
		add(limit)
	}
	for _, w := range s.Windows(ledger, at, limit.Sub(at)) {
		add(w.Binds)
		add(w.From)
		add(w.Until)
	}
	for _, overdraw := range ledger.Overdraws {
		add(overdraw.Until)
	}
}

// Compare returns a cap that binds harder after a change than before it, and one that binds less. Each is nil if there is none.
func Compare(before, after []planner.Cap) (tighter, looser *planner.Cap) {
	firstNotIn := func(these, others []planner.Cap) *planner.Cap {
		byName := map[string]planner.Cap{}
		for _, other := range others {
			byName[other.Name] = other
		}
		for i, c := range these {
			if other, found := byName[c.Name]; !found || other.Watts > c.Watts || !slices.Equal(other.Nodes, c.Nodes) {
				return &these[i]
			}
		}
		return nil
	}
	return firstNotIn(after, before), firstNotIn(before, after)
}
