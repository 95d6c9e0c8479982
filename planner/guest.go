package planner

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config/placement"
	"github.com/napctl/napctl/internal/util/nodeset"
)

// Guest is what the planner is told of one VM.
type Guest struct {
	fleet.VM
	// Host is fleet.Nowhere for a VM that is not running.
	Host fleet.NodeID
	// Use takes the place of Size, for the resources that it has.
	Use map[string]int64
	// Quota is the limit on the VM's cores, or zero. It is used only for a VM with an SLA, when the Placement has Profit.
	Quota int64

	// Fixed, if set, is a clause that says why the VM must be left as it is.
	Fixed string
	// Foreign guests are not managed by napctl. They take room, are never moved, and make their host busy. Only foreign
	// guests may share a name with another guest.
	Foreign bool
	// Leaving guests are to be shut down.
	Leaving bool
}

// After returns the guest as it is after one of its steps.
func (g Guest) After(step Step) Guest {
	g.Host = step.Node
	if step.Action == StopVM {
		g.Host = fleet.Nowhere
	}
	if step.Quota > 0 {
		g.Quota = step.Quota
	}
	return g
}

func (g *Guest) mayRunOn(host fleet.NodeID) bool {
	return g.Hosts == nil || nodeset.Has(g.Hosts, host)
}

func (in *Input) setsQuotaOf(g *Guest) bool { return in.Placement.Profit && g.SLA != nil }

// taken returns how much of a resource a guest takes from its host.
func (in *Input) taken(g *Guest, resource string) int64 {
	if resource == fleet.Cores && in.setsQuotaOf(g) {
		if g.Quota > 0 {
			return min(g.Quota, g.Size[resource])
		}
	} else if use, isKnown := g.Use[resource]; isKnown {
		return use
	}
	return g.Size[resource]
}

func (in *Input) isHost(id fleet.NodeID) bool { return nodeset.Has(in.Placement.Hosts, id) }

// resources lists the resources that any host offers or any VM declares, with cores first. Other resources that a foreign
// guest uses are ignored.
func (in *Input) resources() []string {
	others := map[string]int64{}
	for _, id := range in.Placement.Hosts {
		maps.Copy(others, in.Fleet.Nodes[id].Capacity)
	}
	for i := range in.Guests {
		if !in.Guests[i].Foreign {
			maps.Copy(others, in.Guests[i].Size)
		}
	}
	delete(others, fleet.Cores)
	return append([]string{fleet.Cores}, slices.Sorted(maps.Keys(others))...)
}

// guestsByName returns the position in Guests of each guest that is not foreign.
func (in *Input) guestsByName() map[string]int {
	positions := make(map[string]int, len(in.Guests))
	for i := range in.Guests {
		if !in.Guests[i].Foreign {
			positions[in.Guests[i].Name] = i
		}
	}
	return positions
}

func (in *Input) validateGuests() error {
	if len(in.Guests) == 0 {
		return nil
	}
	p := in.Placement
	switch {
	case p == nil:
		return errors.New("the input has guests and no placement")
	case !slices.IsSorted(p.Hosts) || len(p.Hosts) > 0 && (p.Hosts[0] < 0 || int(p.Hosts[len(p.Hosts)-1]) >= len(in.Nodes)):
		return errors.New("the placement's hosts must be nodes of the fleet, in order")
	case p.Algorithm != "" && !slices.Contains(placement.Algorithms(), p.Algorithm):
		return fmt.Errorf("there is no placement algorithm %q", p.Algorithm)
	case p.NewVMs != "" && !slices.Contains(placement.Rules(), p.NewVMs):
		return fmt.Errorf("there is no placement rule %q", p.NewVMs)
	}
	positions := in.guestsByName()
	for i := range in.Guests {
		switch g := &in.Guests[i]; {
		case g.Host != fleet.Nowhere && !in.isHost(g.Host):
			return fmt.Errorf("the guest %s is on a node that is no host", g.Name)
		case !g.Foreign && positions[g.Name] != i:
			return fmt.Errorf("two guests are named %s", g.Name)
		case g.SLA != nil && (len(g.SLA.Responses) < 2 || g.SLA.Worst <= g.SLA.Agreed || g.SLA.MinQuota <= 0 || g.SLA.MinQuota >= g.Size[fleet.Cores]):
			return fmt.Errorf("the SLA of %s needs two response times, a worst time above the agreed one, and a least quota below its cores", g.Name)
		}
	}
	return nil
}
