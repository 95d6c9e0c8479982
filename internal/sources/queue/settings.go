package queue

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config"
	"github.com/napctl/napctl/internal/sources"
	"github.com/napctl/napctl/internal/sources/queue/scheduler"
	"github.com/napctl/napctl/internal/sources/queue/slurm"
	"github.com/napctl/napctl/internal/sources/schedule"
	"github.com/napctl/napctl/internal/util/collect"
	"github.com/napctl/napctl/internal/util/nodeset"
)

// CheckSettings implements sources.Scheduler, for slurm.conf.
func (s *source) CheckSettings(ctx context.Context, found sources.Judged) (warnings []string) {
	if s.slurm == nil {
		return nil
	}
	settings, err := s.slurm.Settings(ctx)
	if settings == nil {
		return nil // The poll has said why.
	}
	listed, unlisted := s.list(ctx)
	partitions, unread := s.slurm.Partitions(ctx)
	if err = cmp.Or(err, unlisted, unread); err != nil {
		return []string{fmt.Sprintf("%s: slurm.conf cannot be checked: %v", s.Name(), err)}
	}
	c := confCheck{source: s, Judged: found, settings: settings, listing: listed, partitions: partitions}
	if settings.HidesJobs() {
		c.warn("PrivateData hides other users' jobs. Whoever runs `napctl reconcile` or the daemon must be root, SlurmUser or an operator of Slurm's")
	}
	if missing := collect.Filter(s.Nodes(), func(id fleet.NodeID) bool { return listed.Find(s.nameOf(id)) == nil }); len(missing) > 0 && !strings.Contains(settings["PrivateData"], "cloud") {
		c.warn("Slurm does not list %s. Before 23.02 it hides nodes with State=CLOUD while they are off, unless PrivateData has cloud", nodeset.Fold(s.site.Fleet, missing))
	}
	if s.PowerSave {
		c.checkPowerSaving()
	} else if both := collect.Filter(s.Nodes(), c.slurmMaySuspend()); len(both) > 0 {
		c.warn("Slurm's own power saving may suspend %s, which napctl switches by itself. Add them to SuspendExcNodes, or set power_save = true", nodeset.Fold(s.site.Fleet, both))
	}
	return c.warnings
}

// confCheck holds slurm.conf against a site.
type confCheck struct {
	*source
	sources.Judged
	listing
	settings   slurm.Settings
	partitions []slurm.Partition
	warnings   []string
}

func (c *confCheck) warn(format string, args ...any) {
	c.warnings = append(c.warnings, c.Name()+": "+fmt.Sprintf(format, args...))
}

func (c *confCheck) checkPowerSaving() {
	if unset := collect.Filter([]string{"ResumeProgram", "SuspendProgram", "ResumeFailProgram"}, func(name string) bool { return c.settings[name] == "" }); len(unset) > 0 {
		c.warn("slurm.conf has no %s. With power_save, each of the three programs must call `napctl slurm`", strings.Join(unset, " and no "))
	}
	if !slices.ContainsFunc(c.Nodes(), c.slurmMaySuspend()) {
		c.warn("Slurm suspends none of its nodes. Set SuspendTime, and check SuspendExcNodes and SuspendExcParts")
	}
	if c.settings["JobRequeue"] == "0" {
		c.warn("JobRequeue is 0, so a job fails if one of its nodes does not boot. Set JobRequeue=1")
	}
	c.checkResumeTimeout()
	c.checkSuspendable()
}

// usualResumeTimeout is Slurm's default.
const usualResumeTimeout = time.Minute

func (c *confCheck) checkResumeTimeout() {
	own, byTimeout := c.byPartition("ResumeTimeout"), map[time.Duration][]fleet.NodeID{}
	for _, id := range c.Nodes() {
		if node := c.Find(c.nameOf(id)); node != nil {
			timeout := cmp.Or(own[node.Name], c.settings.Seconds("ResumeTimeout"))
			byTimeout[timeout] = append(byTimeout[timeout], id)
		}
	}
	for _, timeout := range slices.Sorted(maps.Keys(byTimeout)) {
		ids := byTimeout[timeout]
		switch takes := schedule.New(c.site).StartTakes(nodeset.NeedAll(ids)); {
		case takes >= timeout:
			c.warn("ResumeTimeout is %.0f seconds, and starting %s with all that they need takes %.0f, by start_takes and the limit blocks. "+
				"Slurm would requeue their jobs. Raise ResumeTimeout well above that", timeout.Seconds(), nodeset.Fold(c.site.Fleet, ids), takes.Seconds())
		case takes == 0 && timeout <= usualResumeTimeout:
			c.warn("ResumeTimeout is %.0f seconds, in which few servers boot. Raise it, or set start_takes on %s to show that it is enough", timeout.Seconds(), nodeset.Fold(c.site.Fleet, ids))
		}
	}
}

// checkSuspendable looks for the nodes that Slurm may suspend, and that napctl would leave running.
func (c *confCheck) checkSuspendable() {
	known := map[string]fleet.NodeID{}
	for _, q := range collect.Filter(c.site.Queues, func(q config.Queue) bool { return q.PowerSave }) {
		for _, id := range q.Nodes {
			if node := c.Find(c.nameOf(id)); node != nil {
				known[node.Name] = id
			}
		}
	}
	byCause := map[string][]string{}
	for name := range c.suspendable() {
		cause := ""
		switch id, isKnown := known[name]; {
		case !isKnown:
			cause = "they are in no queue block with power_save. Add them to SuspendExcNodes"
		case !nodeset.Has(c.Nodes(), id):
		case c.site.Fleet.Nodes[id].AlwaysOn || !c.site.Fleet.Nodes[id].Offers(c.site.Fleet.Nodes[id].StopOperation()):
			cause = "they are always_on, or have no power block that stops them. Add them to SuspendExcNodes"
		case !c.Statuses[id].Adopted && c.Find(name).Sleep == scheduler.Awake:
			cause = "they are not adopted. Run `napctl adopt`, or add them to SuspendExcNodes"
		}
		byCause[cause] = append(byCause[cause], name)
	}
	delete(byCause, "")
	for _, cause := range slices.Sorted(maps.Keys(byCause)) {
		c.warn("Slurm may suspend %s, and napctl may not, since %s", fleet.FoldHosts(byCause[cause]), cause)
	}
}

func (c *confCheck) slurmMaySuspend() func(fleet.NodeID) bool {
	names := c.suspendable()
	return func(id fleet.NodeID) bool {
		node := c.Find(c.nameOf(id))
		return node != nil && names[node.Name]
	}
}

// partialExclusions matches the lists of SuspendExcNodes that keep only some number of their nodes on, and so protect no one node.
var partialExclusions = regexp.MustCompile(`^.*:\d+,?`)

func (c *confCheck) suspendable() map[string]bool {
	names, own := map[string]bool{}, c.byPartition("SuspendTime")
	for _, node := range c.nodes {
		if idle := cmp.Or(own[node.Name], c.settings.Seconds("SuspendTime")); c.settings["SuspendProgram"] != "" && idle > 0 && idle < never {
			names[node.Name] = true
		}
	}
	excluded, _ := nodeset.Expand([]string{partialExclusions.ReplaceAllString(c.settings["SuspendExcNodes"], "")}) // It may be empty.
	for _, partition := range c.partitions {
		if slices.Contains(scheduler.Split(c.settings["SuspendExcParts"], ","), partition.Settings["PartitionName"]) {
			excluded = append(excluded, partition.Hosts...)
		}
	}
	for _, name := range excluded {
		delete(names, name)
	}
	return names
}

const never = time.Duration(math.MaxInt64)

// byPartition returns the longest of a time that each node's partitions set for themselves. Slurm 22.05 does not show those.
func (c *confCheck) byPartition(setting string) map[string]time.Duration {
	times := map[string]time.Duration{}
	for _, partition := range c.partitions {
		own := partition.Seconds(setting)
		if partition.Settings[setting] == "INFINITE" {
			own = never
		}
		for _, name := range partition.Hosts {
			times[name] = max(times[name], own)
		}
	}
	return times
}
