package importer

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/util/collect"
)

type slurm struct {
	*site
	cluster   string
	powerSave bool
	// compute holds Slurm's own nodes, in order.
	compute  []string
	capacity map[string]expr
	tags     map[string][]string
	// features, sets and partitions hold the nodes of each.
	features, sets, partitions map[string][]string
	alwaysOn                   map[string]bool
	// future holds the nodes that are left out, since they need not exist yet.
	future map[string]bool
}

// slurmCounterparts holds what stands in napctl for the settings of Slurm's power saving.
var slurmCounterparts = map[string]string{
	"suspendprogram":    "a node's power block stops it",
	"resumeprogram":     "a node's power block starts it",
	"resumefailprogram": "napctl backs off a node that fails to start",
	"suspendtime":       "a node's linger is the nearest thing",
	"resumetimeout":     "a node's timeout is the nearest thing",
	"suspendtimeout":    "a node's timeout is the nearest thing",
	"resumerate":        "a limit block paces starts",
	"suspendrate":       "a limit block paces stops",
	"suspendexcstates":  "`napctl hold` keeps a node as it is",
	"downnodes":         "`napctl hold` keeps a node as it is",
}

var (
	slurmNodeKeys = []string{
		"cpus", "procs", "boards", "sockets", "socketsperboard", "corespersocket", "threadspercore", "realmemory", "gres", "feature", "state", "suspendtime",
	}
	// exclusion is an item of SuspendExcNodes, where a count applies to all the names since the last one.
	exclusion = regexp.MustCompile(`,?([^:]+)(?::(\d+))?`)
)

// Slurm imports a slurm.conf and a topology.conf. If topology is "", it is the one beside conf, if there is one.
func Slurm(conf, topology string, bmcs BMCs) (*Result, error) {
	if err := bmcs.check(); err != nil {
		return nil, err
	}
	s := &slurm{
		site: newSite(), capacity: map[string]expr{}, tags: map[string][]string{}, alwaysOn: map[string]bool{}, future: map[string]bool{},
		features: map[string][]string{}, sets: map[string][]string{}, partitions: map[string][]string{},
	}
	records, err := s.records(conf, nil)
	if err != nil {
		return nil, err
	}
	// Each kind may name those before it, wherever they are in the file.
	for _, kind := range []struct {
		key  string
		read func(record)
	}{{"nodename", s.readNodes}, {"nodeset", s.readSet}, {"partitionname", s.readPartition}} {
		s.inherit(records, kind.key, kind.read)
		records = slices.DeleteFunc(records, func(r record) bool { return r.kind() == kind.key })
	}
	if len(s.nodes) == 0 && len(s.future) > 0 {
		s.reject(Place{File: conf}, "every node has State=FUTURE: import it once the nodes exist")
	}
	if len(s.nodes) == 0 {
		return s.finish(conf) // With its switches, an empty file would pass for a site.
	}
	s.readSettings(records)
	switches, err := s.readTopology(conf, topology)
	if err != nil {
		return nil, err
	}
	if len(s.faults) == 0 {
		if err := s.addBMCs(bmcs); err != nil {
			return nil, err
		}
	}
	for _, n := range s.nodes {
		s.describe(n, switches[n.name])
	}
	queue := []attribute{{"nodes", need(s.compute)}}
	if s.powerSave {
		queue = append(queue, attribute{"power_save", code("true")})
	}
	s.after = append(s.after, `queue "slurm" `+braces(queue, nil).String())
	return s.finish(conf)
}

// inherit reads the records of one kind, each with the values of the DEFAULT lines above it.
func (s *slurm) inherit(records []record, kind string, read func(record)) {
	used := map[string][]string{"nodename": slurmNodeKeys, "nodeset": {"nodes", "feature"}, "partitionname": {"nodes", "suspendtime"}}[kind]
	defaults := map[string]string{}
	for _, r := range collect.Filter(records, func(r record) bool { return r.kind() == kind }) {
		s.countBytes(r.at, 64*len(defaults))
		if s.isOverLimit() {
			return
		}
		if others := r.others(used...); others != "" {
			s.note(r.at, "", "not carried over: %s", others)
		}
		values := maps.Clone(defaults)
		maps.Copy(values, r.values)
		r.values = values
		if strings.EqualFold(r.name(), "default") {
			defaults = values
		} else {
			read(r)
		}
	}
}

func commaSeparated(list string) []string {
	return strings.FieldsFunc(list, func(r rune) bool { return r == ',' })
}

func (s *slurm) readNodes(r record) {
	names, state := s.hosts(r.at, "NodeName", r.name()), strings.ToUpper(r.values["state"])
	if state == "FUTURE" {
		for _, name := range names {
			s.future[name] = true
			s.note(r.at, name, "not carried over, since its State is FUTURE")
		}
		return
	} else if state != "" && state != "UNKNOWN" {
		s.note(r.at, "", "not carried over: State")
	}
	s.readSuspendTime(r, names, "it is never suspended")
	capacity, features := s.capacityOf(r), commaSeparated(r.values["feature"])
	for _, name := range names {
		s.countBytes(r.at, len(r.values["feature"])+32*len(features))
		added := s.add(r.at, name)
		if added == nil || s.isOverLimit() {
			return
		}
		s.compute, s.capacity[name], s.tags[name] = append(s.compute, name), capacity, slices.Clone(features)
		for _, feature := range features {
			s.features[feature] = append(s.features[feature], name)
		}
	}
}

// members returns the nodes of a list, which may name node sets or ALL. It notes the names that no NodeName has.
func (s *slurm) members(at Place, list string) (members []string) {
	if strings.TrimSpace(list) == "" {
		return nil
	}
	for _, name := range s.hosts(at, "a list of nodes", list) {
		set, isSet := s.sets[name]
		_, isNode := s.capacity[name]
		switch {
		case isNode:
			set = []string{name}
		case strings.EqualFold(name, "all"):
			set = s.compute
		case !isSet && !s.future[name]:
			s.note(at, name, "not carried over, since no NodeName line has it")
		}
		s.countBytes(at, 16*len(set))
		if s.isOverLimit() {
			return nil
		}
		members = append(members, set...)
	}
	return members
}

func (s *slurm) readSet(r record) {
	s.sets[r.name()] = slices.Concat(s.members(r.at, r.values["nodes"]), s.features[r.values["feature"]])
}

func (s *slurm) readPartition(r record) {
	members, tag := s.members(r.at, r.values["nodes"]), r.name()
	if s.features[tag] != nil {
		tag = "partition-" + tag
		s.note(r.at, "", "a feature has this partition's name, so the partition's tag is %s", tag)
	}
	s.partitions[r.name()] = members
	for _, name := range members {
		s.tags[name] = append(s.tags[name], tag)
	}
	s.readSuspendTime(r, members, "its partition is never suspended")
}

func (s *slurm) readSuspendTime(r record, nodes []string, reason string) {
	if wait := strings.ToLower(r.values["suspendtime"]); wait == "infinite" || wait == "none" || wait == "-1" {
		s.keepOn(r.at, nodes, reason)
	} else if wait != "" {
		s.note(r.at, "", "SuspendTime is not carried over: %s", slurmCounterparts["suspendtime"])
	}
}

func (s *slurm) keepOn(at Place, names []string, reason string) {
	for _, name := range names {
		s.alwaysOn[name] = true
		s.note(at, name, "always_on, since %s", reason)
	}
}

// readSettings carries over the settings that keep nodes on, and writes a note for every other setting.
func (s *slurm) readSettings(records []record) {
	unused := map[string][]string{}
	for _, r := range records {
		for i, key := range r.keys {
			lower := slurmKey(key)
			isCarriedOver := s.readExclusion(r.at, lower, r.values[lower])
			if slurmCounterparts[lower] != "" {
				s.note(r.at, "", "%s is not carried over: %s", key, slurmCounterparts[lower])
				s.powerSave = s.powerSave || lower == "suspendprogram" && r.values[lower] != ""
			} else if !isCarriedOver && (i == 0 || r.kind() != "downnodes") {
				unused[r.at.File] = append(unused[r.at.File], strconv.Itoa(r.at.Line))
			}
		}
	}
	for file, lines := range unused {
		first, _ := strconv.Atoi(lines[0])
		s.note(Place{file, first}, "", "settings that concern only Slurm are not carried over, on lines %s", strings.Trim(fleet.FoldHosts(lines), "[]"))
	}
}

// readExclusion carries over a setting that keeps nodes on, and reports whether it did.
func (s *slurm) readExclusion(at Place, key, value string) bool {
	switch key {
	case "slurmctldhost", "controlmachine", "backupcontroller", "accountingstoragehost":
		hosts, _, _ := strings.Cut(value, "(")
		ours := slices.DeleteFunc(commaSeparated(hosts), func(name string) bool { return s.byName[name] == nil })
		s.keepOn(at, ours, "Slurm itself runs there")
		return len(ours) > 0
	case "suspendexcparts":
		for _, partition := range commaSeparated(value) {
			if _, known := s.partitions[partition]; !known {
				s.note(at, "", "%s is not carried over, since no PartitionName line has it", partition)
			}
			s.keepOn(at, s.partitions[partition], "its partition is never suspended")
		}
	case "suspendexcnodes":
		for _, item := range exclusion.FindAllStringSubmatch(value, -1) {
			names := slices.Compact(slices.Sorted(slices.Values(s.members(at, item[1]))))
			if count, err := strconv.Atoi(item[2]); err != nil || count >= len(names) {
				s.keepOn(at, names, "it is never suspended")
			} else if count > 0 {
				needs := joined(fmt.Sprintf("at_least(%d, ", count), ", ", ")", hostItems(names))
				s.after = append(s.after, fmt.Sprintf(`demand "never_suspended_%d" { needs = %s }`, len(s.after)+1, needs))
			}
		}
	default:
		return false
	}
	return true
}

func (s *slurm) describe(n *node, switches []string) {
	capacity, isCompute := s.capacity[n.name]
	switch {
	case !isCompute || s.alwaysOn[n.name]:
		n.set("always_on", code("true"))
	case n.power != nil:
		s.note(n.at, n.name, "Slurm knows no watts: add watts")
	default:
		n.power = []*power{{kind: "reported"}}
		s.note(n.at, n.name, `Slurm knows no BMCs or watts: add watts, and give the BMCs with --bmc or --bmc-table, since power "reported" switches nothing`)
	}
	if isCompute {
		n.set("capacity", capacity)
	} else {
		s.note(n.at, n.name, `a switch is always_on: to have it switched, replace that with its watts and a block such as power "snmp"`)
	}
	if tags := s.tags[n.name]; len(tags) > 0 {
		n.set("tags", list(collect.Map(slices.Compact(slices.Sorted(slices.Values(tags))), literal)))
	}
	if len(switches) > 0 {
		n.set("run_needs", anyOf(slices.Compact(slices.Sorted(slices.Values(switches)))))
	}
}
