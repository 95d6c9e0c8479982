package planner_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/control/infer"
	"github.com/napctl/napctl/planner"
)

// The nodes of these tests are named a, b, c and so on.
const (
	a fleet.NodeID = iota
	b
	c
	d
	e
)

func all(ids ...fleet.NodeID) *fleet.Need   { return fleet.AllOf(fleet.Of(ids...)...) }
func anyOf(ids ...fleet.NodeID) *fleet.Need { return fleet.AnyOf(fleet.Of(ids...)...) }

// inputOf takes one letter for each node: 1 is on, 0 off, ? unknown, and u on but not adopted.
func inputOf(t testing.TB, powers string, demand *fleet.Need, nodes ...fleet.Node) planner.Input {
	t.Helper()
	in := planner.Input{Demands: []fleet.Demand{{Name: "work", Needs: demand}}}
	nodes = append(nodes, make([]fleet.Node, len(powers)-len(nodes))...)
	for i, letter := range powers {
		nodes[i].Name, nodes[i].Watts = string(rune('a'+i)), max(nodes[i].Watts, 1)
		power := map[rune]fleet.Power{'1': fleet.On, 'u': fleet.On, '0': fleet.Off}[letter]
		in.Nodes = append(in.Nodes, planner.Status{Power: power, Adopted: letter != 'u'})
	}
	var err error
	if in.Fleet, err = fleet.New(nodes); err != nil {
		t.Fatal(err)
	}
	return in
}

// summary has a line for each step, stuck node and unmet demand.
func summary(f *fleet.Fleet, plan *planner.Plan) (lines []string) {
	for _, step := range plan.Steps {
		lines = append(lines, fmt.Sprintf("%s %s after %v: %s", step.Action, f.Nodes[step.Node].Name, step.After, step.Reason.Describe(f)))
	}
	for id, why := range plan.Why {
		if why.Cause == planner.Stuck {
			lines = append(lines, fmt.Sprintf("stuck %s: %s", f.Nodes[id].Name, why.Describe(f)))
		}
	}
	for _, unmet := range plan.Unmet {
		lines = append(lines, fmt.Sprintf("unmet %s: %s", unmet.Demand, unmet.Reason))
	}
	return lines
}

func TestPlans(t *testing.T) {
	type node = fleet.Node
	for name, test := range map[string]struct {
		in   planner.Input
		want []string
	}{
		"the cheaper stack wins, though it has more nodes": {
			inputOf(t, "000", anyOf(a, c), node{Watts: 9}, node{}, node{RunNeeds: all(b)}),
			[]string{"on b after []: c needs it to run", "on c after [1]: demand work"},
		},
		"a replacement is ready first, and a spare does not wait for it": {
			inputOf(t, "110", anyOf(a, c), node{Watts: 9}),
			[]string{"on c after []: demand work", "off b after []: no longer needed", "off a after [1]: no longer needed"},
		},
		"a wanted node starts too, and nothing waits for it": {
			inputOf(t, "00", all(a), node{Wants: []fleet.NodeID{b}}),
			[]string{"on a after []: demand work", "on b after []: a wants it"},
		},
		"a wanted node that cannot be had blocks nothing": {
			inputOf(t, "0?", all(a), node{Wants: []fleet.NodeID{b}}),
			[]string{"on a after []: demand work"},
		},
		"partners that only want each other go off": {
			inputOf(t, "11", nil, node{Wants: []fleet.NodeID{b}}, node{Wants: []fleet.NodeID{a}}),
			[]string{"off b after []: no longer needed", "off a after []: no longer needed"},
		},
		"what a node wants counts towards its cost": {
			inputOf(t, "000", anyOf(a, c), node{Wants: []fleet.NodeID{b}}, node{Watts: 9}, node{Watts: 5}),
			[]string{"on c after []: demand work"},
		},
		"a helper is started, used and stopped": {
			inputOf(t, "01", nil, node{}, node{OffNeeds: all(a)}),
			[]string{"on a after []: b needs it to stop", "off b after [1]: no longer needed", "off a after [1 2]: no longer needed"},
		},
		"of two heads that stop each other, the cheaper is stuck": {
			inputOf(t, "11", nil, node{OffNeeds: all(b), Watts: 2}, node{OffNeeds: all(a)}),
			[]string{"off a after []: no longer needed", "stuck b: stopping it needs a, and no safe way of doing that saves power"},
		},
		"two heads that wake each other cannot start from cold": {
			inputOf(t, "00", all(a), node{OnNeeds: all(b)}, node{OnNeeds: all(a)}),
			[]string{"unmet work: a cannot start: what it needs cannot start before it does"},
		},
		"an unknown node keeps on what it names": {
			inputOf(t, "1?", nil, node{}, node{OnNeeds: all(a)}),
			[]string{"stuck a: b is unknown, and may need it"},
		},
		"a lost reply from a switch does not take its rack down": {
			inputOf(t, "?11", all(b), node{}, node{RunNeeds: all(a)}, node{RunNeeds: all(a)}),
			[]string{"off c after []: no longer needed"},
		},
		"a demand that cannot be met asks for its parts": {
			inputOf(t, "?00", fleet.AtLeast(2, fleet.Of(b, c)...), node{}, node{RunNeeds: all(a)}),
			[]string{"on c after []: demand work", "unmet work: b cannot start without a, which is unknown"},
		},
		"a shortage starts no node that has none of the resource": {
			inputOf(t, "?00", &fleet.Need{Threshold: 2, Parts: []fleet.Part{{Node: a, Weight: 1}, {Node: b}, {Node: c, Weight: 1}}}),
			[]string{"on c after []: demand work", "unmet work: a is unknown"},
		},
		"a node that is not adopted is a demand for itself": {
			inputOf(t, "0u", nil, node{}, node{RunNeeds: all(a)}),
			[]string{"on a after []: b needs it to run"},
		},
		"a helper stops before the start that would make it a need": {
			inputOf(t, "?0010", all(c, e), node{OnNeeds: all(d)}, node{}, node{}, node{RunNeeds: all(b, c)}, node{OnNeeds: all(b)}),
			[]string{
				"on b after []: e needs it to start", "on e after [1]: demand work", "off b after [2]: no longer needed",
				"on c after [3]: demand work", "stuck d: a is unknown, and may need it",
			},
		},
	} {
		t.Run(name, func(t *testing.T) {
			plan, err := planner.Make(test.in)
			if err != nil {
				t.Fatal(err)
			}
			if got := summary(test.in.Fleet, plan); !slices.Equal(got, test.want) || !plan.Optimal() {
				t.Errorf("got %q, want %q, proven", got, test.want)
			}
		})
	}
}

// wideSwap has 2n servers under one demand for n. The dear half is on, and n clients need n servers.
func wideSwap(t testing.TB, n int) planner.Input {
	var (
		nodes    = make([]fleet.Node, 3*n)
		statuses = make([]planner.Status, 3*n)
		ids      = make([]fleet.NodeID, 3*n)
	)
	for i := range ids {
		ids[i] = fleet.NodeID(i)
	}
	half := fleet.AtLeast(n, fleet.Of(ids[:2*n]...)...)
	for i := range nodes {
		nodes[i], statuses[i] = fleet.Node{Name: fmt.Sprint("n", i), Watts: 1}, planner.Status{Power: fleet.Off, Adopted: true}
		if i < n {
			nodes[i].Watts, statuses[i].Power = 2, fleet.On
		} else if i >= 2*n {
			nodes[i].OnNeeds = half
		}
	}
	f, err := fleet.New(nodes)
	if err != nil {
		t.Fatal(err)
	}
	return planner.Input{Fleet: f, Nodes: statuses, Demands: []fleet.Demand{{Needs: half}, {Needs: all(ids[2*n:]...)}}}
}

func TestEdgesStayLinearInTheSteps(t *testing.T) {
	const n = 300
	plan, err := planner.Make(wideSwap(t, n))
	if err != nil {
		t.Fatal(err)
	}
	edges := 0
	for _, step := range plan.Steps {
		edges += len(step.After)
	}
	if len(plan.Steps) < 3*n || edges > 2*len(plan.Steps) {
		t.Errorf("%d steps have %d edges", len(plan.Steps), edges)
	}
}

func TestVerifySaysWhatIsWrong(t *testing.T) {
	in := inputOf(t, "11u0?", all(b), fleet.Node{}, fleet.Node{RunNeeds: all(a)}, fleet.Node{}, fleet.Node{OnNeeds: all(e)})
	for want, step := range map[string]planner.Step{
		"step 1 (off a) is not safe: b may need it to run": {ID: 1, Action: planner.Stop, Node: a},
		"demand work may need it":                          {ID: 1, Action: planner.Stop, Node: b},
		"it is not adopted":                                {ID: 1, Action: planner.Stop, Node: c},
		"its on_needs may not hold":                        {ID: 1, Action: planner.Start, Node: d},
		"its power is unknown":                             {ID: 1, Action: planner.Start, Node: e},
		`the action "clone", which this version does not`:  {ID: 1, Action: "clone"},
		"names no node":                                    {ID: 1, Action: planner.Start, Node: 99},
		"waits for step 1, which is not listed before it":  {ID: 1, Action: planner.Wait, After: []int{1}},
		"step 7 is listed in place 1":                      {ID: 7, Action: planner.Wait},
	} {
		if err := planner.Verify(in, []planner.Step{step}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestInfer(t *testing.T) {
	type (
		node     = fleet.Node
		lastSeen = map[fleet.NodeID]fleet.Power
	)
	assumed := func(id fleet.NodeID, power fleet.Power) []infer.Inference {
		return []infer.Inference{{Node: id, Power: power, Assumed: true}}
	}
	shuttingDown := inputOf(t, "01", nil, node{}, node{PoweredBy: all(a)})
	shuttingDown.Nodes[a].MayBeRunning = true
	managed := node{OnNeeds: all(a), OffNeeds: all(a)}
	for name, test := range map[string]struct {
		in   planner.Input
		last lastSeen
		want []infer.Inference
	}{
		"no power, whatever was read": {
			inputOf(t, "01?", nil, node{}, node{PoweredBy: all(a)}, node{PoweredBy: all(b)}), nil,
			[]infer.Inference{{Node: b, Power: fleet.Off}, {Node: c, Power: fleet.Off}},
		},
		"a supply that is shutting down still gives power": {shuttingDown, nil, nil},
		"an unknown supply may be on":                      {inputOf(t, "?1", nil, node{}, node{PoweredBy: all(a)}), nil, nil},
		"last on, and nothing could stop it":               {inputOf(t, "0?", nil, node{}, managed), lastSeen{b: fleet.On}, assumed(b, fleet.On)},
		"last off, and nothing could start it":             {inputOf(t, "0?", nil, node{}, managed), lastSeen{b: fleet.Off}, assumed(b, fleet.Off)},
		"never seen":                                       {inputOf(t, "0?", nil, node{}, managed), lastSeen{b: fleet.Unknown}, assumed(b, fleet.Off)},
		"it should have answered":                          {inputOf(t, "1?", nil, node{}, managed), lastSeen{b: fleet.On}, nil},
		"an assumed node counts for the next": {
			inputOf(t, "0??", nil, node{}, managed, node{OffNeeds: all(b)}), lastSeen{b: fleet.On, c: fleet.On}, assumed(b, fleet.On),
		},
		"two that vouch for each other stay in doubt": {
			inputOf(t, "??", nil, node{OffNeeds: all(b)}, node{OffNeeds: all(a)}), lastSeen{a: fleet.On, b: fleet.On}, nil,
		},
	} {
		got := infer.Power(infer.Observation{Fleet: test.in.Fleet, Nodes: test.in.Nodes, Unreadable: test.last})
		if !slices.Equal(got, test.want) {
			t.Errorf("%s: got %v, want %v", name, got, test.want)
		}
	}
}
