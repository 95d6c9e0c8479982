package executor

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config/pacing"
	"github.com/napctl/napctl/planner"
	"github.com/napctl/napctl/providers"
)

const second = time.Second

func needing(ids ...fleet.NodeID) fleet.Node { return fleet.Node{RunNeeds: nodes(ids...)} }

func TestScenarios(t *testing.T) {
	checked := []fleet.Check{{Kind: fleet.CheckTCP}}
	forced := fleet.Node{ForceAfter: 10 * second}
	refused := fmt.Errorf("%w: wrong password", providers.ErrRefused)
	for name, c := range map[string]struct {
		bench       bench
		sent, ended []string
	}{
		"a step begins as soon as its own needs are up": {
			bench{demand: nodes(1, 3), machines: []*machine{
				{takes: 2 * second}, {Node: needing(0)}, {takes: 9 * second}, {Node: needing(2)},
			}},
			[]string{"0s on a", "0s on c", "2s on b", "9s on d"}, nil,
		},
		"a dependent waits for ready, not for power": {
			bench{demand: nodes(1), machines: []*machine{{Node: fleet.Node{Ready: checked}, readyAt: 5 * second}, {Node: needing(0)}}},
			[]string{"0s on a", "5s on b"}, nil,
		},
		"a failure blocks only its dependents": {
			bench{demand: nodes(1, 2), machines: []*machine{{sendErr: errors.New("fan fault")}, {Node: needing(0)}, {takes: second}}},
			[]string{"0s on a", "0s on c"}, []string{"on a failed: fan fault", "on c done"},
		},
		"a new plan goes round a failure while other steps are under way": {
			bench{demand: fleet.AllOf(fleet.AnyOf(fleet.Of(0, 1)...).Part(), fleet.Of(3)[0]), machines: []*machine{
				{sendErr: errors.New("fan fault")}, {Node: fleet.Node{Watts: 1}}, {takes: 9 * second}, {Node: needing(2)},
			}},
			[]string{"0s on a", "0s on c", "0s on b", "9s on d"}, nil,
		},
		"a node that never gets ready times out with the cause": {
			bench{demand: nodes(0), machines: []*machine{{Node: fleet.Node{Ready: checked}, readyAt: time.Hour}}},
			[]string{"0s on a"}, []string{"on a failed: timed out: on but not ready after 1m0s: port closed"},
		},
		"power-on waits for a shutdown to end": {
			bench{demand: nodes(0), machines: []*machine{{arrives: 7 * second}}},
			[]string{"7s on a"}, []string{"on a done"},
		},
		"an error from a device that is in the wanted state is success": {
			bench{demand: nodes(0), machines: []*machine{{sendErr: errors.New("409"), obeysDespiteErr: true}}},
			[]string{"0s on a"}, []string{"on a done"},
		},
		"polling decides after an unanswered command": {
			bench{machines: []*machine{{on: true, sendErr: providers.ErrUnconfirmed}}},
			[]string{"0s shutdown a"}, []string{"off a failed: timed out: on after 1m0s: no answer to the command"},
		},
		"a refused login ends the step at once": {
			bench{demand: nodes(0), machines: []*machine{{readErr: refused}}},
			nil, []string{"on a failed: login refused: wrong password"},
		},
		"nothing is sent to a device that cannot be read": {
			bench{machines: []*machine{{on: true, readableAt: time.Hour}}},
			nil, []string{"off a failed: cannot be read: no answer"},
		},
		"a BMC is given time to boot after its power returns": {
			bench{demand: nodes(1), machines: []*machine{{}, {Node: fleet.Node{PoweredBy: nodes(0)}, readableAt: 20 * second}}},
			[]string{"0s on a", "20s on b"}, nil,
		},
		"an ignored shutdown is never cut without force_after, and keeps its needs on": {
			bench{machines: []*machine{{on: true}, {Node: needing(0), on: true, ignoresShutdown: true}}},
			[]string{"0s shutdown b"}, []string{"off b failed: timed out: still on after 1m0s"},
		},
		"power is cut after force_after": {
			bench{machines: []*machine{{Node: forced, on: true, ignoresShutdown: true}}},
			[]string{"0s shutdown a", "10s cut a"}, []string{"off a done"},
		},
		"a shutdown that ends in time is not cut": {
			bench{machines: []*machine{{Node: forced, on: true, takes: 9 * second}}},
			[]string{"0s shutdown a"}, []string{"off a done"},
		},
		"an interrupted run cuts nothing": {
			bench{drainAt: second, machines: []*machine{{Node: forced, on: true, ignoresShutdown: true}}},
			[]string{"0s shutdown a"}, nil,
		},
		"an interruption at the last instant still holds back the cut": {
			bench{drainAtCut: true, machines: []*machine{{Node: forced, on: true, ignoresShutdown: true}}},
			[]string{"0s shutdown a"}, []string{"off a failed: the shutdown has not ended, and the cut was withdrawn"},
		},
		"a node that came up by itself replaces nothing": {
			bench{demand: fleet.AnyOf(fleet.Of(0, 1, 3)...), machines: []*machine{
				{Node: fleet.Node{Watts: 9}, on: true}, {Node: fleet.Node{Watts: 1}, takes: 5 * second},
				{Node: fleet.Node{Watts: 2}, on: true}, {Node: fleet.Node{PoweredBy: nodes(2)}, on: true, planned: fleet.Off},
			}},
			[]string{"0s on b", "5s shutdown a"}, nil,
		},
		"a node that was stopping is started again for an alternative": {
			bench{demand: fleet.AnyOf(fleet.Of(0, 2)...), machines: []*machine{
				{readableAt: time.Hour}, {Node: fleet.Node{Watts: 1}, on: true, takes: 5 * second}, {Node: needing(1)},
			}},
			[]string{"0s shutdown b", "5s on b", "10s on c"}, nil,
		},
		"a stop by force is a cut, and that of its dependent is not": {
			bench{cut: map[fleet.NodeID]bool{0: true}, machines: []*machine{{on: true}, {Node: needing(0), on: true}}},
			[]string{"0s shutdown b", "0s cut a"}, nil,
		},
		"a command that is vetoed is a skip": {
			bench{machines: []*machine{{on: true}, {Node: needing(0), on: true, sendErr: ErrVetoed}}},
			[]string{"0s shutdown b"}, []string{"off b skipped: " + ErrVetoed.Error()},
		},
		"a shutdown that may never have been sent leads to no cut": {
			bench{machines: []*machine{{Node: forced, on: true, sendErr: ErrAbandoned}}},
			[]string{"0s shutdown a"}, []string{"off a failed: " + ErrAbandoned.Error()},
		},
		"a refused login leads to no cut": {
			bench{machines: []*machine{{Node: forced, on: true, sendErr: refused}}},
			[]string{"0s shutdown a"}, []string{"off a failed: " + refused.Error()},
		},
		"a local fault leads to no cut": {
			bench{machines: []*machine{{Node: forced, on: true, sendErr: providers.ErrLocal}}},
			[]string{"0s shutdown a"}, []string{"off a failed: " + providers.ErrLocal.Error()},
		},
		"a shutdown that is turned away is sent again for all of force_after": {
			bench{machines: []*machine{{Node: forced, on: true, sendErr: errors.New("not ready")}}},
			[]string{"0s shutdown a", "5s shutdown a", "10s cut a"}, nil,
		},
		"in an emergency a node that hangs leaves its needs their share of the time": {
			bench{deadline: 40 * second, machines: []*machine{{on: true}, {Node: needing(0), on: true, ignoresShutdown: true}}},
			[]string{"0s shutdown b", "20s shutdown a"}, nil,
		},
		"in an emergency an outlet's cut takes little of the time from a shutdown": {
			bench{deadline: 65 * second, machines: []*machine{{on: true, outletOnly: true}, {Node: needing(0), on: true, ignoresShutdown: true}}},
			[]string{"0s shutdown b", "1m0s cut a"}, nil,
		},
		"in an emergency a node that hangs is cut before its needs stop, if there is time for that": {
			bench{deadline: 130 * second, machines: []*machine{
				{on: true}, {Node: fleet.Node{RunNeeds: nodes(0), StopTakes: 5 * second, ForceAfter: 60 * second}, on: true, ignoresShutdown: true},
			}},
			[]string{"0s shutdown b", "1m0s cut b", "1m0s shutdown a"}, nil,
		},
		"not even an emergency cuts before force_after": {
			bench{deadline: 8 * second, machines: []*machine{{Node: forced, on: true, ignoresShutdown: true}}},
			[]string{"0s shutdown a"}, nil,
		},
		"an outlet's stop is the cut": {
			bench{machines: []*machine{{on: true, outletOnly: true}}},
			[]string{"0s cut a"}, []string{"off a done"},
		},
		"a node that has become busy stays on, with its needs": {
			bench{machines: []*machine{{on: true}, {Node: needing(0), on: true, clearErr: errors.New("a job")}}},
			nil, []string{"off b skipped: a job"},
		},
		"a supply stays on under a node that came up by itself": {
			bench{machines: []*machine{{on: true}, {Node: fleet.Node{PoweredBy: nodes(0)}, on: true, planned: fleet.Off}}},
			nil, []string{"off a skipped: b is on"},
		},
		"a helper that somebody else has started is not stopped": {
			bench{demand: nodes(1), machines: []*machine{{on: true, planned: fleet.Off}, {Node: fleet.Node{OnNeeds: nodes(0)}}}},
			[]string{"0s on b"}, []string{"on a done", "on b done"},
		},
		"a helper is stopped again": {
			bench{demand: nodes(1), machines: []*machine{{}, {Node: fleet.Node{OnNeeds: nodes(0)}, takes: 3 * second}}},
			[]string{"0s on a", "0s on b", "3s shutdown a"}, nil,
		},
		"draining finishes the steps under way and begins no more": {
			bench{drainAt: second, demand: nodes(1), machines: []*machine{{takes: 5 * second}, {Node: needing(0)}}},
			[]string{"0s on a"}, []string{"on a done"},
		},
		"nothing is sent that could not be journalled": {
			bench{journalErr: errors.New("disk full"), demand: nodes(0), machines: []*machine{{}, {on: true}}},
			nil, []string{"on a failed: disk full", "off b failed: disk full"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			b := &c.bench
			b.t = t
			b.run()
			b.expect(c.sent, c.ended)
			if !errors.Is(b.executor.Err(), b.journalErr) {
				t.Errorf("the error is %v", b.executor.Err())
			}
		})
	}
}

func TestPaceBoundsStepsAndTheEstimateKnows(t *testing.T) {
	for name, c := range map[string]struct {
		pace Pace
		on   bool
		sent []string
	}{
		"no limit":    {Pace{}, false, []string{"0s on a", "0s on b", "0s on c", "0s on d"}},
		"parallelism": {Pace{Parallelism: 3}, false, []string{"0s on a", "0s on b", "0s on c", "4s on d"}},
		"max_starting holds up only its own nodes": {
			Pace{Limits: []pacing.Limit{{Nodes: []fleet.NodeID{0, 1, 2}, MaxStarting: 1}}}, false,
			[]string{"0s on a", "0s on d", "4s on b", "8s on c"},
		},
		"a stagger longer than a step": {
			Pace{Limits: []pacing.Limit{{Nodes: []fleet.NodeID{0, 1, 2, 3}, Stagger: 5 * second}}}, false,
			[]string{"0s on a", "5s on b", "10s on c", "15s on d"},
		},
		"overlapping limits": {
			Pace{Limits: []pacing.Limit{
				{Nodes: []fleet.NodeID{0, 1, 2, 3}, MaxStarting: 2, Stagger: second}, {Nodes: []fleet.NodeID{0, 1}, MaxStarting: 1},
			}}, false,
			[]string{"0s on a", "1s on c", "4s on d", "5s on b"},
		},
		"max_stopping": {
			Pace{Limits: []pacing.Limit{{Nodes: []fleet.NodeID{0, 1, 2, 3}, MaxStopping: 3, MaxStarting: 1, Stagger: second}}}, true,
			[]string{"0s shutdown d", "0s shutdown c", "0s shutdown b", "4s shutdown a"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			b := &bench{t: t, pace: c.pace}
			for range 4 {
				declared := fleet.Node{StartTakes: 4 * second, StopTakes: 4 * second}
				b.machines = append(b.machines, &machine{Node: declared, takes: 4 * second, on: c.on})
			}
			if !c.on {
				b.demand = nodes(0, 1, 2, 3)
			}
			in := b.input()
			plan, err := planner.Make(in)
			if err != nil {
				t.Fatal(err)
			}
			b.run()
			b.expect(c.sent, nil)
			if estimate := Estimate(in.Fleet, plan.Steps, c.pace); estimate != b.now {
				t.Errorf("estimated %s, and took %s", estimate, b.now)
			}
		})
	}
}

func TestStaggerIsBetweenCommandsHoweverSlowTheFirstRead(t *testing.T) {
	b := &bench{
		t: t, demand: nodes(0, 1), machines: []*machine{{readableAt: 2 * second}, {}},
		pace: Pace{Limits: []pacing.Limit{{Nodes: []fleet.NodeID{0, 1}, Stagger: 3 * second}}},
	}
	b.run()
	b.expect([]string{"2s on a", "5s on b"}, nil)
}
