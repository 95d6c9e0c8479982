package simulate

import (
	"cmp"
	"slices"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/simulate/scenario"
	"github.com/napctl/napctl/internal/simulate/workload"
	"github.com/napctl/napctl/providers"
)

// guests is the VMs as they truly are.
type guests struct {
	run *run
	vms []guest
	// hosts is by node.
	hosts  []host
	byName map[string]*guest
	// length is that of the trace, or zero. A longer run repeats it.
	length, interval, nextSample time.Duration
	counts                       guestCounts
	supplies                     []coreSupply
}

type guestCounts struct{ down, migrating, overloaded int }

// guest has amounts of cores in thousandths.
type guest struct {
	*fleet.VM
	// samples is nil for one that uses all of its cores.
	samples      []uint16
	wants, quota int64
	host         fleet.NodeID
	// cpuTime is what it has had on this host.
	cpuTime time.Duration
}

func (v *guest) demand() int64 { return min(v.wants, cmp.Or(v.quota, v.wants)) }

type host struct {
	running, arriving []*guest
	// demand is that of the running guests, whose cpuTime is as of counted.
	demand  int64
	counted time.Duration
}

func newGuests(r *run) (*guests, error) {
	g := &guests{run: r, vms: make([]guest, len(r.Site.VMs)), byName: map[string]*guest{}, interval: scenario.DefaultInterval, nextSample: never}
	for i := range g.vms {
		g.vms[i] = guest{VM: &r.Site.VMs[i], host: fleet.Nowhere}
		g.byName[g.vms[i].Name] = &g.vms[i]
	}
	if r.Utilisation != nil {
		if err := g.loadTrace(*r.Utilisation); err != nil {
			return nil, err
		}
	}
	if len(g.vms) == 0 {
		return g, nil
	}
	g.hosts, g.nextSample, g.counts.down, r.result.VMs.Count = make([]host, len(r.machines)), 0, len(g.vms), len(g.vms)
	if r.Baseline == Floor {
		g.supplies = cheapestCores(r.fleet, r.Site.Placement.Hosts)
	}
	g.placeAtStart()
	return g, nil
}

// placeAtStart follows the sim hypervisor's guests, the only place where a configuration says where a VM is.
func (g *guests) placeAtStart() {
	for _, id := range g.run.Site.Placement.Hosts {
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

// sample, when one is due, moves the trace on and shows the planner what the VMs have used until now.
func (g *guests) sample() {
	r := g.run
	if g.nextSample > r.now {
		return
	}
	number := int(r.now / g.interval)
	g.nextSample += g.interval
	for _, id := range r.Site.Placement.Hosts {
		g.change(id, func(h *host) {
			for _, v := range h.running {
				v.takeSample(number)
			}
		})
		// A baseline has nothing to decide once its VMs run.
		if r.Baseline == "" || g.counts.down > 0 || number == 0 {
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

// change must wrap every change to a host's guests or their demand. An overloaded host slows them all alike.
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
	for _, id := range r.Site.Placement.Hosts {
		on += r.meter.byNode[id].on
	}
	if r.Baseline == Floor {
		counts.overloaded = 0
	}
	result, seconds := &r.result.VMs, stretch.Seconds()
	result.HostOnSeconds += seconds * float64(on)
	result.OverloadSeconds += seconds * float64(counts.overloaded)
	result.MigratingSeconds += seconds * float64(counts.migrating)
	result.DownSeconds += seconds * float64(counts.down)
	return counts
}
