package control

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config"
	"github.com/napctl/napctl/internal/config/accepted"
	"github.com/napctl/napctl/internal/util/nodeset"
	"github.com/napctl/napctl/internal/util/suggest"
)

// FindNodes returns the nodes that host lists name, in order and once each. A
// name that is not in the fleet is an error.
func FindNodes(f *fleet.Fleet, lists ...string) ([]fleet.NodeID, error) {
	ids, _, err := FindNodesAndVMs(f, nil, lists...)
	return ids, err
}

// ExpandLists returns the names in host lists, in order and once each, whether or not they are nodes.
func ExpandLists(lists []string) ([]string, error) {
	var names []string
	for _, list := range lists {
		hosts, err := fleet.ExpandHosts(list)
		if err != nil {
			return nil, err
		}
		for _, host := range hosts {
			names = append(names, host.Name)
		}
	}
	slices.SortFunc(names, fleet.CompareNames)
	return slices.Compact(names), nil
}

// FindPool returns the nodes that have a tag, or else those that a host list names.
func FindPool(f *fleet.Fleet, text string) ([]fleet.NodeID, error) {
	tagged := filter(AllNodes(f), func(id fleet.NodeID) bool { return slices.Contains(f.Nodes[id].Tags, text) })
	listed, err := FindNodes(f, text)
	switch {
	case len(tagged) == 0 && err != nil:
		return nil, fmt.Errorf("no node has the tag %q, and %w", text, err)
	case len(tagged) == 0:
		return listed, nil
	case err == nil && !slices.Equal(tagged, listed):
		return nil, fmt.Errorf("%s is both a tag and a node; give a host list in its place", text)
	default:
		return tagged, nil
	}
}

// missingError has names that no node of the fleet has.
type missingError struct {
	fleet *fleet.Fleet
	names []string
	// vms, if there are any, make the message speak of VMs too.
	vms []VM
}

func noSuchNodes(f *fleet.Fleet, missing []string) error {
	return &missingError{fleet: f, names: missing}
}

func (e *missingError) Error() string {
	kind, known := "node", e.fleet.Names(AllNodes(e.fleet))
	for i := range e.vms {
		kind, known = "node or VM", append(known, e.vms[i].Name)
	}
	if closest, found := suggest.Closest(e.names[0], slices.Values(known)); found && len(e.names) == 1 {
		return fmt.Sprintf("no %s is named %s; did you mean %s?", kind, e.names[0], closest)
	}
	return fmt.Sprintf("no %s is named %s", kind, fleet.FoldHosts(e.names))
}

// IsMissing reports whether an error is about names that no node has.
func IsMissing(err error) bool { return errors.As(err, new(*missingError)) }

// FindNodes is the function of that name, with an error that tells a VM from a mistake.
func (s *Site) FindNodes(ctx context.Context, lists ...string) ([]fleet.NodeID, error) {
	ids, err := FindNodes(s.Fleet, lists...)
	return ids, s.TellOfVMs(ctx, err)
}

// TellOfVMs is the function of that name, by the last readings.
func (s *Site) TellOfVMs(ctx context.Context, err error) error {
	return TellOfVMs(s.Site, err, func() (*Observation, error) { return s.Recall(ctx) })
}

// TellOfVMs rewords an error about missing nodes if some of them are VMs. It calls observe only for such an error.
func TellOfVMs(site *config.Site, err error, observe func() (*Observation, error)) error {
	missing, isMissing := errors.AsType[*missingError](err)
	if !isMissing || site.Placement == nil {
		return err
	}
	o, unread := observe()
	if unread != nil {
		return err
	}
	vms := o.VMs(site)
	switch names := filter(missing.names, func(name string) bool { _, found := FindVM(vms, name); return found }); len(names) {
	case 0:
		return err
	case 1:
		return fmt.Errorf("%s is a VM, and this takes nodes; `napctl status %[1]s` shows its host", names[0])
	default:
		return fmt.Errorf("%s are VMs, and this takes nodes; `napctl status` shows their hosts", fleet.FoldHosts(names))
	}
}

// TellOfPending adds to an error about missing nodes that the files have them, if they do. The source may be nil.
func TellOfPending(source *accepted.Source, err error) error {
	missing, isMissing := errors.AsType[*missingError](err)
	if !isMissing || source == nil || !source.IsAccepted {
		return err
	}
	if files, unread := source.CurrentFiles(); unread == nil && len(resolveAll(files, missing.names)) == len(missing.names) {
		return fmt.Errorf("%s is only in the files, and becomes a node once `napctl apply` accepts them", fleet.FoldHosts(missing.names))
	}
	return err
}

// FindNodesAndVMs is FindNodes for lists that may also name some of the VMs.
func FindNodesAndVMs(f *fleet.Fleet, vms []VM, lists ...string) (ids []fleet.NodeID, named map[string]bool, err error) {
	var missing []string
	named = map[string]bool{}
	enter := func(name string) bool {
		id, isNode := f.Lookup(name)
		_, isVM := FindVM(vms, name)
		if isNode {
			ids = append(ids, id)
		} else if isVM {
			named[name] = true
		}
		return isNode || isVM
	}
	for _, list := range lists {
		// A guest's name need not be a host list.
		if enter(list) {
			continue
		}
		hosts, err := fleet.ExpandHosts(list)
		if err != nil {
			return nil, nil, err
		}
		for _, host := range hosts {
			if !enter(host.Name) {
				missing = append(missing, host.Name)
			}
		}
	}
	if len(missing) > 0 {
		return nil, nil, &missingError{f, missing, vms}
	}
	return nodeset.Of(ids), named, nil
}

// AllNodes returns the ID of every node.
func AllNodes(f *fleet.Fleet) []fleet.NodeID {
	ids := make([]fleet.NodeID, len(f.Nodes))
	for i := range ids {
		ids[i] = fleet.NodeID(i)
	}
	return ids
}

// findHost returns the node that has a name, with or without a domain.
func findHost(f *fleet.Fleet, name string) (fleet.NodeID, bool) {
	short, _, _ := strings.Cut(name, ".")
	for _, spelling := range []string{name, short} {
		if id, found := f.Lookup(spelling); found {
			return id, true
		}
	}
	if alike := filter(AllNodes(f), func(id fleet.NodeID) bool { return isHost(f.Nodes[id].Name, name) }); len(alike) == 1 {
		return alike[0], true
	}
	return 0, false
}

// FindWrapped returns the nodes of the host lists, and those of the hosts that are nodes.
func FindWrapped(f *fleet.Fleet, hosts, lists []string) ([]fleet.NodeID, error) {
	ids, err := FindNodes(f, lists...)
	for _, host := range hosts {
		if id, found := findHost(f, host); found {
			ids = append(ids, id)
		}
	}
	return nodeset.Of(ids), err
}
