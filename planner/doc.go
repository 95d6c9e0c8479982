// Package planner finds the state of a fleet that meets its demand on the least
// power, and an order of steps that reaches it safely. It does no I/O and reads
// no clock: the same Input always gives the same Plan.
//
// A caller reads the fleet, has [Infer] settle the nodes that could not be read,
// has [Place] choose the moves of any VMs, and then calls [Make]. [Verify] checks
// steps from any source. [ToStop] gives the input for stopping nodes by name,
// [Without] narrows a plan, and [EstimateHeat] works out cooling.
//
// Comments cite the rules by their numbers in docs/concepts/planning.md.
//
// # How a plan is made
//
// Needs are monotone: one more node never breaks one. So the starts of any safe
// sequence can all be moved ahead of its stops, and a plan comes down to two
// sets of nodes: the peak, which is everything on after the last start, and the
// target. The solver chooses both. The peak must then be built up from the
// present state by safe starts, and also from the target by safe stops read
// backwards. Where either gets stuck, some nodes are waiting for each other; a
// constraint against that loop is added and the solver runs again.
//
// The two build-ups also tell which nodes each need first held by, and those
// become the edges between the steps.
package planner
