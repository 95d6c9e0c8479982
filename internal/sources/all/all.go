// Package all is the registry of the sources of demand.
package all

import (
	"github.com/napctl/napctl/internal/config"
	"github.com/napctl/napctl/internal/sources"
	"github.com/napctl/napctl/internal/sources/hook"
	"github.com/napctl/napctl/internal/sources/lease"
	"github.com/napctl/napctl/internal/sources/manager"
	"github.com/napctl/napctl/internal/sources/queue"
	"github.com/napctl/napctl/internal/sources/schedule"
	"github.com/napctl/napctl/internal/sources/signal"
)

// Kinds has a line for each kind of source, which returns those that a site has. Their order is that of the demands,
// and of the drainers. Hooks come first, so that a node's after_start has run before a scheduler gives the node jobs.
var Kinds = []func(site *config.Site, dir string) sources.Set{
	hook.Sources,
	signal.Sources,
	schedule.Sources,
	lease.Sources,
	queue.Sources,
	manager.Sources,
}

// Sources returns those of a site whose configuration is in dir. It does no I/O.
func Sources(site *config.Site, dir string) (set sources.Set) {
	for _, kind := range Kinds {
		set = append(set, kind(site, dir)...)
	}
	return set
}
