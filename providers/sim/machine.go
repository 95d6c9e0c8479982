package sim

import (
	"fmt"
	"strings"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/providers"
)

// machine is where a device is heading and when it arrives. Nothing has to be
// written on arrival, so a read changes nothing.
type machine struct {
	on      bool
	arrives time.Time
}

func (m machine) stateAt(now time.Time) providers.State {
	switch underWay := now.Before(m.arrives); {
	case m.on && underWay:
		return providers.Starting
	case m.on:
		return providers.On
	case underWay:
		return providers.Stopping
	default:
		return providers.Off
	}
}

// apply returns the machine after a command. Like a BMC, the machine ignores
// PowerOn while it still has power, even during a shutdown.
func (m machine) apply(op fleet.Operation, now time.Time, delay time.Duration) (after machine, changed bool) {
	var arrives time.Time
	if delay > 0 {
		arrives = now.Add(delay)
	}
	switch state := m.stateAt(now); {
	case op == fleet.PowerOn && state == providers.Off:
		return machine{on: true, arrives: arrives}, true
	case op == fleet.Shutdown && m.on:
		return machine{arrives: arrives}, true
	case op == fleet.Cut && state != providers.Off:
		return machine{}, true
	default:
		return m, false
	}
}

// String returns the machine's note: "on" or "off", then the time of arrival if it has one.
func (m machine) String() string {
	note := "off"
	if m.on {
		note = "on"
	}
	if !m.arrives.IsZero() {
		note += " " + m.arrives.UTC().Format(time.RFC3339Nano)
	}
	return note
}

func parseMachine(note string) (machine, error) {
	power, arrives, timed := strings.Cut(note, " ")
	m := machine{on: power == "on"}
	var err error
	if timed {
		m.arrives, err = time.Parse(time.RFC3339Nano, arrives)
	}
	if err != nil || power != "on" && power != "off" {
		return machine{}, fmt.Errorf("the simulated state %q is damaged, or was saved by a newer napctl", note)
	}
	return m, nil
}
