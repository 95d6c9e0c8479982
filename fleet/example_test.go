package fleet_test

import (
	"fmt"
	"log"

	"github.com/napctl/napctl/fleet"
)

func ExampleNeed_Holds() {
	twoOfThree := fleet.AtLeast(2, fleet.Of(0, 1, 2)...)
	fmt.Println(twoOfThree.Holds(func(id fleet.NodeID) bool { return id != 1 }))
	fmt.Println(twoOfThree.Holds(func(id fleet.NodeID) bool { return id == 1 }))
	// Output:
	// true
	// false
}

func ExampleNew() {
	const worker, leaf = 0, 1
	f, err := fleet.New([]fleet.Node{
		worker: {Name: "worker", Watts: 250_000, RunNeeds: fleet.AllOf(fleet.Of(leaf)...)},
		leaf:   {Name: "leaf", Watts: 150_000},
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(f.Names(f.RunOrder()))
	// Output: [leaf worker]
}
