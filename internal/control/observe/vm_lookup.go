package observe

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config"
	"github.com/napctl/napctl/internal/control/workspace"
	"github.com/napctl/napctl/internal/state"
	"github.com/napctl/napctl/internal/util/collect"
	"github.com/napctl/napctl/internal/util/nodeset"
	"github.com/napctl/napctl/planner"
)

// ExplainVMsBy rewords an error about missing nodes if some of them are VMs. It calls observe only for such an error.
func ExplainVMsBy(site *config.Site, err error, observe func() (*Observation, error)) error {
	missing, isMissing := errors.AsType[*nodeset.MissingError](err)
	if !isMissing || site.Placement == nil {
		return err
	}
	o, unread := observe()
	if unread != nil {
		return err
	}
	vms := o.VMs(site)
	switch names := collect.Filter(missing.Names, func(name string) bool { _, found := FindVM(vms, name); return found }); len(names) {
	case 0:
		return err
	case 1:
		return fmt.Errorf("%s is a VM, and this takes nodes; `napctl status %[1]s` shows its host", names[0])
	default:
		return fmt.Errorf("%s are VMs, and this takes nodes; `napctl status` shows their hosts", fleet.FoldHosts(names))
	}
}

// ExplainVMs is the function of that name, by the last readings.
func ExplainVMs(ctx context.Context, w *workspace.Workspace, err error) error {
	return ExplainVMsBy(w.Config, err, func() (*Observation, error) { return LastReadings(ctx, w) })
}

// Find is the function of that name, with an error that tells a VM from a mistake.
func Find(ctx context.Context, w *workspace.Workspace, lists ...string) ([]fleet.NodeID, error) {
	ids, err := nodeset.Find(w.Config.Fleet, lists...)
	return ids, ExplainVMs(ctx, w, err)
}

func SubmittedGuest(site *config.Site, s state.Submission) planner.Guest {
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
		g.Hosts = append([]fleet.NodeID{}, collect.Filter(site.ResolveList(s.Hosts), isHost)...)
	}
	return g
}

// keepToGroup narrows the hosts of a routed VM until it has run, unless no host of its group can take VMs any more.
func (c *inventory) keepToGroup(g *planner.Guest, submission state.Submission) {
	if submission.StartsOn == "" || submission.Seen {
		return
	}
	hosts := collect.Filter(c.site.ResolveList(submission.StartsOn), func(id fleet.NodeID) bool { return nodeset.Has(HostsOf(c.site, g), id) })
	if slices.ContainsFunc(hosts, c.observation.TakesVMs) {
		g.Hosts = hosts
	}
}

func (o *Observation) TakesVMs(id fleet.NodeID) bool {
	status := &o.Statuses[id]
	return status.Closed == "" && !o.IsUnhealthy(id) && (o.Index.HoldOf[id] == nil || status.Power == fleet.On)
}

// DefinitionOf returns a VM's definition by this process's own configuration, since a secret is never sent to a member.
func DefinitionOf(ctx context.Context, w *workspace.Workspace, name string) (fleet.Secret, error) {
	if vm := w.Config.DeclaredVM(name); vm != nil {
		return vm.Definition, nil
	}
	ledger, err := w.Store.Ledger(ctx)
	if err != nil || ledger.Submission(name) == nil {
		return fleet.Secret{}, err
	}
	return SubmittedGuest(w.Config, *ledger.Submission(name)).Definition, nil
}
