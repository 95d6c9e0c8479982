package observe

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config"
	"github.com/napctl/napctl/internal/control/infer"
	"github.com/napctl/napctl/internal/control/workspace"
	"github.com/napctl/napctl/internal/sources/signal"
	"github.com/napctl/napctl/internal/state"
	"github.com/napctl/napctl/internal/util/nodeset"
	"github.com/napctl/napctl/internal/util/textfile"
	"github.com/napctl/napctl/planner"
)

const maxObservedBytes = 64 << 20

// WhatIf reads an observation from a JSON object of host lists and power
// states, or for VMs their hosts, and for signal.NAME a value that has long held. Nodes and VMs that it does not list are off, always_on
// nodes are on, and every node is adopted. It touches no device and no state.
func WhatIf(site *config.Site, path string, now time.Time) (*Observation, error) {
	f := site.Fleet
	text, err := textfile.Read(path, maxObservedBytes)
	if err != nil {
		return nil, err
	}
	listed, err := parseObserved(site, text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	ledger := &state.Ledger{Applied: true, Signals: map[string]state.Signal{}}
	for name, value := range listed.signals {
		ledger.Signals[name] = state.Signal{Value: value, At: now}
	}
	signal.Assume(site, ledger, now)
	o := &Observation{
		Statuses: make([]planner.Status, len(f.Nodes)), Nodes: make([]Node, len(f.Nodes)),
		Ledger: ledger, At: now, Index: &workspace.LedgerIndex{Ledger: ledger},
	}
	for id := range f.Nodes {
		power, isListed := listed.nodes[fleet.NodeID(id)]
		if f.Nodes[id].AlwaysOn {
			power = fleet.On
		} else if !isListed {
			power = fleet.Off
		}
		o.Statuses[id] = planner.Status{Power: power, Adopted: true}
		o.Nodes[id] = Node{Power: power, Ready: power == fleet.On}
	}
	o.markUnpowered(f, infer.Power(infer.Observation{Fleet: f, Nodes: o.Statuses}))
	o.markBroken(f)
	for _, vm := range site.VMs {
		host, isListed := listed.vms[vm.Name]
		if !isListed || host != fleet.Nowhere && o.Statuses[host].Power == fleet.Off {
			host = fleet.Nowhere
		}
		o.Guests = append(o.Guests, planner.Guest{VM: vm, Host: host})
	}
	return o, nil
}

// observed is what a file lists.
type observed struct {
	site    *config.Site
	nodes   map[fleet.NodeID]fleet.Power
	vms     map[string]fleet.NodeID
	signals map[string]float64
}

// parseObserved reads token by token, because a map would hide a node that is listed twice.
func parseObserved(site *config.Site, text []byte) (*observed, error) {
	decoder := json.NewDecoder(bytes.NewReader(text))
	atLine := func(err error) error {
		if errors.Is(err, io.EOF) {
			err = errors.New("the file ends too early")
		}
		return fmt.Errorf("line %d: %w", 1+bytes.Count(text[:decoder.InputOffset()], []byte("\n")), err)
	}
	if token, err := decoder.Token(); err != nil || token != json.Delim('{') {
		return nil, errors.New(`expected a JSON object such as {"worker001": "on", "leaf1": "unknown"}`)
	}
	listed := &observed{site, map[fleet.NodeID]fleet.Power{}, map[string]fleet.NodeID{}, map[string]float64{}}
	for decoder.More() {
		if err := listed.parseEntry(decoder); err != nil {
			return nil, atLine(err)
		}
	}
	if _, err := decoder.Token(); err != nil {
		return nil, atLine(err)
	}
	if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
		return nil, atLine(errors.New("there is more after the closing brace"))
	}
	return listed, nil
}

func (o *observed) parseEntry(decoder *json.Decoder) error {
	f, listed := o.site.Fleet, o.nodes
	key, err := decoder.Token()
	if err != nil {
		return err
	}
	list, _ := key.(string)
	name, isSignal := strings.CutPrefix(list, "signal.")
	if isSignal && o.site.Signal(name) != nil {
		value, err := decoder.Token()
		number, isNumber := value.(float64)
		if _, isListed := o.signals[name]; err == nil && (!isNumber || isListed) {
			err = fmt.Errorf("%s must be listed once, with a number", list)
		}
		o.signals[name] = number
		return err
	}
	if _, isNode := o.site.Resolve(list); !isNode && len(o.site.Signals) > 0 && isSignal {
		return fmt.Errorf("there is no signal %.60q", name)
	}
	if names, _ := fleet.ExpandHosts(list); slices.ContainsFunc(names, func(h fleet.Host) bool { return o.site.DeclaresVM(h.Name) }) {
		return o.parseHostOf(names, decoder)
	}
	ids, err := nodeset.Find(f, list)
	if err != nil {
		return err
	}
	value, err := decoder.Token()
	if err != nil {
		return err
	}
	word, isText := value.(string)
	if !isText {
		return fmt.Errorf(`the state of %s must be "on", "off" or "unknown", in quotes`, list)
	}
	power, err := fleet.ParsePower(word)
	if err != nil {
		return fmt.Errorf("%s: %w", list, err)
	}
	for _, id := range ids {
		if earlier, isListed := listed[id]; isListed && earlier != power {
			return fmt.Errorf("%s is listed as both %s and %s", f.Nodes[id].Name, earlier, power)
		}
		listed[id] = power
	}
	return nil
}

func (o *observed) parseHostOf(vms []fleet.Host, decoder *json.Decoder) error {
	value, err := decoder.Token()
	if err != nil {
		return err
	}
	name, _ := value.(string)
	host, isNode := o.site.Fleet.Lookup(strings.TrimSpace(name))
	if power, err := fleet.ParsePower(name); !isNode && (value == nil || err == nil && power == fleet.Off) {
		host = fleet.Nowhere
	} else if !isNode || !slices.Contains(o.site.Placement.Hosts, host) {
		return fmt.Errorf(`%s is a VM, and its entry must be "off" or one of the hosts, %s`, vms[0].Name, nodeset.Fold(o.site.Fleet, o.site.Placement.Hosts))
	}
	for _, vm := range vms {
		if !o.site.DeclaresVM(vm.Name) {
			return fmt.Errorf("there is no VM named %s", vm.Name)
		}
		if earlier, isListed := o.vms[vm.Name]; isListed && earlier != host {
			return fmt.Errorf("%s is listed in two places", vm.Name)
		}
		o.vms[vm.Name] = host
	}
	return nil
}
