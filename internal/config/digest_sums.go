package config

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config/internal/decode"
)

// summer says which values of a site go into its digest. Digests are stored, so
// the names and the order of those that are here must stay as they are. Nodes go
// in by name, since a NodeID shifts when another node is added.
type summer struct {
	fleet *fleet.Fleet
	// needs holds the sum of each need, which many nodes may share.
	needs map[*fleet.Need]string
	// scratch is reused for each node.
	scratch record
}

func newSummer(f *fleet.Fleet) *summer { return &summer{fleet: f, needs: map[*fleet.Need]string{}} }

// blocks returns the sums of all but the nodes, by the name that messages use.
func (s *summer) blocks(site *Site) map[string]sum {
	settings := site.Settings
	if site.Etcd != nil {
		settings.StateDir = decode.DefaultStateDir // It then has only what belongs to one machine.
	}
	sums := map[string]sum{"settings": settingsRecord(settings).sum()}
	for _, d := range site.Demands {
		sums[fmt.Sprintf("demand %q", d.Name)] = unordered(record{}.text("needs", s.need(d.Needs)), "during", d.During, windowRecord).sum()
	}
	for _, l := range site.Limits {
		sums[fmt.Sprintf("limit %q", l.Name)] = record{}.list("nodes", s.fleet.Names(l.Nodes)).
			number("max_starting", int64(l.MaxStarting)).number("max_stopping", int64(l.MaxStopping)).
			number("stagger", int64(l.Stagger)).optional("max_stops", l.MaxStops).sum()
	}
	for _, n := range site.Notifiers {
		sums[fmt.Sprintf("notify %q", n.Name)] = record{}.text("kind", n.Kind).list("on", n.On).
			number("timeout", int64(n.Timeout)).list("command", n.Command).text("ca_file", n.CAFile).sum()
	}
	for _, q := range site.Queues {
		sums[fmt.Sprintf("queue %q", q.Name)] = record{}.text("kind", q.Kind).list("nodes", s.fleet.Names(q.Nodes)).
			flag("power_save", q.PowerSave).flag("whole_nodes", q.WholeNodes).text("path", q.Path).
			list("nodes_command", q.NodesCommand).list("jobs_command", q.JobsCommand).number("timeout", int64(q.Timeout)).sum()
	}
	for _, d := range site.Discoveries {
		r := record{}.always("power", string(deviceRecord(d.Device))).flag("adopt", d.Adopt).text("template", d.template)
		for _, key := range slices.Sorted(maps.Keys(d.MatchTags)) {
			r = r.always("match "+key, d.MatchTags[key])
		}
		sums[fmt.Sprintf("discover %q", d.Name)] = r.sum()
	}
	s.management(site.Management, sums)
	freezes := map[string][]Freeze{}
	for _, f := range site.Freezes {
		key := "a freeze with no name"
		if f.Name != "" {
			key = fmt.Sprintf("freeze %q", f.Name)
		}
		freezes[key] = append(freezes[key], f)
	}
	for key, group := range freezes {
		sums[key] = unordered(nil, "freeze", group, freezeRecord).sum()
	}
	if site.Thermal != nil {
		sums["thermal"] = s.thermal(site.Thermal)
	}
	if c := site.Cluster; c != Cluster(decode.DefaultCluster) {
		sums["cluster"] = record{}.number("group_size", int64(c.GroupSize)).flag("round_robin", c.RoundRobin).number("fence_after", int64(c.FenceAfter)).sum()
	}
	if site.Steering != nil {
		sums["steering"] = steeringRecord(site.Steering).sum()
	}
	if site.Placement != nil {
		sums["placement"] = placementRecord(site.Placement).sum()
	}
	if len(site.VMs) > 0 {
		sums["a vm block"] = s.vms(site.VMs)
	}
	var moves record
	for _, from := range slices.Sorted(maps.Keys(site.Moves)) {
		moves = moves.always(from, s.fleet.Nodes[site.Moves[from]].Name)
	}
	if moves != nil {
		sums["a moved block"] = moves.sum()
	}
	return sums
}

// node leaves out the name, so that equal nodes share an entry of the digest.
func (s *summer) node(n *fleet.Node) sum {
	r := s.scratch[:0].number("watts", int64(n.Watts)).number("standby_watts", int64(n.StandbyWatts)).
		number("cost_per_hour", int64(n.CostPerHour)).list("tags", n.Tags).flag("always_on", n.AlwaysOn).
		text("run_needs", s.need(n.RunNeeds)).text("on_needs", s.need(n.OnNeeds)).
		text("off_needs", s.need(n.OffNeeds)).text("powered_by", s.need(n.PoweredBy)).
		number("start_takes", int64(n.StartTakes)).number("stop_takes", int64(n.StopTakes)).
		number("min_on", int64(n.MinOn)).number("min_off", int64(n.MinOff)).number("linger", int64(n.Linger)).
		number("timeout", int64(n.Timeout)).number("force_after", int64(n.ForceAfter)).
		number("settle", int64(n.Settle)).list("wants", s.fleet.Names(n.Wants)).
		text("kind", n.Kind).text("group", n.Group).text("site", n.Site)
	if n.ManualGrace != nil {
		r = r.always("manual_grace", n.ManualGrace.String())
	}
	r = loadRecord(r, n)
	r = amountsRecord(r, "capacity", n.Capacity)
	for _, device := range n.Devices {
		r = r.always("power", string(deviceRecord(device)))
	}
	if n.Hypervisor != nil {
		r = r.always("hypervisor", string(deviceRecord(*n.Hypervisor)))
	}
	s.scratch = unordered(unordered(r, "ready", n.Ready, checkRecord), "idle", n.Idle, checkRecord)
	return s.scratch.sum()
}

func (s *summer) need(n *fleet.Need) string {
	if n == nil {
		return ""
	}
	if known, found := s.needs[n]; found {
		return known
	}
	value := unordered(record{}.number("threshold", n.Threshold).text("resource", n.Resource), "part", n.Parts, s.partRecord).sum()
	s.needs[n] = string(value[:])
	return s.needs[n]
}

func (s *summer) partRecord(p fleet.Part) record {
	r := record{}.number("weight", p.Weight)
	if p.Need != nil {
		return r.text("need", s.need(p.Need))
	}
	return r.text("node", s.fleet.Nodes[p.Node].Name)
}

// deviceRecord leaves out the DeviceInfo: it follows from the settings, and a
// later version of a provider may spell it otherwise.
func deviceRecord(d fleet.Device) record {
	r := record{}.text("kind", d.Kind).text("feed", d.Feed).list("use", d.Use)
	for _, name := range slices.Sorted(maps.Keys(d.Settings)) {
		v := d.Settings[name]
		if v.Secret != (fleet.Secret{}) || v.SecretMap != nil {
			continue // Even whether it is set may depend on a secret.
		}
		setting := record{}.text("text", v.Text).number("int", int64(v.Int)).flag("bool", v.Bool).
			number("duration", int64(v.Duration)).list("texts", v.TextList)
		for _, item := range v.IntList {
			setting = setting.optional("ints", &item)
		}
		r = r.always("setting "+name, string(setting))
	}
	return r
}

func checkRecord(c fleet.Check) record {
	return record{}.text("kind", string(c.Kind)).number("timeout", int64(c.Timeout)).text("address", c.Address).
		number("status", int64(c.Status)).text("ca_file", c.CAFile).list("command", c.Command).flag("warning_passes", c.WarningPasses)
}

func freezeRecord(f Freeze) record {
	return unordered(record{}.text("reason", f.Reason), "during", f.During, windowRecord)
}

func windowRecord(w fleet.Window) record {
	var days int64
	for _, day := range w.Days {
		days |= 1 << day
	}
	r := record{}.number("days", days).number("from", int64(w.From)).number("to", int64(w.To)).
		text("timezone", cmp.Or(w.Zone, time.UTC).String())
	r = unordered(r, "nth_days", w.NthDays, func(d fleet.NthWeekday) record {
		return record{}.number("day", int64(d.Day)).number("nth", int64(d.Nth))
	})
	return unordered(unordered(r, "dates", w.Dates, datesRecord), "except", w.Except, datesRecord)
}

func datesRecord(r fleet.DateRange) record {
	digits := func(d fleet.Date) int64 { return int64(d.Year*10000 + int(d.Month)*100 + d.Day) }
	return record{}.number("first", digits(r.First)).number("last", digits(r.Last))
}

func settingsRecord(s Settings) record {
	r := record{}.flag("minimise_cost", s.MinimiseCost).number("price_per_kwh", int64(s.PricePerKWh)).
		number("min_saving_watts", int64(s.MinSaving)).optional("max_stops", s.MaxStops).
		flag("changes_need_apply", s.ChangesNeedApply != nil && *s.ChangesNeedApply).number("start_margin", int64(s.StartMargin)).
		number("default_lease", int64(s.DefaultLease)).number("max_lease", int64(s.MaxLease)).
		number("lease_warning", int64(s.LeaseWarning)).text("admin_group", s.AdminGroup).
		text("state_dir", s.StateDir).number("history_retention", int64(s.HistoryRetention)).
		number("co2_grams_per_kwh", int64(math.Float64bits(s.CO2PerKWh))).
		text("price_series", s.PriceSeries).text("co2_series", s.CO2Series).text("currency", s.Currency).
		flag("minimise_total", s.MinimiseTotal)
	if s.ManualGrace != decode.DefaultManualGrace {
		r = r.always("manual_grace", s.ManualGrace.String())
	}
	return r
}
