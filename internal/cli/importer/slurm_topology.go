package importer

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/napctl/napctl/internal/util/collect"
)

// readTopology declares the switches, and returns those directly above each node and switch.
func (s *slurm) readTopology(conf, path string) (above map[string][]string, err error) {
	if path == "" {
		path = filepath.Join(filepath.Dir(conf), "topology.conf")
		yaml := filepath.Join(filepath.Dir(conf), "topology.yaml")
		if _, err := os.Stat(yaml); err == nil {
			s.note(Place{File: yaml}, "", "not carried over, though Slurm prefers it to topology.conf: add its switches by hand")
		}
		if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
			s.note(Place{File: conf}, "", "there is no topology.conf beside it, so no node needs a switch: name one with --topology, or add run_needs")
			return nil, nil
		}
	}
	records, err := s.records(path, nil)
	if err != nil {
		return nil, err
	}
	// Slurm keeps the names of switches apart from those of nodes, and napctl does not.
	renamed := map[string]string{}
	for _, r := range records {
		if r.kind() != "switchname" {
			s.note(r.at, "", "%s is not carried over: only SwitchName lines are", r.keys[0])
			continue
		}
		name := r.name()
		if _, taken := s.capacity[name]; taken {
			name = "switch-" + name
			s.note(r.at, "", "a node has this switch's name, so the switch is %s", name)
		}
		added := s.add(r.at, name)
		if added != nil {
			renamed[r.name()], s.tags[name] = name, []string{"switch"}
		}
		if others := r.others("nodes", "switches"); others != "" {
			s.note(r.at, "", "not carried over: %s", others)
		}
	}
	above = map[string][]string{}
	for _, r := range collect.Filter(records, func(r record) bool { return r.kind() == "switchname" }) {
		below := s.members(r.at, r.values["nodes"])
		if list := r.values["switches"]; list != "" {
			for _, name := range s.hosts(r.at, "Switches", list) {
				if renamed[name] == "" {
					s.note(r.at, name, "not carried over, since no SwitchName line has it")
				} else {
					below = append(below, renamed[name])
				}
			}
		}
		for _, name := range below {
			above[name] = append(above[name], renamed[r.name()])
		}
	}
	for _, name := range s.compute {
		if above[name] == nil {
			s.note(s.byName[name].at, name, "under no switch of the topology: add run_needs if it needs one")
		}
	}
	return above, nil
}
