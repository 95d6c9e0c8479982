// Package planner finds the state of a fleet that meets its demand on the least power, and an order of steps that reaches it
// safely. It does no I/O and reads no clock: the same Input always gives the same Plan.
//
// A caller reads the fleet, calls [Place] to choose the moves of any VMs, and then calls [Make]. [Verify] checks steps from
// any source. [ToStop] gives the input for stopping nodes by name, [Without] removes steps from a plan, and [EstimateHeat]
// works out cooling.
//
// Comments cite the planning rules by their names in docs/concepts/planning.md.
//
// # How a plan is made
//
// Needs are monotone: switching one more node on never breaks a need. So the starts of any safe sequence can all be moved
// ahead of its stops, and a plan comes down to two sets of nodes. The peak is everything that is on after the last start,
// and the target is what is on at the end. The solver chooses both. The planner then builds the peak up twice: from the
// present state by safe starts, and from the target by safe stops read backwards. If either gets stuck, some nodes are
// waiting for each other. The planner adds a constraint against that loop, and runs the solver again.
//
// Each build-up also shows which nodes first made each need hold. Those nodes give the edges between the steps.
package planner
