package fleet_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"testing"

	"github.com/napctl/napctl/fleet"
)

func needs(ids ...fleet.NodeID) *fleet.Need { return fleet.AllOf(fleet.Of(ids...)...) }

func TestNeedsAll(t *testing.T) {
	weighted := func(threshold int64) *fleet.Need {
		return &fleet.Need{Threshold: threshold, Parts: []fleet.Part{{Node: 0, Weight: 4}, {Node: 1, Weight: 2}}}
	}
	for need, want := range map[*fleet.Need]bool{
		nil: true, needs(0, 1): true, fleet.AnyOf(fleet.Of(0, 1)...): false, weighted(4): false, weighted(5): true, weighted(7): false,
	} {
		if need.NeedsAll() != want {
			t.Errorf("%+v: want %t", need, want)
		}
	}
}

func TestNewOrdersNodesByRunNeedsAndPoweredBy(t *testing.T) {
	f, err := fleet.New([]fleet.Node{
		{Name: "a", RunNeeds: needs(1), PoweredBy: needs(2)},
		{Name: "b", PoweredBy: needs(2), OnNeeds: needs(0)},
		{Name: "c"},
	})
	if err != nil {
		t.Fatal(err)
	}
	if got := f.Names(f.RunOrder()); !slices.Equal(got, []string{"c", "b", "a"}) {
		t.Errorf("the order is %v", got)
	}
	if f.Nodes[0].RunNeeds.Holds(func(id fleet.NodeID) bool { return id == 1 }) {
		t.Error("a runs without its supply")
	}
}

func TestNewRefuses(t *testing.T) {
	for want, nodes := range map[string][]fleet.Node{
		"run_needs form a cycle: a -> b -> a": {{Name: "a", RunNeeds: needs(1)}, {Name: "b", PoweredBy: needs(0)}},
		"a names itself in run_needs":         {{Name: "a", RunNeeds: needs(0)}},
		"a names itself in off_needs":         {{Name: "a", OffNeeds: needs(0)}},
		"two nodes are named a":               {{Name: "a"}, {Name: "a"}},

		"a need of a names a node that is not in the fleet": {{Name: "a", RunNeeds: needs(1)}},
		"a need of b names a node that is not in the fleet": {{Name: "b", OffNeeds: fleet.AnyOf(needs(-1).Part())}},
		"a wants a node that is not in the fleet":           {{Name: "a", Wants: []fleet.NodeID{1}}},
		"a need of a has a part of negative weight":         {{Name: "a", OnNeeds: fleet.AnyOf(fleet.Part{Node: 1, Weight: -1})}, {Name: "b"}},
	} {
		if _, err := fleet.New(nodes); err == nil || err.Error() != want {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestASecretShowsNowhere(t *testing.T) {
	secret := fleet.NewSecret("canary")
	holder := struct{ Exported, hidden fleet.Secret }{secret, secret}
	var out bytes.Buffer
	fmt.Fprintf(&out, "%v %+v %#v %s %q %x %d", holder, holder, holder, secret, secret, secret, holder)
	slog.New(slog.NewTextHandler(&out, nil)).Info("", "secret", secret, "holder", holder)
	if err := json.NewEncoder(&out).Encode(holder); err != nil {
		t.Fatal(err)
	}
	if text := out.String(); strings.Contains(text, "canary") || strings.Contains(text, fmt.Sprintf("%x", "canary")) {
		t.Error(text)
	}
	if secret.Reveal() != "canary" {
		t.Error("the secret was lost")
	}
}

func TestParsePowerMatchesWholeValues(t *testing.T) {
	if power, err := fleet.ParsePower(" ON "); power != fleet.On || err != nil {
		t.Errorf("got %v, %v", power, err)
	}
	for _, text := range []string{"", "connection lost", "offline"} {
		if power, err := fleet.ParsePower(text); power != fleet.Unknown || err == nil {
			t.Errorf("%q gave %v, %v", text, power, err)
		}
	}
}
