package config

import (
	"maps"
	"slices"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config/internal/syntax"
)

// nodeBlock has no digest function, since Site.digest adds the nodes in a more compact form than other blocks.
var nodeBlock = blockType{
	names: []string{"provider", "node", "nodes"},
	decode: func(l *loader, blocks []*syntax.Block) {
		l.nodes.Decode(syntax.BlocksOf(blocks, "provider"), syntax.BlocksOf(l.blocks, "settings"))
	},
}

// node hashes a node without its name, so that equal nodes share an entry of the digest.
func (d *digester) node(n *fleet.Node) sum {
	r := d.scratch[:0].number("watts", int64(n.Watts)).number("standby_watts", int64(n.StandbyWatts)).
		number("cost_per_hour", int64(n.CostPerHour)).list("tags", n.Tags).flag("always_on", n.AlwaysOn).
		text("run_needs", d.need(n.RunNeeds)).text("on_needs", d.need(n.OnNeeds)).
		text("off_needs", d.need(n.OffNeeds)).text("powered_by", d.need(n.PoweredBy)).
		number("start_takes", int64(n.StartTakes)).number("stop_takes", int64(n.StopTakes)).
		number("min_on", int64(n.MinOn)).number("min_off", int64(n.MinOff)).number("linger", int64(n.Linger)).
		number("timeout", int64(n.Timeout)).number("force_after", int64(n.ForceAfter)).
		number("settle", int64(n.Settle)).list("wants", d.fleet.Names(n.Wants)).
		text("kind", n.Kind).text("group", n.Group).text("site", n.Site)
	if n.ManualGrace != nil {
		r = r.always("manual_grace", n.ManualGrace.String())
	}
	r = quarantineRecord(loadRecord(r, n), n.Quarantine)
	r = hooksRecord(hooksRecord(r, "before_stop", n.BeforeStop), "after_start", n.AfterStart)
	r = amountsRecord(r, "capacity", n.Capacity)
	for _, device := range n.Devices {
		r = r.always("power", string(deviceRecord(device)))
	}
	if n.Hypervisor != nil {
		r = r.always("hypervisor", string(deviceRecord(*n.Hypervisor)))
	}
	d.scratch = unordered(unordered(r, "ready", n.Ready, checkRecord), "idle", n.Idle, checkRecord)
	return d.scratch.sum()
}

func (d *digester) need(n *fleet.Need) string {
	if n == nil {
		return ""
	}
	if known, found := d.needs[n]; found {
		return known
	}
	value := unordered(record{}.number("threshold", n.Threshold).text("resource", n.Resource), "part", n.Parts, d.partRecord).sum()
	d.needs[n] = string(value[:])
	return d.needs[n]
}

func (d *digester) partRecord(p fleet.Part) record {
	r := record{}.number("weight", p.Weight)
	if p.Need != nil {
		return r.text("need", d.need(p.Need))
	}
	return r.text("node", d.fleet.Nodes[p.Node].Name)
}

// deviceRecord leaves out the DeviceInfo, which follows from the settings and may change with a provider's version.
func deviceRecord(d fleet.Device) record {
	r := record{}.text("kind", d.Kind).text("feed", d.Feed).list("use", d.Use)
	for _, name := range slices.Sorted(maps.Keys(d.Settings)) {
		v := d.Settings[name]
		if v.Secret != (fleet.Secret{}) || v.SecretMap != nil {
			continue // Even the presence of a secret setting may depend on a secret.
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
	r := record{}.text("kind", string(c.Kind)).number("timeout", int64(c.Timeout)).text("address", c.Address).
		number("status", int64(c.Status)).text("ca_file", c.CAFile).list("command", c.Command).flag("warning_passes", c.WarningPasses)
	if s := c.SSH; s != nil {
		r = r.text("host", s.Host).text("user", s.User).number("port", int64(s.Port)).text("ssh_config", s.ConfigFile).
			list("ignore_users", s.IgnoredUsers).floats("max_load", s.MaxLoad).
			number("max_gpu_percent", int64(s.MaxGPUPercent)).number("max_gpu_processes", int64(s.MaxGPUProcesses))
	}
	return r
}

// hooksRecord keeps the order of the hooks, which is the order in which they run.
func hooksRecord(r record, block string, hooks []fleet.Hook) record {
	for _, h := range hooks {
		r = r.always(block, string(record{}.text("name", h.Name).list("command", h.Command).list("undo", h.Undo).number("timeout", int64(h.Timeout))))
	}
	return r
}

func quarantineRecord(r record, q fleet.Quarantine) record {
	return r.number("quarantine_after", int64(q.After)).flag("quarantine_power_cycle", q.PowerCycle).flag("quarantine_leave_on", q.LeaveOn)
}

// loadRecord adds nothing for a node that says nothing of load or racks.
func loadRecord(r record, n *fleet.Node) record {
	r = r.number("peak_watts", int64(n.PeakWatts)).text("rack", n.Rack)
	for _, draw := range n.LoadWatts {
		r = r.floats("load_watts", float64(draw))
	}
	for _, level := range n.Levels {
		r = r.floats("level", level.Speed, float64(level.Watts), float64(level.PeakWatts))
	}
	return r
}
