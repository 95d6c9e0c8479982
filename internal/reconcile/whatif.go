package reconcile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/textfile"
	"github.com/napctl/napctl/planner"
	"github.com/napctl/napctl/state"
)

const maxObservedBytes = 64 << 20

// WhatIf reads an observation from a JSON object of host lists and power
// states. Nodes that it does not list are off, always_on nodes are on, and
// every node is adopted. It touches no device and no state.
func WhatIf(f *fleet.Fleet, path string, now time.Time) (*Observation, error) {
	text, err := textfile.Read(path, maxObservedBytes)
	if err != nil {
		return nil, err
	}
	listed, err := parseObserved(f, text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	ledger := &state.Ledger{Applied: true}
	o := &Observation{
		Statuses: make([]planner.Status, len(f.Nodes)), Nodes: make([]Node, len(f.Nodes)),
		Ledger: ledger, At: now, claims: &claims{Ledger: ledger},
	}
	for id := range f.Nodes {
		power, isListed := listed[fleet.NodeID(id)]
		if f.Nodes[id].AlwaysOn {
			power = fleet.On
		} else if !isListed {
			power = fleet.Off
		}
		o.Statuses[id] = planner.Status{Power: power, Adopted: true}
		o.Nodes[id] = Node{Power: power, Ready: power == fleet.On}
	}
	o.markUnpowered(f, planner.Infer(planner.Observation{Fleet: f, Nodes: o.Statuses}))
	o.markBroken(f)
	return o, nil
}

// parseObserved reads token by token, because a map would hide a node that is listed twice.
func parseObserved(f *fleet.Fleet, text []byte) (map[fleet.NodeID]fleet.Power, error) {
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
	listed := map[fleet.NodeID]fleet.Power{}
	for decoder.More() {
		if err := parseObservedEntry(f, decoder, listed); err != nil {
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

func parseObservedEntry(f *fleet.Fleet, decoder *json.Decoder, listed map[fleet.NodeID]fleet.Power) error {
	key, err := decoder.Token()
	if err != nil {
		return err
	}
	list, _ := key.(string)
	ids, err := FindNodes(f, list)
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
