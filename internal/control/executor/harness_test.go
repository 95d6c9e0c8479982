package executor

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/planner"
	"github.com/napctl/napctl/providers"
)

// machine is a node and its device, on the virtual clock.
type machine struct {
	fleet.Node
	on bool
	// takes is how long a start or a graceful stop takes, and arrives when the last one ends.
	takes, arrives time.Duration

	outletOnly, ignoresShutdown bool
	sendErr, readErr, clearErr  error
	// obeysDespiteErr makes a command take effect although it returns sendErr.
	obeysDespiteErr bool
	// sendErr is given until takesAt, if that is set, and clearErr from busyAt on.
	takesAt, busyAt time.Duration
	// vetoesResend holds back every command after the first. hidesStart has a start read as off until it ends.
	vetoesResend, hidesStart bool
	// idempotent and blind are the device's Idempotent, and whether it is started as by Wake-on-LAN.
	idempotent, blind bool
	// fallsBack has a start end in Off, with startFailure as the reason.
	fallsBack    bool
	startFailure string
	// Reads fail until readableAt, and the ready check until readyAt.
	readableAt, readyAt time.Duration
	// planned is the power that the plan is made from, if that is not the true one.
	planned fleet.Power
}

// bench runs an executor against machines, replanning as the live driver does.
type bench struct {
	t        *testing.T
	machines []*machine
	demand   *fleet.Need
	pace     Pace
	// drainAt interrupts the run, and journalErr fails every journal entry.
	drainAt    time.Duration
	journalErr error
	// drainAtCut interrupts the run between the journalling of a cut and its sending.
	drainAtCut bool
	// deadline makes the run an emergency, and cut lists the nodes to stop by force.
	deadline time.Duration
	cut      map[fleet.NodeID]bool

	executor *Executor
	now      time.Duration
	// sent has a line for each command to a device, and ended one for each step that ended.
	sent, ended []string
}

func nodes(ids ...fleet.NodeID) *fleet.Need { return fleet.AllOf(fleet.Of(ids...)...) }

func (b *bench) input() planner.Input {
	var (
		declared []fleet.Node
		statuses []planner.Status
	)
	for i, m := range b.machines {
		m.Name, m.Timeout = string(rune('a'+i)), cmp.Or(m.Timeout, time.Minute)
		operations := []fleet.Operation{fleet.PowerOn, fleet.Cut, fleet.Shutdown}
		if m.outletOnly {
			operations = operations[:2]
		}
		m.Devices = []fleet.Device{{Kind: "test", DeviceInfo: fleet.DeviceInfo{Operations: operations, Idempotent: m.idempotent}}}
		if m.blind {
			m.Devices = []fleet.Device{{Kind: "test"}, {Kind: "test", DeviceInfo: fleet.DeviceInfo{Operations: operations, Idempotent: true, SendOnly: true}}}
		}
		status := planner.Status{Power: m.planned, Adopted: m.on && m.planned != fleet.Off}
		if m.planned == fleet.Unknown {
			status.Power = map[bool]fleet.Power{true: fleet.On, false: fleet.Off}[m.on]
		}
		declared, statuses = append(declared, m.Node), append(statuses, status)
	}
	f, err := fleet.New(declared)
	if err != nil {
		b.t.Fatal(err)
	}
	return planner.Input{Fleet: f, Nodes: statuses, Demands: []fleet.Demand{{Name: "d", Needs: b.demand}}}
}

func (b *bench) run() {
	in, epoch := b.input(), time.Unix(1e9, 0)
	config := Config{Fleet: in.Fleet, Nodes: in.Nodes, Pace: b.pace, Poll: map[string]time.Duration{"test": time.Second}, Cut: b.cut}
	if b.deadline > 0 {
		config.Deadline = epoch.Add(b.deadline)
	}
	b.executor = New(config)
	for first := true; ; first = false {
		if b.drainAt > 0 && b.now >= b.drainAt {
			b.executor.WindDown()
		}
		if first || b.executor.NeedsPlan() {
			in.Nodes = b.executor.Statuses()
			plan, err := planner.Make(in)
			if err != nil {
				b.t.Fatal(err)
			}
			b.executor.Load(plan)
		}
		commands, wake := b.executor.Next(epoch.Add(b.now))
		if b.executor.IsFinished() {
			return
		}
		for _, command := range commands {
			b.executor.Handle(epoch.Add(b.now), b.perform(command))
			if b.drainAtCut && command.Report.Outcome == Cutting {
				b.executor.WindDown()
			}
		}
		if len(commands) == 0 {
			b.now = wake.Sub(epoch)
			if wake.IsZero() || b.now > time.Hour {
				b.t.Fatal("the executor is stuck")
			}
		}
	}
}

func (b *bench) perform(command Command) Reply {
	m, reply := b.machines[command.Node], Reply{Node: command.Node}
	switch command.Kind {
	case Read:
		reply.State, reply.Err = m.read(b.now)
		if reply.State == providers.Off {
			reply.StartFailure = m.startFailure
		}
	case Send:
		if m.vetoesResend && len(b.sent) > 0 {
			return Reply{Node: command.Node, Err: ErrVetoed}
		}
		b.sent = append(b.sent, fmt.Sprintf("%s %s %s", b.now, command.Operation, m.Name))
		isTaken := m.takesAt > 0 && b.now >= m.takesAt || m.takesAt == 0 && m.sendErr == nil
		if !isTaken {
			reply.Err = m.sendErr
		}
		if isTaken || m.obeysDespiteErr {
			m.obey(command.Operation, b.now)
		}
	case CheckReady:
		if b.now < m.readyAt {
			reply.Err = fmt.Errorf("port closed")
		}
	case Clear:
		if b.now >= m.busyAt {
			reply.Err = m.clearErr
		}
		for _, id := range command.Powered {
			if b.machines[id].on {
				reply.NotOff, reply.Err = map[fleet.NodeID]fleet.Power{id: fleet.On}, fmt.Errorf("%s is on", b.machines[id].Name)
			}
		}
	case Journal:
		if report := command.Report; report.Outcome.Ends() {
			b.ended = append(b.ended, strings.TrimSuffix(
				fmt.Sprintf("%s %s %s: %v", report.Step.Action, m.Name, report.Outcome, report.Cause), ": <nil>"))
		}
		reply.Err = b.journalErr
	}
	return reply
}

func (m *machine) read(now time.Duration) (providers.State, error) {
	switch {
	case m.readErr != nil:
		return providers.Unknown, m.readErr
	case now < m.readableAt:
		return providers.Unknown, fmt.Errorf("no answer")
	case now < m.arrives && m.on && m.hidesStart:
		return providers.Off, nil
	case now < m.arrives && m.on:
		return providers.Starting, nil
	case now < m.arrives:
		return providers.Stopping, nil
	case m.on && !m.fallsBack:
		return providers.On, nil
	default:
		return providers.Off, nil
	}
}

func (m *machine) obey(operation fleet.Operation, now time.Duration) {
	switch {
	case operation == fleet.Cut:
		m.on, m.arrives = false, now
	case operation == fleet.PowerOn && now >= m.arrives, operation == fleet.Shutdown && !m.ignoresShutdown:
		m.on, m.arrives = operation == fleet.PowerOn, now+m.takes
	}
}

func (b *bench) expect(sent, ended []string) {
	b.t.Helper()
	if !slices.Equal(b.sent, sent) {
		b.t.Errorf("sent %q, want %q", b.sent, sent)
	}
	if ended != nil && !slices.Equal(b.ended, ended) {
		b.t.Errorf("ended %q, want %q", b.ended, ended)
	}
}
