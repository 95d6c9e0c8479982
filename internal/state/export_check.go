package state

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/napctl/napctl/fleet"
)

// flaw is a part of an export that makes no sense.
type flaw struct {
	// path is as walkJSON spells it.
	path, complaint string
}

func (f *flaw) Error() string { return f.path + " " + f.complaint }

// firstFlaw does not read the journal.
func (e *Export) firstFlaw() *flaw {
	switch {
	case e.Ledger == nil:
		return &flaw{"ledger", "is missing"}
	case e.Ledger.Site == "":
		return &flaw{"ledger", `has no "site"`}
	case e.Nodes == nil:
		return &flaw{"nodes", "is missing"}
	}
	if flaw := firstLeaseFlaw(e.Ledger.Leases); flaw != nil {
		return flaw
	}
	if flaw := firstHoldFlaw(e.Ledger.Holds); flaw != nil {
		return flaw
	}
	if flaw := firstNameFlaw("nodes", slices.Sorted(maps.Keys(e.Nodes))); flaw != nil {
		return flaw
	}
	if flaw := firstSubmissionFlaw(e.Ledger.VMs); flaw != nil {
		return flaw
	}
	if flaw := firstSteeringFlaw(e.Ledger.Steering); flaw != nil {
		return flaw
	}
	for _, name := range slices.Sorted(maps.Keys(e.Nodes)) {
		if flaw := firstGuestFlaw("nodes."+name+".guests", e.Nodes[name].Guests); flaw != nil {
			return flaw
		}
	}
	return nil
}

func checkEntry(index int, entry Entry) error {
	if entry.Time.Before(earliest) || entry.Time.After(latest) {
		return &flaw{fmt.Sprintf("journal[%d]", index), `has no "time" between the years 1678 and 2262`}
	}
	return nil
}

func firstLeaseFlaw(leases []Lease) *flaw {
	taken := map[int]bool{}
	for i, lease := range leases {
		path := fmt.Sprintf("ledger.leases[%d]", i)
		switch {
		case lease.ID < 1:
			return &flaw{path, `has no "id" of 1 or more`}
		case taken[lease.ID]:
			return &flaw{path, fmt.Sprintf("has the id %d of an earlier lease", lease.ID)}
		case lease.Owner == "":
			return &flaw{path, `has no "owner"`}
		case len(lease.Nodes) == 0:
			return &flaw{path, `has no "nodes"`}
		case lease.Until.IsZero():
			return &flaw{path, `has no "until"`}
		}
		if flaw := firstNameFlaw(path, lease.Nodes); flaw != nil {
			return flaw
		}
		taken[lease.ID] = true
	}
	return nil
}

func firstHoldFlaw(holds []Hold) *flaw {
	held := map[string]bool{}
	for i, hold := range holds {
		path := fmt.Sprintf("ledger.holds[%d]", i)
		if len(hold.Nodes) == 0 {
			return &flaw{path, `has no "nodes"`}
		}
		if flaw := firstNameFlaw(path, hold.Nodes); flaw != nil {
			return flaw
		}
		for _, node := range hold.Nodes {
			if held[node] {
				return &flaw{path, fmt.Sprintf("holds %s, which is held already", node)}
			}
			held[node] = true
		}
	}
	return nil
}

// submittedName is what the API takes. Any other name could be markup in the template of a definition.
var submittedName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,62}$`)

const outOfOrder = "is not after the one before it, in byte order of name"

func firstSubmissionFlaw(submissions []Submission) *flaw {
	for i, s := range submissions {
		path := fmt.Sprintf("ledger.vms[%d]", i)
		switch {
		case !submittedName.MatchString(s.Name):
			return &flaw{path, `has no "name" of 1 to 63 letters, digits, dots, dashes and underscores`}
		case i > 0 && s.Name <= submissions[i-1].Name:
			return &flaw{path, outOfOrder}
		case len(s.Size) == 0 || slices.Min(slices.Collect(maps.Values(s.Size))) <= 0:
			return &flaw{path, `has no "size" with every amount above zero`}
		}
		if _, err := fleet.ExpandHosts(s.Hosts); s.Hosts != "" && err != nil {
			return &flaw{path, fmt.Sprintf(`has "hosts" that are no host list: %v`, err)}
		}
		if _, err := fleet.ExpandHosts(s.StartsOn); s.StartsOn != "" && err != nil {
			return &flaw{path, fmt.Sprintf(`has a "starts_on" that is no host list: %v`, err)}
		}
	}
	return nil
}

func firstSteeringFlaw(s *Steering) *flaw {
	if s == nil {
		return nil
	}
	for i, w := range s.Weights {
		if all := []float64{w.FreeCapacity, w.EnergyEfficiency, w.ThermalHeadroom, w.ManagementCost}; slices.Min(all) < 0 || slices.Max(all) > 1 {
			return &flaw{fmt.Sprintf("ledger.steering.weights[%d]", i), "has a weight that is not from 0 to 1"}
		}
	}
	for i, group := range s.Groups {
		for _, label := range slices.Sorted(maps.Keys(group.Nodes)) {
			if _, err := fleet.ExpandHosts(group.Nodes[label]); err != nil {
				return &flaw{fmt.Sprintf("ledger.steering.groups[%d]", i), fmt.Sprintf(`has "nodes" that are no host list: %v`, err)}
			}
		}
	}
	return nil
}

// firstGuestFlaw matters because a guest that is out of order is not found, and could be started a second time.
func firstGuestFlaw(path string, guests *Guests) *flaw {
	if guests == nil {
		return nil
	}
	for i, g := range guests.List {
		path := fmt.Sprintf("%s.list[%d]", path, i)
		switch {
		case g.Name == "":
			return &flaw{path, `has no "name"`}
		case i > 0 && g.Name <= guests.List[i-1].Name:
			return &flaw{path, outOfOrder}
		case !slices.Contains([]GuestState{"", GuestRunning, GuestActive, GuestOff}, g.State):
			return &flaw{path, fmt.Sprintf("has the state %.40q, and not running, active or off", g.State)}
		case slices.Min(slices.AppendSeq([]int64{g.Cores, g.MemoryGB, g.Quota}, maps.Values(g.Use))) < 0:
			return &flaw{path, "has an amount below zero"}
		}
	}
	return nil
}

// firstNameFlaw looks for a host list typed in place of a name, which would hold no node at all.
func firstNameFlaw(path string, names []string) *flaw {
	for _, name := range names {
		if name == "" || strings.ContainsAny(name, "[],") || strings.ContainsFunc(name, unicode.IsSpace) {
			return &flaw{path, fmt.Sprintf("has %q, which is not the name of one node", name)}
		}
	}
	return nil
}
