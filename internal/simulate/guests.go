package simulate

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/simulate/scenario"
	"github.com/napctl/napctl/internal/simulate/workload"
	"github.com/napctl/napctl/providers"
)

// guests is the true state of the VMs, which the controller sees only through the simulated hypervisors.
type guests struct {
	run *run
	vms []guest
	// hosts is by node.
	hosts  []host
	byName map[string]*guest
	// length is the length of the utilisation trace, or zero if there is none. A longer run repeats the trace.
	length, interval, nextSample time.Duration
	counts                       guestCounts
	supplies                     []coreSupply
	earns                        bool
}

type guestCounts struct{ down, migrating, overloaded int }

// guest is one VM. Its amounts of cores are in thousandths.
type guest struct {
	*fleet.VM
	// samples is nil for a VM that always uses all of its cores.
	samples      []uint16
	wants, quota int64
	host         fleet.NodeID
	// cpuTime is the CPU time that the VM has had on its present host.
	cpuTime time.Duration
}

func (v *guest) demand() int64 { return min(v.wants, cmp.Or(v.quota, v.wants)) }

type host struct {
	running, arriving []*guest
	// demand is the cores that the running guests ask for. Their cpuTime is up to date as of counted.
	demand  int64
	counted time.Duration
}

func newGuests(r *run) (*guests, error) {
	g := &guests{run: r, vms: make([]guest, len(r.config.VMs)), byName: map[string]*guest{}, interval: scenario.DefaultInterval, nextSample: never}
	for i := range g.vms {
		g.vms[i] = guest{VM: &r.config.VMs[i], host: fleet.Nowhere}
		g.byName[g.vms[i].Name] = &g.vms[i]
	}
	if r.scenario.Utilisation != nil {
		if err := g.loadTrace(*r.scenario.Utilisation); err != nil {
			return nil, err
		}
	}
	if len(g.vms) == 0 {
		return g, nil
	}
	g.hosts, g.nextSample, g.counts.down, r.result.VMs.Count = make([]host, len(r.machines)), 0, len(g.vms), len(g.vms)
	if r.input.Baseline == Floor {
		g.supplies = cheapestCores(r.fleet, r.config.Placement.Hosts)
	}
	g.earns = slices.ContainsFunc(g.vms, func(v guest) bool { return v.RevenuePerHour > 0 })
	g.placeAtStart()
	return g, nil
}

// placeAtStart puts each VM on the host whose sim hypervisor lists it in guests. Nothing else in a configuration says where
// a VM is.
func (g *guests) placeAtStart() {
	for _, id := range g.run.config.Placement.Hosts {
		device := g.run.fleet.Nodes[id].Hypervisor
		if device == nil || device.Kind != "sim" || g.run.machines[id].state != providers.On {
			continue
		}
		for _, name := range device.Settings.Get("guests").TextList {
			if v := g.byName[name]; v != nil && v.host == fleet.Nowhere {
				g.put(v, id)
			}
		}
	}
}

// sample moves the trace on if a sample is due, and shows the planner what the VMs have used so far.
func (g *guests) sample() {
	r := g.run
	if g.nextSample > r.now {
		return
	}
	number := int(r.now / g.interval)
	g.nextSample += g.interval
	for _, id := range r.config.Placement.Hosts {
		g.change(id, func(h *host) {
			for _, v := range h.running {
				v.takeSample(number)
			}
		})
		// A baseline has nothing to decide once its VMs run.
		if r.input.Baseline == "" || g.counts.down > 0 || number == 0 {
			g.list(id)
		}
	}
}

func (v *guest) takeSample(number int) {
	v.wants = v.Size[fleet.Cores]
	if v.samples != nil {
		v.wants = (v.wants*int64(v.samples[number%len(v.samples)]) + workload.FullUse/2) / workload.FullUse
	}
}

// put moves a VM at once. Either host may be fleet.Nowhere.
func (g *guests) put(v *guest, to fleet.NodeID) {
	if v.host == fleet.Nowhere {
		g.counts.down--
	} else {
		g.change(v.host, func(h *host) { h.running = without(h.running, v) })
	}
	v.takeSample(int(g.run.now / g.interval))
	v.host, v.cpuTime = to, 0
	if to == fleet.Nowhere {
		g.counts.down++
	} else {
		g.change(to, func(h *host) { h.running = append(h.running, v) })
	}
}

func without(list []*guest, v *guest) []*guest {
	return slices.DeleteFunc(list, func(other *guest) bool { return other == v })
}

// change must wrap every change to a host's guests or their demand, so that CPU time is counted up to the change. An
// overloaded host slows all of its guests equally.
func (g *guests) change(id fleet.NodeID, edit func(*host)) {
	r, h := g.run, &g.hosts[id]
	cores := r.fleet.Nodes[id].Capacity[fleet.Cores]
	served := float64(r.now-h.counted) / fleet.Unit
	if h.demand > cores {
		served *= float64(cores) / float64(h.demand)
		g.counts.overloaded--
	}
	for _, v := range h.running {
		v.cpuTime += time.Duration(served * float64(v.demand()))
	}
	edit(h)
	h.demand, h.counted = 0, r.now
	for _, v := range h.running {
		h.demand += v.demand()
	}
	if h.demand > cores {
		g.counts.overloaded++
	}
	m := &r.machines[id]
	m.guests, m.guestLoad = len(h.running)+len(h.arriving), float64(h.demand)/float64(max(cores, 1))
	r.machineChanged(id)
}

// measure adds a stretch of time in which nothing changes to the result.
func (g *guests) measure(stretch time.Duration) guestCounts {
	if len(g.vms) == 0 {
		return guestCounts{}
	}
	r, counts, on := g.run, g.counts, 0
	for _, id := range r.config.Placement.Hosts {
		on += r.meter.byNode[id].on
	}
	if r.input.Baseline == Floor {
		counts.overloaded = 0
	}
	if g.earns {
		g.earn(stretch)
	}
	result, seconds := &r.result.VMs, stretch.Seconds()
	result.HostOnSeconds += seconds * float64(on)
	result.OverloadSeconds += seconds * float64(counts.overloaded)
	result.MigratingSeconds += seconds * float64(counts.migrating)
	result.DownSeconds += seconds * float64(counts.down)
	return counts
}

// loadTrace gives each VM its samples.
func (g *guests) loadTrace(source scenario.Utilisation) error {
	if len(g.vms) == 0 {
		return errors.New("the simulation has a utilisation block, and there is no VM for it. Declare some in vm blocks")
	}
	trace, err := g.run.input.Traces.utilisation(source)
	if err != nil {
		return err
	}
	for _, warning := range trace.Warnings {
		g.run.warn("%s", warning)
	}
	g.interval, g.length = source.Interval, time.Duration(len(trace.VMs[0].Samples))*source.Interval
	if source.File != "" && !source.ByOrder {
		return g.matchByName(source.File, trace.VMs)
	}
	if len(trace.VMs) < len(g.vms) {
		return fmt.Errorf("%s has rows for only %d of the %d VMs. Declare fewer, or match by name", source.File, len(trace.VMs), len(g.vms))
	}
	for i := range g.vms {
		g.vms[i].samples = trace.VMs[i].Samples
	}
	g.noteSpareRows(source.File, trace.VMs[len(g.vms):])
	return nil
}

func (g *guests) matchByName(file string, rows []workload.VMUse) error {
	var spare []workload.VMUse
	for _, row := range rows {
		if v := g.byName[row.Name]; v != nil {
			v.samples = row.Samples
		} else {
			spare = append(spare, row)
		}
	}
	matched := len(rows) - len(spare)
	if matched == 0 {
		return fmt.Errorf(`no row of %s has the name of a VM: the first is %.60q, and the first VM is %q. Rename them, or set match = "order"`, file, rows[0].Name, g.vms[0].Name)
	}
	if i := slices.IndexFunc(g.vms, func(v guest) bool { return v.samples == nil }); i >= 0 {
		g.run.warn("VMs that have no row in %s use all of their cores: %d, such as %s.", file, len(g.vms)-matched, g.vms[i].Name)
	}
	g.noteSpareRows(file, spare)
	return nil
}

func (g *guests) noteSpareRows(file string, spare []workload.VMUse) {
	if len(spare) > 0 {
		g.run.warn("Rows of %s that have no VM are left out: %d, such as %.60q.", file, len(spare), spare[0].Name)
	}
}
