package observe

import (
	"maps"
	"slices"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config"
	"github.com/napctl/napctl/internal/state"
)

// Vanished is a node that left the configuration while it was on, unreadable, held or leased.
type Vanished struct {
	Name string
	// While is "on", "unreadable", "held" or "leased".
	While string
	// Needs is the host list of the nodes that it needed or wanted, and discovery the block that found it, if one did.
	Needs, discovery string
}

func findVanished(site *config.Site, snapshot state.Snapshot, at time.Time) []Vanished {
	while := map[string]string{}
	note := func(use string, names ...string) {
		for _, name := range names {
			// A node that no run has had is yet to come: it is held, say, and only in the files.
			if _, found := site.Resolve(name); !found && snapshot.Nodes[name].Declared {
				while[name] = use
			}
		}
	}
	for _, lease := range snapshot.Ledger.Leases {
		if at.Before(lease.Until) {
			note("leased", lease.Nodes...)
		}
	}
	for _, hold := range snapshot.Ledger.Holds {
		note("held", hold.Nodes...)
	}
	for name, record := range snapshot.Nodes {
		switch {
		case record.Discovery != "" && record.Needs == "":
			// Instances come and go, and this one leaves nothing behind.
		case record.LastSeen == fleet.On || record.Starting:
			note("on", name)
		case record.LastSeen == fleet.Unknown || record.Unreadable != "":
			note("unreadable", name)
		}
	}
	var vanished []Vanished
	for _, name := range slices.SortedFunc(maps.Keys(while), fleet.CompareNames) {
		vanished = append(vanished, Vanished{name, while[name], snapshot.Nodes[name].Needs, snapshot.Nodes[name].Discovery})
	}
	return vanished
}
