package sim

import (
	"time"

	"github.com/napctl/napctl/providers"
)

// guest is a virtual machine that is defined on a host. Its JSON form is stored.
// Like a machine, it needs no write when a shutdown ends.
type guest struct {
	// Since is zero for a guest that is shut off. Used is its CPU time until then.
	Since time.Time     `json:"since,omitzero"`
	Used  time.Duration `json:"used,omitzero"`
	// Stops is when a shutdown ends.
	Stops time.Time `json:"stops,omitzero"`
	Quota int64     `json:"quota,omitzero"`
}

func (g guest) running() bool { return !g.Since.IsZero() && g.Stops.IsZero() }

func (g guest) activeAt(now time.Time) bool { return g.running() || now.Before(g.Stops) }

func (g guest) halted() guest { return guest{Quota: g.Quota} }

func (g guest) startedAt(now time.Time) guest { return guest{Since: now, Quota: g.Quota} }

func (g guest) cpuTimeAt(now time.Time, load int64) time.Duration {
	if g.Quota > 0 {
		load = min(load, g.Quota)
	}
	return g.Used + max(now.Sub(g.Since), 0)/1000*time.Duration(load)
}

func (g guest) reportAt(now time.Time, name string, load int64) providers.Guest {
	report := providers.Guest{Name: name, Active: g.activeAt(now), Running: g.running(), Quota: g.Quota}
	if report.Active {
		report.CPUTime = g.cpuTimeAt(now, load)
	}
	return report
}
