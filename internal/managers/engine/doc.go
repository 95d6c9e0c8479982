// Package engine is the loop of the autonomic managers. Each managed object has a manager, which reads its sensors, talks to
// its neighbours, and acts by its policies. A manager switches no node. It only changes its demand, so the planner still
// enforces every rule.
//
// The package has no I/O and no clock. Its World is package supervisor in the daemon, and package simulate in a simulation.
package engine
