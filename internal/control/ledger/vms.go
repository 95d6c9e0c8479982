package ledger

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config"
	"github.com/napctl/napctl/internal/control/observe"
	"github.com/napctl/napctl/internal/control/workspace"
	"github.com/napctl/napctl/internal/state"
	"github.com/napctl/napctl/internal/steering"
	"github.com/napctl/napctl/internal/util/collect"
	"github.com/napctl/napctl/internal/util/nodeset"
	"github.com/napctl/napctl/planner"
)

const maxSubmissions = 10_000

// submittedName has no character that could be markup in a template.
var submittedName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,62}$`)

// ErrInvalidVM is in SubmitVM's refusal of a VM that the site could never run.
var ErrInvalidVM = errors.New("the VM is not valid")

// SubmitVM makes a VM demand until RemoveVM. The next whole plan starts it.
func SubmitVM(ctx context.Context, w *workspace.Workspace, submission state.Submission) (state.Submission, error) {
	if w.Config.Placement == nil {
		return submission, errors.New("no node has a hypervisor block")
	}
	if err := checkSubmission(w, &submission); err != nil {
		return submission, fmt.Errorf("%w: %w", ErrInvalidVM, err)
	}
	snapshot, err := w.Store.Snapshot(ctx)
	if err != nil {
		return submission, err
	}
	o := observe.Recall(w.Config, snapshot, w.Now(), w.Retry)
	if _, isNode := w.Config.Fleet.Lookup(submission.Name); isNode || slices.ContainsFunc(o.Guests, func(g planner.Guest) bool { return g.Name == submission.Name }) {
		return submission, fmt.Errorf("there is already a node or a VM named %s", submission.Name)
	}
	submission.By, submission.Since, submission.Seen, submission.Removed = w.User, w.Now(), false, false
	err = w.Store.Amend(ctx, func(ledger *state.Ledger) ([]state.Change, error) {
		i, found := ledger.SubmissionIndex(submission.Name)
		switch {
		case !ledger.Applied:
			return nil, workspace.ErrNeverApplied
		case found:
			return nil, fmt.Errorf("there is already a VM named %s", submission.Name)
		case len(ledger.VMs) >= maxSubmissions:
			return nil, fmt.Errorf("%d VMs have been submitted, which is the limit", maxSubmissions)
		case w.Config.Steering != nil:
			snapshot.Ledger = ledger
			if err := steerVM(w, snapshot, &submission); err != nil {
				return nil, err
			}
		}
		ledger.VMs = slices.Insert(ledger.VMs, i, submission)
		return []state.Change{w.Entry(submission.Name, state.ActionSubmit, "")}, nil
	})
	return submission, err
}

// checkSubmission also puts the hosts in their usual form.
func checkSubmission(w *workspace.Workspace, submission *state.Submission) (err error) {
	switch {
	case !submittedName.MatchString(submission.Name):
		return errors.New("a VM's name is 1 to 63 letters, digits, dots, dashes and underscores, and begins with a letter or a digit")
	case len(submission.Size) == 0:
		return errors.New("a VM needs a size")
	case len(submission.Apart) > 16 || slices.ContainsFunc(submission.Apart, func(group string) bool { return !submittedName.MatchString(group) }):
		return errors.New("apart has at most 16 groups, which are named as VMs are")
	}
	submission.Apart = slices.Compact(slices.Sorted(slices.Values(submission.Apart)))
	hosts := w.Config.Placement.Hosts
	if submission.Hosts != "" {
		if hosts, err = nodeset.Find(w.Config.Fleet, submission.Hosts); err != nil {
			return err
		}
		if others := collect.Filter(hosts, func(id fleet.NodeID) bool { return !slices.Contains(w.Config.Placement.Hosts, id) }); len(others) > 0 {
			return fmt.Errorf("%s cannot run VMs", nodeset.Fold(w.Config.Fleet, others))
		}
		submission.Hosts = nodeset.Fold(w.Config.Fleet, hosts)
	}
	for _, resource := range slices.Sorted(maps.Keys(submission.Size)) {
		amount := submission.Size[resource]
		if amount <= 0 {
			return fmt.Errorf("its size in %.60q must be above zero", resource)
		}
		hosts = collect.Filter(hosts, func(id fleet.NodeID) bool { return w.Config.Fleet.Nodes[id].Capacity[resource] >= amount })
		if len(hosts) == 0 {
			return fmt.Errorf("none of its hosts has so much %.60q in its capacity", resource)
		}
	}
	return nil
}

// RemoveVM has a submitted VM shut down. Its definition and its disks stay on its host.
func RemoveVM(ctx context.Context, w *workspace.Workspace, name string) error {
	return w.Store.Amend(ctx, func(ledger *state.Ledger) ([]state.Change, error) {
		submission := ledger.Submission(name)
		if submission == nil && w.Config.DeclaresVM(name) {
			return nil, fmt.Errorf("%s is declared, and only a submitted VM can be removed; take it out of the configuration", name)
		} else if submission == nil {
			return nil, NotFoundError(fmt.Sprintf("no VM named %.80q has been submitted", name))
		}
		submission.Removed = true
		if w.Config.DeclaresVM(name) {
			// The configuration has taken it over.
			ledger.VMs = slices.DeleteFunc(ledger.VMs, func(w state.Submission) bool { return w.Name == name })
		}
		return []state.Change{w.Entry(name, state.ActionRemove, "")}, nil
	})
}

// steerVM finds the group that a submitted VM is to start in. It asks for one host, and those that have room are free.
func steerVM(w *workspace.Workspace, snapshot state.Snapshot, submission *state.Submission) error {
	o, vm := observe.Recall(w.Config, snapshot, w.Now(), w.Retry), observe.SubmittedGuest(w.Config, *submission)
	lodgers, isFree := guestsByHost(o, w.Config), map[fleet.NodeID]bool{}
	for _, id := range observe.HostsOf(w.Config, &vm) {
		isFree[id] = o.TakesVMs(id) && hasRoom(w.Config, id, lodgers[id], &vm)
	}
	readings := readingsOf(w.Config, o, func(id fleet.NodeID) bool { return isFree[id] })
	grant, err := route(w.Config, snapshot.Ledger, steering.Request{Count: 1, Readings: readings})
	if err != nil {
		// Every candidate has a free host, so nothing else can be wrong.
		return fmt.Errorf("no group has a host with room for %s. Nothing was submitted", submission.Name)
	}
	submission.Route = storedRoute(grant)
	submission.StartsOn = nodeset.Fold(w.Config.Fleet, collect.Filter(grant.Group, func(id fleet.NodeID) bool { _, isHost := isFree[id]; return isHost }))
	return nil
}

// guestsByHost returns the VMs of each host. One that is yet to start is counted on the first of its hosts
// that has room, or a burst of submissions would all be sent to the same group.
func guestsByHost(o *observe.Observation, site *config.Site) map[fleet.NodeID][]*planner.Guest {
	lodgers := map[fleet.NodeID][]*planner.Guest{}
	for i := range o.Guests {
		if g := &o.Guests[i]; g.Host != fleet.Nowhere {
			lodgers[g.Host] = append(lodgers[g.Host], g)
		}
	}
	for i := range o.Guests {
		g := &o.Guests[i]
		if g.Host != fleet.Nowhere || g.Leaving {
			continue
		}
		hosts := observe.HostsOf(site, g)
		if at := slices.IndexFunc(hosts, func(id fleet.NodeID) bool { return o.TakesVMs(id) && hasRoom(site, id, lodgers[id], g) }); at >= 0 {
			lodgers[hosts[at]] = append(lodgers[hosts[at]], g)
		}
	}
	return lodgers
}

func hasRoom(site *config.Site, host fleet.NodeID, lodgers []*planner.Guest, vm *planner.Guest) bool {
	for resource, taken := range vm.Size {
		for _, lodger := range lodgers {
			taken += cmp.Or(lodger.Use[resource], lodger.Size[resource])
		}
		if float64(taken) > cmp.Or(site.Placement.Fill[resource], 1)*float64(site.Fleet.Nodes[host].Capacity[resource]) {
			return false
		}
	}
	return !slices.ContainsFunc(lodgers, func(lodger *planner.Guest) bool {
		return slices.ContainsFunc(lodger.Apart, func(group string) bool { return slices.Contains(vm.Apart, group) })
	})
}
