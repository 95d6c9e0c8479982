package planner_test

import (
	"fmt"
	"log"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/planner"
)

func ExampleMake() {
	const oldLeaf, newLeaf, worker = 0, 1, 2
	f, err := fleet.New([]fleet.Node{
		oldLeaf: {Name: "old-leaf", Watts: 300_000},
		newLeaf: {Name: "new-leaf", Watts: 150_000},
		worker:  {Name: "worker", Watts: 250_000, RunNeeds: fleet.AnyOf(fleet.Of(oldLeaf, newLeaf)...)},
	})
	if err != nil {
		log.Fatal(err)
	}
	on, off := planner.Status{Power: fleet.On, Adopted: true}, planner.Status{Power: fleet.Off}
	plan, err := planner.Make(planner.Input{
		Fleet:   f,
		Demands: []fleet.Demand{{Name: "jobs", Needs: fleet.AllOf(fleet.Of(worker)...)}},
		Nodes:   []planner.Status{oldLeaf: on, newLeaf: off, worker: on},
	})
	if err != nil {
		log.Fatal(err)
	}
	for _, step := range plan.Steps {
		fmt.Println(step.ID, step.Action, f.Nodes[step.Node].Name, "after", step.After, "-", step.Reason.Describe(f))
	}
	fmt.Println(plan.TargetDraw.Watts(), "W, proven:", plan.Optimal())
	// Output:
	// 1 on new-leaf after [] - worker needs it to run
	// 2 off old-leaf after [1] - no longer needed
	// 400 W, proven: true
}

func ExamplePlace() {
	cores := func(n int64) map[string]int64 { return map[string]int64{fleet.Cores: n * fleet.Unit} }
	f, _ := fleet.New([]fleet.Node{{Name: "h1", Watts: 200_000, Capacity: cores(8)}, {Name: "h2", Watts: 250_000, Capacity: cores(8)}})
	on := planner.Status{Power: fleet.On, Adopted: true}
	in, _ := planner.Place(planner.Input{
		Fleet: f, Nodes: []planner.Status{on, on}, Placement: &fleet.Placement{Hosts: []fleet.NodeID{0, 1}},
		Guests: []planner.Guest{{VM: fleet.VM{Name: "web", Size: cores(4)}, Host: 0}, {VM: fleet.VM{Name: "db", Size: cores(4)}, Host: 1}},
	})
	plan, _ := planner.Make(in)
	for _, step := range plan.Steps {
		fmt.Println(step.Action, step.Subject(f), step.After)
	}
	// Output:
	// migrate db []
	// off h2 [1]
}
