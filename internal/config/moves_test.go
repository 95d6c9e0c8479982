package config_test

import (
	"fmt"
	"testing"
)

func moved(from, to string) string { return fmt.Sprintf("moved {\nfrom = %q\nto = %q\n}\n", from, to) }

const movedNodes = "node \"n[1-3]\" { always_on = true }\n"

func TestMovesPairUpInOrderAndFollowChains(t *testing.T) {
	site := mustLoad(t, source(t, moved("b[1-2]", "n[3,1]")+moved("a", "b2")+movedNodes))
	got := map[string]string{}
	for from, id := range site.Moves {
		got[from] = site.Fleet.Nodes[id].Name
	}
	if want := "map[a:n1 b1:n3 b2:n1]"; fmt.Sprint(got) != want {
		t.Errorf("got %v, want %s", got, want)
	}
}

func TestFaultyMoves(t *testing.T) {
	for want, text := range map[string]string{
		`1:1: Lists of different lengths`:   moved("a[1-2]", "n1"),
		`1:1: Missing to`:                   "moved { from = \"a\" }\n",
		`2:1: Moved node is still declared`: moved("n1", "n2"),
		`2:1: Cycle in moved`:               moved("a", "b") + moved("b", "a"),
		`2:8: Invalid host list`:            moved("a[", "n1"),
		`6:1: Moved twice`:                  moved("a", "n1") + moved("a", "n2"),
		`7:1: Two nodes moved onto one`:     moved("a", "n1") + moved("b", "n1"),
		`3:1: Unknown node: For a: There is no node named "n01". Did you mean "n1"?`: moved("a", "n01"),
	} {
		t.Run(want, func(t *testing.T) { expectErrors(t, source(t, text+movedNodes), want) })
	}
}
