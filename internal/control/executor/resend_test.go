package executor

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config/pacing"
	"github.com/napctl/napctl/providers"
)

func sentAt(operation string, seconds ...int) (lines []string) {
	for _, s := range seconds {
		lines = append(lines, fmt.Sprintf("%s %s a", time.Duration(s)*second, operation))
	}
	return lines
}

func TestLostCommands(t *testing.T) {
	busy, unsent, unconfirmed := providers.ErrTransient, providers.ErrUnreachable, providers.ErrUnconfirmed
	patient := fleet.Node{Timeout: 10 * time.Minute}
	starting := func(m machine) bench { return bench{demand: nodes(0), machines: []*machine{&m}} }
	stopping := func(m machine) bench {
		m.on = true
		return bench{machines: []*machine{&m}}
	}
	for name, c := range map[string]struct {
		bench bench
		sent  []string
		ended string
	}{
		"a device that is busy for a minute is started after it": {
			starting(machine{Node: patient, sendErr: busy, takesAt: time.Minute}), sentAt("on", 0, 5, 10, 20, 30, 40, 50, 60), "on a done",
		},
		"the node has all of its timeout from when the command is taken": {
			starting(machine{sendErr: busy, takesAt: 50 * second, takes: 55 * second}), sentAt("on", 0, 5, 10, 20, 30, 40, 50), "on a done",
		},
		"a device that stays busy is given up on after two minutes": {
			starting(machine{Node: patient, sendErr: busy}), sentAt("on", 0, 5, 10, 20, 30, 40, 50, 60, 70, 80, 90, 100, 110, 120),
			"on a failed: it was sent 14 times in 2m0s, and not taken: try again later",
		},
		"or after the node's timeout": {
			starting(machine{Node: fleet.Node{Timeout: 12 * second}, sendErr: busy}), sentAt("on", 0, 5, 10),
			"on a failed: it was sent 3 times in 12s, and not taken: try again later",
		},
		"a shutdown that was turned away is sent again": {
			stopping(machine{sendErr: busy, takesAt: 4 * second}), sentAt("shutdown", 0, 5), "off a done",
		},
		"but not to a node that has work by then": {
			stopping(machine{sendErr: busy, takesAt: 4 * second, clearErr: errors.New("a job"), busyAt: second}), sentAt("shutdown", 0), "off a skipped: a job",
		},
		"nor after an interruption": {
			bench{drainAt: second, machines: []*machine{{on: true, sendErr: busy, takesAt: 4 * second}}}, sentAt("shutdown", 0),
			"off a skipped: " + errWithdrawn.Error(),
		},
		"an emergency is in a hurry": {
			bench{deadline: time.Minute, machines: []*machine{{on: true, sendErr: busy, takesAt: 2 * second}}}, sentAt("shutdown", 0, 1, 2), "off a done",
		},
		"a command that never left is sent three times": {
			stopping(machine{sendErr: unsent}), sentAt("shutdown", 0, 5, 10), "off a failed: it was sent 3 times in 10s, and not taken: cannot be reached",
		},
		"but not if the fault is on this side": {
			starting(machine{sendErr: errors.Join(unsent, providers.ErrLocal)}), sentAt("on", 0), "on a failed: cannot be reached\na fault on this side",
		},
		"an unanswered start is sent again if that does no harm": {
			starting(machine{sendErr: unconfirmed, idempotent: true, takesAt: second}), sentAt("on", 0, 10), "on a done",
		},
		"and so is an outlet's cut, three times in all": {
			stopping(machine{sendErr: unconfirmed, idempotent: true, outletOnly: true}), sentAt("cut", 0, 10, 20),
			"off a failed: timed out: on after 1m0s: no answer to the command",
		},
		"an unanswered start that is under way is left to it": {
			starting(machine{sendErr: unconfirmed, idempotent: true, obeysDespiteErr: true, takes: 40 * second}), sentAt("on", 0), "on a done",
		},
		"a command that might toggle is never sent twice": {
			starting(machine{sendErr: unconfirmed}), sentAt("on", 0), "on a failed: timed out: off after 1m0s: no answer to the command",
		},
		"nor is a shutdown that may have arrived": {
			stopping(machine{sendErr: unconfirmed, idempotent: true}), sentAt("shutdown", 0), "off a failed: timed out: on after 1m0s: no answer to the command",
		},
		"a lost Wake-on-LAN packet is followed by another": {
			starting(machine{blind: true, takesAt: second}), sentAt("on", 0, 10), "on a done",
		},
		"but not under a stagger": {
			bench{
				demand: nodes(0), machines: []*machine{{blind: true, hidesStart: true, takes: 30 * second}},
				pace: Pace{Limits: []pacing.Limit{{Nodes: []fleet.NodeID{0}, Stagger: second}}},
			}, sentAt("on", 0), "on a done",
		},
		"a node that is booting does not fail because the second packet is held back": {
			starting(machine{blind: true, hidesStart: true, takes: 30 * second, vetoesResend: true}), sentAt("on", 0), "on a done",
		},
		"a start that the device has given up on fails with its reason": {
			starting(machine{takes: 3 * second, fallsBack: true, startFailure: "no key"}), sentAt("on", 0), "on a failed: the device gave up on the start: no key",
		},
		"or without one, if the node stays off": {
			starting(machine{takes: 3 * second, fallsBack: true}), sentAt("on", 0),
			"on a failed: it began to start and went off again, and the device gives no reason",
		},
	} {
		t.Run(name, func(t *testing.T) {
			b := &c.bench
			b.t = t
			b.run()
			b.expect(c.sent, []string{c.ended})
		})
	}
}
