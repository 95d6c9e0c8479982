package groups

import (
	"fmt"
	"testing"

	"github.com/napctl/napctl/fleet"
)

func TestOf(t *testing.T) {
	f, err := fleet.New([]fleet.Node{
		{Name: "a"}, {Name: "b"}, {Name: "c"}, {Name: "d", Rack: "r1"}, {Name: "e", Rack: "r1", Group: "own"},
		{Name: "f", Rack: "r1", Kind: "gpu"}, {Name: "g", Rack: "r1", Site: "gpu"},
	})
	if err != nil {
		t.Fatal(err)
	}
	const want = "[{#1   [0 1]} {#2   [2]} {gpu/r1 gpu  [5]} {gpu/r1'  gpu [6]} {own   [4]} {r1   [3]}]"
	if got := fmt.Sprint(Of(f, 2)); got != want {
		t.Errorf("got %s", got)
	}
}
