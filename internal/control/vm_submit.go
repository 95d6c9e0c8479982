package control

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config"
	"github.com/napctl/napctl/internal/state"
	"github.com/napctl/napctl/internal/util/nodeset"
	"github.com/napctl/napctl/planner"
)

const maxSubmissions = 10_000

// submittedName has no character that could be markup in a template.
var submittedName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,62}$`)

// ErrInvalidVM is in SubmitVM's refusal of a VM that the site could never run.
var ErrInvalidVM = errors.New("the VM is not valid")

func submissionPlace(ledger *state.Ledger, name string) (int, bool) {
	return slices.BinarySearchFunc(ledger.VMs, name, func(s state.Submission, name string) int { return strings.Compare(s.Name, name) })
}

func findSubmission(ledger *state.Ledger, name string) *state.Submission {
	if i, found := submissionPlace(ledger, name); found {
		return &ledger.VMs[i]
	}
	return nil
}

func submittedGuest(site *config.Site, s state.Submission) planner.Guest {
	g := planner.Guest{VM: fleet.VM{Name: s.Name, Size: s.Size, Pinned: s.Pinned, Apart: s.Apart}, Leaving: s.Removed}
	if p := site.Placement; p.HasTemplate {
		g.HasDefinition, g.Definition = true, fleet.NewSecret(strings.NewReplacer(
			"@NAME@", s.Name,
			"@CORES@", strconv.FormatInt(max((s.Size[fleet.Cores]+fleet.Unit-1)/fleet.Unit, 1), 10),
			"@MEMORY_MIB@", strconv.FormatInt(s.Size[fleet.MemoryGB]*1024/fleet.Unit, 10),
		).Replace(p.Template.Reveal()))
	}
	if s.Hosts != "" {
		// Some may have left the configuration since. With none left it has no host, and not any.
		isHost := func(id fleet.NodeID) bool { return slices.Contains(site.Placement.Hosts, id) }
		g.Hosts = append([]fleet.NodeID{}, filter(resolveList(site, s.Hosts), isHost)...)
	}
	return g
}

// SubmitVM makes a VM demand until RemoveVM. The next whole plan starts it.
func (s *Site) SubmitVM(ctx context.Context, submission state.Submission) (state.Submission, error) {
	if s.Placement == nil {
		return submission, errors.New("no node has a hypervisor block")
	}
	if err := s.checkSubmission(&submission); err != nil {
		return submission, fmt.Errorf("%w: %w", ErrInvalidVM, err)
	}
	snapshot, err := s.store.Snapshot(ctx)
	if err != nil {
		return submission, err
	}
	o := Recall(s.Site, snapshot, s.Now(), s.Retry)
	if _, isNode := s.Fleet.Lookup(submission.Name); isNode || slices.ContainsFunc(o.Guests, func(g planner.Guest) bool { return g.Name == submission.Name }) {
		return submission, fmt.Errorf("there is already a node or a VM named %s", submission.Name)
	}
	submission.By, submission.Since, submission.Seen, submission.Removed = s.User, s.Now(), false, false
	err = s.store.Amend(ctx, func(ledger *state.Ledger) ([]state.Change, error) {
		i, found := submissionPlace(ledger, submission.Name)
		switch {
		case !ledger.Applied:
			return nil, errNeverApplied
		case found:
			return nil, fmt.Errorf("there is already a VM named %s", submission.Name)
		case len(ledger.VMs) >= maxSubmissions:
			return nil, fmt.Errorf("%d VMs have been submitted, which is the limit", maxSubmissions)
		case s.Steering != nil:
			snapshot.Ledger = ledger
			if err := s.steerVM(snapshot, &submission); err != nil {
				return nil, err
			}
		}
		ledger.VMs = slices.Insert(ledger.VMs, i, submission)
		return []state.Change{s.note(submission.Name, "submit", "")}, nil
	})
	return submission, err
}

// checkSubmission also puts the hosts in their usual form.
func (s *Site) checkSubmission(submission *state.Submission) (err error) {
	switch {
	case !submittedName.MatchString(submission.Name):
		return errors.New("a VM's name is 1 to 63 letters, digits, dots, dashes and underscores, and begins with a letter or a digit")
	case len(submission.Size) == 0:
		return errors.New("a VM needs a size")
	case len(submission.Apart) > 16 || slices.ContainsFunc(submission.Apart, func(group string) bool { return !submittedName.MatchString(group) }):
		return errors.New("apart has at most 16 groups, which are named as VMs are")
	}
	submission.Apart = slices.Compact(slices.Sorted(slices.Values(submission.Apart)))
	hosts := s.Placement.Hosts
	if submission.Hosts != "" {
		if hosts, err = FindNodes(s.Fleet, submission.Hosts); err != nil {
			return err
		}
		if others := filter(hosts, func(id fleet.NodeID) bool { return !slices.Contains(s.Placement.Hosts, id) }); len(others) > 0 {
			return fmt.Errorf("%s cannot run VMs", nodeset.Fold(s.Fleet, others))
		}
		submission.Hosts = nodeset.Fold(s.Fleet, hosts)
	}
	for _, resource := range slices.Sorted(maps.Keys(submission.Size)) {
		amount := submission.Size[resource]
		if amount <= 0 {
			return fmt.Errorf("its size in %.60q must be above zero", resource)
		}
		hosts = filter(hosts, func(id fleet.NodeID) bool { return s.Fleet.Nodes[id].Capacity[resource] >= amount })
		if len(hosts) == 0 {
			return fmt.Errorf("none of its hosts has so much %.60q in its capacity", resource)
		}
	}
	return nil
}

// RemoveVM has a submitted VM shut down. Its definition and its disks stay on its host.
func (s *Site) RemoveVM(ctx context.Context, name string) error {
	return s.store.Amend(ctx, func(ledger *state.Ledger) ([]state.Change, error) {
		submission := findSubmission(ledger, name)
		if submission == nil && isDeclared(s.Site, name) {
			return nil, fmt.Errorf("%s is declared, and only a submitted VM can be removed; take it out of the configuration", name)
		} else if submission == nil {
			return nil, NotFoundError(fmt.Sprintf("no VM named %.80q has been submitted", name))
		}
		submission.Removed = true
		if isDeclared(s.Site, name) {
			// The configuration has taken it over.
			ledger.VMs = slices.DeleteFunc(ledger.VMs, func(s state.Submission) bool { return s.Name == name })
		}
		return []state.Change{s.note(name, "remove", "")}, nil
	})
}

// definitionOf goes by this process's own configuration, since a secret is never sent to a member.
func (s *Site) definitionOf(ctx context.Context, name string) (fleet.Secret, error) {
	if vm := findDeclared(s.Site, name); vm != nil {
		return vm.Definition, nil
	}
	ledger, err := s.store.Ledger(ctx)
	if err != nil || findSubmission(ledger, name) == nil {
		return fleet.Secret{}, err
	}
	return submittedGuest(s.Site, *findSubmission(ledger, name)).Definition, nil
}
