package nodestate

import (
	"cmp"
	"maps"
	"math"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config/placement"
	"github.com/napctl/napctl/internal/control/internal/devices"
	"github.com/napctl/napctl/internal/control/workspace"
	"github.com/napctl/napctl/internal/state"
	"github.com/napctl/napctl/providers"
)

const (
	bytesPerGB = 1 << 30
	// shortestSample keeps two readings in quick succession from passing for a measurement.
	shortestSample = time.Second
	// failureMemory is how long after its back-off a VM's failure still counts.
	failureMemory = 2 * LongestBackoff
)

// noteListing brings a record's guests up to date.
func noteListing(w *workspace.Workspace, r *state.Record, node *fleet.Node, p devices.Probe, now time.Time) {
	switch {
	case node.Hypervisor == nil && (p.State == providers.Off && !p.MayBeUp || len(LastSeenOn(*r)) == 0):
		r.Guests = nil
	case p.State == providers.Off && !p.MayBeUp:
		haltGuests(r)
	case p.Listing == nil:
	case p.Listing.Err != nil:
		editGuests(r, func(g *state.Guests) { g.Failure = p.Listing.Err.Error() })
	default:
		editGuests(r, func(g *state.Guests) {
			*g = state.Guests{Known: true, List: mergeGuests(w, g.List, p.Listing.Guests, cmp.Or(p.Listing.At, now))}
		})
	}
}

// LastSeenOn names the guests that a host's record has as taking room.
func LastSeenOn(r state.Record) (names []string) {
	for i := 0; r.Guests != nil && i < len(r.Guests.List); i++ {
		if g := &r.Guests.List[i]; g.State.TakesRoom() {
			names = append(names, g.Name)
		}
	}
	return names
}

// editGuests edits a copy of a record's guests. It stores the copy only if it differs, so that an unchanged record still compares as
// equal.
func editGuests(r *state.Record, edit func(*state.Guests)) {
	var next state.Guests
	if r.Guests != nil {
		next = *r.Guests
		next.List = slices.Clone(next.List)
	}
	edit(&next)
	if r.Guests == nil || !reflect.DeepEqual(*r.Guests, next) {
		r.Guests = &next
	}
}

// FindGuest searches a list of guests that is sorted by name.
func FindGuest(list []state.Guest, name string) (int, bool) {
	return slices.BinarySearchFunc(list, name, func(g state.Guest, name string) int { return strings.Compare(g.Name, name) })
}

// editGuest adds the guest if need be.
func editGuest(r *state.Record, name string, edit func(*state.Guest)) {
	editGuests(r, func(g *state.Guests) {
		i, found := FindGuest(g.List, name)
		if !found {
			g.List = slices.Insert(g.List, i, state.Guest{Name: name})
		}
		edit(&g.List[i])
	})
}

// haltGuests is for a host that is certain to be off. It still has their definitions.
func haltGuests(r *state.Record) {
	editGuests(r, func(g *state.Guests) {
		g.Known, g.Failure = true, ""
		for i := range g.List {
			if guest := &g.List[i]; guest.State.TakesRoom() {
				guest.State, guest.Use, guest.Counted = state.GuestOff, nil, time.Time{}
			}
		}
	})
}

// mergeGuests carries the estimates and the failures over to a new listing.
func mergeGuests(w *workspace.Workspace, old []state.Guest, listed []providers.Guest, now time.Time) (list []state.Guest) {
	known := make(map[string]state.Guest, len(old))
	for _, g := range old {
		if now.After(g.Failed.Until.Add(failureMemory)) {
			g.Failed, g.FailedTo = state.Backoff{}, ""
		}
		known[g.Name] = g
	}
	for _, seen := range listed {
		before := known[seen.Name]
		delete(known, seen.Name)
		g := state.Guest{
			Name: seen.Name, State: state.GuestOff, Cores: seen.CPUs, MemoryGB: gigabytes(seen.MemoryBytes), Quota: seen.Quota,
			Failed: before.Failed, FailedTo: before.FailedTo,
		}
		if seen.Running {
			g.State = state.GuestRunning
		} else if seen.Active {
			g.State = state.GuestActive
		}
		if seen.Active && len(w.Config.Placement.Monitor) > 0 {
			estimateUse(&g, before, seen, w.Config.Placement, now)
		}
		list = append(list, g)
	}
	for name, g := range known {
		if g.Failed.Count > 0 {
			list = append(list, state.Guest{Name: name, Failed: g.Failed, FailedTo: g.FailedTo})
		}
	}
	slices.SortFunc(list, func(a, b state.Guest) int { return strings.Compare(a.Name, b.Name) })
	return list
}

func gigabytes(bytes int64) int64 { return int64(math.Ceil(float64(bytes) / bytesPerGB * fleet.Unit)) }

// estimateUse follows a rise at once, and a fall over the placement's window.
func estimateUse(g *state.Guest, before state.Guest, seen providers.Guest, p *placement.Settings, now time.Time) {
	g.Use, g.Counted, g.CPUTime, g.NetworkBytes = before.Use, now.UTC(), seen.CPUTime, seen.NetworkBytes
	span := now.Sub(before.Counted)
	switch {
	case before.Counted.IsZero() || span < 0 || seen.CPUTime < before.CPUTime || seen.NetworkBytes < before.NetworkBytes:
		return // The counters have begun anew.
	case span < shortestSample:
		g.Counted, g.CPUTime, g.NetworkBytes = before.Counted, before.CPUTime, before.NetworkBytes
		return
	}
	samples := map[string]float64{
		fleet.Cores:       float64(seen.CPUTime-before.CPUTime) / float64(span) * fleet.Unit,
		fleet.NetworkMbit: float64(seen.NetworkBytes-before.NetworkBytes) * 8 / 1e6 / span.Seconds() * fleet.Unit,
	}
	if seen.UsedMemoryBytes > 0 {
		samples[fleet.MemoryGB] = float64(gigabytes(seen.UsedMemoryBytes))
	}
	maps.DeleteFunc(samples, func(resource string, _ float64) bool { return !slices.Contains(p.Monitor, resource) })
	kept := math.Exp(-float64(span) / float64(max(p.Window, 1)))
	g.Use = make(map[string]int64, len(samples))
	for resource, sample := range samples {
		g.Use[resource] = int64(math.Round(sample + kept*max(float64(before.Use[resource])-sample, 0)))
	}
}
